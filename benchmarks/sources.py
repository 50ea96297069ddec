"""bayeskit.sources beside Stan with bridge sampling.

Needs R with rstan and bridgesampling (Debian: r-cran-rstan, r-cran-bridgesampling, libboost-dev).
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from timing import median_seconds, report, script_seconds

from bayeskit import sources as s

ALPHA = [4, 2, 3, 1]
CONCENTRATIONS = {"fixed": 1, "unknown": s.Gamma(4, 0.02)}
SCRIPT = """
from bayeskit import sources as s
s.bayes_factor([[1, 2, 3]], [[2, 2, 3]], s.DirichletPrior([1, 1, 1]))
"""


def sides(sources, alpha, concentration):
    items = s.simulate(sources, 15, alpha=alpha, concentration=concentration, random_seed=7).items
    first = items.index % 15 < 10
    return items[first], items[~first], s.DirichletPrior(alpha, concentration)


def by_stan(reference, questioned, kind):
    """Seconds a pair, once compiled, and the log10 Bayes factor of each source with itself."""
    with tempfile.TemporaryDirectory() as folder:
        reference.to_csv(Path(folder) / "reference.csv", index=False)
        questioned.to_csv(Path(folder) / "questioned.csv", index=False)
        command = ["Rscript", Path(__file__).with_suffix(".R").resolve(), kind, *map(str, ALPHA)]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        seconds, logs = np.loadtxt(Path(folder) / "results.txt").T
    return np.median(seconds), logs / np.log(10)


def against_stan(kind):
    few, many = (sides(count, ALPHA, CONCENTRATIONS[kind]) for count in (7, 100))
    peer, logs = by_stan(*few[:2], kind)
    gap = np.abs(np.diag(s.compare_all(*few)["log10"]) - logs).max()
    print(f"Concentration {kind}: Stan differs by at most {gap:.3f} in log10")
    each = median_seconds(lambda: s.compare_all(*many), 3) / 10_000
    report("  A pair among 10,000", 1e3 * each, 1e3 * peer, "ms")
    single = median_seconds(lambda: s.bayes_factor(few[0][:10], few[1][:5], few[2]))
    report("  One call", 1e3 * single, 1e3 * peer, "ms")


def growth_with_parts():
    for parts in (4, 12, 25, 50):
        arguments = sides(50, np.ones(parts), 200)
        seconds = median_seconds(lambda arguments=arguments: s.compare_all(*arguments), 3)
        print(f"{parts} parts: {1e6 * seconds / 2500:.0f} microseconds a pair")


def simulation():
    population = s.simulate(100_000, 10, alpha=ALPHA, random_seed=7)
    shapes, rng = np.repeat(population.sources.to_numpy(), 10, axis=0), np.random.default_rng(0)
    ours = median_seconds(lambda: s.simulate(100_000, 10, alpha=ALPHA))
    report("A million items", ours, median_seconds(lambda: rng.standard_gamma(shapes)), "s")


def each_call(sources):
    items, _, prior = sides(sources, ALPHA, CONCENTRATIONS["unknown"])
    calls = {
        "split": lambda: s.split(items),
        "fit": lambda: s.fit(items, prior),
        "estimate_prior": lambda: s.estimate_prior(items),
        "study, 200 splits": lambda: s.study(items, prior),
        "bayes_factor, 2% limit": lambda: s.bayes_factor(items[:5], items[5:10], prior, 0.02),
    }
    for name, call in calls.items():
        print(f"{name}, {sources:,} sources: {1e3 * median_seconds(call, 1):.1f} ms")


if __name__ == "__main__":
    for kind in CONCENTRATIONS:
        against_stan(kind)
    growth_with_parts()
    simulation()
    print(f"A script that imports and compares: {script_seconds(SCRIPT):.2f} s")
    each_call(20)
    each_call(1000)
