import io
import json

import dirichlet_exact
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import DATA, Z

from bayeskit import sources as s

CASES = json.loads((DATA / "dirichlet_cases.json").read_text())
LN10 = np.log(10)


def prior_of(case):
    given = case["concentration"]
    return s.DirichletPrior(case["alpha"], s.Gamma(**given) if isinstance(given, dict) else given)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_reference_cases(case):
    prior, limit = prior_of(case), case["detection_limit"]
    found = s.bayes_factor(case["reference"], case["questioned"], prior, limit)
    allowed = min(0.01, found.error * LN10 + Z * case["standard_error"])
    assert abs(found.log10 * LN10 - case["log_bayes_factor"]) < allowed
    sides = (pd.DataFrame(case[side]).assign(source=side) for side in ("reference", "questioned"))
    items = pd.concat(sides)
    table = s.compare_all(items, items, prior, detection_limit=limit)["log10"]
    for pair in (("reference", "questioned"), ("questioned", "reference")):
        assert abs(table.loc[pair] * LN10 - case["log_bayes_factor"]) < allowed


def assert_matches_quadrature(alpha, concentration, limit, sizes, seed, count):
    items = s.simulate(2, 16, alpha=alpha, concentration=concentration, random_seed=seed).items
    values = items.drop(columns="source").to_numpy()
    sides = values[: sizes[0]], values[8 + 8 * (seed % 2) :][: sizes[1]]
    found = s.bayes_factor(*sides, s.DirichletPrior(alpha, concentration), limit)
    with np.errstate(all="ignore"):
        exact = dirichlet_exact.log10_bayes_factor(*sides, alpha, concentration, limit, count)
    assert abs(found.log10 - exact) <= found.error < 0.01
    return np.vstack(sides) <= limit


@given(
    st.tuples(*[st.floats(0.3, 5)] * 2),
    st.sampled_from([0.1, 1, 5, 200, s.Gamma(2, 1), s.Gamma(5, 0.1)]),
    st.sampled_from([1e-300, 1e-3, 0.05]),
    st.tuples(*[st.integers(1, 8)] * 2),
    st.integers(0, 999),
)
def test_the_stated_error_covers_the_true_one(alpha, concentration, limit, sizes, seed):
    assert_matches_quadrature(alpha, concentration, limit, sizes, seed, 1201)


@pytest.mark.parametrize(("concentration", "limit"), [(1, 0.02), (30, 0.03), (200, 0.02)])
def test_laboratory_limits_on_three_parts(concentration, limit):
    alpha = [6, 0.3, 0.3]
    censored = [
        assert_matches_quadrature(alpha, concentration, limit, (4, 3), k, 281) for k in (0, 1, 2)
    ]
    assert {1, 2} <= set(np.vstack(censored).sum(axis=1))


@pytest.mark.parametrize(
    ("concentration", "limit"), [(1, None), (s.Gamma(3, 0.5), None), (10, 0.03)]
)
def test_bayes_factors_are_calibrated(concentration, limit):
    """With equally many pairs of each kind, a factor of B is a true match B times in B + 1."""
    population = s.simulate(
        4000, 4, alpha=[2, 0.6, 3, 1], concentration=concentration, random_seed=1
    )
    prior = s.DirichletPrior(population.alpha, concentration)
    options = {"n_reference": 2, "n_questioned": 1, "detection_limit": limit, "random_seed": 1}
    table = s.study(population.items, prior, rounds=1500, **options)
    chance = 1 / (1 + 10 ** -table.log10.clip(-99))
    for _, group in chance.groupby(pd.cut(chance, [0, 0.2, 0.5, 0.8, 1], include_lowest=True)):
        surplus = (table.same_source[group.index] - group).sum()
        assert abs(surplus) < Z * (group * (1 - group)).sum() ** 0.5


def test_the_walk_through_never_fails():
    for seed in range(200):
        population = s.simulate(random_seed=seed)
        items = pd.read_csv(io.StringIO(population.items.to_csv(index=False)))
        reference, questioned, _ = s.split(items, 10, 5, random_seed=seed)
        found = s.compare_all(reference, questioned, s.DirichletPrior(population.alpha))
        exact = s.compare_all(
            *s.split(population.items, random_seed=seed)[:2], s.DirichletPrior(population.alpha)
        )
        assert np.isfinite(found["log10"]).all()
        assert (found["error"] < 0.01).all()
        assert abs(found["log10"] - exact["log10"]).max() < 1e-3


REFERENCE = pd.DataFrame({"Na": [0.2, 0.25], "Fe": [0.0, 0.02], "Si": [0.8, 0.73]})
QUESTIONED = pd.DataFrame({"Na": [0.22], "Fe": [0.01], "Si": [0.77]})
PRIOR = s.DirichletPrior({"Si": 5, "Na": 2, "Fe": 0.5}, 100)


@pytest.mark.parametrize(
    ("change", "limit"),
    [
        (lambda x: 100 * x, 1),
        (lambda x: x[["Si", "Fe", "Na"]], {"Fe": 0.01}),
        (lambda x: x.rename(columns=lambda name: f" {name.upper()}").astype(str), 0.01),
        (lambda x: x.astype("float32").assign(Source="a"), 0.01),
        (lambda x: x.reindex([0, 7, 1]), [0.01] * 3),
        (lambda x: x.replace(0, 0.004).replace(0.8, 0.7968).replace(0.2, 0.1992), 0.01),
    ],
)
def test_data_as_typed_gives_the_same_answer(change, limit):
    found = s.bayes_factor(change(REFERENCE), change(QUESTIONED), PRIOR, limit)
    assert found.log10 == pytest.approx(
        s.bayes_factor(REFERENCE, QUESTIONED, PRIOR, 0.01).log10, abs=1e-5
    )


def test_limits_in_a_list_follow_the_columns_as_given():
    by_name = s.bayes_factor(REFERENCE, QUESTIONED, PRIOR, {"Fe": 0.01})
    assert s.bayes_factor(REFERENCE, QUESTIONED, PRIOR, [0, 0.01, 0]) == by_name


@pytest.mark.parametrize(
    ("questioned", "limit", "message"),
    [
        (QUESTIONED, None, r"Row 0 of reference has 0, in 'Fe'.*detection_limit"),
        (QUESTIONED.assign(Na=-1), 0.01, "questioned has -1, in 'Na'"),
        (QUESTIONED.assign(Na=np.nan), 0.01, "missing value.*Na"),
        (QUESTIONED.assign(Na="<0.1"), 0.01, "'<0.1' in Na"),
        (QUESTIONED.rename(columns={"Fe": "K"}), 0.01, "parts of questioned and reference differ"),
        (REFERENCE.assign(source=[1, 2]), 0.01, "several sources.*compare_all"),
        (QUESTIONED, 1, "in the data's units"),
        (QUESTIONED[:0], 0.01, "no items"),
    ],
)
def test_bad_input_names_its_cause(questioned, limit, message):
    with pytest.raises(ValueError, match=message):
        s.bayes_factor(REFERENCE, questioned, PRIOR, limit)


@pytest.mark.parametrize("concentration", [4000, 1e6])
def test_strongly_interacting_limits(concentration):
    """Items that lack two of three parts have a likelihood that simulation can count."""
    prior = s.DirichletPrior([1, 1, 20], concentration)
    found = s.bayes_factor([[0, 0, 1]] * 5, [[0, 0, 1]] * 3, prior, 0.02)
    rng = np.random.default_rng(0)
    theta = rng.dirichlet([1, 1, 20], 400_000)
    items = rng.gamma(concentration * theta, size=(8, *theta.shape))
    below = (items[..., :2] < 0.02 * items.sum(axis=2, keepdims=True)).all(axis=2)
    both, first, second = (x.all(axis=0).mean() for x in (below, below[:5], below[5:]))
    noise = Z / np.sqrt(both * len(theta)) / LN10
    assert abs(found.log10 - np.log10(both / first / second)) < found.error + noise
    assert found.error < 0.05


def test_sources_keep_their_labels_however_they_are_held():
    items, prior = s.simulate(3, 4, 3, random_seed=1).items, s.DirichletPrior([1, 1, 1])
    for table in (items.astype({"source": "category"}), items.set_index("source")):
        assert s.fit(table, prior, draws=5).posterior["source"].values.tolist() == [1, 2, 3]
        assert s.compare_all(table, table, prior).equals(s.compare_all(items, items, prior))
    with pytest.raises(ValueError, match="add up without 'piece'"):
        s.estimate_prior(items.assign(piece=[1, 2, 3, 4] * 3))
