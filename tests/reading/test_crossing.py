import numpy as np
import polars as pl
import pytest

import conjugant as cj
from tests.cases import assert_same

BIRDS = cj.datasets.penguins().dropna()
KEYS = ["species", "sex"]
BY = BIRDS[KEYS]
POST = cj.exact(cj.Normal(), BIRDS["mass"], by=BY)


def test_the_summary_joins_on_the_same_columns():
    joined = BIRDS.join(POST["mu"].summary(), on=KEYS)
    np.testing.assert_allclose(joined["mean"], BIRDS.groupby(KEYS)["mass"].transform("mean"))
    assert POST.best().index.equals(POST["mu"].summary().index)


@pytest.mark.parametrize(
    "by",
    [
        [BY["species"], BY["sex"]],
        BY.to_dict("list"),
        BY.to_numpy(),
        BY.to_numpy().tolist(),
        BY.to_numpy().T.tolist(),
        list(BY.itertuples(index=False, name=None)),
        pl.from_pandas(BY),
        BY.astype("category"),
        BY.set_index(KEYS).index,
    ],
)
def test_every_form_of_several_columns_gives_the_same_groups(by):
    assert_same(cj.exact(cj.Normal(), BIRDS["mass"], by=by), POST)


def test_a_group_is_named_by_its_tuple(tmp_path):
    first = cj.exact(cj.Normal(), BIRDS["mass"][:200], by=BY[:200])
    first.save(tmp_path / "first")
    post = cj.load(tmp_path / "first").update(BIRDS["mass"][200:], by=BY[200:])
    assert_same(post, POST)
    male, female = ("Gentoo", "male"), ("Gentoo", "female")
    gap = post.contrast({male: 1, female: -1})
    assert gap.cdf(800) == pytest.approx(post.difference(male, female).cdf(800))


def test_a_die_joins_on_its_groups_and_its_face():
    theta = cj.exact(cj.Die(), BIRDS["island"], by=BY)["theta"].summary()
    assert theta.loc[("Gentoo", "male", "Biscoe"), "mean"] == pytest.approx(62 / 64)


def test_a_label_that_is_missing_in_any_column_is_missing():
    by = {"a": ["x", "x", None], "b": [1, 2, 2]}
    with pytest.raises(cj.DataError, match=r"by\[2\].*missing"):
        cj.exact(cj.Coin(), [0, 1, 1], by=by)
    assert cj.exact(cj.Coin(), [0, 1, 1], by=by, missing="drop").groups == (("x", 1), ("x", 2))


def test_columns_in_doubt_are_refused():
    with pytest.raises(cj.DataError, match="its rows or its columns"):
        cj.exact(cj.Coin(), [0, 1], by=[["a", "b"], ["c", "d"]])
    with pytest.raises(cj.DataError, match="different indexes"):
        cj.exact(cj.Normal(), BIRDS["mass"], by=[BY["species"], BY["sex"][::-1]])
    with pytest.raises(cj.DataError, match="spell them alike"):
        POST.update([1, 2], by=[("gentoo", "male")] * 2)


@pytest.mark.parametrize(
    ("model", "table"),
    [
        (cj.Coin(), {"heads": [3, 9, 5, 0], "trials": [10, 12, 20, 4]}),
        (cj.Rate(1, 1), {"counts": [3, 9, 5, 0], "exposure": [1, 2.5, 2, 4]}),
        (cj.Die(faces=["x", "y"]), {"rolls": list("xyxy"), "weights": [3, 9, 5, 0]}),
    ],
)
def test_a_pooled_fit_and_a_fit_by_groups_of_one_table_can_be_compared(model, table):
    apart = cj.exact(model, **table, by=list("aabb"))
    each = [cj.exact(model, **{k: x[i : i + 2] for k, x in table.items()}) for i in (0, 2)]
    ranked = cj.compare({"pooled": cj.exact(model, **table), "apart": apart})
    assert ranked.loc["apart", "log_evidence"] == pytest.approx(sum(p.log_evidence() for p in each))
