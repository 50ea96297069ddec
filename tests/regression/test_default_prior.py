import numpy as np
import pandas as pd
import pytest
from support import Z, assert_converged, assert_mean, assert_moments

import bayeskit as bk
from bayeskit import regression as g

pytestmark = pytest.mark.filterwarnings("ignore::bayeskit.IdentifiabilityWarning")


def study(rows, noise=1.0):
    rng = np.random.default_rng(rows)
    data = pd.DataFrame(rng.normal(size=(rows, 6)), columns=list("xzabcd"))
    data["g"] = np.resize(list("pqr"), rows)
    return data.assign(y=1 + data.x + data.x * data.z + noise * rng.normal(size=rows))


def assert_same_distribution(first, second):
    """Of independent draws, whose last axis runs over quantities."""
    for power in (1, 2):
        gap = (np.asarray(first) ** power - np.asarray(second) ** power).reshape(4000, -1)
        assert (abs(gap.mean(0)) < Z * gap.std(0) / 4000**0.5).all()


@pytest.mark.parametrize(
    ("formula", "rows"),
    [
        ("y ~ x * z", 12),
        ("y ~ x + I(x**2) + I(x**3) + z", 12),
        ("y ~ 0 + g + x * z", 12),
        ("y ~ x * z * g + a + b + c + d + I(x**2)", 10),  # more columns than rows
        ("y ~ x * z + I(2 * z)", 12),  # aliased
        ("y ~ 0 + g + x * z + I(2 * z)", 12),
        ("y ~ x * g", 4),  # levels with one row
    ],
)
def test_units_and_origins_change_no_prediction(formula, rows):
    data, new = study(rows), study(5)

    def moved(table):
        return table.assign(x=3 * table.x + 2000, z=table.z / 1e6 - 1e-5, y=1e4 * table.y + 1e7)

    first, second = (
        g.fit(formula, x, random_seed=seed) for seed, x in enumerate([data, moved(data)])
    )
    assert_same_distribution(g.predictor(first)(new), (g.predictor(second)(moved(new)) - 1e7) / 1e4)
    assert_same_distribution(first.posterior["sigma"], second.posterior["sigma"] / 1e4)


@pytest.mark.parametrize("formula", ["y ~ x * z", "y ~ 0 + x * z"])
def test_it_barely_moves_least_squares(formula):
    data = study(500).assign(x=lambda d: d.x + 2000, y=lambda d: 1e5 * d.y + 3e6)
    flat = g.fit(formula, data, g.Prior(beta_sd=np.inf, sigma=g.Flat()), random_seed=1)
    default = g.fit(formula, data, random_seed=2)
    assert_same_distribution(default.posterior["beta"], flat.posterior["beta"])


@pytest.mark.parametrize("noise", [1e-4, 1e-11])
def test_nearly_noise_free_data_keeps_its_sigma(noise):
    sigma = g.fit("y ~ x * z", study(200, noise), random_seed=1).posterior["sigma"]
    assert abs(np.log(sigma.mean() / noise)) < Z / np.sqrt(2 * 196)


def test_wide_data_predicts_with_honest_intervals():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2060, 3)) @ rng.normal(size=(3, 300)) + 0.1 * rng.normal(size=(2060, 300))
    X[:, 0], y = 1, 50 + X[:, 1] + 0.5 * rng.normal(size=2060)
    predicted = g.predict(g.fit_matrix(X[:60], y[:60], random_seed=1), X[60:])
    assert (predicted["mean"] - y[60:]).std() < 0.6
    assert (
        0.8
        < pd.Series(y[60:]).between(predicted.observation_lower, predicted.observation_upper).mean()
        < 0.98
    )


def test_one_term_can_be_set_alone():
    data = study(200).assign(x=lambda d: d.x + 2000)
    pinned = g.Prior(beta_mean={"x:z": 3}, beta_sd={"x:z": 1e-9})
    idata = g.fit("y ~ x * z", data, pinned, random_seed=1)
    moved = g.fit("y ~ x + z", data, g.Prior(beta_sd=np.inf), offset="3 * x * z", random_seed=2)
    assert_moments(idata.posterior["beta"].sel(term="x:z"), 3, 1e-9)
    assert_same_distribution(idata.posterior["beta"][..., :3], moved.posterior["beta"])


def test_the_prior_is_shown():
    data = study(50)
    shown = g.prior_summary(g.fit("y ~ x", data, random_seed=1))
    scale = data.y.std(ddof=0)
    assert shown.loc["beta[x]", "sd"] == pytest.approx(2.5 * scale / data.x.std(ddof=0))
    assert shown.loc["beta[Intercept]", "mean"] == pytest.approx(data.y.mean())
    assert shown.loc["sigma", "prior"] == f"HalfStudentT(4, {scale:.4g})"
    mixed = g.prior_summary(g.fit("y ~ x + z", data, g.Prior(beta_sd={"x": 2, "z": np.inf})))
    assert mixed.prior[["beta[x]", "beta[z]"]].tolist() == ["Normal(0, 2)", "Flat"]


def test_aliased_columns_are_named_and_their_sum_is_right():
    data = study(100).assign(twin=lambda d: d.x)
    with pytest.warns(bk.IdentifiabilityWarning, match="'x', 'twin' are aliased"):
        idata = g.fit("y ~ x + twin", data, random_seed=1)
    assert_converged(idata)
    assert_mean(idata.posterior["beta"][..., 1:].sum("term"), np.polyfit(data.x, data.y, 1)[0])


@pytest.mark.parametrize("rare", ["a", "z"])
@pytest.mark.parametrize("rows", [500, 20_000])
def test_no_events_in_five_does_not_rule_them_out(rare, rows):
    data = {"s": ["m"] * rows + [rare] * 5, "y": [*np.resize([0, 0, 1], rows), *[0] * 5]}
    idata = g.fit("y ~ s", data, family="bernoulli", random_seed=1)
    # Jeffreys' prior gives 0.31, and a whitened prior alone less than 0.01.
    assert 0.05 < g.predict(idata, {"s": rare}).mean_upper.item() < 0.31


@pytest.mark.parametrize("terms", [30, 33, 39, 40, 41])
def test_predictions_stay_useful_as_columns_pass_rows(terms):
    rng = np.random.default_rng(0)
    X = np.column_stack([np.ones(240), rng.normal(size=(240, terms - 1))])
    y = 5 + 3 * X[:, 1] + 0.3 * rng.normal(size=240)
    predicted = g.predict(g.fit_matrix(X[:40], y[:40], random_seed=1), X[40:])
    assert (predicted.observation_upper - predicted.observation_lower).mean() < 3.29 * y.std()
