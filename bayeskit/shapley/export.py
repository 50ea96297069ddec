"""An explanation as a Dataset: building it, reading it, and handing it to shap."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..inference.labels import as_coordinate
from ..inference.tree import SAMPLE_DIMS
from ..inputs.variables import level_name
from .table import Table


def labelled(
    table: Table,
    coords: dict[str, Any],
    mean: np.ndarray,
    error: np.ndarray | None,
    mass: np.ndarray,
) -> xr.Dataset:
    def by_draw(values: np.ndarray, *dims: str) -> tuple[Any, np.ndarray]:
        shape = (*map(len, coords.values()), *values.shape[:-1])
        return (*coords, *dims), np.moveaxis(values, -1, 0).reshape(shape)

    mean = mean[table.repeats]
    variables = {
        "phi": by_draw(mean[:, :-2], "row", "player"),
        "baseline": by_draw(mean[0, -2]),
        "prediction": by_draw(mean[:, -1], "row"),
        "undefined_mass": (("row",), np.minimum(mass[table.repeats], 1)),
    }
    if error is not None:
        variables["standard_error"] = by_draw(error[table.repeats, :-2], "row", "player")
    levels = [
        np.array(
            [", ".join(map(level_name, x)) for x in own.iloc[used].itertuples(index=False)], object
        )[places]
        for own, (used, places) in zip(
            table.levels, (np.unique(x, return_inverse=True) for x in table.rows.T), strict=True
        )
    ]
    labels = {
        "row": as_coordinate(table.labels),
        "player": as_coordinate(pd.Index(table.players, tupleize_cols=False)),
        "level": (("row", "player"), np.column_stack(levels)[table.repeats]),
    }
    return xr.Dataset(variables, coords | labels)


def check_explanation(result: Any) -> xr.Dataset:
    """With a row dim, even if one row was selected."""
    if not (isinstance(result, xr.Dataset) and "phi" in result):
        raise TypeError(f"Expected the Dataset from explain, not {type(result).__name__}.")
    if "row" in result.dims:
        return result
    return result.expand_dims("row").assign(baseline=result["baseline"].drop_vars("row"))


def posterior_mean(values: Any) -> Any:
    return values.mean([dim for dim in SAMPLE_DIMS if dim in values.dims])


def to_shap(result: xr.Dataset) -> Any:
    """A ``shap.Explanation``, of the posterior means if there are draws. It needs shap."""
    import shap

    mean = posterior_mean(check_explanation(result))
    levels = mean["level"].broadcast_like(mean["phi"]).transpose("row", "player").values
    # shap colours points by number, so text is given its codes, and shown as it is.
    numeric = pd.DataFrame(levels).apply(pd.to_numeric, errors="coerce")
    codes = np.column_stack([pd.factorize(column, sort=True)[0] for column in levels.T])
    return shap.Explanation(
        mean["phi"].transpose("row", "player").values,
        base_values=np.full(len(levels), float(mean["baseline"])),
        data=np.where(numeric.notna().all(), numeric, codes),
        display_data=levels,
        feature_names=list(map(str, mean["player"].values)),
    )
