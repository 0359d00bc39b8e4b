"""Small real data sets that ship with the library. All are in the public domain or CC0.

Each call returns a fresh object, and its docstring credits the source.
"""

from importlib.resources import files
from typing import Any

import pandas as pd


def _table(name: str, **options: Any) -> pd.DataFrame:
    with files(__name__).joinpath(f"{name}.csv").open(encoding="utf-8") as file:
        return pd.read_csv(file, **options)


def election() -> pd.DataFrame:
    """944 voters in the 1996 US presidential election.

    Columns: ``vote`` (expected: Clinton or Dole), ``party`` (Democrat, Independent or Republican,
    with leaners as independents), ``ideology`` (liberal, moderate or conservative), ``college``
    (has a degree), ``age``, and ``tv_news`` (days a week).

    Recoded from the American National Election Studies, as statsmodels' ``anes96``. Public domain.
    """
    return _table("election")


def penguins() -> pd.DataFrame:
    """344 penguins of the Palmer Archipelago, 2007 to 2009. A few values are missing.

    Columns: ``species``, ``island``, ``bill_length``, ``bill_depth`` and ``flipper`` (mm),
    ``mass`` (g), ``sex`` and ``year``.

    Collected by Kristen Gorman and the Palmer Station LTER, and published as palmerpenguins by
    Allison Horst, Alison Hill and Kristen Gorman. CC0.
    """
    return _table("penguins")


def engel() -> pd.DataFrame:
    """The yearly ``income`` and ``food`` spending of 235 Belgian households, in francs.

    Ernst Engel's 1857 data, from Koenker and Bassett (1982) by way of statsmodels. Public domain.
    """
    return _table("engel")


def eight_schools() -> pd.DataFrame:
    """The ``effect`` of coaching on SAT verbal scores in each ``school``, and its ``se``.

    The eight pairs of figures that Rubin (1981) published, from randomised experiments.
    """
    effects, errors = [28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]
    return pd.DataFrame({"school": list("ABCDEFGH"), "effect": effects, "se": errors})


def nile() -> pd.Series:
    """The yearly flow of the Nile at Aswan, 1871 to 1970, in 10⁸ m³.

    From Cobb (1978) by way of statsmodels. Public domain.
    """
    return _table("nile", index_col="year")["flow"]


def sunspots() -> pd.Series:
    """The yearly mean sunspot number, 1700 to 2008.

    From the US National Geophysical Data Center by way of statsmodels. Public domain.
    """
    return _table("sunspots", index_col="year")["sunspots"]


def devils_dictionary() -> list[str]:
    """The sentences of Ambrose Bierce's *The Devil's Dictionary* (1911), as lower-case words.

    From Debian's dict-devil, without headwords, punctuation or the sentences that mock a people or
    a faith. Public domain. It is a satire of its time, and the rest, on women for one, may offend.
    """
    return files(__name__).joinpath("devils_dictionary.txt").read_text("utf-8").splitlines()
