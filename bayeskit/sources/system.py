"""A calibrated system: what `learn` returns, and its file."""

import json
from dataclasses import dataclass, fields
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .._version import __version__
from ..inference.priors import Gamma
from ..inference.tree import FORMAT_VERSION, check_format
from .calibration import Calibration
from .normal.parameters import NormalPrior
from .parameters import DirichletPrior
from .scope import Scope

_KIND = "sources.system"


@dataclass(frozen=True, eq=False, repr=False)
class System:
    """A chosen model, its calibration and its bounds. Pass it as the prior when comparing.

    Attributes
    ----------
    chosen, prior
        The model's name, and the model fitted to the whole background.
    candidates
        Each candidate's Cllr on held-out pairs, raw and calibrated.
    validation, pairs
        `validate`'s table for the chosen model, and the held-out pairs behind it.
    """

    chosen: str
    prior: NormalPrior | DirichletPrior
    calibration: Calibration
    scope: Scope
    candidates: pd.DataFrame
    validation: pd.DataFrame
    pairs: pd.DataFrame

    @property
    def parts(self) -> list[Any] | None:
        return self.prior.parts

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and highest log10 ratio that the background can support."""
        return self.calibration.lower, self.calibration.upper

    def __repr__(self) -> str:
        same = int(self.pairs["same_source"].sum())
        return (
            f"Chosen among {len(self.candidates)} candidates: {self.chosen}\n"
            f"Calibrated for {self.scope.sizes[0]} items against {self.scope.sizes[1]}\n"
            f"Bounds on the log10 ratio: {self.bounds[0]:.2f} to {self.bounds[1]:.2f}\n"
            f"On {same:,} same-source and {len(self.pairs) - same:,} different-source held-out "
            f"pairs, with 90% intervals:\n{self.validation.round(4)}"
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write a NetCDF file that `load` reads. It holds numbers and text, and no code."""
        prior = {x.name: getattr(self.prior, x.name) for x in fields(self.prior)}
        settings = {
            "chosen": self.chosen,
            "prior": prior,
            "calibration": self.calibration,
            "scope": self.scope,
            "candidates": self.candidates.to_dict(),
            "validation": self.validation.to_dict(),
        }
        attrs = {"model": _KIND, "bayeskit_version": __version__, "format_version": FORMAT_VERSION}
        attrs["settings"] = json.dumps(settings, default=_plain)
        columns = {name: ("pair", column.to_numpy()) for name, column in self.pairs.items()}
        xr.Dataset(columns, attrs=attrs).to_netcdf(path, engine="h5netcdf")


def _plain(value: Any) -> Any:
    if isinstance(value, Gamma):
        return vars(value)
    return value.to_dict() if isinstance(value, pd.Series) else np.asarray(value).tolist()


def load(path: str | PathLike[str]) -> System:
    """A system written by `System.save`."""
    stored = xr.load_dataset(path, engine="h5netcdf")
    check_format(stored.attrs)
    if stored.attrs.get("model") != _KIND:
        raise ValueError(f"{path} holds no learned system. Open a fit with xarray.load_datatree.")
    settings = json.loads(stored.attrs["settings"])
    given = settings["prior"]
    return System(
        settings["chosen"],
        DirichletPrior(given["alpha"], Gamma(**given["concentration"]))
        if "alpha" in given
        else NormalPrior(**given),
        Calibration(*settings["calibration"]),
        Scope(*settings["scope"]),
        pd.DataFrame(settings["candidates"]),
        pd.DataFrame(settings["validation"]),
        pd.DataFrame({name: x.values for name, x in stored.items()}),
    )
