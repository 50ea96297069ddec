import datetime
import uuid
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr

from bayeskit import replicates as r

DATES = pd.date_range("2026-03-28", periods=3)
INDEXES = {
    "range": pd.RangeIndex(3),
    "text": pd.Index(["Zoë", "東京", "$a/b$"], name="who"),
    "repeated": pd.Index([7, 7, 1]),
    "gap": pd.Index(["a", None, "c"]),
    "mixed": pd.Index([1, "1", 2.5]),
    "boolean": pd.Index([True, False, True]),
    "nullable": pd.Index([1, None, 3], dtype="Int64"),
    "categorical": pd.CategoricalIndex(list("bab"), list("cba"), ordered=True, name="kind"),
    "binned": pd.CategoricalIndex(pd.cut([1, 5, 9], [0, 4, 10])),
    "dates": DATES,
    "zoned": DATES.tz_localize("Europe/Paris"),
    "days": pd.Index([datetime.date(2026, 1, day) for day in (1, 2, 3)]),
    "periods": pd.period_range("2026-01", periods=3, freq="M"),
    "uuids": pd.Index([uuid.UUID(int=k) for k in range(3)], name=("id", "")),
    "decimals": pd.Index(map(Decimal, "123"), dtype=pd.ArrowDtype(pa.decimal128(5, 0))),
    "one level": pd.MultiIndex.from_arrays([[b"a", b"b", b"c"]]),
    "durations": pd.to_timedelta([1, 2, 3], unit="h"),
    "levels": pd.MultiIndex.from_arrays([list("aéa"), [1, 2, 3], DATES], names=["x", None, "day"]),
}


@pytest.mark.parametrize("kind", INDEXES)
def test_labels_survive_fitting_and_saving(kind, tmp_path):
    index = INDEXES[kind]
    idata = r.fit(pd.Series([3, 4, 5], index), [0, 1, 5], [None, 0, None], draws=20, random_seed=1)
    idata.to_netcdf(tmp_path / "fit.nc")
    loaded = xr.load_datatree(tmp_path / "fit.nc")
    assert r.score_table(loaded).equals(r.score_table(idata))
    for tree in (idata, loaded):
        found = r.bayesian_score(tree).index
        assert found.equals(index.astype(object) if kind == "decimals" else index)
        assert found.names == index.names
        assert found.dtype == index.dtype or kind in ("dates", "decimals")
