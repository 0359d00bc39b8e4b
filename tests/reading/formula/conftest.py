import numpy as np
import pandas as pd
import pytest

import conjugant as cj


@pytest.fixture(scope="session")
def table():
    rng, n = np.random.default_rng(0), 80
    numbers = {name: rng.uniform(1, 3, n) for name in ("y", "x", "z", "a")}
    labels = {"g": rng.choice(list("pqr"), n), "h": rng.choice(list("uv"), n)}
    return pd.DataFrame(numbers | labels | {"b": rng.random(n) < 0.5})


@pytest.fixture(scope="session")
def fit():
    return lambda formula, frame, **options: cj.exact(
        cj.LinearRegression(formula), frame, **options
    )


@pytest.fixture(scope="session")
def assert_least_squares(fit):
    """That a formula's weights are those of an intercept and the columns given."""

    def check(formula, frame, y, *columns):
        X = np.column_stack([np.ones(len(y)), *columns]).astype(float)
        expected = np.linalg.lstsq(X, np.asarray(y, dtype=float))[0]
        np.testing.assert_allclose(fit(formula, frame).mean()["w"], expected, rtol=1e-8, atol=1e-10)

    return check
