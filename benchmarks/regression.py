"""bayeskit.regression beside nutpie and Bambi. Needs the `peers` dependency group."""

import logging
import tracemalloc
import warnings

import bambi
import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt
from timing import ess_per_second, median_seconds, report, script_seconds, timed

from bayeskit import regression as g

PRIOR = g.Prior(beta_sd=10, sigma=g.GammaPrecision(0.1, 0.1))
NAMES = ["beta", "sigma"]
SCRIPT = """
import bayeskit as bk
bk.regression.fit("y ~ .", bk.regression.simulate().data)
"""


def hand_reduced(X, y):
    """An expert's model: the triangular factor alone, compiled before the clock starts."""
    factor = np.linalg.qr(np.column_stack([X, y]), mode="r")
    with pm.Model() as model:
        beta, precision = pm.Normal("beta", 0, 10, shape=X.shape[1]), pm.Gamma("tau", 0.1, 0.1)
        misfit = ((factor[:, -1] - pt.dot(factor[:, :-1], beta)) ** 2).sum()
        pm.Potential("y", (len(y) * pt.log(precision) - precision * misfit) / 2)
    return nutpie.compile_pymc_model(model)


def by_bambi(formula, data, family, seed):
    model = bambi.Model(formula, data, family=family)
    options = {"progressbar": False, "compute_convergence_checks": False}
    return model.fit(chains=4, inference_method="nutpie", random_seed=seed, **options)


def against_nutpie(seed):
    X, y, _ = g.simulate(1000, 15, random_seed=seed)
    compiled, options = hand_reduced(X, y), {"progress_bar": False, "save_warmup": False}
    ours = ess_per_second(lambda seed: g.fit_matrix(X, y, PRIOR, random_seed=seed), NAMES)
    peer = ess_per_second(
        lambda seed: nutpie.sample(compiled, chains=4, seed=seed, **options), ["beta", "tau"]
    )
    report(f"fit_matrix, 1,000 x 15 (data set {seed}) against nutpie", ours, peer, "ESS/s")


def against_bambi():
    data = g.simulate(1000, 15, random_seed=7).data
    formula = "y ~ " + " + ".join(data.columns[1:])
    ours = ess_per_second(lambda seed: g.fit(formula, data, random_seed=seed), NAMES)
    names = ["Intercept", *data.columns[1:], "sigma"]
    peer = ess_per_second(lambda seed: by_bambi(formula, data, "gaussian", seed), names, 3)
    report("fit by formula, 1,000 x 15, against Bambi", ours, peer, "ESS/s")

    for seed in (7, 8):  # The second is the one that counts.
        data = g.simulate(10_000, 10, family="bernoulli", random_seed=seed).data
        formula = "y ~ " + " + ".join(data.columns[1:])
        ours = timed(g.fit, formula, data, family="bernoulli")[0]
        peer = timed(by_bambi, formula, data, "bernoulli", seed)[0]
    report("A second logistic fit, 10,000 x 10, against Bambi", ours, peer, "s")


def a_million():
    X, y, _ = g.simulate(1_000_000, 50, random_seed=7)
    X, y = X.to_numpy(), y.to_numpy()
    ours, floor = median_seconds(lambda: g.fit_matrix(X, y)), median_seconds(lambda: X.T @ X)
    report("1,000,000 x 50 against X.T @ X", ours, floor, "s")
    tracemalloc.start()
    g.fit_matrix(X, y)
    print(f"Its peak memory: {tracemalloc.get_traced_memory()[1] / X.nbytes:.2f} copies of X")
    tracemalloc.stop()


def each_call(rows):
    for family in ("poisson", "negative_binomial", "student_t", "normal"):
        data = g.simulate(rows, 8, family=family, random_seed=7).data
        seconds, idata = timed(g.fit, "y ~ .", data, family=family)
        print(f"fit {family} ({idata.attrs['sampler']}), {rows:,} x 8: {1e3 * seconds:.0f} ms")
    print(f"predict: {1e3 * timed(g.predict, idata, data)[0]:.0f} ms")
    print(f"bayesian_r2: {1e3 * timed(g.bayesian_r2, idata)[0]:.0f} ms")


if __name__ == "__main__":
    logging.getLogger("pymc").setLevel(logging.ERROR)
    warnings.simplefilter("ignore", FutureWarning)
    for seed in (7, 8, 9):
        against_nutpie(seed)
    a_million()
    against_bambi()
    print(f"A script that imports and fits by formula: {script_seconds(SCRIPT):.2f} s")
    each_call(200)
    each_call(100_000)
