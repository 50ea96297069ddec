"""What everything.py times: each public function's arguments, and its rival."""

from functools import cached_property

import numpy as np
import pandas as pd

import bayeskit as bk

r, g, s = bk.replicates, bk.regression, bk.sources
COSTS = {"costs": r.Costs(inconclusive=0.3)}
ORDERING = {"ordering": [["x1", "x2"], ["x3", "x4", "x5"]]}
LIMIT = {"detection_limit": 0.02}


class Inputs:
    """Data of `size` rows. Fits are made when first needed."""

    def __init__(self, size, seed, folder):
        rng = np.random.default_rng(seed)
        self.folder, seeded = folder, {"random_seed": rng}
        self.size, self.rates = size, r.Rates(*rng.uniform([0.2, 0.05, 0.1], [0.5, 0.15, 0.25]))
        self.raters = r.RaterRates(self.rates[0], *rng.uniform(0.05, 0.3, (2, 5)))
        self.prior = s.DirichletPrior(rng.uniform(1, 6, 5), s.Gamma(5, 0.01))
        self.normal = s.NormalPrior(np.zeros(4), 25 * np.eye(4), np.eye(4), nu=5)
        self.people = r.simulate(range(3, 9), self.rates, individuals=size, **seeded)
        self.counts = self.people.tests, self.people.positives
        linked = r.DependentRates(*self.rates, 0.1, 0.2)
        self.linked = r.simulate(range(5, 9), linked, individuals=size, **seeded)
        self.ratings, self.linked_ratings = (
            r.simulate_raters(self.raters._replace(correlation=x), size, **seeded).iloc[:, :-1]
            for x in (0, 0.3)
        )
        many = r.RaterRates(self.rates[0], *rng.uniform(0.05, 0.3, (2, 40)))
        self.crowd = r.simulate_raters(many, size // 5, rated=0.15, **seeded).iloc[:, :-1]
        self.line, self.yes_no, self.events = (
            g.simulate(size, beta=rng.uniform(-1, 1, 6), family=x, **seeded)
            for x in ("normal", "bernoulli", "negative_binomial")
        )
        options = {"concentration": self.prior.concentration, **seeded}
        self.items = s.simulate(size // 10, 10, alpha=self.prior.alpha, **options).items
        self.measured = s.simulate_normal(self.normal, size // 10, **seeded).items
        self.table = pd.DataFrame(rng.integers(3, size=(size, 5)), columns=self.line.X.columns[1:])
        self.halves = self.items.iloc[::2, 1:], self.items.iloc[1::2, 1:]

    pooled = cached_property(lambda x: r.fit(*x.counts))
    rated = cached_property(lambda x: r.fit_raters(x.ratings))
    crowded = cached_property(lambda x: r.fit_raters(x.crowd))
    fitted = cached_property(lambda x: g.fit("y ~ .", x.line.data))
    checked = cached_property(lambda x: bk.add_checks(x.fitted, draws=100))
    scores = cached_property(lambda x: r.bayesian_score(x.pooled))
    ratios = cached_property(lambda x: s.compare_all(x.measured[::2], x.measured[1:99:2], x.normal))
    system = cached_property(lambda x: s.learn(x.measured))
    phi = cached_property(lambda x: bk.shapley.explain(row_sums, x.table, x.table))


def row_sums(rows):
    return np.asarray(rows).sum(axis=1)


def sample_factory(*arguments):
    return bk.sample(r.pooled_model(*arguments))


def observing(observe):
    def build(*arguments, **options):
        import pymc as pm

        with pm.Model():
            return observe(*arguments, **options)

    return build


def expected_outcomes(idata, rows):
    return g.predictor(idata)(rows)


def save_and_load(system, path):
    system.save(path)
    return s.load(path)


def function(name):
    """What to call for a row of the table, which may need more than the named function."""
    name = name.split(",")[0]
    *family, own = name.split(".")
    found = getattr(getattr(bk, family[0]) if family else bk, own)
    special = {"sample": sample_factory, "predictor": expected_outcomes, "load": save_and_load}
    return observing(found) if own.startswith("observe_") else special.get(own, found)


def cells(people):
    counted = people.value_counts(["tests", "positives"]).reset_index().to_numpy()
    return counted[:, 0], counted[:, 1], None, counted[:, 2]


# The positional arguments, which may end with a dict of options; and a name in everything_rivals.
CALLS = {
    "add_checks": (lambda x: [x.fitted, {"draws": 100}], "pymc_checks"),
    "credible_interval": (lambda x: [x.fitted], "arviz_eti"),
    "loo": (lambda x: [x.fitted], "arviz_loo"),
    "loo_pit": (lambda x: [x.checked], "arviz_loo_pit"),
    "plot_recovery": (lambda x: [x.fitted, x.line.beta], "scatter"),
    "sample": (lambda x: cells(x.people), "pymc_sample"),
    "replicates.average_score": (lambda x: x.counts, "ratio"),
    "replicates.bayesian_score": (lambda x: [x.pooled], "bayes_rule_by_cell"),
    "replicates.bayesian_score, 40 raters": (lambda x: [x.crowded], "bayes_rule_by_pattern"),
    "replicates.classify": (lambda x: [x.scores, COSTS], "cut"),
    "replicates.confusion_table": (lambda x: [x.people.truth, x.scores.round()], "crosstab"),
    "replicates.cross_validated_risk": (lambda x: [*x.counts, x.people.truth, COSTS], "ten_fits"),
    "replicates.expected_counts": (lambda x: [x.pooled], "replicate_counts"),
    "replicates.fit": (lambda x: x.counts, "nutpie_pooled"),
    "replicates.fit, dependent": (
        lambda x: [x.linked.tests, x.linked.positives, {"dependent": True}],
        "nutpie_dependent",
    ),
    "replicates.fit_map": (lambda x: x.counts, "minimize"),
    "replicates.fit_raters": (lambda x: [x.ratings], "nutpie_raters"),
    "replicates.fit_raters, dependent": (
        lambda x: [x.linked_ratings, {"dependent": True}],
        "nutpie_dependent_raters",
    ),
    "replicates.fit_raters, 40 raters": (lambda x: [x.crowd], "nutpie_crowd"),
    "replicates.fit_raters_map": (lambda x: [x.ratings], "dawid_skene"),
    "replicates.goodness_of_fit": (lambda x: [x.rated], "replicate_ratings"),
    "replicates.likelihood_score": (lambda x: [*x.counts, x.rates], "bayes_rule"),
    "replicates.map_score": (lambda x: x.counts, "minimize"),
    "replicates.median_score": (lambda x: x.counts, "ratio"),
    "replicates.observe_positives": (lambda x: [*x.counts, x.rates._asdict()], "plain_model"),
    "replicates.plan": (lambda x: [x.pooled], "bayes_rule_by_cell"),
    "replicates.plot_counts": (lambda x: [x.pooled], "scatter"),
    "replicates.plot_scores": (lambda x: [x.pooled], "scatter"),
    "replicates.pooled_model": (lambda x: x.counts, "plain_model"),
    "replicates.predict_rater_score": (lambda x: [x.rated, x.ratings], "bayes_rule_by_cell"),
    "replicates.predict_score": (lambda x: [x.pooled, *x.counts], "bayes_rule_by_cell"),
    "replicates.prevalence_estimate": (lambda x: [x.scores], "copy"),
    "replicates.prevalence_table": (lambda x: [x.pooled], "minimize"),
    "replicates.rater_model": (lambda x: [x.ratings], "plain_model"),
    "replicates.replicates_needed": (lambda x: [x.pooled, {"error": 0.02}], "bayes_rule_by_cell"),
    "replicates.retest_gain": (lambda x: [x.pooled], "bayes_rule_by_cell"),
    "replicates.score_table": (lambda x: [x.pooled], "minimize"),
    "replicates.simulate": (lambda x: [5, x.rates, {"individuals": x.size}], "normals"),
    "replicates.simulate_raters": (lambda x: [x.raters, x.size], "normals"),
    "replicates.tally": (lambda x: [x.ratings], "count_and_sum"),
    "regression.bayesian_r2": (lambda x: [x.fitted], "least_squares"),
    "regression.fit": (lambda x: ["y ~ .", x.line.data], "least_squares"),
    "regression.fit, bernoulli": (
        lambda x: ["y ~ .", x.yes_no.data, None, "bernoulli"],
        "nutpie_regression",
    ),
    "regression.fit, negative binomial": (
        lambda x: ["y ~ .", x.events.data, None, "negative_binomial"],
        "nutpie_regression",
    ),
    "regression.fit_matrix": (lambda x: x.line[:2], "least_squares"),
    "regression.linear_model": (lambda x: x.line[:2], "plain_model"),
    "regression.observe_outcome": (lambda x: x.line[:2], "plain_model"),
    "regression.plot_fit": (lambda x: [x.fitted, x.line.data, "x1"], "scatter"),
    "regression.predict": (lambda x: [x.fitted, x.line.data], "quantiles"),
    "regression.predictor": (lambda x: [x.fitted, x.line.data[: x.size // 10]], "product"),
    "regression.prior_summary": (lambda x: [x.fitted], "copy"),
    "regression.simulate": (lambda x: [x.size], "normals"),
    "sources.bayes_factor": (lambda x: [*x.halves, x.prior], "logs"),
    "sources.bayes_factor, censored": (lambda x: [*x.halves, x.prior, LIMIT], "logs"),
    "sources.compare_all": (lambda x: [x.items, x.items[:50], x.prior], "grid_by_pair"),
    "sources.compare_all, learned": (
        lambda x: [x.measured, x.measured[:50], x.system],
        "lir_pairs",
    ),
    "sources.dirichlet_model": (lambda x: [x.items, x.prior], "plain_model"),
    "sources.estimate_normal_prior": (lambda x: [x.measured], "lir_fit"),
    "sources.estimate_prior": (lambda x: [x.items], "grid_by_source"),
    "sources.estimate_prior, censored": (lambda x: [x.items, LIMIT], "grid_by_source"),
    "sources.fit": (lambda x: [x.items, x.prior, {"draws": 100}], "gammas"),
    "sources.fit, normal": (lambda x: [x.measured, x.normal, {"draws": 100}], "gammas"),
    "sources.learn": (lambda x: [x.measured], "lir_calibration"),
    "sources.learn, compositions": (lambda x: [x.items], "lir_calibration"),
    "sources.load": (lambda x: [x.system, x.folder / "system.nc"], "netcdf"),
    "sources.normal_model": (lambda x: [x.measured, x.normal], "plain_model"),
    "sources.observe_compositions": (
        lambda x: [x.items, {"alpha": np.ones(5), "concentration": 500}],
        "plain_model",
    ),
    "sources.plot_calibration": (lambda x: [x.ratios], "scatter"),
    "sources.plot_cross_entropy": (lambda x: [x.ratios], "scatter"),
    "sources.plot_simplex": (lambda x: [x.items], "scatter_matrix"),
    "sources.plot_ternary": (lambda x: [x.items, ["x1", "x2", "x3"]], "scatter"),
    "sources.plot_tippett": (lambda x: [x.ratios], "scatter"),
    "sources.simulate": (lambda x: [x.size // 10], "gammas"),
    "sources.simulate_alpha": (lambda x: [4, x.size], "gammas"),
    "sources.simulate_normal": (lambda x: [x.normal, x.size // 10], "normals"),
    "sources.split": (lambda x: [x.items], "copy"),
    "sources.study": (lambda x: [x.items, x.prior, {"rounds": x.size // 20}], "grid_by_split"),
    "sources.validate": (lambda x: [x.ratios], "isotonic"),
    "shapley.explain": (lambda x: [row_sums, x.table[:20], x.table, ORDERING], "shap_exact"),
    "shapley.explain, bootstrap": (
        lambda x: [row_sums, x.table[:20], x.table, ORDERING | {"bootstrap": True}],
        "shap_exact",
    ),
    "shapley.plot_importance": (lambda x: [x.phi], "scatter"),
    "shapley.plot_waterfall": (lambda x: [x.phi, 0], "scatter"),
    "shapley.sample_valid_marginal": (lambda x: [x.table, x.table, ["x1"], ["x2"], 100], "normals"),
    "shapley.to_shap": (lambda x: [x.phi], "copy"),
}
