import sys

import numpy as np
import pandas as pd
import pytest

import conjugant as cj

PARENTS = {"wet": ["rain", "hose"], "rain": [], "hose": ["rain"]}
DAYS = pd.DataFrame(
    {"rain": list("nnnnyy"), "hose": [0, 0, 1, 1, 0, 0], "wet": list("nnynyy")},
)
POST = cj.exact(cj.BayesianNetwork(PARENTS), DAYS)


def test_a_table_has_a_row_for_each_setting_of_the_parents_in_their_order():
    table = POST.table("wet")
    assert table.index.names == ["rain", "hose"]
    assert list(table.index) == [("n", 0), ("n", 1), ("y", 0), ("y", 1)]
    assert list(table["y"]) == [1 / 4, 2 / 4, 3 / 4, 1 / 2]
    assert POST.table("rain").to_numpy().tolist() == [[5 / 8, 3 / 8]]


def test_arviz_keeps_each_tables_own_order_of_parents():
    import arviz_stats

    post = cj.exact(cj.BayesianNetwork({"rain": [], "hose": [], "wet": ["hose", "rain"]}), DAYS)
    theirs = arviz_stats.summary(post.to_arviz(draws=500), kind="stats", round_to="none")
    assert list(theirs.index) == list(post.summary().index)
    np.testing.assert_allclose(theirs["mean"], post.summary()["mean"], atol=0.03)


def test_the_mle_of_a_table_is_a_ratio_of_counts():
    np.testing.assert_array_equal(POST.table("wet", "mle")["y"], [0, 1 / 2, 1, np.nan])
    np.testing.assert_array_equal(POST.mle()["hose"], [[0.5, 0.5], [1, 0]])
    smoothed = cj.exact(cj.BayesianNetwork(PARENTS, alpha=2), DAYS)
    pd.testing.assert_frame_equal(smoothed.table("wet", "map"), POST.table("wet"))


def test_bdeu_gives_equivalent_graphs_one_evidence_and_add_one_does_not():
    graphs = {"rain": [], "hose": ["rain"]}, {"rain": ["hose"], "hose": []}
    days = DAYS.assign(hose=[0, 0, 1, 2, 0, 0])

    def evidences(**prior):
        return [cj.exact(cj.BayesianNetwork(g, **prior), days).log_evidence() for g in graphs]

    assert np.ptp(evidences(bdeu=3)) < 1e-12
    assert np.ptp(evidences()) > 0.01


def test_graphs_of_the_same_rows_share_a_signature():
    empty = cj.BayesianNetwork({node: [] for node in PARENTS})
    assert cj.exact(empty, DAYS).signature().matches(POST.signature())
    assert not cj.exact(empty, DAYS.assign(hose=0)).signature().matches(POST.signature())


def test_states_grow_with_the_data_and_bdeu_follows_them():
    model = cj.BayesianNetwork(PARENTS, bdeu=4)
    post = cj.exact(model)
    with pytest.raises(cj.ImproperPosteriorError, match="no states yet"):
        post.query("wet")
    for row in range(len(DAYS)):
        post = post.update(DAYS[row : row + 1])
    assert post.summary().equals(cj.exact(model, DAYS).summary())


def test_a_held_out_case_scores_the_product_of_its_table_entries():
    assert POST.score(DAYS[-1:]) == pytest.approx(np.log(3 / 8 * 3 / 4 * 3 / 4))


def test_simulated_cases_are_seeded_and_give_the_tables_back():
    cases = POST.simulate(100_000, seed=0)
    assert cases.equals(POST.simulate(100_000, seed=0))
    assert cases["hose"].cat.categories.tolist() == [0, 1]
    again = cj.exact(POST.model, cases)
    for node in PARENTS:
        np.testing.assert_allclose(again.table(node), POST.table(node), atol=0.02)


def test_a_node_with_many_states_is_simulated_alike(rng):
    a = rng.integers(3, size=500)
    post = cj.exact(cj.BayesianNetwork({"a": [], "b": ["a"]}), {"a": a, "b": rng.poisson(9 * a)})
    again = cj.exact(post.model, post.simulate(100_000, seed=0))
    assert len(post.states["b"]) > 16
    np.testing.assert_allclose(again.table("b"), post.table("b"), atol=0.01)


def test_replicates_vary_as_the_posterior_does():
    shares = [(POST.simulate(400, seed, "draw")["rain"] == "y").mean() for seed in range(100)]
    assert np.std(shares) == pytest.approx(POST.sd()["rain"][1], rel=0.25)


@pytest.mark.slow
def test_nuts_checks_some_rows_of_a_large_network(rng):
    data = {"a": rng.integers(3, size=100), "b": rng.integers(9, size=100), "c": ["only"] * 100}
    post = cj.exact(cj.BayesianNetwork({"a": [], "b": ["a", "c"], "c": []}), data)
    report = cj.check(post, max_parameters=24, draws=1000)
    assert report.verdict == "agree", report
    assert report.coverage.startswith("12 of 31 cells")
    kept = report.target.summary().filter(regex=r"\d\]", axis=0)
    pd.testing.assert_frame_equal(kept, post.summary().loc[kept.index])
    assert cj.agreement(post, report.tree).verdict == "agree"


def test_integer_states_are_still_integers_once_saved_and_loaded(tmp_path):
    POST.save(tmp_path / "lawn")
    loaded = cj.load(tmp_path / "lawn")
    assert repr(loaded.states["hose"]) == "(0, 1)"
    assert loaded.query("rain", {"hose": 1}).equals(POST.query("rain", {"hose": 1}))


def test_an_export_survives_pgmpys_file_format(tmp_path):
    exported = POST.to_pgmpy()
    assert exported.check_model()
    exported.save(str(tmp_path / "lawn.bif"))
    table = type(exported).load(str(tmp_path / "lawn.bif")).get_cpds("wet")
    assert table.get_value(wet="y", rain="y", hose="0") == pytest.approx(3 / 4)
    assert table.get_value(wet="y", rain="n", hose="1") == pytest.approx(1 / 2)


def test_an_export_without_pgmpy_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pgmpy.factors.discrete", None)
    with pytest.raises(ImportError, match=r"conjugant\[pgmpy\]"):
        POST.to_pgmpy()


@pytest.fixture(scope="module", params=["asia", "alarm"])
def published(request, reference):
    """A published network, and cases that pgmpy draws from it."""
    from pgmpy.readwrite import BIFReader
    from pgmpy.sampling import BayesianModelSampling

    truth = BIFReader(reference / "networks" / f"{request.param}.bif").get_model()
    return truth, BayesianModelSampling(truth).forward_sample(2000, seed=0, show_progress=False)


@pytest.mark.parametrize("bdeu", [None, 10])
def test_tables_queries_and_evidence_equal_pgmpys(published, bdeu, rng):
    from pgmpy.inference import VariableElimination
    from pgmpy.models import DiscreteBayesianNetwork
    from pgmpy.parameter_estimator import DiscreteBayesianEstimator
    from pgmpy.structure_score import BDeu

    truth, data = published
    parents = {node: truth.get_parents(node) for node in truth}
    post = cj.exact(cj.BayesianNetwork(parents, bdeu=bdeu), data)
    prior = DiscreteBayesianEstimator(None, "BDeu" if bdeu else "K2", bdeu or 5)
    theirs = DiscreteBayesianNetwork(truth.edges).fit(data, prior)
    for cpd in theirs.get_cpds():
        axes = [cpd.variables.index(v) for v in (*parents[cpd.variable], cpd.variable)]
        assert tuple(cpd.state_names[cpd.variable]) == post.states[cpd.variable]
        expected = cpd.values.transpose(axes).reshape(-1, cpd.variable_card)
        np.testing.assert_allclose(post.table(cpd.variable), expected, rtol=1e-12)
    engine = VariableElimination(theirs)
    for row, node in enumerate(parents):
        others = rng.choice([v for v in parents if v != node], row % 6, replace=False).tolist()
        given = data.loc[row, others].to_dict()
        expected = engine.query([node], given, show_progress=False).values
        np.testing.assert_allclose(post.query(node, given, draws=10)["mean"], expected, rtol=1e-12)
    if bdeu:
        score = BDeu(data, equivalent_sample_size=bdeu).score(theirs)
        assert post.log_evidence() == pytest.approx(score, rel=1e-12)
