"""One real question for each model, which the command answers."""

from collections.abc import Callable
from typing import NamedTuple

import conjugant as cj
from conjugant.core.types import Data
from conjugant.models.base import Model


class Example(NamedTuple):
    """A question, and the arguments of ``cj.check`` that answer it."""

    question: str
    model: Model
    data: tuple[Data, ...]
    by: Data = None

    @property
    def options(self) -> dict[str, Data]:
        return {} if self.by is None else {"by": self.by}


def coin() -> Example:
    votes = cj.datasets.election()["vote"]
    return Example("What share of voters chose Clinton in 1996?", cj.Coin(), (votes == "Clinton",))


def rate() -> Example:
    sentences = cj.datasets.devils_dictionary()
    counts = [sentence.split().count("the") for sentence in sentences]
    thousands = [len(sentence.split()) / 1000 for sentence in sentences]
    return Example(
        "How often in a thousand words did Bierce write 'the'?", cj.Rate(), (counts, thousands)
    )


def hierarchical_coin() -> Example:
    voters = cj.datasets.election()
    question = "Did Clinton's share vary with the days a week of television news?"
    return Example(
        question, cj.HierarchicalCoin(), (voters["vote"] == "Clinton",), voters["tv_news"]
    )


def hierarchical_rate() -> Example:
    counts, thousands = rate().data
    sentences = len(cj.datasets.devils_dictionary())
    eighth = [1 + 8 * i // sentences for i in range(sentences)]
    question = "Did Bierce write 'the' as often in each eighth of his book?"
    return Example(question, cj.HierarchicalRate(), (counts, thousands), eighth)


def meta_analysis() -> Example:
    schools = cj.datasets.eight_schools()
    question = "How much did coaching raise test scores in eight schools?"
    return Example(
        question, cj.MetaAnalysis(), (schools["effect"], schools["se"]), schools["school"]
    )


def normal_mean() -> Example:
    flow = cj.datasets.nile().loc[1899:]
    return Example("What was the Nile's mean flow after 1898?", cj.NormalMean(sigma=125), (flow,))


def regression() -> Example:
    homes = cj.datasets.engel()
    question = "How much of an extra franc went on food in 1857?"
    return Example(question, cj.LinearRegression(), (homes[["income"]], homes["food"]))


def mixed_regression() -> Example:
    model = cj.MixedRegression("mass ~ flipper + (1 | species:sex)")
    question = "How much do penguins of one flipper length differ by species and sex?"
    return Example(question, model, (cj.datasets.penguins().dropna(),))


def autoregression() -> Example:
    question = "How does a year's sunspot number follow from the two before it?"
    return Example(question, cj.AutoRegression(2), (cj.datasets.sunspots(),))


def naive_bayes() -> Example:
    voters = cj.datasets.election()
    traits = voters[["college"]].assign(
        conservative=voters["ideology"] == "conservative", over_50=voters["age"] > 50
    )
    question = "What set Clinton's voters apart from Dole's?"
    return Example(question, cj.NaiveBayes(), (traits, voters["vote"]))


def die() -> Example:
    parties = cj.datasets.election()["party"]
    return Example("How did voters divide among the parties?", cj.Die(), (parties,))


def normal() -> Example:
    masses = cj.datasets.penguins()["mass"].dropna()
    return Example("How heavy is a penguin, and how much do they vary?", cj.Normal(), (masses,))


def multivariate_normal() -> Example:
    gentoos = cj.datasets.penguins().dropna().query("species == 'Gentoo'")
    question = "Do Gentoo penguins with longer bills have deeper ones?"
    return Example(question, cj.MultivariateNormal(), (gentoos[["bill_length", "bill_depth"]],))


def ngram() -> Example:
    words = " ".join(cj.datasets.devils_dictionary()).replace("'", "").split()
    spelt = [["vowel" if letter in "aeiou" else "consonant" for letter in word] for word in words]
    question = "Markov's question: how do vowels and consonants alternate within words?"
    return Example(question, cj.NGram(2, alpha=1), (spelt,))


def network() -> Example:
    model = cj.BayesianNetwork({"ideology": (), "party": ("ideology",), "vote": ("party",)})
    return Example("How does ideology lead to a vote?", model, (cj.datasets.election(),))


EXAMPLES: dict[str, Callable[[], Example]] = {
    example.__name__.replace("_", "-"): example
    for example in (
        coin,
        die,
        rate,
        normal_mean,
        normal,
        multivariate_normal,
        hierarchical_coin,
        hierarchical_rate,
        meta_analysis,
        regression,
        mixed_regression,
        autoregression,
        naive_bayes,
        ngram,
        network,
    )
}
