import numpy as np
import pandas as pd
import pytest

import conjugant as cj


def test_undeclared_faces_are_sorted_and_declared_ones_keep_their_order():
    assert cj.exact(cj.Die(), [3, 1, 3]).faces == (1, 3)
    assert cj.exact(cj.Die(faces=range(6, 0, -1)), [3]).faces == (6, 5, 4, 3, 2, 1)
    assert cj.exact(cj.Die(), pd.Categorical(["y"], ["y", "n"])).faces == ("y", "n")


@pytest.mark.parametrize("alpha", [[1, 2], {"b": 2, "a": 1}, pd.Series([2, 1], ["b", "a"])])
def test_pseudo_counts_go_to_their_own_faces(alpha):
    assert cj.Die(alpha, ["a", "b"]) == cj.Die({"a": 1, "b": 2})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0,), "alpha is 0.0: it must be positive"),
        (([1, 2],), "pass faces="),
        (([1, 2], "abc"), "list of labels"),
        (([1, 2], list("abc")), "2 values for 3 declared faces"),
        (({"a": 1}, list("ab")), "one pseudo-count for each face"),
        ((1, list("aba")), "each label, once"),
    ],
)
def test_a_bad_prior_is_refused(arguments, message):
    with pytest.raises(cj.DataError, match=message):
        cj.Die(*arguments)


@pytest.mark.parametrize(
    ("rolls", "options", "message"),
    [
        ([1, 7], {}, r"rolls\[1\] is 7: it must be one of 1, 2, 3"),
        ([1, None], {}, r"rolls\[1\] is None: it must not be missing"),
        ([1, 2], {"weights": [1, -1]}, r"weights\[1\] is -1"),
        ([[1, 2], [2, 3]], {}, "one label for each row"),
        (None, {"size": 3}, "rolls is not given"),
    ],
)
def test_bad_rolls_are_refused(rolls, options, message):
    with pytest.raises(cj.DataError, match=message):
        cj.exact(cj.Die(faces=[1, 2, 3]), rolls, **options)


def test_too_many_groups_by_faces_are_refused_with_the_size():
    with pytest.raises(cj.DataError, match=r"400,000,000 cells, and the limit is 268,435,456"):
        cj.exact(cj.Die(), np.arange(20_000), by=np.arange(20_000))
