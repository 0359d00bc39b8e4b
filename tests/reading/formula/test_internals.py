import numpy as np
from formulaic import Formula
from formulaic.parser import DefaultFormulaParser
from formulaic.transforms import TRANSFORMS

from conjugant.reading.formula.internals import dot_context, in_order, sums_to_one, with_state


def test_a_dot_stands_for_the_names_of_its_context():
    terms = DefaultFormulaParser().get_terms(".", context=dot_context(["b", "a"])).root
    assert list(terms) == ["1", "b", "a"]


def test_terms_keep_their_order():
    assert list(in_order(list(Formula("a + a:b"))[::-1])) == ["a:b", "a", "1"]


def test_a_transform_fills_an_empty_state_and_obeys_a_full_one():
    center = with_state(TRANSFORMS["center"], {})
    assert center(np.array([1.0, 3.0])).tolist() == [-1, 1]
    assert center(np.array([10.0])).tolist() == [8]


def test_only_a_spline_with_an_intercept_sums_to_one():
    x = np.arange(9.0)
    assert sums_to_one(TRANSFORMS["bs"](x, df=4, include_intercept=True))
    assert not sums_to_one(TRANSFORMS["bs"](x, df=4))
    assert not sums_to_one(x)
