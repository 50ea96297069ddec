"""Time every public function at three sizes, and print a Markdown table.

Names given as arguments select functions. The floor is the time to copy the call's input and
output once. The first call runs in a new process, and includes the imports that it needs.
"""

import pickle
import subprocess
import sys
import tempfile
import time
import timeit
import tracemalloc
import warnings
from functools import cached_property
from operator import attrgetter
from pathlib import Path

import numpy as np

import bayeskit as bk

r, g, s = bk.replicates, bk.regression, bk.sources
ORDERING = [["x1"], ["x2", "x3"]]


class Inputs:
    """Data of `size` rows, made when first needed, from seeds that nothing was tuned on."""

    def __init__(self, size):
        self.size, self.rates = size, r.Rates(0.27, 0.08, 0.17)
        self.raters = r.RaterRates(0.27, [0.05, 0.1, 0.15, 0.1, 0.2], [0.3, 0.2, 0.1, 0.4, 0.1])
        self.prior = s.DirichletPrior([5, 2, 3, 1, 2], s.Gamma(5, 0.01))
        self.normal = s.NormalPrior(np.zeros(4), 25 * np.eye(4), np.eye(4), nu=5)
        self.people = r.simulate(range(3, 9), self.rates, individuals=size, random_seed=31)
        self.counts = self.people.tests, self.people.positives
        self.ratings = r.simulate_raters(self.raters, size, random_seed=31).drop(columns="truth")
        self.line = g.simulate(size, 6, random_seed=31)
        options = {"concentration": self.prior.concentration, "random_seed": 31}
        self.items = s.simulate(size // 10, 10, alpha=self.prior.alpha, **options).items
        self.measured = s.simulate_normal(self.normal, size // 10, random_seed=31).items
        self.table = (self.line.X.iloc[:, 1:4] > 0).astype(int)

    pooled = cached_property(lambda x: r.fit(*x.counts))
    rated = cached_property(lambda x: r.fit_raters(x.ratings))
    fitted = cached_property(lambda x: g.fit("y ~ .", x.line.data))
    scores = cached_property(lambda x: r.bayesian_score(x.pooled))
    ratios = cached_property(lambda x: s.compare_all(x.measured[::2], x.measured[1:99:2], x.normal))
    phi = cached_property(lambda x: bk.shapley.explain(row_sums, x.table, x.table))


def row_sums(rows):
    return rows.sum(axis=1)


def costs():
    return {"costs": r.Costs(inconclusive=0.3)}


# Each gives the positional arguments, and may end with a dict of options.
CALLS = {
    "add_checks": lambda x: [x.fitted, {"draws": 100}],
    "credible_interval": lambda x: [x.fitted],
    "loo": lambda x: [x.fitted],
    "loo_pit": lambda x: [bk.add_checks(x.pooled, draws=25)],
    "plot_recovery": lambda x: [x.fitted, x.line.beta],
    "replicates.average_score": lambda x: x.counts,
    "replicates.bayesian_score": lambda x: [x.pooled],
    "replicates.classify": lambda x: [x.scores, costs()],
    "replicates.confusion_table": lambda x: [x.people.truth, x.scores.round()],
    "replicates.cross_validated_risk": lambda x: [*x.counts, x.people.truth, costs()],
    "replicates.expected_counts": lambda x: [x.pooled],
    "replicates.fit": lambda x: x.counts,
    "replicates.fit_map": lambda x: x.counts,
    "replicates.fit_raters": lambda x: [x.ratings],
    "replicates.fit_raters_map": lambda x: [x.ratings],
    "replicates.goodness_of_fit": lambda x: [x.rated],
    "replicates.likelihood_score": lambda x: [*x.counts, x.rates],
    "replicates.map_score": lambda x: x.counts,
    "replicates.median_score": lambda x: x.counts,
    "replicates.plan": lambda x: [x.pooled],
    "replicates.plot_counts": lambda x: [x.pooled],
    "replicates.plot_scores": lambda x: [x.pooled],
    "replicates.pooled_model": lambda x: x.counts,
    "replicates.predict_rater_score": lambda x: [x.rated, x.ratings],
    "replicates.predict_score": lambda x: [x.pooled, *x.counts],
    "replicates.prevalence_estimate": lambda x: [x.scores],
    "replicates.prevalence_table": lambda x: [x.pooled],
    "replicates.rater_model": lambda x: [x.ratings],
    "replicates.replicates_needed": lambda x: [x.pooled, {"error": 0.02}],
    "replicates.retest_gain": lambda x: [x.pooled],
    "replicates.score_table": lambda x: [x.pooled],
    "replicates.simulate": lambda x: [5, x.rates, {"individuals": x.size}],
    "replicates.simulate_raters": lambda x: [x.raters, x.size],
    "replicates.tally": lambda x: [x.ratings],
    "regression.bayesian_r2": lambda x: [x.fitted],
    "regression.fit": lambda x: ["y ~ .", x.line.data],
    "regression.fit_matrix": lambda x: x.line[:2],
    "regression.linear_model": lambda x: x.line[:2],
    "regression.plot_fit": lambda x: [x.fitted, x.line.data, "x1"],
    "regression.predict": lambda x: [x.fitted, x.line.data],
    "regression.predictor": lambda x: [x.fitted],
    "regression.prior_summary": lambda x: [x.fitted],
    "regression.simulate": lambda x: [x.size],
    "sources.bayes_factor": lambda x: [x.items.iloc[::2, 1:], x.items.iloc[1::2, 1:], x.prior],
    "sources.compare_all": lambda x: [x.items, x.items[:50], x.prior],
    "sources.dirichlet_model": lambda x: [x.items, x.prior],
    "sources.estimate_normal_prior": lambda x: [x.measured],
    "sources.estimate_prior": lambda x: [x.items],
    "sources.fit": lambda x: [x.items, x.prior, {"draws": 100}],
    "sources.learn": lambda x: [x.measured],
    "sources.normal_model": lambda x: [x.measured, x.normal],
    "sources.plot_calibration": lambda x: [x.ratios],
    "sources.plot_cross_entropy": lambda x: [x.ratios],
    "sources.plot_simplex": lambda x: [x.items],
    "sources.plot_ternary": lambda x: [x.items, ["x1", "x2", "x3"]],
    "sources.plot_tippett": lambda x: [x.ratios],
    "sources.simulate": lambda x: [x.size // 10],
    "sources.simulate_alpha": lambda x: [4, x.size],
    "sources.simulate_normal": lambda x: [x.normal, x.size // 10],
    "sources.split": lambda x: [x.items],
    "sources.study": lambda x: [x.items, x.prior, {"rounds": x.size // 20}],
    "sources.validate": lambda x: [x.ratios],
    "shapley.explain": lambda x: [row_sums, x.table, x.table, {"ordering": ORDERING}],
    "shapley.plot_importance": lambda x: [x.phi],
    "shapley.plot_waterfall": lambda x: [x.phi, 0],
    "shapley.sample_valid_marginal": lambda x: [x.table, x.table, ["x1"], ["x2"], 100],
    "shapley.to_shap": lambda x: [x.phi],
}


def call(name, arguments):
    """Seconds, and the result."""
    *positional, options = arguments if isinstance(arguments[-1], dict) else [*arguments, {}]
    started = time.perf_counter()
    result = attrgetter(name)(bk)(*positional, **options)
    seconds = time.perf_counter() - started
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")
    return seconds, result


def first_call(name, arguments):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "arguments").write_bytes(pickle.dumps(arguments))
        return float(subprocess.check_output([sys.executable, __file__, "--first", name, path]))


def size_of(value):
    if isinstance(value, tuple | list):
        return sum(map(size_of, value))
    return getattr(value, "nbytes", 0) or np.sum(getattr(value, "memory_usage", int)())


def floor(values):
    block = np.ones(int(size_of(values)), np.uint8)
    return min(timeit.repeat(block.copy, number=1, repeat=5))


def row(name, inputs):
    arguments = [CALLS[name](x) for x in inputs]
    first, _ = first_call(name, arguments[0]), call(name, arguments[0])
    repeats = [min(call(name, x)[0] for _ in range(2)) for x in arguments[:-1]]
    seconds, result = call(name, arguments[-1])
    tracemalloc.start()
    call(name, arguments[-1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    times = [first, *repeats, seconds, floor([*arguments[-1], result])]
    shown = (f"{1e3 * x:,.0f}" if x > 0.01 else f"{1e3 * x:.2g}" for x in times)
    return f"| `{name}` | {' | '.join(shown)} | {peak / 1e6:.0f} |"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1:2] == ["--first"]:
        print(call(sys.argv[2], pickle.loads(Path(sys.argv[3]).read_bytes()))[0])
        sys.exit()
    inputs = [Inputs(size) for size in (200, 2000, 20_000)]
    print("| Function | First call | 200 rows | 2,000 | 20,000 | Floor | Peak MB |")
    print("|---|---|---|---|---|---|---|")
    for name in sys.argv[1:] or CALLS:
        print(row(name, inputs), flush=True)
