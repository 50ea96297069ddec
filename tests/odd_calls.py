"""One small call of each public function that takes data, as a function of one table.

The tables' numbers are exact in float32, and the calls use only what pandas and Polars share.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

import bayeskit as bk
from bayeskit import regression as g
from bayeskit import replicates as r
from bayeskit import shapley as h
from bayeskit import sources as s

SEED = {"random_seed": 1}
FEW = {"draws": 200, "chains": 2, **SEED}
KNOWN = {"prevalence": 0.4, "false_positive_rate": 0.1, "false_negative_rate": 0.2}
RATES, COSTS = r.Rates(**KNOWN), r.Costs(inconclusive=0.2)
DIRICHLET = s.DirichletPrior([3, 1, 2], 30)
NORMAL = s.NormalPrior([20, 10, 15], 50 * np.eye(3), 4 * np.eye(3))
PARTS, FEATURES = ["a", "b", "c"], ["u", "v"]


def _tables():
    rng = np.random.default_rng(1)
    truth = np.arange(24) % 2
    ratings = (rng.random((24, 3)) < 0.15 + 0.7 * truth[:, None]).astype(int)
    x, noise = rng.integers(-32, 32, (2, 24)) / 16
    parts = rng.integers(5, 30, (12, 3)).repeat(4, axis=0) + rng.integers(-16, 16, (48, 3)) / 8
    tables = {
        "tests": {"n": 3 + truth, "k": ratings.sum(1), "truth": truth, "w": 1 + np.arange(24) % 3},
        "ratings": dict(zip(PARTS, ratings.T, strict=True)),
        "long": {"id": np.arange(24) // 3, "result": ratings[:, 0]},
        "scores": {"score": (x + 2) / 4, "said": ratings[:, 0] / 2, "truth": truth, "w": 1 + truth},
        "rates": {"fp": [0.125, 0.25, 0.0625], "fn": [0.25, 0.125, 0.125]},
        "xy": {"x": x, "z": truth, "y": 1 + x + noise / 2, "k": ratings.sum(1), "n": 3 + truth},
        "items": {"source": np.repeat(list("ABCDEFGHIJKL"), 4)}
        | dict(zip(PARTS, parts.T, strict=True)),
        "pairs": {"log10": x + 2 * truth - 1, "same_source": truth == 1},
        "cells": {"u": truth, "v": ratings.sum(1), "w": 1 + ratings[:, 0]},
    }
    return {name: pd.DataFrame(columns) for name, columns in tables.items()}


TABLES = _tables()


class Call(NamedTuple):
    table: str
    run: Callable
    # Why the rows' order may change the numbers. If blank, it must not.
    ordered: str = ""


DRAWN, LAID_OUT = "random numbers are dealt out in order", "the result is laid out in order"


def tests(d):
    return d["n"], d["k"], d["truth"], d["w"]


def pooled(d):
    return r.fit(d["n"], d["k"], counts=d["w"], **FEW)


def raters(d):
    return r.fit_raters(d, **FEW)


def line(d):
    return g.fit("y ~ x + z", d, **FEW)


def predict(rows):
    return np.tanh(rows["u"].to_numpy(float)) * (1 + np.tanh(rows["v"].to_numpy(float)))


def explained(d, **options):
    return h.explain(predict, d[FEATURES], d[FEATURES], d["w"], **options)


def copied(rows):
    """Values that are only copied from the data, which may hold infinity."""
    return rows.select_dtypes("number").astype(float).replace(np.inf, 0)


def valid_marginal(d):
    return copied(h.sample_valid_marginal(d[FEATURES], d[FEATURES], "v", "u", 5, d["w"], **SEED))


@cache
def clean(fit, table):
    return fit(TABLES[table])


def learned(d):
    return s.learn(d, scale="linear")


def in_model(observe, *arguments, **options):
    import pymc as pm

    with pm.Model() as model:
        observe(*arguments, **options)
    return model


def after(fit, table, function, ordered="", **options):
    """A function of a fit meets odd data through that fit."""
    return Call(table, lambda d: function(fit(d), **options), ordered)


# What follows a space in a key tells several calls of one function apart.
CALLS = {
    "add_checks": after(line, "xy", bk.add_checks, DRAWN, draws=20),
    "add_checks pooled": after(pooled, "tests", bk.add_checks, DRAWN, draws=20),
    "credible_interval": after(line, "xy", bk.credible_interval, DRAWN, kind="hdi"),
    "loo": after(line, "xy", lambda fit: bk.loo(fit).elpd, DRAWN),
    "loo pooled": after(pooled, "tests", lambda fit: bk.loo(fit).elpd),
    "loo_pit": after(line, "xy", lambda fit: bk.loo_pit(bk.add_checks(fit)), DRAWN),
    "plot_recovery": after(line, "xy", bk.plot_recovery, DRAWN, truth={"sigma": 0.5}),
    "replicates.average_score": Call(
        "tests", lambda d: r.average_score(d["n"], d["k"], counts=d["w"])
    ),
    "replicates.bayesian_score": after(pooled, "tests", r.bayesian_score),
    "replicates.classify": Call("scores", lambda d: r.classify(d["score"], costs=COSTS)),
    "replicates.confusion_table": Call(
        "scores", lambda d: r.confusion_table(d["truth"], d["said"], counts=d["w"])
    ),
    "replicates.cross_validated_risk": Call(
        "tests", lambda d: r.cross_validated_risk(*tests(d), costs=COSTS, folds=2, **SEED)
    ),
    "replicates.expected_counts": after(pooled, "tests", r.expected_counts, DRAWN),
    "replicates.fit": Call("tests", lambda d: r.fit(*tests(d), **FEW)),
    "replicates.fit_map": Call("tests", lambda d: r.fit_map(*tests(d))),
    "replicates.fit_map dependent": Call("tests", lambda d: r.fit_map(*tests(d), dependent=True)),
    "replicates.fit_raters": Call("ratings", raters, DRAWN),
    "replicates.fit_raters_map": Call("ratings", r.fit_raters_map),
    "replicates.goodness_of_fit": after(pooled, "tests", r.goodness_of_fit, DRAWN),
    "replicates.likelihood_score": Call(
        "tests", lambda d: r.likelihood_score(d["n"], d["k"], RATES)
    ),
    "replicates.map_score": Call("tests", lambda d: r.map_score(d["n"], d["k"], counts=d["w"])),
    "replicates.median_score": Call(
        "tests", lambda d: r.median_score(d["n"], d["k"], counts=d["w"])
    ),
    "replicates.observe_positives": Call(
        "tests", lambda d: in_model(r.observe_positives, *tests(d), **KNOWN), LAID_OUT
    ),
    "replicates.plan": Call("long", lambda d: r.plan(RATES, d["id"])),
    "replicates.plot_counts": after(pooled, "tests", r.plot_counts, DRAWN),
    "replicates.plot_scores": after(pooled, "tests", r.plot_scores),
    "replicates.pooled_model": Call("tests", lambda d: r.pooled_model(*tests(d)), LAID_OUT),
    "replicates.predict_rater_score": Call(
        "ratings", lambda d: r.predict_rater_score(clean(raters, "ratings"), d)
    ),
    "replicates.predict_score": Call(
        "tests", lambda d: r.predict_score(clean(pooled, "tests"), d["n"], d["k"], updated=True)
    ),
    "replicates.prevalence_estimate": Call(
        "scores", lambda d: r.prevalence_estimate(d["score"], counts=d["w"])
    ),
    "replicates.prevalence_table": after(pooled, "tests", r.prevalence_table, rates=RATES),
    "replicates.rater_model": Call("ratings", r.rater_model, LAID_OUT),
    "replicates.replicates_needed": after(pooled, "tests", r.replicates_needed, error=0.3, most=5),
    "replicates.retest_gain": after(pooled, "tests", r.retest_gain),
    "replicates.score_table": after(pooled, "tests", r.score_table, rates=RATES),
    "replicates.simulate": Call("tests", lambda d: r.simulate(d["n"], RATES, **SEED), DRAWN),
    "replicates.simulate_raters": Call(
        "rates", lambda d: r.simulate_raters(r.RaterRates(0.4, d["fp"], d["fn"]), 9, **SEED), DRAWN
    ),
    "replicates.tally": Call("long", lambda d: r.tally(d, "id", "result")),
    "replicates.tally wide": Call("ratings", r.tally),
    "regression.bayesian_r2": after(line, "xy", g.bayesian_r2, DRAWN),
    "regression.fit": Call("xy", line),
    "regression.fit poisson": Call(
        "xy", lambda d: g.fit("k ~ scale(x)", d, family="poisson", offset="z", **FEW), DRAWN
    ),
    "regression.fit_matrix": Call("xy", lambda d: g.fit_matrix(d[["x", "z"]], d["y"], **FEW)),
    "regression.fit_matrix binomial": Call(
        "xy",
        lambda d: g.fit_matrix(d[["x"]], d["k"], family="binomial", trials=d["n"], **FEW),
        DRAWN,
    ),
    "regression.linear_model": Call("xy", lambda d: g.linear_model(d[["x"]], d["y"]), LAID_OUT),
    "regression.observe_outcome": Call(
        "xy", lambda d: in_model(g.observe_outcome, d[["x"]], d["y"]), LAID_OUT
    ),
    "regression.plot_fit": Call("xy", lambda d: g.plot_fit(line(d), d, "x"), LAID_OUT),
    "regression.predict": Call("xy", lambda d: g.predict(clean(line, "xy"), d), DRAWN),
    "regression.predictor": Call("xy", lambda d: g.predictor(clean(line, "xy"))(d)),
    # The last row is sigma's, which is given only in words.
    "regression.prior_summary": after(line, "xy", lambda fit: g.prior_summary(fit)[:-1]),
    "regression.simulate": Call("xy", lambda d: g.simulate(9, beta=d["x"], **SEED), DRAWN),
    "sources.bayes_factor": Call(
        "items", lambda d: s.bayes_factor(d[PARTS][:3], d[PARTS][-2:], DIRICHLET), LAID_OUT
    ),
    "sources.bayes_factor normal": Call(
        "items", lambda d: s.bayes_factor(d[PARTS], TABLES["items"][:2], NORMAL)
    ),
    "sources.compare_all": Call("items", lambda d: s.compare_all(d, d, DIRICHLET)["log10"]),
    "sources.compare_all system": Call(
        "items", lambda d: s.compare_all(d, d, clean(learned, "items"))
    ),
    "sources.dirichlet_model": Call("items", lambda d: s.dirichlet_model(d, DIRICHLET), LAID_OUT),
    "sources.estimate_normal_prior": Call("items", s.estimate_normal_prior),
    "sources.estimate_prior": Call("items", lambda d: s.estimate_prior(d, concentration=30)),
    "sources.fit": Call("items", lambda d: s.fit(d, DIRICHLET, **FEW), DRAWN),
    "sources.fit normal": Call("items", lambda d: s.fit(d, NORMAL, **FEW), DRAWN),
    "sources.learn": Call("items", lambda d: learned(d).pairs, DRAWN),
    "sources.normal_model": Call("items", lambda d: s.normal_model(d, NORMAL), LAID_OUT),
    "sources.observe_compositions": Call(
        "items", lambda d: in_model(s.observe_compositions, d, alpha=np.ones(3)), LAID_OUT
    ),
    "sources.plot_calibration": Call("pairs", s.plot_calibration),
    "sources.plot_cross_entropy": Call("pairs", s.plot_cross_entropy),
    "sources.plot_simplex": Call("items", lambda d: s.plot_simplex(d[["a", "b"]]), LAID_OUT),
    "sources.plot_ternary": Call("items", s.plot_ternary, LAID_OUT),
    "sources.plot_tippett": Call("pairs", s.plot_tippett),
    "sources.simulate": Call("rates", lambda d: s.simulate(2, 2, alpha=d["fp"], **SEED), DRAWN),
    "sources.simulate_normal": Call(
        "tests", lambda d: s.simulate_normal(NORMAL, max(len(d), 1), d["n"], **SEED), DRAWN
    ),
    "sources.split": Call("items", lambda d: [*map(copied, s.split(d, 2, 1, **SEED))], DRAWN),
    "sources.study": Call(
        "items",
        lambda d: s.study(d, DIRICHLET, rounds=2, n_reference=2, n_questioned=1, **SEED),
        DRAWN,
    ),
    "sources.validate": Call("pairs", lambda d: s.validate(d, resamples=20), DRAWN),
    "shapley.explain": Call("cells", explained),
    "shapley.explain causal": Call(
        "cells", lambda d: explained(d, ordering=[["u"], ["v"]], algorithm="sparse")
    ),
    "shapley.explain bootstrap": Call(
        "cells", lambda d: explained(d, bootstrap=True, **SEED), DRAWN
    ),
    "shapley.plot_importance": after(explained, "cells", h.plot_importance),
    "shapley.plot_waterfall": after(
        explained, "cells", lambda x: h.plot_waterfall(x.sortby("row").isel(row=slice(1)))
    ),
    "shapley.sample_valid_marginal": Call(
        "cells",
        valid_marginal,
        DRAWN,
    ),
    "shapley.to_shap": after(explained, "cells", lambda x: h.to_shap(x).values, LAID_OUT),
}

EXEMPT = {
    "takes a model, not data, and compiles NUTS": "sample",
    "takes a path": "sources.load",
    "takes only sizes": "sources.simulate_alpha",
    "a warning": "ConvergenceWarning IdentifiabilityWarning",
    "holds a result": "sources.BayesFactor sources.Population sources.Split sources.System",
    "holds parameters": """
        replicates.Costs replicates.DependentRates replicates.Prior replicates.RaterRates
        replicates.Rates regression.Flat regression.Gamma regression.GammaPrecision
        regression.HalfNormal regression.HalfStudentT regression.Prior sources.DirichletPrior
        sources.Gamma sources.NormalPrior""",
}
