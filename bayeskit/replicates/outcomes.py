"""Every result that some tests could have, for planning and for drawing whole data sets at once."""

from typing import Any

import numpy as np

from ..inputs.tables import distinct
from .data import Cells
from .fitted import likelihood_of
from .likelihood import log_rates, log_ways
from .raters.data import Patterns


def every_outcome(designs: Cells | Patterns) -> tuple[Cells | Patterns, np.ndarray]:
    """Each row of `designs` once for each result that its tests can have, and which row it is."""
    sizes = designs.slot_tests.astype(np.int64) + 1
    counts = sizes.prod(axis=1)
    owner = np.repeat(np.arange(len(counts)), counts)
    place = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
    positives = place[:, None] // (sizes.cumprod(axis=1) // sizes)[owner] % sizes[owner]
    return designs.take(owner).with_positives(positives), owner


def draw_counts(
    rng: np.random.Generator, rows: Cells | Patterns, rates: np.ndarray
) -> tuple[Cells | Patterns, np.ndarray] | None:
    """The outcomes of `rows`, and for each draw of `rates` how many of them would have each.

    It is None where outcomes are so many that drawing each individual is quicker.
    """
    raters: Any = rows.rater.T if isinstance(rows, Patterns) else []
    first, design = distinct([*rows.slot_tests.T, *raters])
    with np.errstate(over="ignore"):
        if rates.ndim > 2 or 2 * (rows.slot_tests[first] + 1.0).prod(axis=1).sum() > len(design):
            return None
    outcomes, owner = every_outcome(rows.take(first))
    chances = np.exp(likelihood_of(outcomes).pointwise(log_rates(rates)).T + log_ways(outcomes))
    by_design = np.split(chances, np.cumsum(np.bincount(owner))[:-1], axis=1)
    return outcomes, np.hstack(
        [
            rng.multinomial(size, x / x.sum(axis=1, keepdims=True))
            for size, x in zip(np.bincount(design), by_design, strict=True)
        ]
    )
