"""One small case of each model: its family, its factory's name, and their arguments."""

import numpy as np
import pandas as pd

from bayeskit import regression as g
from bayeskit import replicates as r
from bayeskit import sources as s

LABELS = pd.MultiIndex.from_product([["é", "東"], pd.date_range("2026-01-01", periods=20)])


def pooled():
    data = r.simulate(range(2, 7), (0.4, 0.2, 0.2), individuals=40, random_seed=1).set_axis(LABELS)
    return r.fit, r.pooled_model, (data.tests, data.positives, data.truth[:5].reindex(LABELS)), {}


def counted():
    return r.fit, r.pooled_model, ([3, 3, 3, 0, 4], [0, 1, 3, 0, 2], None, [20, 6, 12, 5, 0]), {}


def regression(family):
    trials = 5 if family == "binomial" else None
    X, y, _ = g.simulate(40, beta=[0.5, 1], family=family, trials=trials or 1, random_seed=1)
    data = X.set_axis(LABELS), y.set_axis(LABELS)
    return g.fit_matrix, g.linear_model, data, {"family": family, "trials": trials}


def dirichlet(concentration, **options):
    items = s.simulate(2, 20, alpha=[3, 1, 2], concentration=concentration, random_seed=1).items
    items = items.set_axis(LABELS).assign(source=["Zoë"] * 20 + ["$b"] * 20)
    return s.fit, s.dirichlet_model, (items, s.DirichletPrior([3, 1, 2], concentration)), options


def two_level(**options):
    between, within = (
        np.diag([4.0, 9]),
        np.diag([1.0, 2]) if options.get("independent") else [[1, 0.5], [0.5, 2]],
    )
    prior = s.NormalPrior([[0, 1], [4, -2]], between, within, weights=[0.3, 0.7], **options)
    items = s.simulate_normal(prior, 2, 20, random_seed=1).items
    return (
        s.fit,
        s.normal_model,
        (items.set_axis(LABELS).assign(source=["Zoë"] * 20 + ["$b"] * 20), prior),
        {},
    )


def raters(**options):
    rates = r.RaterRates(
        0.4,
        dict(zip(["Zoë", "$b", "c", "d"], [0.05, 0.1, 0.2, 0.1], strict=True)),
        [0.6, 0.1, 0.2, 0.2],
    )
    table = r.simulate_raters(rates, 40, rated=0.9, random_seed=1).set_axis(LABELS)
    truth = table.pop("truth")[:5].reindex(LABELS)
    return r.fit_raters, r.rater_model, (table,), {"truth": truth, **options}


def dependent():
    data = r.simulate(30, r.DependentRates(0.4, 0.1, 0.2, 0.1, 0.1), individuals=100, random_seed=1)
    return r.fit, r.pooled_model, (data.tests, data.positives), {"dependent": True}


EXAMPLES = {
    "raters": raters,
    "dependent": dependent,
    "two_level": lambda: two_level(nu=6),
    "two_level_plain": lambda: two_level(scale="log"),
    "two_level_independent": lambda: two_level(nu=[5, 9], independent=True),
    "pooled": pooled,
    "counted": counted,
    **{
        family: lambda family=family: regression(family)
        for family in (
            "normal",
            "student_t",
            "bernoulli",
            "binomial",
            "poisson",
            "negative_binomial",
        )
    },
    "dirichlet": lambda: dirichlet(1),
    "dirichlet_censored": lambda: dirichlet(s.Gamma(4, 0.2), detection_limit=0.02),
}


def fitted(name, **settings):
    fit, _, arguments, options = EXAMPLES[name]()
    return fit(*arguments, **options, **{"random_seed": 1} | settings)


def factory(name):
    _, build, arguments, options = EXAMPLES[name]()
    return build(*arguments, **options)
