"""Items and a prior, put together for fitting."""

from typing import Any, NamedTuple

import numpy as np

from ..inference.priors import Gamma
from .data import Compositions, Items, close, read_items, read_limits
from .likelihood import Totals
from .parameters import alpha_for, check_prior


class Problem(NamedTuple):
    """`alpha` is None where it is to be learned."""

    items: Items
    data: Compositions
    totals: Totals
    alpha: np.ndarray | None
    concentration: float | Gamma


def pose(items: Any, prior: Any, source: Any, detection_limit: Any) -> Problem:
    read = read_items("items", items, source, check_prior(prior).parts)
    data = close("items", read, read_limits(detection_limit, read.parts))
    alpha = None if prior.alpha is None else alpha_for(prior, read.parts)
    return Problem(read, data, Totals.of(data, read.codes), alpha, prior.concentration)
