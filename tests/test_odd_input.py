"""Odd data gets a finite answer or bayeskit's own refusal, and is never changed."""

import dataclasses
import dis
import signal
from collections.abc import Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import nutpie
import pandas as pd
import polars as pl
import pyarrow as pa
import pymc as pm
import pytest
import xarray as xr
from hypothesis import Phase, given, note, settings
from hypothesis import strategies as st
from odd_calls import CALLS, EXEMPT, TABLES

import bayeskit as bk

# Few draws of odd data earn the library's cautions. NumPy's RuntimeWarnings remain errors.
pytestmark = pytest.mark.filterwarnings(
    "ignore::UserWarning", "ignore::bayeskit.ConvergenceWarning"
)

PACKAGE = Path(bk.__file__).parent
HANG_SECONDS = 20


def numeric(table):
    return list(table.select_dtypes("number"))


def scaled(table, factor):
    return table.assign(**{name: table[name] * factor for name in numeric(table)})


SAME = {
    "float32": lambda d: d.astype(dict.fromkeys(numeric(d), "float32")),
    "nullable": lambda d: d.convert_dtypes(),
    "arrow": lambda d: pa.Table.from_pandas(d).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_pandas,
}
ODD = {
    "empty": lambda d: d[:0],
    "single": lambda d: d[1:2],
    "constant": lambda d: d.assign(**{name: d[name][1] for name in d if name != "source"}),
    "duplicated": lambda d: pd.concat([d, d]),
    "huge": lambda d: scaled(d, 10**18 // 32),
    "huger": lambda d: scaled(d, 1e300),
    "largest_float": lambda d: d.assign(**d.select_dtypes(float).shift(fill_value=1e308)),
    "huge_floats": lambda d: d.assign(**d.select_dtypes(float) * 1e90),
}


class NeedsNuts(BaseException):
    """A fit went over to NUTS, as it may, but compiling takes too long for this file."""


@pytest.fixture(scope="module", autouse=True)
def no_nuts():
    def stop(*arguments, **options):
        raise NeedsNuts

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(nutpie, "compile_pymc_model", stop)
        yield


@contextmanager
def no_hang():
    if not hasattr(signal, "SIGALRM"):
        yield
        return
    before = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("The call hangs."))
    signal.alarm(HANG_SECONDS)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, before)


def is_refusal(error):
    """A plain ValueError or TypeError, from a `raise` statement in the package."""
    last = error.__traceback__
    while last.tb_next:
        last = last.tb_next
    code = last.tb_frame.f_code
    return (
        isinstance(error, ValueError | TypeError)
        and Path(code.co_filename).is_relative_to(PACKAGE)
        and dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    )


def arrays(result):
    """Every number in a result, with labelled rows put in their labels' order."""
    match result:
        case None | str():
            return []
        case xr.DataTree():
            drawn = [x for x in result.children if not x.endswith(("_data", "sample_stats"))]
            return arrays([result[name].to_dataset() for name in sorted(drawn)])
        case xr.Dataset():
            return arrays(list(result.data_vars.values()))
        case xr.DataArray():
            labelled = [
                x for x in result.dims if x in result.indexes and x not in ("chain", "draw")
            ]
            return arrays(result.sortby(labelled).to_numpy())
        case pd.DataFrame():
            return arrays([column for _, column in result.items()])
        case pd.Series() if pd.api.types.is_numeric_dtype(result):
            return [result.sort_index().to_numpy(float, na_value=np.nan)]
        case pd.Series() | pd.Index():
            return []
        case pm.Model():
            return arrays(
                [result.rvs_to_values[x].eval(mode="FAST_COMPILE") for x in result.observed_RVs]
            )
        case plt.Axes():
            shapes = [*result.patches, *result.lines]
            paths = [x.get_path() for x in shapes] + [
                y for x in result.collections for y in x.get_paths()
            ]
            dots = [np.ma.filled(x.get_offsets(), np.nan) for x in result.collections]
            return arrays([[x.vertices for x in paths], dots, result.get_xlim(), result.get_ylim()])
        case bk.sources.NormalPrior():
            # An infinite nu is the normal distribution.
            return arrays([result.mean, result.between, result.within, 1 / np.asarray(result.nu)])
        case Mapping():
            return arrays(list(result.values()))
        case list() | tuple():
            return [x for part in result for x in arrays(part)]
        case np.ndarray() if result.dtype == object:
            return arrays(list(result.flat))
        case _ if dataclasses.is_dataclass(result):
            return arrays([getattr(result, x.name) for x in dataclasses.fields(result)])
    return [np.asarray(result, float)]


def answer(name, table):
    """The call's numbers, all finite. Whatever happens, the table must stay as it was."""
    polars = isinstance(table, pl.DataFrame)
    before = table.clone() if polars else table.copy(deep=True)
    try:
        with no_hang():
            result = CALLS[name].run(table)
        found = arrays(result)
    finally:
        plt.close("all")
        if polars:
            assert table.equals(before)
        else:
            pd.testing.assert_frame_equal(table, before, check_exact=True)
    assert all(np.isfinite(x).all() for x in found), f"Not finite: {result}"
    return np.concatenate([np.empty(0), *(x.ravel() for x in found)])


def answer_or_refusal(name, table):
    try:
        answer(name, table)
    except Exception as error:
        if not is_refusal(error):
            raise


@cache
def clean_answer(name):
    found = answer(name, TABLES[CALLS[name].table].copy())
    assert found.size
    return found


@pytest.fixture(scope="module", params=CALLS)
def name(request):
    if request.param == "shapley.to_shap":
        pytest.importorskip("shap")
    return request.param


def test_every_public_callable_is_driven_or_exempt():
    public = {
        f"{module.__name__}.{x}".removeprefix("bayeskit.")
        for module in (bk, bk.replicates, bk.regression, bk.sources, bk.shapley)
        for x in module.__all__
        if callable(getattr(module, x))
    }
    driven, exempt = {x.split()[0] for x in CALLS}, set(" ".join(EXEMPT.values()).split())
    assert driven == public - exempt
    assert exempt <= public


@pytest.mark.parametrize("variant", SAME)
def test_dtype_and_container_change_nothing(name, variant):
    found = answer(name, SAME[variant](TABLES[CALLS[name].table]))
    np.testing.assert_allclose(found, clean_answer(name), rtol=1e-9, atol=1e-12)


def test_order_changes_nothing(name):
    found = answer(name, TABLES[CALLS[name].table].sample(frac=1, random_state=1))
    if not CALLS[name].ordered:
        np.testing.assert_allclose(found, clean_answer(name), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("variant", ODD)
def test_odd_data_is_answered_or_refused(name, variant):
    try:
        answer_or_refusal(name, ODD[variant](TABLES[CALLS[name].table].copy()))
    except NeedsNuts:
        pytest.skip("goes over to NUTS")


@settings(max_examples=8, phases=[Phase.generate], report_multiple_bugs=False)
@given(random=st.randoms(use_true_random=True))
def test_one_odd_value_is_answered_or_refused(name, random):
    table = TABLES[CALLS[name].table]
    rows = random.choices(range(len(table)), k=random.choice([2, 5, len(table)]))
    table, column = table.iloc[rows].reset_index(drop=True), random.choice(numeric(table))
    table = table.astype({column: float})
    table.loc[0, column] = random.choice([0, -1, 1e-300, 1e9, 2.0**63, 1e150, -1e308, np.inf])
    container = random.choice([pd.DataFrame, SAME["arrow"], SAME["polars"]])
    note(f"odd value: {column}={table[column][0]} in the first of rows {rows}")
    with suppress(NeedsNuts):
        answer_or_refusal(name, container(table))
