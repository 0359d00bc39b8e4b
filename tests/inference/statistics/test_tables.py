import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from conjugant.core import threads as parallel
from conjugant.inference.statistics.tables import class_moments, class_totals
from conjugant.reading.columns import unit_weights


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    monkeypatch.setattr(parallel, "cores", lambda: 3)
    monkeypatch.setattr(parallel, "is_alone", lambda: True)
    monkeypatch.setattr(parallel, "CELLS_PER_THREAD", 1000)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("rows", "classes"), [(0, 2), (50, 3), (40_000, 1), (40_000, 300)])
@pytest.mark.parametrize("weighted", [False, True])
def test_totals_equal_a_sum_over_each_class(rng, form, rows, classes, weighted):
    X, codes = rng.integers(0, 100, (rows, 25), dtype=np.int8), rng.integers(0, classes, rows)
    weights = rng.random(rows) if weighted else unit_weights(rows)
    expected = [weights[codes == c] @ X[codes == c] for c in range(classes + 1)]
    np.testing.assert_allclose(class_totals(form(X), codes, classes + 1, weights), expected)


@pytest.mark.parametrize("classes", [2, 40])
def test_moments_skip_gaps_and_survive_a_large_offset(rng, classes):
    X, codes = rng.integers(0, 9, (60_000, 4)).astype(float), rng.integers(0, classes, 60_000)
    X[rng.random(X.shape) < 0.1] = np.nan
    groups = pd.DataFrame(X).groupby(codes)
    n, mean, scatter = class_moments(X + 1e8, codes, classes, unit_weights(len(X)), False)
    np.testing.assert_array_equal(n, groups.count())
    np.testing.assert_allclose(mean - 1e8, groups.mean(), atol=1e-7)
    np.testing.assert_allclose(scatter / (n - 1), groups.var(), rtol=1e-9)
