import numpy as np
import pytest
import real_sources
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from lir.algorithms.bayeserror import elub
from lir.data.models import LLRData
from lir.metrics import cllr, cllr_min
from support import reference_file

from bayeskit import sources as s
from bayeskit.sources.calibration import empirical_bounds


@given(st.integers(0, 999), st.floats(0.1, 3), st.sampled_from([0, 8]))
def test_measures_and_bounds_equal_lirs(seed, gap, digits):
    rng = np.random.default_rng(seed)
    same = np.arange(300) < rng.integers(5, 100)
    log10 = (rng.normal(size=300) + gap * (2 * same - 1)).round(digits) + 0.003

    def theirs():
        return LLRData(features=log10[:, None].copy(), hypothesis=same.astype(int))

    found = s.validate({"log10": log10, "same_source": same}, resamples=1)["value"]
    assert [found.cllr, found.cllr_min] == pytest.approx([cllr(theirs()), cllr_min(theirs())])
    assert found.misleading_same == pytest.approx((log10[same] < 0).mean())
    assert empirical_bounds(log10, same) == pytest.approx(elub(theirs()))


def halves(items):
    return items[items.index % 2 == 0], items[items.index % 2 == 1]


def test_intervals_that_resample_sources_cover():
    prior, covered = s.NormalPrior(0, 9, 1), []

    def validation(sources, seed, **options):
        sides = halves(s.simulate_normal(prior, sources, 2, random_seed=seed).items)
        return s.validate(s.compare_all(*sides, prior), **options).loc["cllr"]

    truth = np.mean([validation(400, 1000 + seed, resamples=1)["value"] for seed in range(10)])
    for seed in range(100):
        _, lower, upper = validation(40, seed, resamples=200)
        covered.append(lower < truth < upper)
    assert np.mean(covered) > 0.9 - 4.5 * 0.03


@pytest.mark.parametrize(
    ("name", "unbounded", "bounded"),
    [("nfi", 0.006, 0.009), ("zadora", 0.25, 0.25), ("river", 0.29, 0.29)],
)
@pytest.mark.filterwarnings("ignore:This system was calibrated")
def test_real_data(name, unbounded, bounded):
    background, *sides = getattr(real_sources, name)(reference_file("real"))
    results = s.compare_all(*sides, s.learn(background))
    for value, target in (("unbounded_log10", unbounded), ("log10", bounded)):
        assert s.validate(results, value=value, resamples=1).value.cllr < target


def compositions(sources, seed):
    items = s.simulate(
        sources, 6, alpha=[9, 4, 2], concentration=s.Gamma(5, 0.05), random_seed=seed
    ).items
    return items.assign(x3=items.x3.where(items.x3 > 0.03, 0))


def test_a_system_for_compositions_is_calibrated_bounded_and_saved(tmp_path):
    system = s.learn(compositions(80, 1), detection_limit=0.03)
    assert "Dirichlet" in system.candidates.index
    assert system.chosen in repr(system)
    sides = halves(compositions(150, 2))
    results = s.compare_all(*sides, system)
    measures = s.validate(results)["value"]
    assert measures.cllr < 1.25 * measures.cllr_min < 0.7
    assert (
        -np.log10(81) - 0.01
        <= results["log10"].min()
        == system.bounds[0]
        > results["raw_log10"].min()
    )
    one = s.bayes_factor(sides[0][:3], sides[1][:3], system)
    assert [one.log10, one.raw_log10] == pytest.approx(
        [results[x].values[0, 0] for x in ("log10", "raw_log10")], abs=1e-3
    )
    for other in (system, s.learn(compositions(30, 1), scale="log", detection_limit=0.03)):
        other.save(tmp_path / "system.nc")
        loaded = s.load(tmp_path / "system.nc")
        xr.testing.assert_identical(
            *(s.compare_all(sides[0][:9], sides[1], x) for x in (other, loaded))
        )
        assert repr(loaded) == repr(other)
    assert len(s.study(compositions(9, 3), system, rounds=3, n_reference=3)) == 6
    for plot in (s.plot_tippett, s.plot_calibration, s.plot_cross_entropy):
        plot(loaded).figure.canvas.draw()
    at_even_odds = s.plot_cross_entropy(results).lines[0].get_ydata()[30]
    assert at_even_odds == pytest.approx(measures.cllr)


def test_measurements_that_say_nothing_give_ratios_near_one():
    noise = s.simulate_normal(
        s.NormalPrior([0, 0], 1e-9 * np.eye(2), np.eye(2)), 60, 4, random_seed=1
    )
    assert np.abs(s.learn(noise.items).bounds).max() < 0.5


def test_unsuitable_backgrounds_are_refused():
    items = s.simulate_normal(s.NormalPrior(0, 9, 1), 12, 3, random_seed=1).items
    with pytest.raises(ValueError, match=r"too small.* 9 source"):
        s.learn(items[:28])
    with pytest.raises(ValueError, match="'piece' counts the items"):
        s.learn(items.assign(piece=[1, 2, 3] * 12))


def test_cases_unlike_the_background_get_no_false_confidence():
    items = s.simulate_normal(
        s.NormalPrior([0, 0], 9 * np.eye(2), np.eye(2), nu=4), 40, 8, random_seed=1
    ).items
    system = s.learn(items)
    with pytest.warns(UserWarning, match="far outside the background"):
        shifted = s.compare_all(*halves(items.assign(x1=items.x1 + 999)), system)
    assert shifted["log10"].max() <= 0 < shifted["unbounded_log10"].max()
    with pytest.warns(UserWarning, match="4 items against 4.*sizes="):
        s.bayes_factor(items[:4], items[4:5], system)
    assert s.learn(items, sizes=(4, 1)).scope.sizes == [4, 1]


def test_occasions_are_never_divided():
    pieces = s.simulate_normal(s.NormalPrior(0, 9, 1), 60, 2, random_seed=1).items.assign(
        piece=[1, 2] * 60
    )
    items = pieces.loc[pieces.index.repeat(3)].sample(frac=1, random_state=0)
    items["x1"] += np.random.default_rng(0).normal(0, 0.01, len(items))
    honest, plain = s.learn(items, occasion="piece"), s.learn(pieces.drop(columns="piece"))
    assert plain.validation.lower.cllr < honest.validation.value.cllr < plain.validation.upper.cllr


def test_odd_rows_units_and_rare_parts():
    items = compositions(30, 1)
    items.loc[0, ["x1", "x2", "x3"]] *= 0.9
    system, case = s.learn(items, detection_limit=0.03), halves(compositions(12, 2))
    percent = (x.set_index("source") * 100 for x in case)
    xr.testing.assert_allclose(
        s.compare_all(*case, system), s.compare_all(*percent, system), atol=1e-4
    )
    with pytest.raises(ValueError, match="calibrated with the detection limits"):
        s.compare_all(*case, system, detection_limit=0.1)
    rare = items.assign(x3=(items.source == 3) * (1 + items.x1), x1=items.x1 * 9)
    assert s.learn(rare, detection_limit={"x3": 0.1}).validation.value.cllr < 1
