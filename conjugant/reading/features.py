"""The features of naive Bayes, read into blocks that are each of one kind."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse, islice
from typing import Protocol, Self, TypeAlias, TypeGuard, cast

import numpy as np

from conjugant.core.arguments import listing
from conjugant.core.errors import DataError
from conjugant.core.lazy import pa
from conjugant.core.types import Array, Data, Levels, Matrix, Missing, Tokenizer
from conjugant.reading import frames
from conjugant.reading.arrays import as_array, as_list, is_missing, is_quantity, is_sparse
from conjugant.reading.columns import Column, labels, matrix
from conjugant.reading.states import discrete

CHUNK_CELLS = 2**16
KINDS = ("bernoulli", "multinomial", "categorical", "gaussian")
#: The kinds that can be made from raw text.
COUNTED = KINDS[:2]
#: The names of columns or levels, or an Arrow array of words. None for an array's columns.
FeatureNames: TypeAlias = "Levels | pa.Array | None"


@dataclass(frozen=True, eq=False)
class Block:
    """Numeric columns of one kind, or one text, or one categorical column.

    Attributes
    ----------
    values
        A dense or sparse matrix (rows, width), with NaN where missing; or a categorical column's
        codes (rows,), with -1 where missing. None where they are to be generated.
    column
        The column of X that a text or the codes came from.
    complete
        Whether the matrix is known to have no NaN.
    present
        For a text, which rows have a document.
    declared
        Whether levels stay even if they have no rows.
    whole_words
        For a text, whether it was split by today's default rule and not by that of format 1.
    """

    kind: str
    values: Matrix
    width: int
    names: FeatureNames = None
    column: Hashable = None
    complete: bool = True
    present: Array | None = None
    declared: bool = False
    whole_words: bool = False

    def absent(self) -> Array:
        """Which rows have nothing at all."""
        if self.present is not None:
            return ~self.present
        if self.kind == "categorical":
            return self.values < 0
        if self.complete or is_sparse(self.values):
            return np.zeros(self.values.shape[0], dtype=bool)
        return np.asarray(np.isnan(self.values).all(axis=1))

    def take(self, rows: Array) -> Self:
        """Some rows, without the words and undeclared levels that only the others had."""
        if self.kind == "categorical":
            kept = Column("X", self.values, levels=self.names, declared=self.declared).take(rows)
            return replace(
                self, values=kept.values, names=kept.levels, width=len(kept.levels or ())
            )
        values = self.values[rows]
        present = None if self.present is None else self.present[rows]
        if not is_vocabulary(self.names):
            return replace(self, values=values, present=present)
        used = np.flatnonzero(np.bincount(values.indices, minlength=self.width))
        names = self.names.take(used)
        return replace(self, values=values[:, used], width=len(used), names=names, present=present)


class Fitted(Protocol):
    """What an earlier fit knows of one block."""

    @property
    def column(self) -> Hashable: ...
    @property
    def names(self) -> FeatureNames: ...
    @property
    def width(self) -> int: ...
    @property
    def whole_words(self) -> bool: ...


class Settings(Protocol):
    """What the model says about its features."""

    @property
    def features(self) -> str | Mapping[Hashable, str]: ...
    @property
    def tokenizer(self) -> Tokenizer | None: ...
    @property
    def fractional(self) -> bool: ...


def is_vocabulary(names: FeatureNames) -> TypeGuard["pa.Array"]:
    """Whether the names of features are the words of a text."""
    return names is not None and not isinstance(names, tuple)


def read_blocks(
    X: Data, model: Settings, known: Sequence[Fitted], missing: Missing
) -> tuple[Block, ...]:
    """The blocks of ``X``, with the columns of the blocks ``known`` from an earlier fit."""
    frame, features = frames.as_frame(X, "X"), model.features
    if features == "categorical" or isinstance(features, Mapping):
        return tuple(_by_column(X, frame, model, known, missing))
    names, width = (known[0].names, known[0].width) if known else (None, None)
    if features in COUNTED:
        text = known[0] if is_vocabulary(names) else None
        column, documents = _only_column(X, frame, text.column if text else None)
        if documents is not None and (model.tokenizer or text or _is_text(documents)):
            return (_text(features, documents, column, model.tokenizer, text),)
        if model.tokenizer or text:
            raise DataError("X must be text for this model: a list, or one column, of documents.")
    numbers = matrix(X, "X", names=names, width=width)
    return (_numeric(features, numbers, missing, model.fractional),)


def holds_text(X: Data) -> bool:
    """Whether X is a list, or one column, of documents."""
    documents = None if is_sparse(X) else _only_column(X, frames.as_frame(X, "X"), None)[1]
    return documents is not None and _is_text(documents)


def _only_column(
    X: Data, frame: "frames.Frame | None", wanted: Hashable
) -> tuple[Hashable, Iterable[Data] | None]:
    """The name and contents of the column of X that could be text, if there is one."""
    if frame is not None:
        if frame.shape[1] == 1:
            wanted = frame.columns[0]
        elif wanted is None:
            return None, None
        frames.require_columns(tuple(frame.columns), (wanted,), "X")
        return wanted, frames.column_of(frame, wanted)
    if isinstance(X, np.ndarray):
        return None, X.reshape(-1) if X.shape[1:] in ((), (1,)) else None
    if isinstance(X, list | tuple) or frames.is_tabular(X):
        return getattr(X, "name", None) or None, cast(Iterable[Data], X)
    return None, None


def _is_text(column: Iterable[Data]) -> bool:
    """Whether a column holds documents, and not numbers that a stray cell turned into strings."""
    if getattr(getattr(column, "dtype", None), "kind", "O") in "biuf":
        return False
    cells = (as_list([cell])[0] for cell in column)
    sample = list(islice(filterfalse(is_missing, cells), 20))
    if not sample:
        return "str" in str(getattr(column, "dtype", getattr(column, "type", ""))).lower()
    numbers = sum(isinstance(cell, str) and is_quantity(cell) for cell in sample)
    mostly_numbers = len(sample) > 1 and 2 * numbers > len(sample)
    return isinstance(sample[0], str) and not mostly_numbers


def _called(column: Hashable) -> str:
    return "X" if column is None else f"X[{column!r}]"


def _text(
    kind: str,
    documents: Iterable[Data],
    column: Hashable,
    tokenizer: Tokenizer | None,
    known: Fitted | None,
) -> Block:
    from conjugant.reading.text.documents import count_words  # Arrow is slow to import

    whole = known is None or known.whole_words
    counts, words, present = count_words(documents, _called(column), tokenizer, whole)
    if kind == "bernoulli":
        counts.data[:] = 1
    return Block(kind, counts, len(words), words, column, present=present, whole_words=whole)


def _numeric(kind: str, column: Column, missing: Missing, fractional: bool) -> Block:
    values, absent = column.values, None
    if kind == "gaussian" or not _plainly_valid(column.cells, kind, fractional):
        absent = column.absent()
        if kind == "bernoulli":
            column.allow(lambda x: (x == 0) | (x == 1), "be 0 or 1; for counts, pass X > 0")
        elif kind == "multinomial":
            column.allow(lambda x: x >= 0, "be a count, at least 0")
            rule = "be a whole number; for weighted counts such as tf-idf, pass fractional=True"
            column.allow(lambda x: fractional | (x == np.floor(x)), rule)
    block = Block(kind, values, values.shape[1], column.names, complete=absent is None)
    if kind != "multinomial" or absent is None:
        return block
    blank = block.absent()
    holes = absent if is_sparse(values) else absent & ~blank[:, None]
    if missing != "drop":
        rule = "not be missing, unless all the row's counts are; a fit takes missing='drop'"
        column.refuse_first(holes, rule)
    values = values if is_sparse(values) else np.where(blank[:, None], 0, values)
    return replace(block, values=values, complete=not holes.any(), present=~blank)


def _plainly_valid(cells: Array, kind: str, fractional: bool) -> bool:
    """Whether every cell is a flag, or a count, and none is missing: one pass over memory."""
    if cells.dtype.kind == "b" or not cells.size:
        return True
    if cells.dtype.kind in "iu":
        unsigned = cells.view(cells.dtype.str.replace("i", "u"))
        return unsigned.max() <= 1 if kind == "bernoulli" else cells.min() >= 0
    cells = cells.ravel("K") if cells.flags.forc else cells
    step = max(CHUNK_CELLS * len(cells) // cells.size, 1)
    for start in range(0, len(cells), step):
        x = cells[start : start + step]
        if kind == "bernoulli":
            zeros = x.size - np.count_nonzero(x == 1)
            valid = not zeros or zeros == np.count_nonzero(x == 0)
        else:
            valid = x.min() >= 0 and x.max() < np.inf and (fractional or (np.floor(x) == x).all())
        if not valid:
            return False
    return True


def _by_column(
    X: Data,
    frame: "frames.Frame | None",
    model: Settings,
    known: Sequence[Fitted],
    missing: Missing,
) -> Iterator[Block]:
    """Categorical features, or those whose kind the model gives for each column."""
    kinds = model.features if isinstance(model.features, Mapping) else {}
    wanted = tuple(kinds) or tuple(table.column for table in known)
    columns = _columns(X, frame, wanted, exactly=not kinds)
    texts = {table.column: table for table in known if is_vocabulary(table.names)}
    numeric: dict[str, list[Hashable]] = {}
    for name, values in columns.items():
        kind = kinds.get(name, "categorical")
        if kind == "categorical":
            codes = discrete(labels(values, _called(name)), "or make the column categorical")
            levels = codes.levels or ()
            yield Block(kind, codes.values, len(levels), levels, name, declared=codes.declared)
        elif kind in COUNTED and (name in texts or _is_text(values)):
            yield _text(kind, values, name, model.tokenizer, texts.get(name))
        else:
            numeric.setdefault(kind, []).append(name)
    for kind, names in numeric.items():
        if frame is not None and set(names) <= set(frame.columns):
            source = frame.to_native()
        else:
            source = {name: as_array(columns[name], "X") for name in names}
        yield _numeric(kind, matrix(source, "X", names=tuple(names)), missing, model.fractional)


def _columns(
    X: Data, frame: "frames.Frame | None", wanted: Levels, exactly: bool
) -> "dict[Hashable, Array | frames.Series]":
    """The ``wanted`` columns, or all. Where X has no such names, by position or else in order."""
    by_position = bool(wanted) and all(type(name) is int for name in wanted)
    if frame is not None:
        names = tuple(frame.columns)
        if not by_position or set(wanted) <= set(names):
            frames.require_columns(names, wanted, "X")
            return {name: frames.column_of(frame, name) for name in wanted or names}
        found = [frames.column_of(frame, name) for name in names]
    elif is_sparse(X):
        raise DataError("X is sparse, but categorical or mixed features need a frame or an array.")
    elif frames.is_tabular(X):
        found, wanted = [X], wanted or (getattr(X, "name", None) or 0,)
    else:
        array = as_array(X, "X")
        if isinstance(X, list | tuple) and array.dtype.kind == "U":
            array = np.array(X, dtype=object)  # or numbers and gaps would turn into strings
        if array.ndim > 2:
            raise DataError(f"X has shape {array.shape}: it must have shape (rows, columns).")
        flat = [array.reshape(-1)] * (1 if array.size else max(len(wanted), 1))
        found = list(array.T) if array.ndim == 2 else flat
    numbered: dict[Hashable, Array | frames.Series] = dict(enumerate(found))
    if not wanted:
        return numbered
    if by_position and not exactly and set(wanted) <= set(numbered):
        return {name: numbered[name] for name in wanted}
    if len(found) != len(wanted):
        raise DataError(
            f"X has {len(found)} columns: it must have the {len(wanted)} columns {listing(wanted)}."
        )
    return dict(zip(wanted, found, strict=True))
