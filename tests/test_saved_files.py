"""Files of every released format open, whole. Never rewrite or delete one in ``tests/saved``."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import conjugant as cj
from tests.cases import all_cases

FOLDER = Path(__file__).parent / "saved" / "format-1"
#: What each posterior's summary was when it was saved.
SUMMARIES = json.loads((FOLDER / "summaries.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", SUMMARIES)
def test_a_format_1_file_has_the_summary_that_it_was_saved_with(name):
    summary, saved = cj.load(FOLDER / f"{name}.conjugant").summary(), SUMMARIES[name]
    assert list(summary.index) == list(saved)
    np.testing.assert_allclose(summary[["mean", "sd"]], list(saved.values()), rtol=1e-9, atol=1e-12)


FORMAT_2 = FOLDER.with_name("format-2")
#: The 95% intervals of each when it was saved. Unlike means, they always exist.
INTERVALS = json.loads((FORMAT_2 / "intervals.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", INTERVALS)
def test_a_format_2_file_has_the_intervals_that_it_was_saved_with(name):
    post, saved = cj.load(FORMAT_2 / f"{name}.conjugant"), INTERVALS[name]
    summary, ends = post.summary(), np.array(list(saved.values()))
    assert list(summary.index) == list(saved)
    # A quadrature may come to lay its nodes elsewhere, so it is held only to a share of the width.
    slack = (1e-3 if post.error else 1e-8) * np.diff(ends)
    assert np.all(np.abs(summary[["low", "high"]].to_numpy() - ends) <= slack)


def test_a_format_1_formula_still_encodes_new_rows():
    birds = cj.datasets.penguins().dropna()
    post = cj.load(FOLDER / "learnt-formula.conjugant")
    refit = cj.exact(post.model, birds)
    np.testing.assert_allclose(post.predict(birds[:3]).mean(), refit.predict(birds[:3]).mean())


def test_a_format_1_series_still_continues():
    post = cj.load(FOLDER / "dated-series.conjugant").update(
        pd.Series([700], [pd.Timestamp("1971")])
    )
    assert list(post.forecast(1).labels) == [pd.Timestamp("1972")]


def test_a_format_1_text_model_splits_words_as_it_did(tmp_path):
    post = cj.load(FOLDER / "naive-bayes-scripts.conjugant")
    texts = ["किताब अच्छी", "खराब", "我喜欢猫", "re\u0301sume\u0301"]
    as_released = [0.6341463414634146, 0.3023255813953488, 0.6341463414634146, 0.7520661157024794]
    post.save(tmp_path / "again")
    for same in (post, cj.load(tmp_path / "again"), post.update([None, None], ["bad", "good"])):
        np.testing.assert_allclose(same.predict_proba(texts)[:, 1], as_released)


def test_a_format_1_text_model_merges_only_with_words_that_it_would_find():
    post = cj.load(FOLDER / "naive-bayes-scripts.conjugant")
    merged = cj.exact(post.model, ["good café"], ["good"]).merge(post)
    updated = post.update(["good café"], ["good"])
    np.testing.assert_allclose(merged.predict_proba(["खराब"]), updated.predict_proba(["खराब"]))
    with pytest.raises(cj.DataError, match=r"'खराब'.*format 1.*update"):
        post.merge(cj.exact(post.model, ["खराब"], ["bad"]))


@pytest.mark.parametrize("name", ["coin", "coin-counts-by-group", "regression-proper"])
def test_a_format_1_file_is_compared_with_fits_of_its_own_data_alone(name):
    case, old = (
        next(c for c in all_cases() if c.name == name),
        cj.load(FOLDER / f"{name}.conjugant"),
    )
    table = cj.compare({"old": old, "new": case.fit()[1], "again": old})
    np.testing.assert_allclose(table["bayes_factor"], 1)
    with pytest.raises(cj.DataError, match="different data"):
        cj.compare({"old": old, "new": case.fit(seed=3)[1]})


@pytest.mark.parametrize(
    ("name", "prior", "site"),
    [("g-of-n", cj.GPrior(), "g"), ("ridge-wide", cj.Ridge(), "strength")],
)
def test_a_format_1_strength_is_pinned_until_the_prior_is_given_anew(name, prior, site, tmp_path):
    post = cj.load(FOLDER / f"{name}.conjugant")
    assert getattr(post.model.prior, site) > 0
    post.with_prior(prior).save(tmp_path / "new")
    assert site in cj.load(tmp_path / "new").mean()
