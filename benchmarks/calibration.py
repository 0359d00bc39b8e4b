"""How often the verdict is wrong: false alarms on right posteriors, and misses of planted faults.

Every run has its own data and seed. A fault is planted in real NUTS draws, so that they keep their
autocorrelation. The exit status is 1 if a target is missed.
"""

import argparse
from collections import Counter

import numpy as np

import conjugant as cj
from tests.cases import all_cases
from tests.cases.regression import data as regression_data


def correct_runs(runs, cases):
    """The verdicts and p-values of ``cj.check``, taking the conformance cases in turn."""
    for seed in range(runs):
        case = cases[seed % len(cases)]
        data = case.data(np.random.default_rng(seed))
        report = case.call(cj.check, data, case.model, seed=seed)
        yield report.verdict, report.p_value


def regression_run(seed):
    report = cj.check(
        cj.LinearRegression(), *regression_data(np.random.default_rng(seed)), seed=seed
    )
    return report.posterior, {site: x.copy() for site, x in report.draws.items()}


def shifted_mean(seed):
    post, draws = regression_run(seed)
    draws["w"][..., 1] += 0.1 * post.sd()["w"][1]
    return post, draws


def normal_mean_run(seed):
    report = cj.check(cj.NormalMean(1), np.random.default_rng(seed).normal(size=10), seed=seed)
    return report.posterior, report.draws["mu"]


def shifted_lone_mean(seed):
    post, mu = normal_mean_run(seed)
    return post, {"mu": mu + 0.1 * post.sd()["mu"]}


def wrong_sd(seed):
    post, mu = normal_mean_run(seed)
    mean = post.mean()["mu"]
    return post, {"mu": mean + (1.1 if seed % 2 else 0.9) * (mu - mean)}


def dropped_correlation(seed):
    """The intercept and slope have a correlation of 0.3, and come from different chains."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=50)
    x = (x - x.mean()) / x.std() - 0.3 / np.sqrt(1 - 0.3**2)
    report = cj.check(cj.LinearRegression(sigma=1), x, x + rng.normal(size=50), seed=seed)
    w = report.draws["w"]
    return report.posterior, {"w": np.stack([w[..., 0], np.roll(w[..., 1], 1, axis=0)], axis=-1)}


def extra_pseudo_count(seed):
    flips = np.random.default_rng(seed).binomial(1, 0.5, size=10)
    return cj.exact(cj.Coin(), flips), cj.check(cj.Coin(alpha=2), flips, seed=seed).draws


FAULTS = {
    "a regression weight off by 0.1 sd": shifted_mean,
    "a lone mean off by 0.1 sd": shifted_lone_mean,
    "an sd off by 10%": wrong_sd,
    "a correlation of 0.3 dropped": dropped_correlation,
    "one pseudo-count too many, 10 flips": extra_pseudo_count,
}


def stuck(seed):
    post, mu = normal_mean_run(seed)
    return post, {"mu": np.concatenate([np.full_like(mu[:1], mu[0, 0]), mu[1:]])}


def unmixed(seed):
    """Together the chains hold the right distribution, but each keeps to its own half."""
    post, mu = normal_mean_run(seed)
    mean = post.mean()["mu"]
    return post, {"mu": mean + np.abs(mu - mean) * np.array([[1], [-1], [1], [-1]])}


def short(seed):
    post, mu = normal_mean_run(seed)
    return post, {"mu": mu[:, :50]}


BAD_CHAINS = {"one chain stuck": stuck, "chains unmixed": unmixed, "4 × 50 draws": short}


def verdicts(plant, runs):
    return Counter(cj.agreement(*plant(seed)).verdict for seed in range(runs))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000, help="correct runs; a fault gets a tenth")
    runs = parser.parse_args().runs
    cases = all_cases()
    outcomes, p_values = zip(*correct_runs(runs, cases), strict=True)
    count = Counter(outcomes)
    met = [count["disagree"] <= 0.005 * runs, count["inconclusive"] <= 0.01 * runs]
    print(f"{runs} correct runs over {len(cases)} cases: {dict(count)}")
    print(f"  p < 0.05 in {np.mean(np.less(p_values, 0.05)):.1%}", flush=True)
    for name, plant in (FAULTS | BAD_CHAINS).items():
        count = verdicts(plant, runs // 10)
        met.append(
            count["disagree"] >= 0.99 * (runs // 10) if name in FAULTS else not count["agree"]
        )
        print(f"{name}: {dict(count)}", flush=True)
    return 0 if all(met) else 1


if __name__ == "__main__":
    raise SystemExit(main())
