"""Reading an explanation, and handing it to the shap package."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..inference.tree import SAMPLE_DIMS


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
