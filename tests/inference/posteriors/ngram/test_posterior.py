import re
from collections import Counter

import numpy as np
import pytest
from scipy import stats

import conjugant as cj
from conjugant.inference.checking.pseudo_rows import surrogate
from conjugant.models.ngram import NGram
from conjugant.reading.text import keys as ngram_keys
from conjugant.reading.text import tokens

TEXT = cj.datasets.devils_dictionary()
TRAIN, HELD_OUT = TEXT[:600], TEXT[600:640]
SAM = ["I am Sam", "Sam I am", "I do not like green eggs and ham"]


def events(text):
    for line in text:
        words = line.split()
        yield from ((word, words[:i]) for i, word in enumerate([*words, "</s>"]))


def entry(post, table, context, word):
    axes = post.axes["theta"]
    return table["theta"][axes["context"].index(context), axes["word"].index(word)]


def test_add_one_bigrams_give_the_start_no_mass():
    post = cj.exact(cj.NGram(2, alpha=1), ["a b", "a a"])
    assert post.outcomes == ("</s>", "<unk>", "a", "b")
    assert post.prob("b", "a") == pytest.approx(2 / 7)
    assert post.perplexity(["a b"]) == pytest.approx(2.59625, abs=5e-6)
    assert post.prob("<s>", "a") == 0
    assert post.predict("a").log_prob(["<s>", "new"]).tolist() == [
        -np.inf,
        pytest.approx(-np.log(7)),
    ]


def test_the_mle_gives_the_textbook_bigrams(textbook):
    inputs, matches = textbook["i_am_sam"]
    post = cj.exact(cj.NGram(2), inputs["sentences"])
    pairs = ["I|<s>", "Sam|<s>", "am|I", "</s>|Sam", "Sam|am", "do|I"]
    matches(**{f"P({p})": entry(post, post.mle(), *p.split("|")[::-1]) for p in pairs})


@pytest.mark.parametrize(
    ("order", "context", "word", "ratio"),
    [(1, "any", "I", 3 / 17), (2, "I", "am", 2 / 3), (3, "I am", "Sam", 1 / 2)],
)
def test_one_table_of_count_ratios_serves_every_position(order, context, word, ratio):
    post = cj.exact(cj.NGram(order), SAM)
    assert entry(post, post.mle(), context, word) == pytest.approx(ratio)


def test_an_unseen_bigram_has_mle_zero_but_a_positive_probability():
    post = cj.exact(cj.NGram(2), SAM)
    assert entry(post, post.mle(), "I", "ham") == 0
    assert entry(post, post.mean(), "I", "ham") == pytest.approx(post.prob("ham", "I"))
    assert post.prob("ham", "I") > 0


@pytest.mark.parametrize(("order", "add_one"), [(2, 791.1), (3, 2521.2)])
def test_the_default_has_perplexity_193_or_lower_on_shakespeare(reference, order, add_one):
    def lines(part):
        text = (reference / "text" / f"tinyshakespeare_{part}.txt").read_text().lower()
        return [re.findall("[a-z']+", line) for line in text.splitlines()]

    train, test = lines("train"), lines("test")
    post = cj.exact(cj.NGram(order, min_count=2), train)
    assert len(post.outcomes) == 6505 + 2
    assert post.perplexity(test) <= 193
    laplace = cj.exact(cj.NGram(order, alpha=1, min_count=2), train)
    assert laplace.perplexity(test) == pytest.approx(add_one, abs=0.05)


MODELS = [cj.NGram(1), cj.NGram(2, alpha=0.1), cj.NGram(3, min_count=2), cj.NGram(8)]


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("text", [TRAIN, [], ["a"]], ids=len)
def test_probabilities_are_positive_and_sum_to_one_in_any_context(model, text):
    post = cj.exact(model, text)
    for context in ("", "of the", "never before seen zzz"):
        probs = np.array([post.prob(word, context) for word in post.outcomes[:300]])
        rest = post.predict(context).probs[300:]
        assert probs.min() > 0
        assert probs.sum() + rest.sum() == pytest.approx(1, rel=1e-12)
        assert post.prob("zzz", context) == post.prob("<unk>", context)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_perplexity_is_the_geometric_mean_of_single_words(model):
    post = cj.exact(model, TRAIN)
    logs = [np.log(post.prob(*event)) for event in events(HELD_OUT)]
    assert post.perplexity(iter(HELD_OUT)) == pytest.approx(np.exp(-np.mean(logs)))
    twice = post.perplexity(HELD_OUT[:2], weights=[2, 1])
    assert twice == pytest.approx(post.perplexity([HELD_OUT[0], *HELD_OUT[:2]]))


@pytest.mark.parametrize("order", [1, 3])
def test_evidence_and_score_are_dirichlet_multinomial(order):
    post, new = cj.exact(cj.NGram(order), SAM), ["I am new", "I am ham", "ham ham"]
    prior = post.prior_marginals()["theta"].a

    def log_sequence(alpha, text):
        counts = cj.exact(cj.NGram(order, 1, vocabulary=post.outcomes), text).family.alpha - 1
        counts, n = counts.round(), counts.round().sum(axis=1)
        alpha, counts, n = alpha[n > 0], counts[n > 0], n[n > 0]
        orders = stats.multinomial.logpmf(counts, n, np.full(alpha.shape[1], 1 / alpha.shape[1]))
        orders += n * np.log(alpha.shape[1])
        return np.sum(stats.dirichlet_multinomial.logpmf(counts, alpha, n) - orders)

    assert post.log_evidence() == pytest.approx(log_sequence(prior, SAM))
    assert post.score(new) == pytest.approx(log_sequence(post.family.alpha, new))


def test_wide_keys_give_the_same_model(monkeypatch):
    def answers():
        post = cj.exact(cj.NGram(4, min_count=2), TRAIN)
        lumps = surrogate(post, 20, np.random.default_rng(0)).target.labels()
        figures = post.perplexity(HELD_OUT), post.score(HELD_OUT), post.log_evidence()
        return post.stats.layout.is_wide, figures, post.generate(5, seed=0), lumps

    narrow = answers()
    monkeypatch.setattr(ngram_keys, "KEY_BITS", 15)
    assert not narrow[0]
    assert answers() == (True, *narrow[1:])


@pytest.mark.parametrize("order", [3, 7])
def test_rare_words_and_the_prior_are_settled_from_all_the_batches(order):
    model = cj.NGram(order, min_count=3)
    whole = cj.exact(model, TRAIN)
    counts = Counter(" ".join(TRAIN).split())
    assert list(whole.outcomes[2:]) == sorted(word for word in counts if counts[word] >= 3)
    resumed = cj.stream(model, [TRAIN[:1], [], TRAIN[1:200]]).update(TRAIN[200:])
    assert resumed.perplexity(HELD_OUT) == whole.perplexity(HELD_OUT)


@pytest.mark.parametrize("unknown", [True, False])
def test_generated_words_have_the_predictive_distribution(unknown):
    post = cj.exact(cj.NGram(3), SAM)
    made = post.generate(4000, context="I am", max_words=1, seed=0, unknown=unknown)
    counts = np.array([made.count(word.replace("</s>", "")) for word in post.outcomes])
    probs, allowed = post.predict("I am").probs, (np.array(post.outcomes) != "<unk>") | unknown
    assert counts[allowed].sum() == 4000
    expected = 4000 * probs[allowed] / probs[allowed].sum()
    assert stats.chisquare(counts[allowed], expected).pvalue > 1e-3


def test_generation_is_seeded_and_stops_at_the_end():
    assert cj.exact(cj.NGram(3, alpha=1e-9), ["a b a c"]).generate(seed=1) == "a b a c"
    assert all(cj.exact(cj.NGram(1), ["a"]).generate(30, seed=0))
    post = cj.exact(cj.NGram(2), TRAIN)
    assert post.generate(3, seed=1) == post.generate(3, seed=1) != post.generate(3, seed=2)


def test_followers_have_beta_marginals():
    table = cj.exact(cj.NGram(2, alpha=1), ["a b", "a b", "a a"]).followers("a", n=1, prob=0.9)
    beta = stats.beta(3, 5)
    assert list(table.index) == ["b"]
    np.testing.assert_allclose(
        table.loc["b"], [2, 0.5, beta.mean(), beta.std(), *beta.interval(0.9)]
    )


def test_a_large_table_is_refused_with_its_size_but_can_be_plotted():
    post = cj.exact(cj.NGram(2), TEXT)
    for view in (post.mean, post.summary, post.mle, post.to_arviz, lambda: cj.NGram(2)(TEXT)):
        with pytest.raises(cj.DataError, match="92,640,625 cells, and the limit is 16,777,216"):
            view()
    assert np.isfinite([post.log_evidence(), post.score(HELD_OUT)]).all()
    assert post.plot("theta[of, the]").axes[0].get_xlabel() == "theta[of, the]"
    assert len(post.plot().axes) == 12


def test_evidence_is_comparable_only_under_fixed_priors_on_the_same_outcomes():
    def outcomes(model):
        return cj.exact(model, SAM).signature().details["counts", None].tolist()

    assert outcomes(cj.NGram(1, 0.1)) == outcomes(cj.NGram(3, 1)) == [1] * 7 + [2, 2, 3, 3]
    assert outcomes(cj.NGram(2, 1, min_count=2)) == [2, 2, 3, 3, 7]
    with pytest.raises(cj.DataError, match="fitted to the counts"):
        outcomes(cj.NGram(2))


@pytest.mark.parametrize("order", [2, 6])
@pytest.mark.slow
def test_nuts_agrees_on_a_subset_of_a_real_corpus(order):
    report = cj.check(cj.NGram(order), iter(TEXT), max_parameters=48)
    assert report.verdict == "agree", report
    assert report.bayes_rule.error < 1e-8
    assert "12 of" in report.coverage
    assert report.target.family.alpha.min() >= 0.5
    assert cj.agreement(report.posterior, report.tree).verdict == "agree"


@pytest.mark.slow
def test_bayes_rule_ties_a_subset_to_the_raw_words():
    class Miscounting(NGram):
        def read(self, *data, **options):
            text = super().read(*data, **options)
            text.counts.counts[text.counts.counts > 10] += 1
            return text

    report = cj.check(Miscounting(2), TEXT, max_parameters=48)
    assert report.verdict == "disagree"
    assert "Bayes' rule fails" in report.reason


def test_a_text_of_many_batches_is_checked_on_its_counts(monkeypatch):
    monkeypatch.setattr(tokens, "BATCH", 2**12)
    assert cj.NGram(2).read(TEXT).tokens is None
    assert cj.check(cj.NGram(2), TEXT, max_parameters=48).verdict == "agree"


@pytest.mark.parametrize("length", [1, 200])
def test_perplexity_in_threads_is_the_mean_of_each_words_probability(rng, threads, length):
    def text(n):
        return [" ".join(f"w{k}" for k in rng.zipf(1.3, rng.integers(6))) for _ in range(n)]

    post, held_out = cj.exact(cj.NGram(3), text(300)), ["w1 <unk> new", *text(length)]
    weights, logs = rng.integers(1, 4, len(held_out)), []
    for words, weight in zip(map(str.split, held_out), weights, strict=True):
        ends = [*words, "</s>"] if words else []
        logs += int(weight) * [np.log(post.prob(word, words[:i])) for i, word in enumerate(ends)]
    assert post.perplexity(held_out, weights=weights) == pytest.approx(np.exp(-np.mean(logs)))
    with pytest.raises(cj.DataError, match=rf"sentences\[{length + 1}\] has the word"):
        post.perplexity([*held_out, "w1 <s>"])
