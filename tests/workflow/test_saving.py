import json

import pytest
import xarray as xr
from saved_fits import FITS, FOLDER, answers, casework_items

import bayeskit as bk
from examples import EXAMPLES, fitted

pytestmark = pytest.mark.filterwarnings("ignore:.*Pareto")


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.nc")), ids=lambda path: path.stem)
def test_fits_saved_earlier_give_the_same_answers(path):
    found, then = answers(xr.load_datatree(path)), json.loads(path.with_suffix(".json").read_text())
    for name, values in then.items():
        assert found[name] == pytest.approx(values), name


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.cdf")), ids=lambda path: path.stem)
def test_systems_saved_earlier_give_the_same_ratios(path):
    found = bk.sources.compare_all(casework_items()[:8], casework_items(), bk.sources.load(path))
    assert abs(found["log10"] - json.loads(path.with_suffix(".json").read_text())).max() < 1e-4


@pytest.mark.parametrize("name", FITS)
def test_a_checked_fit_survives_saving(name, tmp_path):
    idata = FITS[name]()
    checked = bk.add_checks(idata)
    checked.to_netcdf(tmp_path / "fit.nc")
    loaded = xr.load_datatree(tmp_path / "fit.nc")
    xr.testing.assert_equal(loaded, checked)
    assert answers(loaded) == {name: pytest.approx(x) for name, x in answers(idata).items()}
    assert {"bayeskit_version", "format_version", "prior", "sampler", "random_seed"} <= set(
        loaded.attrs
    )


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_recorded_seed_repeats_a_fit(name):
    first = fitted(name, draws=20, random_seed=None)
    again = fitted(name, draws=20, random_seed=first.attrs["random_seed"])
    xr.testing.assert_identical(bk.add_checks(first), bk.add_checks(again))


def test_another_familys_fit_is_named():
    with pytest.raises(ValueError, match=r"replicates\.fit.*got a regression fit"):
        bk.replicates.bayesian_score(fitted("normal", draws=5))
    with pytest.raises(ValueError, match=r"regression\.fit.*got a sources\.dirichlet fit"):
        bk.regression.bayesian_r2(fitted("dirichlet", draws=5))
