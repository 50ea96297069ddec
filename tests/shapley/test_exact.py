import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from support import DATA, Z

from bayeskit import shapley

CASES = {path.stem: json.loads(path.read_text()) for path in sorted(DATA.glob("shapley/*.json"))}
each_algorithm = pytest.mark.parametrize("algorithm", ["dense", "sparse"])


def arguments(case, draws=None):
    levels = {feature["name"]: feature["levels"] for feature in case["features"]}
    values = np.reshape(case["predictions"], list(map(len, levels.values())))

    def frame(cells):
        columns = zip(levels.items(), np.transpose(cells), strict=True)
        return pd.DataFrame({name: pd.Categorical.from_codes(x, own) for (name, own), x in columns})

    def predict(rows):
        found = values[tuple(rows[name].cat.codes for name in levels)]
        return found if draws is None else draws * xr.DataArray(found, dims="row")

    options = dict(case["settings"])
    options["confounded"] = options.pop("confounding")
    joint = case.get("joint") or {"cells": case["training_rows"], "weights": None}
    return {
        "predict": predict,
        "rows": frame(case["explain"]),
        "background": frame(joint["cells"]),
        "weights": joint["weights"],
        **options,
    }


@each_algorithm
@pytest.mark.parametrize("rule", ["backoff", "restrict"])
@pytest.mark.parametrize("name", CASES)
def test_reference_cases(name, rule, algorithm):
    exact, options = CASES[name]["exact"], {"undefined": rule, "algorithm": algorithm}
    result = shapley.explain(**arguments(CASES[name]), **options)
    assert result["player"].values.tolist() == exact["players"]
    for found, wanted in (
        (result["phi"], exact[rule]["phi"]),
        (result["baseline"], exact["baseline"]),
        (result["undefined_mass"], exact["undefined_mass"]),
        (result["prediction"], np.array(exact[rule]["v"])[:, -1]),
    ):
        np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-9)
    if CASES[name]["settings"]["baseline"] is None:
        draws = xr.DataArray([[1, -2, 3], [0, 5, 6]], dims=["chain", "draw"])
        found = shapley.explain(**arguments(CASES[name], draws), **options)["phi"]
        np.testing.assert_allclose(found, draws * result["phi"], rtol=0, atol=1e-9)


@each_algorithm
@pytest.mark.parametrize("name", CASES)
def test_raise_fails_exactly_where_mass_is_undefined(name, algorithm):
    given = arguments(CASES[name]) | {"undefined": "raise", "algorithm": algorithm}
    for row, mass in enumerate(CASES[name]["exact"]["undefined_mass"]):
        one = given | {"rows": given["rows"].iloc[[row]]}
        if mass:
            with pytest.raises(ValueError, match=f"Row {row} meets an undefined.*coalition '"):
                shapley.explain(**one)
        else:
            assert shapley.explain(**one)["undefined_mass"].item() == 0


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    sizes = rng.integers(1, 4, draw(st.integers(2, 5)))
    names = [f"x{k}" for k in range(len(sizes))]

    def frame(count):
        columns = zip(names, sizes, strict=True)
        return pd.DataFrame(
            {x: pd.Categorical(rng.integers(size, size=count), range(size)) for x, size in columns}
        )

    values, cuts = rng.normal(size=sizes), np.flatnonzero(rng.random(len(sizes) - 1) < 0.5) + 1
    ordering = [part.tolist() for part in np.split(rng.permutation(names), cuts)]
    return {
        "predict": lambda rows: values[tuple(rows[name].astype(int) for name in names)],
        "rows": frame(4),
        "background": frame(draw(st.integers(1, 30))),
        "ordering": ordering,
        "confounded": (rng.random(len(ordering)) < 0.4).tolist(),
        "asymmetric": draw(st.booleans()),
        "undefined": draw(st.sampled_from(["backoff", "restrict"])),
    }


@given(problems())
@settings(max_examples=150)
def test_algorithms_agree_add_up_and_ignore_other_rows(problem):
    dense, sparse = (shapley.explain(**problem, algorithm=x) for x in ("dense", "sparse"))
    xr.testing.assert_allclose(dense, sparse, atol=1e-12)
    gap = problem["predict"](problem["rows"]) - problem["predict"](problem["background"]).mean()
    assert dense["phi"].sum("player").values == pytest.approx(gap)
    alone = shapley.explain(**problem | {"rows": problem["rows"][2:3]}, algorithm="dense")
    xr.testing.assert_allclose(alone, dense.sel(row=[2]), atol=1e-12)


@given(problems())
def test_asymmetric_causal_is_asymmetric_conditional_where_defined(problem):
    problem |= {"asymmetric": True, "confounded": None}
    causal, conditional = (shapley.explain(**problem, value=x) for x in ("causal", "conditional"))
    defined = causal["undefined_mass"] == 0
    xr.testing.assert_allclose(causal["phi"][defined], conditional["phi"][defined], atol=1e-12)


@given(problems())
def test_players_after_the_last_one_read_get_nothing(problem):
    first = problem["ordering"][0]
    problem |= {"predict": lambda x: x[first].astype(int).prod(axis=1), "undefined": "backoff"}
    assert abs(shapley.explain(**problem)["phi"].drop_sel(player=first).values).sum() < 1e-12


@pytest.mark.parametrize("levels", [3, None])
def test_marginal_values_equal_shaps(levels):
    import shap

    rng, count = np.random.default_rng(0), 5 if levels else 11  # 70 ** 11 cells need hashed keys
    X = rng.integers(levels, size=(70, count)) if levels else rng.normal(size=(70, count))

    def predict(rows):
        x = np.asarray(rows)
        return np.sin(x @ np.arange(count)) + x[:, 0] * x[:, 1]

    theirs = shap.explainers.Exact(predict, shap.maskers.Independent(X[3:]))(X[:3])
    ours = shapley.to_shap(shapley.explain(predict, X[:3], X[3:], value="marginal"))
    for name in ("values", "base_values", "data"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9)


@pytest.mark.parametrize(
    "name", ["03_conditional_dense", "08_causal_sparse", "09_asymmetric_partial"]
)
def test_sampled_values_have_honest_errors(name):
    result = shapley.explain(**arguments(CASES[name]), permutations=150, random_seed=1)
    errors = abs(result["phi"] - CASES[name]["exact"]["backoff"]["phi"])
    assert (errors <= Z * result["standard_error"] + 1e-9).all()
    assert errors.mean() > result["standard_error"].mean() / 5


def test_the_bootstrap_of_a_share_is_a_beta():
    result = shapley.explain(
        lambda x: x.a, {"a": 1}, {"a": [0, 1]}, [7, 3], bootstrap=True, random_seed=1
    )
    phi = result["phi"].values.ravel()
    assert stats.kstest(phi, stats.beta(7, 3).cdf).pvalue > 1e-5


@pytest.mark.parametrize("name", ["01_chain_two_cells", "02_chain_sparse"])
def test_valid_marginal_draws(name):
    given, wanted = arguments(CASES[name]), CASES[name]["valid_marginal"]
    rows, size = given["rows"].iloc[[wanted["row"]] * 2].set_axis(["a", "b"]), 4000
    features = wanted["draw"], wanted["known"]
    drawn = shapley.sample_valid_marginal(
        rows, given["background"], *features, size, given["weights"], random_seed=1
    )
    assert drawn.shape == (2 * size, 1)
    shares, exact = (
        drawn.loc["b", "X1"].value_counts(sort=False) / size,
        np.array(wanted["probabilities"]),
    )
    assert (abs(shares.to_numpy() - exact) <= Z * np.sqrt(exact * (1 - exact) / size)).all()
