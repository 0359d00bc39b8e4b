"""Stream 10⁸ words with a vocabulary of 10⁵ into a trigram model, and print the peak memory.

python -m benchmarks.ngram_memory [--words N] [--vocabulary N] [--order N] [--min-count N]

The words are independent draws from Zipf's law, which repeats fewer n-grams than real text does.
Exits with 1 if the peak passes 8 GB.
"""

import argparse
import resource
import sys
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import conjugant as cj

LIMIT_GB = 8
LENGTH, CHUNK = 20, 10**6


def zipf_text(words: int, vocabulary: int, seed: int = 0) -> Iterator[str]:
    """Sentences of 20 words, made a chunk at a time."""
    rng = np.random.default_rng(seed)
    names = pa.array([f"w{rank}" for rank in range(vocabulary)])
    cumulative = np.cumsum(1 / np.arange(1, vocabulary + 1))
    for done in range(0, words, CHUNK):
        size = min(CHUNK, words - done)
        drawn = names.take(cumulative.searchsorted(rng.random(size) * cumulative[-1]))
        starts = np.append(np.arange(0, size, LENGTH), size).astype(np.int32)
        yield from pc.binary_join(pa.ListArray.from_arrays(starts, drawn), " ").to_pylist()


def peak_gb() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.ngram_memory", description=__doc__.split("\n")[0]
    )
    parser.add_argument("--words", type=float, default=1e8)
    parser.add_argument("--vocabulary", type=float, default=1e5)
    parser.add_argument("--order", type=int, default=3)
    parser.add_argument("--min-count", type=int, default=1)
    arguments = parser.parse_args()
    words, vocabulary = int(arguments.words), int(arguments.vocabulary)

    model = cj.NGram(arguments.order, min_count=arguments.min_count)
    post = cj.exact(model, zipf_text(words, vocabulary))
    print(
        f"{words:,} words, {len(post.stats.words):,} distinct, {len(post.stats.counts):,} n-grams"
    )
    print(f"peak memory after counting: {peak_gb():.2f} GB", flush=True)
    perplexity = post.perplexity(zipf_text(min(words, CHUNK), vocabulary, seed=1))
    print(f"held-out perplexity: {perplexity:,.0f}")
    print(f"peak memory with the prior tuned: {peak_gb():.2f} GB (limit {LIMIT_GB})")
    return int(peak_gb() >= LIMIT_GB)


if __name__ == "__main__":
    raise SystemExit(main())
