"""Simulation-based calibration of every model. The method is in docs/calibration.md."""

import argparse
import sys
import time
import warnings
import zlib
from collections import Counter
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np
from calibration_cases import CASES
from joblib import Parallel, delayed
from scipy import special, stats

# With 99 draws there are 100 ranks, so the central 50% and 90% are whole numbers of them.
DRAWS = 99
LEVELS = (0.5, 0.9)
SIMULATIONS = {"direct": 1000, "gibbs": 1000, "nuts": 200}
# Six gives over 500 draws, from which on the library reruns a slow chain as it would for a user.
THINNING = {"direct": 4, "gibbs": 6, "nuts": 6}
# A correct library fails at most about one full run in 20, over all cases and their three tests.
THRESHOLD = 0.05 / (len(CASES) * (1 + len(LEVELS)))
HEADER = (
    "| Case | Model | Size | Sampler | Simulations | Warned | Rank p | 50% | 90% | Verdict |\n"
    "|---|---|---|---|--:|--:|--:|--:|--:|---|"
)


@dataclass
class Result:
    """`ranks` has a row for each fit and a column for each quantity, scaled to (0, 1)."""

    ranks: list = field(default_factory=list)
    quantities: list = field(default_factory=list)
    samplers: Counter = field(default_factory=Counter)
    warnings: Counter = field(default_factory=Counter)
    warned: int = 0
    errors: dict = field(default_factory=dict)

    def covered(self, level):
        return np.abs(np.array(self.ranks) - 0.5) < level / 2

    def p_values(self):
        """For each test, its smallest p-value times the number of quantities, and where that is."""
        count = len(self.ranks)
        tests = {"ranks": uniformity(np.array(self.ranks))}
        for level in LEVELS:
            hits, null = self.covered(level).sum(axis=0), stats.binom(count, level)
            tests[f"{level:.0%} coverage"] = 2 * np.minimum(null.cdf(hits), null.sf(hits - 1))
        return {
            test: (min(1, p.min() * len(p)), self.quantities[p.argmin()])
            for test, p in tests.items()
        }

    def failures(self):
        found = [f"{len(self.errors)} errors"] if self.errors else []
        tests = self.p_values() if self.ranks else {}
        return found + [f"{test} of {name}" for test, (p, name) in tests.items() if p < THRESHOLD]


def uniformity(ranks):
    """Neyman's smooth test of each column. Its first two terms are a shift and a wrong width."""
    degrees = np.arange(1, 5)
    means = special.eval_sh_legendre(degrees[:, None, None], ranks).mean(axis=1)
    return stats.chi2.sf(len(ranks) * (2 * degrees + 1) @ means**2, len(degrees))


def generator(name, index):
    """A simulation depends on its case and number alone, so that any one can be repeated."""
    return np.random.default_rng([zlib.crc32(name.encode()), index])


def rank(simulation, draws, rng):
    """The quantities' names, and the truth's place among the draws of each."""
    stacked = {name: np.concatenate([[x], draws[name]]) for name, x in simulation.truth.items()}
    quantities = simulation.derive(stacked)
    names = [
        f"{name}{list(place) or ''}"
        for name, x in quantities.items()
        for place in np.ndindex(x.shape[1:])
    ]
    values = np.hstack([x.reshape(DRAWS + 1, -1) for x in quantities.values()])
    if np.isnan(values).any():
        raise ValueError("A quantity is NaN.")
    below, tied = (values < values[0]).sum(axis=0), (values == values[0]).sum(axis=0)
    # The jitter breaks ties, and makes correct ranks exactly uniform.
    return names, (below + tied * rng.random(len(names))) / (DRAWS + 1)


def simulate_and_rank(name, index, distort):
    """The quantities, their ranks and the sampler, or else an error; and the kinds of warning."""
    case, rng = CASES[name], generator(name, index)
    simulation, step = case.simulate(rng), THINNING[case.sampler]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            seed = int(rng.integers(2**31))
            idata = simulation.fit(draws=DRAWS * step, chains=1, random_seed=seed)
            draws = {x: idata["posterior"][x].values[0, ::step] for x in simulation.truth}
            if distort:
                draws = {x: distort(values) for x, values in draws.items()}
            found = *rank(simulation, draws, rng), idata.attrs["sampler"]
        except Exception as error:  # It fails the case: skipping it would bias the rest.
            found = repr(error)
    return found, {x.category.__name__ for x in caught}


def calibrate(name, simulations=None, *, seconds=np.inf, distort=None, workers=1):
    """`distort` changes each variable's draws, to show that a wrong sampler is caught."""
    result, deadline = Result(), time.perf_counter() + seconds
    indices = range(simulations or SIMULATIONS[CASES[name].sampler])
    wanted = takewhile(lambda index: index == 0 or time.perf_counter() < deadline, indices)
    tasks = (delayed(simulate_and_rank)(name, index, distort) for index in wanted)
    for index, (found, kinds) in enumerate(Parallel(workers)(tasks)):
        if isinstance(found, str):
            result.errors[index] = found
        else:
            result.quantities, ranks, sampler = found
            result.ranks.append(ranks)
            result.samplers[sampler] += 1
        result.warned += bool(kinds)
        result.warnings.update(kinds)
    return result


def row(name, result):
    case, failures = CASES[name], result.failures()
    figures = ["", "", ""]
    if result.ranks:
        figures = [f"{result.p_values()['ranks'][0]:.2g}"]
        figures += [f"{result.covered(level).mean():.1%}" for level in LEVELS]
    ran = [f"{x} {n}" if len(result.samplers) > 1 else x for x, n in result.samplers.most_common()]
    counts = [f"{len(result.ranks) + len(result.errors):,}", str(result.warned)]
    verdict = f"**fail**: {', '.join(failures)}" if failures else "pass"
    cells = [f"`{name}`", case.model, case.size, ", ".join(ran), *counts, *figures, verdict]
    return f"| {' | '.join(cells)} |"


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Cases: {', '.join(CASES)}")
    parser.add_argument("cases", nargs="*", help="by default, all")
    parser.add_argument("-n", "--simulations", type=int, help="by default 1,000, or 200 for NUTS")
    parser.add_argument("--seconds", type=float, default=np.inf, help="end a case after this long")
    parser.add_argument("-j", "--workers", type=int, default=1, help="processes to use")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.cases if name not in CASES]:
        parser.error(f"no such case: {', '.join(unknown)}. The cases are {', '.join(CASES)}.")
    if options.simulations is not None and options.simulations < 1:
        parser.error("--simulations must be at least 1.")
    print(HEADER, flush=True)
    failed = False
    for name in options.cases or CASES:
        started = time.perf_counter()
        result = calibrate(
            name, options.simulations, seconds=options.seconds, workers=options.workers
        )
        print(row(name, result), flush=True)
        notes = [f"{name}: {time.perf_counter() - started:.1f} s"]
        notes += [f"{kind} in {count}" for kind, count in result.warnings.items()]
        notes += [f"simulation {x} raised {error}" for x, error in list(result.errors.items())[:3]]
        print("; ".join(notes), file=sys.stderr, flush=True)
        failed |= bool(result.failures())
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
