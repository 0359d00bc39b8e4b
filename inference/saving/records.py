"""Models and statistics as JSON, with their arrays set aside. Only listed classes are rebuilt."""

import datetime
import importlib
import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from conjugant.core.errors import DataError
from conjugant.core.lazy import pd

#: The classes that a file may name, by module. Their names and fields are part of the format.
MODULES = {
    "models.autoregression": ["AutoRegression"],
    "models.coin": ["Coin"],
    "models.die": ["Die"],
    "models.hierarchical_coin": ["HierarchicalCoin"],
    "models.hierarchical_rate": ["HierarchicalRate"],
    "models.meta_analysis": ["MetaAnalysis"],
    "reading.time.lags": ["Points", "Regressors"],
    "models.multivariate_normal": ["MultivariateNormal", "NormalInverseWishart"],
    "models.mixed": ["MixedRegression"],
    "reading.formula.bars": ["Grouping"],
    "inference.posteriors.mixed.statistics": ["MixedStatistics"],
    "inference.statistics.cells": ["Cells"],
    "models.naive_bayes": ["NaiveBayes"],
    "models.normal": ["Normal"],
    "models.network": ["BayesianNetwork"],
    "models.ngram": ["NGram"],
    "reading.text.grams": ["GramCounts"],
    "models.normal_mean": ["NormalMean"],
    "models.priors": ["Flat", "NormalInverseGamma", "Reference"],
    "reading.time.clock": ["Clock"],
    "reading.formula.encoding": ["Encoding", "TermColumns"],
    "reading.time.scales": ["Scale"],
    "models.rate": ["Rate"],
    "models.ttest": ["TTest"],
    "models.regression": ["LinearRegression"],
    "models.scaled_priors": ["GPrior", "Ridge"],
    "inference.posteriors.network.posterior": ["TableCounts"],
    "inference.posteriors.regression": ["RegressionStatistics"],
    "inference.statistics.classes": ["ClassTables", "FeatureTable"],
    "inference.statistics.counts": ["Counts"],
    "inference.statistics.estimates": ["StudyMoments"],
    "inference.statistics.moments": ["Moments", "Precisions"],
    "inference.statistics.named": ["NamedMoments"],
    "inference.statistics.totals": ["Totals"],
    "inference.statistics.stretch": ["Reading", "Stretch"],
}
RECORDS = {name: f"conjugant.{module}" for module, names in MODULES.items() for name in names}
#: Today's name for each class that format 1 called otherwise.
RENAMED = {"Table": "FeatureTable"}


def _write_timestamp(time: Any) -> list[Any]:
    """The ISO text, which has any fixed offset, and the name of a zone whose offset changes."""
    if time.tz is None or time.tz.utcoffset(None) is not None:
        return [time.isoformat(), None]
    if _zone(str(time.tz)) is None:
        raise DataError(
            f"The time zone {time.tz} has no name, so it cannot be saved: convert the times to "
            "one such as 'Europe/London'."
        )
    return [time.isoformat(), str(time.tz)]


def _read_timestamp(written: list[Any]) -> Any:
    time, zone = pd.Timestamp(written[0]), written[1] and _zone(written[1])
    return time.tz_convert(zone) if zone else time


def _zone(name: str) -> Any:
    """The zone of this name, or None. dateutil names one by the path of its file."""
    key = re.sub(r"^tzfile\('(?:.*zoneinfo[^/]*/)?(.*)'\)$", r"\1", name)
    with suppress(KeyError, ValueError, OSError):
        return pd.Timestamp(0, tz=key).tz
    return None


#: For each type of label, how to write it as JSON and how to read it back.
LABELS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "float": (repr, float),
    "bytes": (bytes.hex, bytes.fromhex),
    "Decimal": (str, Decimal),
    "date": (datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time.isoformat, datetime.time.fromisoformat),
    "datetime": (datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "timedelta": (lambda x: [x.days, x.seconds, x.microseconds], lambda x: datetime.timedelta(*x)),
    "Timestamp": (_write_timestamp, _read_timestamp),
    "Timedelta": (lambda x: x.isoformat(), lambda x: pd.Timedelta(x)),
    "Period": (lambda x: [x.ordinal, x.freqstr], lambda x: pd.Period(ordinal=x[0], freq=x[1])),
    "Interval": (
        lambda x: encode((x.left, x.right, x.closed), []),
        lambda x: pd.Interval(*decode(x, [].__getitem__)),
    ),
}
_PLAIN = {type(None), bool, int, str}


def encode(value: Any, arrays: list[Any]) -> Any:
    """``value`` as JSON. Each array is appended to ``arrays``, and named by its position."""
    kind = type(value)
    if kind in _PLAIN or (kind is float and math.isfinite(value)):
        return value
    if kind is tuple:
        return value if set(map(type, value)) <= _PLAIN else [encode(x, arrays) for x in value]
    if kind is list:
        return {"list": encode(tuple(value), arrays)}
    if isinstance(value, Mapping):
        return {"dict": [encode(tuple(part), arrays) for part in (value, value.values())]}
    if isinstance(value, np.ndarray) and value.dtype.kind != "O":
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, np.number | np.bool_):
        return {"scalar": [value.dtype.name, encode(value.item(), arrays)]}
    if kind.__module__.startswith("pyarrow") and "StringArray" in kind.__name__:
        return {str(value.type): value.to_pylist()}
    if kind.__name__ in LABELS:
        return {kind.__name__: LABELS[kind.__name__][0](value)}
    if is_dataclass(value) and RECORDS.get(kind.__name__) == kind.__module__:
        given = {f.name: encode(getattr(value, f.name), arrays) for f in fields(value) if f.init}
        return {kind.__name__: given}
    raise DataError(
        f"{value!r} cannot be saved, since a file holds data and never code. Use labels such as "
        "strings, numbers and dates, and the library's own models; or use pickle."
    )


def decode(value: Any, array: Callable[[int], Any]) -> Any:
    """The inverse of :func:`encode`. ``array`` fetches an array by its position."""
    if isinstance(value, list):
        plain = set(map(type, value)) <= _PLAIN
        return tuple(value if plain else (decode(x, array) for x in value))
    if not isinstance(value, dict):
        return value
    ((tag, body),) = value.items()
    tag = RENAMED.get(tag, tag)
    match tag:
        case "list":
            return list(decode(body, array))
        case "dict":
            return dict(zip(*decode(body, array), strict=True))
        case "array":
            return array(body)
        case "scalar":
            return np.dtype(body[0]).type(decode(body[1], array))
        case "string" | "large_string":
            return importlib.import_module("pyarrow").array(body, tag)
        case "Stretch" if "terms" in body:
            series = importlib.import_module("conjugant.inference.saving.old_series")
            return series.stretch(body, lambda part: decode(part, array))
        case _ if tag in LABELS:
            return LABELS[tag][1](body)
        case _ if tag in RECORDS:
            record = getattr(importlib.import_module(RECORDS[tag]), tag)
            return record(**{name: decode(x, array) for name, x in body.items()})
    raise DataError(f"It holds a {tag!r}, which this version does not know.")
