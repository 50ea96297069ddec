"""What a family tells the workflow about a fit, so that checks and LOO need no compilation."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from .tree import SAMPLE_DIMS

type Draws = dict[str, np.ndarray]
"""Each parameter's draws, with all chains along the first axis."""

MAX_OBSERVATIONS = 100_000_000


class Checks(NamedTuple):
    """`observed` has one observation for each entry of its first dim.

    Equal observations share one of the `units`; `places` gives each one's, or is None if all
    differ. `log_likelihood` gives (units, draws) for a slice of them, and `generate` new data as
    (draws, ...). `draw_prior` gives None for an improper prior. `constants` is what the tree needs
    as its constant_data if `observed` is not its observed_data, and is otherwise None.
    """

    observed: xr.DataArray
    units: int
    places: np.ndarray | None
    log_likelihood: Callable[[Draws, slice], np.ndarray]
    generate: Callable[[np.random.Generator, Draws], np.ndarray]
    draw_prior: Callable[[np.random.Generator, int], Draws | None]
    log_prior: Callable[[Draws], dict[str, tuple[Any, np.ndarray]]]
    constants: xr.Dataset | None = None


def flat_draws(group: xr.Dataset) -> Draws:
    arrays = {str(name): x.variable.transpose(*SAMPLE_DIMS, ...) for name, x in group.items()}
    return {name: x.values.reshape(-1, *x.shape[2:]) for name, x in arrays.items()}
