import pickle

import jax
import numpy as np
import numpyro
import pytest
from scipy import integrate, special, stats

import conjugant as cj
from conjugant.testing.programs import EFFECTS, ERRORS

TARGETS = {target.name: target for target in cj.testing.targets()}
QUICK = "skewed", "two-modes"
every_target = pytest.mark.parametrize(
    "target",
    [pytest.param(t, marks=[] if t.name in QUICK else pytest.mark.slow) for t in TARGETS.values()],
    ids=str,
)


def log_jacobian(target, x):
    """From finite differences of the map to the entries of the sites that are free."""
    steps = 1e-6 * np.eye(target.dimension)
    moved = target.constrain(x + np.concatenate([steps, -steps]))
    if "cov" in moved:
        moved["cov"] = moved["cov"][:, *np.tril_indices(3)]
    if target.name == "simplex":
        moved["theta"] = moved["theta"][:, :-1]
    up, down = np.split(np.column_stack(list(moved.values())), 2)
    return np.linalg.slogdet((up - down) / 2e-6)[1]


@every_target
def test_exact_draws_pass_and_the_density_gradient_and_evidence_belong_to_them(target):
    draws = target.sample(4000, seed=0)
    assert target.judge(draws.reshape(4, 1000, -1)).verdict == "agree"
    sd, x = draws.std(axis=0), draws[0]
    steps = 1e-5 * np.diag(sd)
    values = target.numpy_log_density(np.concatenate([x + steps, x - steps, [x]]))
    up, down = np.split(values[:-1], 2)
    np.testing.assert_allclose(target.numpy_gradient(x) * sd, (up - down) / 2e-5, 1e-5, 1e-5)
    # Bayes' rule ties the program, in JAX, to the closed form and the evidence, in NumPy.
    exact = target._answer.exact.family.log_prob(target.constrain(x)) + log_jacobian(target, x)
    assert values[-1] - exact == pytest.approx(target.log_evidence(), abs=1e-5)


@pytest.mark.parametrize("name", QUICK)
def test_the_density_of_one_dimension_integrates_to_the_evidence(name):
    x = np.linspace(-30, 30, 2001)
    logs = TARGETS[name].numpy_log_density(x[:, None])
    assert special.logsumexp(logs) + np.log(0.03) == pytest.approx(TARGETS[name].log_evidence())


def test_the_evidence_of_eight_schools_matches_adaptive_quadrature():
    def joint(tau):
        cov = np.diag(ERRORS**2 + tau**2) + 5**2
        return stats.multivariate_normal.pdf(EFFECTS, cov=cov) * stats.halfcauchy.pdf(tau, scale=5)

    expected = np.log(integrate.quad(joint, 0, np.inf, epsabs=0)[0])
    assert TARGETS["eight-schools"].log_evidence() == pytest.approx(expected, abs=1e-7)


@pytest.mark.slow
def test_the_hard_targets_are_as_hard_as_they_say():
    assert np.corrcoef(TARGETS["correlated"].sample(4000, seed=0).T)[0, 1] < -0.999
    sd = TARGETS["badly-scaled"]._answer.posterior.sd()["w"]
    assert sd.max() / sd.min() > 1e6
    assert TARGETS["many-dimensions"].dimension == 200


def test_a_missed_mode_disagrees_and_weights_can_mend_it(rng):
    target = TARGETS["two-modes"]
    draws = target.sample(4000, seed=0)
    assert target.judge(np.abs(draws)).verdict == "disagree"
    assert target.judge(draws, diverging=3).verdict == "inconclusive"
    wide = rng.normal(0, 6, (4000, 1))
    logs = target.numpy_log_density(wide) - stats.norm.logpdf(wide[:, 0], 0, 6)
    assert target.judge(wide, log_weights=logs).verdict == "agree"


def test_draws_that_overflow_disagree(rng):
    assert TARGETS["skewed"].judge(rng.normal(700, 300, (4000, 1))).verdict == "disagree"


def test_the_jax_functions_keep_the_callers_precision_and_its_program_to_itself():
    target = TARGETS["skewed"]
    x = target.starts(1)[0]
    with numpyro.handlers.trace() as sites:
        value, gradient = jax.value_and_grad(target.log_density)(jax.numpy.asarray(x))
    assert not sites
    assert value.dtype == np.float32
    assert target.numpy_log_density(x).dtype == np.float64
    # The rate is Exponential(1), and has three counts of 0.
    np.testing.assert_allclose([gradient, target.gradient(x)], [1 - 4 * np.exp(x)] * 2, 1e-5)


def test_a_used_target_can_be_sent_to_another_process():
    target = TARGETS["skewed"]
    value = target.numpy_log_density([0.5])
    assert pickle.loads(pickle.dumps(target)).numpy_log_density([0.5]) == value


@pytest.mark.slow
def test_a_report_with_no_model_makes_a_page(tmp_path):
    target = TARGETS["two-modes"]
    target.judge(target.sample(4000, seed=0)).to_html(tmp_path / "report.html")
    assert "The draws match" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: cj.testing.targets("funnel"), "one of 'normal'"),
        (lambda t: t.judge(np.zeros((4, 100))), r"shape \(chain, draw, 1\)"),
        (lambda t: t.judge(np.full((4, 9, 1), np.nan)), "be finite"),
        (lambda t: t.numpy_gradient([1, 2]), "last axis must be 1"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(cj.DataError, match=message):
        call(TARGETS["skewed"])
