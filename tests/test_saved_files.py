"""Files of every released format open, whole. Never rewrite or delete one in ``tests/saved``."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import conjugant as cj

FOLDER = Path(__file__).parent / "saved" / "format-1"
#: What each posterior's summary was when it was saved.
SUMMARIES = json.loads((FOLDER / "summaries.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", SUMMARIES)
def test_a_format_1_file_has_the_summary_that_it_was_saved_with(name):
    summary, saved = cj.load(FOLDER / f"{name}.conjugant").summary(), SUMMARIES[name]
    assert list(summary.index) == list(saved)
    np.testing.assert_allclose(summary[["mean", "sd"]], list(saved.values()), rtol=1e-9, atol=1e-12)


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
