import jax
import numpy as np
import pytest
from numpyro.handlers import condition
from numpyro.infer import Predictive

import conjugant as cj


def test_generated_words_follow_the_row_of_their_context():
    model = cj.NGram(3, alpha=1, vocabulary=["a", "b"])
    axes = cj.exact(model).axes["theta"]
    story = {"<s> <s>": "a", "<s> a": "a", "a a": "b", "a b": "</s>"}
    theta = np.eye(4)[[axes["word"].index(story.get(row, "<unk>")) for row in axes["context"]]]
    made = Predictive(condition(model, {"theta": theta}), num_samples=1)(jax.random.key(0), size=6)
    assert [axes["word"][i] for i in made["words"][0]] == ["a", "a", "b", "</s>", "a", "a"]


@pytest.mark.parametrize("model", [cj.NGram(vocabulary=["a"]), cj.NGram(alpha=1)], ids=repr)
def test_a_prior_that_data_decide_cannot_generate(model):
    with pytest.raises(cj.DataError, match="a number for alpha, and the vocabulary"):
        model(size=3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": 0}, "order is 0"),
        ({"alpha": 0}, "alpha is 0"),
        ({"min_count": 1.5}, "min_count is 1.5"),
        ({"vocabulary": ["a", "a"]}, "each label, once"),
        ({"vocabulary": ["a"], "min_count": 2}, "give one of them"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(cj.DataError, match=message):
        cj.NGram(**options)
