"""bayeskit.shapley beside shap's Exact explainer on the full background."""

import tracemalloc

import numpy as np
import pandas as pd
import shap
from timing import median_seconds, report, timed

import bayeskit as bk


def table(features, rows, levels=3, seed=7):
    """Each feature leans towards the one before it."""
    rng = np.random.default_rng(seed)
    X = rng.integers(levels, size=(rows, features))
    for k in range(1, features):
        X[:, k] = np.where(rng.random(rows) < 0.3, X[:, k - 1], X[:, k])
    return pd.DataFrame(X).add_prefix("x")


def cheap(rows):
    x = np.asarray(rows)
    return x @ np.linspace(-1, 1, x.shape[1]) + x[:, 0] * x[:, 1]


def by_shap(rows, train):
    masker = shap.maskers.Independent(train.to_numpy(float), max_samples=len(train))
    explainer = shap.explainers.Exact(cheap, masker)
    explainer(rows[:1].to_numpy(float))  # compiles
    return timed(explainer, rows.to_numpy(float), silent=True)[0]


def kinds(names):
    ordering = [list(part) for part in np.array_split(names, 3)]
    return {
        "marginal": {"value": "marginal"},
        "conditional": {},
        "causal": {"ordering": ordering, "confounded": [False, True, False]},
    }


def against_shap():
    rows, train = table(10, 100, seed=8), table(10, 5000)
    peer = by_shap(rows, train)
    for kind, options in kinds(train.columns).items():
        ours = median_seconds(lambda x=options: bk.shapley.explain(cheap, rows, train, **x), 5)
        report(f"10 features, {kind}", ours, peer, "s")
        tracemalloc.start()
        bk.shapley.explain(cheap, rows, train, **options)
        print(f"  peak memory {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
        tracemalloc.stop()


def with_draws():
    rows, train = table(6, 100, seed=8), table(6, 5000)
    y = cheap(train) + np.random.default_rng(0).normal(size=5000)
    predict = bk.regression.predictor(bk.regression.fit("y ~ . + x0:x1", train.assign(y=y)))
    peer = by_shap(rows, train)
    for kind, options in kinds(train.columns).items():
        ours = median_seconds(lambda x=options: bk.shapley.explain(predict, rows, train, **x), 5)
        report(f"6 features, 4,000 draws, {kind}, against shap's one", ours, peer, "s")
    seconds = timed(bk.shapley.explain, predict, rows, train, bootstrap=True)[0]
    print(f"With a bootstrap: {seconds:.1f} s")


def sixteen_players():
    for levels in (2, 3):
        train = table(16, 10_000, levels)
        for which, rows in (("training", train[:10]), ("new", table(16, 10, levels, seed=8))):
            seconds = timed(bk.shapley.explain, cheap, rows, train)[0]
            print(f"16 features of {levels} levels, conditional, 10 {which} rows: {seconds:.2f} s")


if __name__ == "__main__":
    against_shap()
    with_draws()
    sixteen_players()
