"""Published posteriors, written as plain functions: posteriordb, the pumps and the rat tumours."""

import json

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from numpyro import sample

import conjugant as cj
from tests.inference.integration import gallery


def regression(prior, noise):
    def program(X, y):
        beta = sample("beta", prior.expand([X.shape[1]]))
        sample("y", dist.Normal(X @ beta, sample("sigma", noise)), obs=y)

    return program


def autoregression(X, y):
    alpha = sample("alpha", dist.Normal(0.0, 10.0))
    beta = sample("beta", dist.Normal(0.0, 10.0).expand([5]))
    sample("y", dist.Normal(alpha + X[:, 1:] @ beta, sample("sigma", dist.HalfCauchy(2.5))), obs=y)


def diamonds(X, y):
    b = sample("b", dist.Normal().expand([X.shape[1]]))
    intercept = sample("Intercept", dist.StudentT(3.0, 8.0, 10.0))
    sigma = sample("sigma", dist.FoldedDistribution(dist.StudentT(3.0, 0.0, 10.0)))
    sample("y", dist.Normal(intercept + (X - X.mean(axis=0)) @ b, sigma), obs=y)


def gaussian_process(x, y):
    rho, alpha = sample("rho", dist.Gamma(25.0, 4.0)), sample("alpha", dist.HalfNormal(2.0))
    K = gallery.kernel(x, alpha**2, rho) + sample("sigma", dist.HalfNormal(1.0)) * jnp.eye(len(x))
    sample("y", dist.MultivariateNormal(covariance_matrix=K), obs=y)


kidiq = regression(gallery.flat(), dist.HalfCauchy(2.5))
PROGRAMS = {
    "kidiq-kidscore_momhs": kidiq,
    "kidiq-kidscore_momiq": kidiq,
    "kidiq-kidscore_momhsiq": kidiq,
    "sblrc-blr": regression(dist.Normal(0.0, 10.0), dist.HalfNormal(10.0)),
    "arK-arK": autoregression,
    "eight_schools-eight_schools_noncentered": gallery.noncentred_schools,
    "gp_pois_regr-gp_regr": gaussian_process,
    "diamonds-diamonds": diamonds,
}


def row(table, name):
    """The row of a summary for a name that counts from 1."""
    site, _, position = name.rstrip("]").partition("[")
    return table.loc[f"{site}[{int(position) - 1}]" if position else site]


def assert_on_the_grid(table, grid):
    for name, expected in grid.items():
        for moment in ("mean", "sd"):
            assert abs(row(table, name)[moment] - expected[moment]) < 1e-3 * expected["sd"], name


@pytest.mark.slow
@pytest.mark.parametrize("name", PROGRAMS)
def test_posteriordb_is_matched(name, reference):
    known = json.loads((reference / "posteriordb/integrated.json").read_text())["posteriors"]
    assert known.keys() == PROGRAMS.keys()
    case, frame = known[name], pd.read_csv(reference / "posteriordb" / known[name]["file"])
    inputs = frame[case.get("design_columns") or frame.columns.drop("y")[0]]
    post = cj.integrate(PROGRAMS[name], inputs.to_numpy(float), frame["y"].to_numpy())
    assert sorted(post.over) == sorted(case["conjugate_given"])
    assert_on_the_grid(table := post.summary(), case["quadrature"])
    for parameter, stan in case["parameters"].items():
        for moment in ("mean", "sd"):
            assert abs(row(table, parameter)[moment] - stan[moment]) < 4 * stan[f"mcse_{moment}"]


@pytest.mark.slow
def test_the_pumps_are_matched(reference):
    known = json.loads((reference / "hierarchical/classics.json").read_text())["pumps"]
    frame = pd.read_csv(reference / "hierarchical/pumps.csv")
    table = cj.integrate(gallery.gamma_poisson, frame["time"], frame["failures"]).summary()
    assert_on_the_grid(table, known["quadrature"])
    for name, bugs in known["published"].items():
        assert abs(row(table, name)["mean"] - bugs["mean"]) < 4 * bugs["mcse_mean"]


@pytest.mark.slow
def test_the_rat_tumours_are_matched_and_their_infinite_means_are_infinite(reference):
    known = json.loads((reference / "hierarchical/classics.json").read_text())["rat_tumours"]
    frame, grid = pd.read_csv(reference / "hierarchical/rat_tumours.csv"), known["quadrature"]
    post = cj.integrate(gallery.tumours_with_a_factor, frame["n"], frame["y"])
    table = post.summary()
    assert_on_the_grid(table, {name: x for name, x in grid.items() if "theta" in name})
    for site, name in (("log_ratio", "log(alpha/beta)"), ("log_sum", "log(alpha+beta)")):
        assert table.loc[site, "from_draws"]
        found = table.loc[site, ["mean", "sd"]].to_dict()
        assert found == pytest.approx(grid[name], abs=0.03 * grid[name]["sd"])
    assert np.all(post.mean()["ab"] == np.inf)
