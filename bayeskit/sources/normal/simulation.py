"""Populations from the two-level normal model, in NumPy."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from ...inputs.columns import line_up, whole_numbers
from ...inputs.options import Seed, generator, whole_number
from ..data import SOURCE
from ..simulation import MAX_SIMULATED, check_size
from .likelihood import draw_sources, generate
from .parameters import NormalPrior, coordinate_names


class NormalPopulation(NamedTuple):
    """`items` has a ``source`` column and the measurements; `sources` has theta, by source."""

    items: pd.DataFrame
    sources: pd.DataFrame


def simulate_normal(
    prior: NormalPrior, sources: int = 20, items: Any = 10, *, random_seed: Seed = None
) -> NormalPopulation:
    """Sources from `prior`, with `items` items each: one number, or one for each source.

    Items are on the measurements' own scale, and theta on the model's.
    """
    if not isinstance(prior, NormalPrior):
        raise TypeError(f"prior must be a NormalPrior, not {type(prior).__name__}.")
    parts, rng = prior.part_names(), generator(random_seed)
    check_size(whole_number("sources", sources), len(parts))
    column = line_up({"sources": np.arange(sources), "items": items})["items"]
    check_size(int((counts := whole_numbers(column, most=MAX_SIMULATED)).sum()), len(parts))
    own, draws = np.repeat(np.arange(sources), counts), draw_sources(prior, rng, (sources,))
    values = generate(prior, rng, draws, own)
    if prior.scale == "logratio":
        values = softmax(np.pad(values, [(0, 0), (0, 1)]), axis=1)
    table = pd.DataFrame(np.exp(values) if prior.scale == "log" else values, columns=parts)
    table.insert(0, SOURCE, own + 1)
    labels = pd.RangeIndex(1, sources + 1, name=SOURCE)
    return NormalPopulation(
        table, pd.DataFrame(draws["theta"], labels, coordinate_names(prior.scale, parts))
    )
