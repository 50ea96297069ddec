"""bayeskit.replicates beside the best of PyMC and nutpie: `python benchmarks/replicates.py`."""

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt
from timing import ess_per_second, median_seconds, report, script_seconds

from bayeskit import replicates as r

RATES = r.Rates(0.4, 0.22, 0.22)
NAMES = list(r.Rates._fields)

DATA = """
import numpy as np
rng = np.random.default_rng(0)
n = rng.integers(2, 7, 50)
s = rng.binomial(n, np.where(rng.random(50) < 0.4, 0.78, 0.22))
"""
OURS = """
import bayeskit as bk
print(bk.replicates.bayesian_score(bk.replicates.fit(n, s)))
"""
PLAIN_PYMC = """
import pymc as pm
with pm.Model():
    theta = pm.Beta("theta", 0.5, 0.5)
    p, q = (pm.Truncated(x, pm.Beta.dist(2, 2), lower=0, upper=0.5 - 1e-12) for x in "pq")
    parts = [pm.Binomial.dist(n, p), pm.Binomial.dist(n, 1 - q)]
    pm.Mixture("s", [1 - theta, theta], parts, observed=s)
    draws = pm.sample(chains=4, quiet=True).posterior
theta, p, q = (draws[x].values.reshape(-1, 1) for x in ("theta", "p", "q"))
one, zero = theta * (1 - q) ** s * q ** (n - s), (1 - theta) * p**s * (1 - p) ** (n - s)
print((one / (one + zero)).mean(axis=0))
"""


def simulated(individuals, seed=7):
    return r.simulate(range(2, 7), RATES, individuals=individuals, random_seed=seed)


def hand_reduced(data):
    """An expert's model: distinct cells, no constants, compiled before the clock starts."""
    n, s, count = data.value_counts(["tests", "positives"]).reset_index().to_numpy(float).T
    with pm.Model() as model:
        theta = pm.Beta("prevalence", 0.5, 0.5)
        p, q = (pm.Uniform(name, 0, 0.5) for name in NAMES[1:])
        one = pt.log(theta) + s * pt.log1p(-q) + (n - s) * pt.log(q)
        zero = pt.log1p(-theta) + s * pt.log(p) + (n - s) * pt.log1p(-p)
        pm.Potential("rest", count @ pt.logaddexp(one, zero) + pt.log(p * (1 - p) * q * (1 - q)))
    return nutpie.compile_pymc_model(model)


def sampling(individuals, seed):
    data = simulated(individuals, seed)
    compiled = hand_reduced(data)
    options = {"chains": 4, "progress_bar": False, "save_warmup": False}
    ours = ess_per_second(lambda seed: r.fit(data.tests, data.positives, random_seed=seed), NAMES)
    peer = ess_per_second(lambda seed: nutpie.sample(compiled, seed=seed, **options), NAMES)
    report(f"{individuals:,} individuals (data set {seed}) against nutpie", ours, peer, "ESS/s")


def a_million():
    large = simulated(1_000_000)
    cells = large.value_counts(["tests", "positives"]).reset_index()
    keys = (7 * large.tests + large.positives).to_numpy()
    whole = median_seconds(lambda: r.fit(large.tests, large.positives, random_seed=1), 21)
    reduced = median_seconds(
        lambda: r.fit(cells.tests, cells.positives, counts=cells["count"], random_seed=1), 21
    )
    floor = median_seconds(lambda: np.bincount(keys), 21)
    report(
        "Added by a million rows, against np.bincount", 1e3 * (whole - reduced), 1e3 * floor, "ms"
    )


def each_call(individuals):
    data = simulated(individuals)
    idata = r.fit(data.tests, data.positives, random_seed=1)
    scores = r.bayesian_score(idata)
    raw = data.assign(id=(data.index // 4).astype(str), result=np.where(data.truth, "pos", "neg"))
    costs = r.Costs(inconclusive=0.3)
    calls = {
        "tally": lambda: r.tally(raw, "id", "result"),
        "fit": lambda: r.fit(data.tests, data.positives),
        "fit by NUTS, compiled": lambda: r.fit(data.tests, data.positives, sampler="nuts"),
        "fit_map": lambda: r.fit_map(data.tests, data.positives),
        "bayesian_score": lambda: r.bayesian_score(idata),
        "score_table": lambda: r.score_table(idata, RATES),
        "classify": lambda: r.classify(scores, costs=costs),
        "cross_validated_risk": lambda: r.cross_validated_risk(
            data.tests, data.positives, data.truth, costs=costs
        ),
    }
    for name, call in calls.items():
        print(f"{name}, {individuals:,} rows: {1e3 * median_seconds(call, 5):.1f} ms")


if __name__ == "__main__":
    for individuals in (50, 5000):
        for seed in (7, 8, 9):
            sampling(individuals, seed)
    a_million()
    report("Whole script", script_seconds(DATA + OURS), script_seconds(DATA + PLAIN_PYMC), "s")
    each_call(50)
    each_call(1_000_000)
