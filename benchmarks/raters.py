"""Raters beside plain PyMC and crowd-kit: `python benchmarks/raters.py caries.csv`.

Needs the `peers` dependency group.
"""

import resource
import sys

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from crowdkit.aggregation import DawidSkene
from timing import ess_per_second, median_seconds, report, timed

from bayeskit import replicates as r

NAMES = list(r.Rates._fields)


def plain_pymc(table, seed):
    x, counts = table.drop(columns="count").to_numpy(), table["count"].to_numpy()
    with pm.Model():
        theta = pm.Uniform("prevalence")
        p = pm.Uniform("false_positive_rate", shape=x.shape[1])
        q = pm.Uniform("false_negative_rate", 0, 1 - p, shape=x.shape[1])
        no = pt.log1p(-theta) + x @ pt.log(p) + (1 - x) @ pt.log1p(-p)
        yes = pt.log(theta) + x @ pt.log1p(-q) + (1 - x) @ pt.log(q)
        pm.Potential("rest", counts @ pt.logaddexp(no, yes) + pt.log1p(-p).sum())
        return pm.sample(chains=4, random_seed=seed, quiet=True)


def a_million():
    rng = np.random.default_rng(7)
    task, worker = (
        np.repeat(np.arange(200_000), 5),
        (rng.integers(200, size=(200_000, 1)) + rng.integers(1, 40, (200_000, 5)).cumsum(1)).ravel()
        % 200,
    )
    state, errors = (rng.random(200_000) < 0.3)[task].astype(int), rng.beta(4, 16, (2, 200))
    table = pd.DataFrame(
        {
            "task": task,
            "worker": worker,
            "label": state ^ (rng.random(len(task)) < errors[state, worker]),
        }
    )
    names = {"individual": "task", "rater": "worker", "result": "label"}
    seconds, idata = timed(r.fit_raters, table, **names)
    scoring, peak = (
        timed(r.bayesian_score, idata)[0],
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
    )
    print(f"A million ratings: fit {seconds:.1f} s, scores {scoring:.1f} s, {peak / 1e6:.2f} GB")
    ours = median_seconds(lambda: r.fit_raters_map(table, **names), 3)
    report(
        "Their MAP, against crowd-kit",
        ours,
        median_seconds(lambda: DawidSkene().fit(table), 3),
        "s",
    )


if __name__ == "__main__":
    a_million()
    table = pd.read_csv(sys.argv[1])
    ours = ess_per_second(lambda seed: r.fit_raters(table, "count", random_seed=seed), NAMES)
    report(
        "Caries, against pm.sample",
        ours,
        ess_per_second(lambda seed: plain_pymc(table, seed), NAMES, 3),
        "ESS/s",
    )
