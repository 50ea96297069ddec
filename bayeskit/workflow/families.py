"""Telling which family's likelihood a tree holds, whether it came from `fit` or from PyMC."""

from importlib import import_module

import xarray as xr

from ..inference.checking import Checks
from ..inference.tree import read_group

# The observed variable, a constant that only this family stores, and the module that knows them.
_MARKS = [
    ("positives", "tests", "replicates.checks"),
    ("ratings", "slot_rater", "replicates.checks"),
    ("y", "beta_prior_mean", "regression.checks"),
    ("composition", "item_source", "sources.checks"),
    ("measurement", "within", "sources.normal.checks"),
]


def find_checks(idata: xr.DataTree) -> Checks | None:
    """None for any other model, and for one that adds to a family's likelihood."""
    posterior = read_group(idata, "posterior")
    if "model" not in idata.attrs and not {"observed_data", "constant_data"} <= set(idata.children):
        return None
    observed, constants = (read_group(idata, x) for x in ("observed_data", "constant_data"))
    for dim in set(posterior.dims) & set(constants.dims):
        if not posterior[dim].variable.equals(constants[dim].variable):
            raise ValueError(f"The posterior's {dim} was cut or reordered. Pass the whole fit.")
    if "has_effect" in constants and constants["has_effect"].item():
        return None
    for variable, constant, module in _MARKS:
        if variable in observed and constant in constants:
            return import_module(f"..{module}", __package__).checks(idata)
    return None
