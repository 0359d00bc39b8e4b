"""N-gram language models"""

import gzip
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from nltk import lm
from nltk.lm.preprocessing import padded_everygram_pipeline
from nltk.util import ngrams

import conjugant as cj
from benchmarks.ngram_memory import zipf_text
from benchmarks.timing import Race

GCIDE = Path("/usr/share/dictd/gcide.dict.dz")


def corpus(scale):
    """The 5.4 million words of Debian's dict-gcide or, without it, as many of Zipf text."""
    if not GCIDE.exists():
        return "Zipf text", list(zipf_text(int(5_400_000 * scale), 100_000))
    text = gzip.decompress(GCIDE.read_bytes()).decode(errors="replace")
    lines = [line for line in text[: int(len(text) * scale)].split("\n") if line.strip()]
    return "dict-gcide", lines


def size(lines):
    return f"{sum(len(line.split()) for line in lines):,} words"


def fit(lines, alpha=None):
    post = cj.exact(cj.NGram(3, alpha), lines)
    post.smoothing  # noqa: B018 (the prior is tuned on first use, and that counts)
    return post


def nltk_fit(lines, kind=lm.Laplace):
    model = kind(3)
    model.fit(*padded_everygram_pipeline(3, [line.split() for line in lines]))
    return model


def nltk_perplexity(model, lines):
    padded = (["<s>", "<s>", *line.split(), "</s>"] for line in lines)
    return model.perplexity(gram for words in padded for gram in ngrams(words, 3))


def same_counts(post, model):
    """NLTK pads the end twice, which adds a trigram to each sentence."""
    assert post.n == model.counts[3].N() - model.counts[["<s>", "<s>"]].N()


def same_perplexity(ours, theirs):
    """NLTK gives <s> a pseudo-count too."""
    np.testing.assert_allclose(ours, theirs, rtol=5e-3)


def lmplz(path):
    """The seconds that KenLM takes to estimate a trigram model of a file."""
    command = ["lmplz", "-o", "3", "-S", "2G", "--discount_fallback", "--text", str(path)]
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def from_file(path):
    start = time.perf_counter()
    with path.open(encoding="utf-8") as file:
        fit(file)
    return time.perf_counter() - start


def on_one_text(train, held_out):
    """NLTK's add-one model is its fastest."""
    post, add_one, laplace = fit(train), fit(train, alpha=1), nltk_fit(train)

    def nltk_next():
        return [laplace.score(word, ("of", "the")) for word in laplace.vocab]

    def nltk_generate():
        return laplace.generate(20, ["<s>", "<s>"], random_seed=0)

    def generate():
        rng, words = np.random.default_rng(0), 0
        while words < 20:
            words += 1 + len(post.generate(seed=rng, max_words=20 - words).split())

    def nltk_update():
        model = lm.Laplace(3, vocabulary=laplace.vocab)
        model.fit(padded_everygram_pipeline(3, [line.split() for line in held_out])[0])

    trained, tested = size(train), size(held_out)
    peer = {"nltk.lm": lambda: nltk_fit(train)}
    yield Race(
        f"trigram fit and tuned prior, {trained}",
        lambda: fit(train),
        peer,
        50,
        same=same_counts,
    )
    yield Race(
        f"add-one perplexity of {tested}",
        lambda: add_one.perplexity(held_out),
        {"nltk.lm": lambda: nltk_perplexity(laplace, held_out)},
        50,
        same=same_perplexity,
    )
    peer = {"nltk.lm, add-one": lambda: nltk_perplexity(laplace, held_out)}
    yield Race(f"default perplexity of {tested}", lambda: post.perplexity(held_out), peer)
    yield Race(f"score of {tested}", lambda: post.score(held_out), peer)
    peer = {"nltk.lm, add-one": nltk_next}
    yield Race(f"predict, after {trained}", lambda: post.predict("of the"), peer)
    peer = {"nltk.lm, add-one": nltk_generate}
    yield Race(f"generate 20 words, after {trained}", generate, peer)
    peer = {"nltk.lm": nltk_update}
    yield Race(f"update with {tested}", lambda: post.update(held_out), peer)


def races(scale=1.0):
    name, lines = corpus(scale)
    # NLTK needs minutes and gigabytes for the whole corpus, so it races on a tenth.
    tenth = len(lines) // 10
    yield from on_one_text(lines[:tenth], lines[tenth : tenth + tenth // 2])
    if shutil.which("lmplz"):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "corpus.txt"
            path.write_text("\n".join(lines) + "\n", encoding="utf-8")
            yield Race(
                f"trigram fit and tuned prior from a file, {size(lines)} of {name}",
                lambda: min(from_file(path) for _ in range(3)),
                {"KenLM lmplz": lambda: min(lmplz(path) for _ in range(3))},
                self_timed=True,
            )
