import pytest

import conjugant as cj


@pytest.mark.parametrize(
    ("parents", "message"),
    [
        ({"a": ["c"], "b": ["a"], "c": ["b"], "d": []}, "cycle, 'a' → 'b' → 'c' → 'a'"),
        ({"a": ["a"]}, "cycle, 'a' → 'a'"),
        ({"a": [], "b": ["A"]}, "'A' is a parent of 'b', but is not a node"),
        ({"a": [], "b": "a"}, r"parents\['b'\] is 'a': it must be a list"),
        ({"a": None}, r"parents\['a'\] is None"),
        ({"a": [], "b": ["a", "a"]}, "'b' has the parent 'a' twice"),
        ([("a", "b")], "must map each node to its parents"),
        ({}, "must map each node to its parents"),
        ({1: [], "1": []}, "print alike"),
        ({("a", 1): []}, "a string or an integer"),
    ],
)
def test_a_bad_graph_is_refused_by_name(parents, message):
    with pytest.raises(cj.DataError, match=message):
        cj.BayesianNetwork(parents)


def test_the_model_keeps_its_own_copy_of_the_graph():
    parents = {"a": [], "b": ["a"]}
    model = cj.BayesianNetwork(parents)
    parents["b"].clear()
    assert model.parents == {"a": (), "b": ("a",)}
