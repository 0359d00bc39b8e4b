import json
from pathlib import Path

import numpy as np
import pytest

import conjugant as cj

FOLDER = Path(__file__).parents[2] / "saved" / "format-1-formulas"
#: Some rows, and what each posterior predicted for them when it was saved.
SAVED = json.loads((FOLDER / "predictions.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", SAVED["means"])
def test_a_format_1_formula_keeps_the_meaning_that_it_was_fitted_with(name, tmp_path):
    post = cj.load(FOLDER / f"{name}.conjugant")
    post.save(tmp_path / "again")
    for opened in (post, cj.load(tmp_path / "again")):
        np.testing.assert_allclose(opened.predict(SAVED["rows"]).mean(), SAVED["means"][name])
