"""Where a regression fit keeps its data and prior: the same places as PyMC uses for the factory."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ..inference.labels import read_index, store_index
from ..inference.priors import to_record
from ..inference.tree import SAMPLE_DIMS, read_group
from .data import MAX_COPIED, Design
from .families import Family, find_family
from .problem import Problem

MODEL = "regression"
MADE_BY = "bayeskit.regression.fit or fit_matrix, or of sampling linear_model"


class Fitted(NamedTuple):
    """A posterior with all chains along the first axis of each array."""

    family: Family
    terms: list[str]
    beta: np.ndarray
    extras: list[np.ndarray]
    coords: dict[str, Any]

    def labelled(self, values: np.ndarray, name: str, **more: Any) -> xr.DataArray:
        """Values of shape (draws, ...) on the chain and draw dims, and those of `more`."""
        coords = self.coords | more
        shape = [len(labels) for labels in coords.values()]
        return xr.DataArray(values.reshape(shape), coords, list(coords), name)


def data_groups(problem: Problem, terms: xr.Coordinates) -> dict[str, xr.Dataset]:
    design = problem.design
    prior = problem.coefficients
    constants: dict[str, Any] = {
        "beta_prior_mean": ("term", prior.mean),
        "beta_prior_sd": ("term", prior.sd),
    }
    if not prior.own.all():
        constants["beta_prior_root"] = (("term", "axis"), prior.root)
    if len(design.labels) < problem.reduced.rows:  # the rows stayed in their partitions
        return {"constant_data": xr.Dataset(constants, terms)}
    coords, labels = store_index(design.labels, "row")
    columns = {"offset": design.offset, "trials": design.trials}
    constants |= {name: ("row", values) for name, values in columns.items() if values is not None}
    constants["X"] = (("row", "term"), design.X)
    if design.X.size > MAX_COPIED:
        shared = design.X.view()
        shared.flags.writeable = False
        constants |= {"X": (("row", "term"), shared), "X_check": ("term", _fingerprint(shared))}
    return {
        "observed_data": xr.Dataset({"y": ("row", problem.y)}, coords),
        "constant_data": xr.Dataset(constants | labels, coords | dict(terms)),
    }


def _fingerprint(X: np.ndarray) -> np.ndarray:
    return np.linspace(1, 2, len(X)) @ X


def prior_record(problem: Problem) -> dict[str, Any]:
    own = np.flatnonzero(problem.coefficients.own).tolist()
    return {
        "own_terms": [problem.design.terms[place] for place in own],
        **{name: to_record(prior) for name, prior in problem.extras.items()},
    }


def stored_draws(idata: xr.DataTree) -> Fitted:
    posterior = read_group(idata, "posterior", ["beta"], source=MADE_BY)
    name = idata.attrs.get("family")
    family = find_family(
        name or read_group(idata, "constant_data", ["family"], source=MADE_BY)["family"].item()
    )
    read_group(idata, "posterior", family.extras, source=MADE_BY)
    fitted = read_group(idata, "constant_data", ["term"], source=MADE_BY)["term"].values.tolist()
    if posterior["term"].values.tolist() != fitted:
        posterior = posterior.sel(term=fitted)
    beta = posterior["beta"].transpose(*SAMPLE_DIMS, "term").to_numpy().reshape(-1, len(fitted))
    extras = [posterior[x].transpose(*SAMPLE_DIMS).to_numpy().ravel() for x in family.extras]
    return Fitted(family, fitted, beta, extras, {dim: posterior[dim].values for dim in SAMPLE_DIMS})


def stored_rows(idata: xr.DataTree) -> tuple[Design, np.ndarray]:
    y = read_group(idata, "observed_data", ["y"], source=MADE_BY)["y"].to_numpy()
    constants = read_group(idata, "constant_data", ["X"], source=MADE_BY)
    if "has_effect" in constants and constants["has_effect"].item():
        raise ValueError(
            "This model adds an effect of its own to the fitted rows, which only the model knows. "
            "Use bk.add_checks(idata, model) for their predictions and log-likelihood."
        )
    offset, trials = (
        constants[x].to_numpy() if x in constants else None for x in ("offset", "trials")
    )
    if "X_check" in constants and not np.allclose(
        _fingerprint(constants["X"].to_numpy()), constants["X_check"], rtol=1e-9, atol=1e-6
    ):
        raise ValueError(
            "X was changed in place after this fit, which shares so large a matrix rather than "
            "copy it. The posterior stands. For anything that needs the rows, fit a copy of X."
        )
    labels, terms = read_index(constants, "row"), constants["term"].values.tolist()
    return Design(labels, terms, constants["X"].to_numpy(), offset, trials), y
