"""The peers and floors of everything.py. A docstring is the rival's name in the table.

Each takes the inputs, and the arguments and result of bayeskit's call. It prepares what an expert
would have at hand, such as a compiled model, and returns the function to time.
"""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import nutpie
import pandas as pd
import pymc as pm
import shap
import xarray as xr
from crowdkit.aggregation import DawidSkene
from everything_calls import cells, g, r
from lir.lrsystems.two_level import TwoLevelModelNormalKDE
from scipy import optimize, special, stats
from sklearn.isotonic import IsotonicRegression
from workflow import by_pymc

import bayeskit as bk

rng = np.random.default_rng(0)
# Enough for one part of a Dirichlet source: 28 nodes, at each of 11 concentrations.
GRID = 308


def numbers_in(value):
    if isinstance(value, tuple | list):
        return sum(map(numbers_in, value))
    if isinstance(value, xr.DataTree):
        return value["posterior"].nbytes // 8
    return value.nbytes // 8 if isinstance(value, xr.Dataset) else getattr(value, "size", 1)


def copy(x, arguments, result):
    """floor: copy input and result"""
    return np.ones(numbers_in([*arguments, result])).copy


def logs(x, arguments, result):
    """floor: a log for each number"""
    return lambda: np.log(x.items.iloc[:, 1:]).sum()


def normals(x, arguments, result):
    """floor: a normal draw for each number"""
    return lambda: rng.standard_normal(numbers_in(result))


def gammas(x, arguments, result):
    """floor: a gamma draw for each part"""
    count = result["posterior/theta"].size if isinstance(result, xr.DataTree) else 4 * x.size
    return lambda: rng.standard_gamma(2.5, count)


def _grid(sets):
    nodes = rng.uniform(1, 300, 5 * GRID)
    return lambda: [special.gammaln(nodes)[0] for _ in range(sets)]


def grid_by_source(x, arguments, result):
    """floor: a log-gamma grid for each source"""
    return _grid(x.size // 10)


def grid_by_pair(x, arguments, result):
    """floor: a log-gamma grid for each set"""
    return _grid(result["log10"].size + sum(result["log10"].shape))


def grid_by_split(x, arguments, result):
    """floor: a log-gamma grid for each set"""
    return _grid(3 * len(result))


def least_squares(x, arguments, result):
    """floor: NumPy's `lstsq`"""
    return lambda: np.linalg.lstsq(x.line.X, x.line.y)


def scatter(x, arguments, result):
    """floor: one scatter plot"""
    return lambda: plt.subplots(layout="constrained")[1].scatter(x.line.X.x1, x.line.y)


def plain_model(x, arguments, result):
    """floor: a plain PyMC regression"""

    def build():
        with pm.Model(coords={"row": x.line.y.index}):
            mean = pm.Data("X", x.line.X) @ pm.Normal("beta", shape=6)
            pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=x.line.y, dims="row")

    return build


def netcdf(x, arguments, result):
    """floor: xarray's write and read"""
    data, path = result.pairs.to_xarray(), x.folder / "plain.nc"
    return lambda: (data.to_netcdf(path, engine="h5netcdf"), xr.load_dataset(path))


def ratio(x, arguments, result):
    """pandas"""
    return lambda: x.people.positives / x.people.tests


def cut(x, arguments, result):
    """`pd.cut`"""
    return lambda: pd.cut(x.scores, [-1, 0.3, 0.7, 1])


def crosstab(x, arguments, result):
    """`pd.crosstab`"""
    return lambda: pd.crosstab(*arguments)


def count_and_sum(x, arguments, result):
    """pandas"""
    return lambda: pd.concat([x.ratings.count(axis=1), x.ratings.sum(axis=1)], axis=1)


def scatter_matrix(x, arguments, result):
    """pandas"""
    return lambda: pd.plotting.scatter_matrix(x.items.iloc[:, 1:])


def _joint(tests, positives, prevalence, false_positive, false_negative):
    negative = (1 - prevalence) * stats.binom.pmf(positives, tests, false_positive)
    return negative, prevalence * stats.binom.pmf(positives, tests, 1 - false_negative)


def bayes_rule(x, arguments, result):
    """SciPy"""
    return lambda: 1 / (1 + np.divide(*_joint(*x.counts, *x.rates)))


def _draws(idata):
    posterior = az.extract(idata)
    return [posterior[name].values for name in r.Rates._fields]


def bayes_rule_by_cell(x, arguments, result):
    """SciPy on distinct cells"""
    rates = _draws(x.pooled)

    def score():
        tests, positives, *_ = cells(x.people)
        return (1 / (1 + np.divide(*_joint(tests[:, None], positives[:, None], *rates)))).mean(1)

    return score


def bayes_rule_by_pattern(x, arguments, result):
    """NumPy"""
    (prevalence, p, q), table = _draws(x.crowded), x.crowd.to_numpy(float, na_value=np.nan)

    def score():
        odds = (table == 1) @ np.log((1 - q) / p) + (table == 0) @ np.log(q / (1 - p))
        return special.expit(odds + special.logit(prevalence)).mean(axis=1)

    return score


def minimize(x, arguments, result):
    """SciPy's `minimize`, from one start"""

    def climb():
        tests, positives, _, counts = cells(x.people)
        return optimize.minimize(
            lambda rates: -counts @ np.log(sum(_joint(tests, positives, *rates))),
            [0.5, 0.2, 0.2],
            bounds=[(1e-6, 1 - 1e-6), (1e-6, 0.5), (1e-6, 0.5)],
        )

    return climb


def replicate_counts(x, arguments, result):
    """NumPy, 500 data sets"""
    tests = x.people.tests.to_numpy()
    return lambda: [np.bincount(rng.binomial(tests, 0.2)) for _ in range(500)]


def replicate_ratings(x, arguments, result):
    """NumPy, 500 data sets"""
    bits = 2 ** np.arange(5)
    return lambda: [np.bincount((rng.random((x.size, 5)) < 0.2) @ bits) for _ in range(500)]


def product(x, arguments, result):
    """NumPy"""
    beta = az.extract(x.fitted, var_names="beta").values
    return lambda: x.line.X.to_numpy()[: x.size // 10] @ beta


def quantiles(x, arguments, result):
    """NumPy"""
    beta, noise = az.extract(x.fitted, var_names="beta").values, rng.standard_normal(4000)

    def predict():
        for rows in np.array_split(x.line.X.to_numpy(), x.size // 50):
            np.quantile([mean := rows @ beta, mean + noise], [0.05, 0.95], axis=2)

    return predict


def isotonic(x, arguments, result):
    """scikit-learn, 300 resamples"""
    log10, same = x.ratios.log10.values.ravel(), np.eye(*x.ratios.log10.shape).ravel()
    return lambda: [
        IsotonicRegression().fit(log10, same, rng.exponential(size=len(same))) for _ in range(300)
    ]


def arviz_eti(x, arguments, result):
    """`az.eti`"""
    return lambda: az.eti(x.fitted)


def arviz_loo(x, arguments, result):
    """`az.loo`"""
    checked = bk.add_checks(x.fitted, groups="log_likelihood")
    return lambda: az.loo(checked)


def arviz_loo_pit(x, arguments, result):
    """`az.loo_pit`"""
    return lambda: az.loo_pit(x.checked)


def pymc_checks(x, arguments, result):
    """PyMC"""
    model, thinned = g.linear_model(*x.line[:2]), x.fitted.isel(draw=slice(100))
    return lambda: by_pymc(thinned, model)


def pymc_sample(x, arguments, result):
    """`pm.sample`"""
    return lambda: pm.sample(chains=4, model=r.pooled_model(*arguments), quiet=True)


def _nutpie(model):
    compiled = nutpie.compile_pymc_model(model)
    return lambda: nutpie.sample(compiled, chains=4, progress_bar=False)


def nutpie_pooled(x, arguments, result):
    """nutpie on distinct cells"""
    return _nutpie(r.pooled_model(*cells(x.people)))


def ten_fits(x, arguments, result):
    """nutpie on distinct cells, ten times"""
    sample = nutpie_pooled(x, arguments, result)
    return lambda: [sample() for _ in range(10)]


def nutpie_dependent(x, arguments, result):
    """nutpie on distinct cells"""
    return _nutpie(r.pooled_model(*cells(x.linked), dependent=True))


def nutpie_raters(x, arguments, result, dependent=False):
    """nutpie on distinct patterns"""
    patterns = arguments[0].value_counts().reset_index()
    return _nutpie(r.rater_model(patterns, "count", dependent=dependent))


def nutpie_dependent_raters(x, arguments, result):
    """nutpie on distinct patterns"""
    return nutpie_raters(x, arguments, result, dependent=True)


def nutpie_crowd(x, arguments, result):
    """nutpie"""
    return _nutpie(r.rater_model(x.crowd))


def nutpie_regression(x, arguments, result):
    """nutpie"""
    data = x.yes_no if arguments[3] == "bernoulli" else x.events
    return _nutpie(g.linear_model(*data[:2], family=arguments[3]))


def dawid_skene(x, arguments, result):
    """crowd-kit"""
    table = x.ratings.stack().rename_axis(["task", "worker"]).rename("label").reset_index()
    return lambda: DawidSkene().fit(table)


def lir_fit(x, arguments, result):
    """lir"""
    values, codes = arguments[0].iloc[:, 1:].to_numpy(), arguments[0].source.to_numpy()
    return lambda: TwoLevelModelNormalKDE().fit_on_unpaired_instances(values, codes)


def _lir_ratios(model, first, second):
    return [model.transform(b[None], a[None]) for a in first for b in second]


def lir_pairs(x, arguments, result):
    """lir"""
    model, sets = lir_fit(x, arguments, result)(), x.measured.to_numpy()[:, 1:].reshape(-1, 10, 4)
    return lambda: _lir_ratios(model, sets, sets[:5])


def lir_calibration(x, arguments, result):
    """lir: one model, and pairs of up to 50 sources"""
    items = arguments[0].iloc[:, :5]
    fit, sets = lir_fit(x, [items], result), items.to_numpy()[:500, 1:].reshape(-1, 10, 4)
    return lambda: _lir_ratios(fit(), sets[:, :5], sets[:, 5:])


def shap_exact(x, arguments, result):
    """shap: marginal, with no uncertainty"""
    masker = shap.maskers.Independent(x.table.to_numpy(float), max_samples=x.size)
    explainer = shap.explainers.Exact(arguments[0], masker)
    return lambda: explainer(arguments[1].to_numpy(float), silent=True)
