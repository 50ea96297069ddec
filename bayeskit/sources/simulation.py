"""Populations from the Dirichlet-Dirichlet model, in NumPy."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..inference.blocks import blocks
from ..inference.priors import Gamma
from ..inputs.options import Seed, check_limit, generator, whole_number
from ..inputs.tables import listing
from .data import MAX_PARTS, SOURCE, default_parts
from .likelihood import generate
from .parameters import DirichletPrior, alpha_for

MAX_SIMULATED = 250_000_000


class Population(NamedTuple):
    """`items` has a ``source`` column and the parts; `sources` has theta, indexed by source.

    Where each source drew its own concentration, `sources` has that as a last column.
    """

    items: pd.DataFrame
    sources: pd.DataFrame
    alpha: pd.Series


def simulate(
    sources: int = 20,
    items: int = 10,
    parts: int | Sequence[str] | None = None,
    alpha: Any = None,
    *,
    concentration: float | Gamma = 1,
    random_seed: Seed = None,
) -> Population:
    """Sources with ``theta ~ Dirichlet(alpha)``, and items ``Dirichlet(concentration * theta)``.

    A part too small for floating point is written as 1e-300, which counts as censored everywhere.

    Parameters
    ----------
    items
        For each source.
    parts
        How many, or their names. By default those of `alpha`, or else four.
    alpha
        By default it is drawn from the flat Dirichlet distribution.

    Examples
    --------
    >>> population = simulate(3, 2, ["sand", "silt", "clay"], random_seed=1)
    >>> population.items["source"].tolist()
    [1, 1, 2, 2, 3, 3]
    """
    rng, prior = (
        generator(random_seed),
        DirichletPrior(alpha, concentration),
    )
    if parts is None or (prior.parts and np.ndim(parts) == 0 and parts == len(prior.parts)):
        parts = prior.parts or (4 if alpha is None else len(prior.alpha))
    names = _part_names(parts)
    check_size(whole_number("sources", sources) * whole_number("items", items), len(names))
    if prior.parts and set(prior.parts) != set(names):
        raise ValueError(f"alpha names {listing(prior.parts)}, but the parts are {listing(names)}.")
    alpha = generate(rng, np.ones(len(names))) if alpha is None else alpha_for(prior, names)
    theta = generate(rng, np.repeat(alpha[:, None], sources, axis=1))
    truth = pd.DataFrame(theta.T, pd.RangeIndex(1, sources + 1, name=SOURCE), names)
    if isinstance(prior.concentration, Gamma):
        truth["concentration"] = np.maximum(prior.concentration.draw(rng, sources), 1e-100)
    a = theta * np.asarray(truth.get("concentration", prior.concentration))
    owner = np.repeat(np.arange(sources), items)
    shares = np.empty((len(names), len(owner)))
    for block in blocks(len(owner), len(names)):
        shares[:, block] = generate(rng, a.take(owner[block], axis=1))
    table = pd.DataFrame(shares.T, columns=names, copy=False)
    table.insert(0, SOURCE, owner + 1)
    return Population(table, truth, pd.Series(alpha, pd.Index(names, name="part"), name="alpha"))


def simulate_alpha(
    parts: int | Sequence[str] = 4, size: int | None = None, *, random_seed: Seed = None
) -> pd.Series | pd.DataFrame:
    """One draw from the flat Dirichlet distribution, or a table of `size` draws."""
    names, rows = _part_names(parts), 1 if size is None else whole_number("size", size)
    check_size(rows, len(names))
    rng = generator(random_seed)
    table = pd.DataFrame(generate(rng, np.ones((len(names), rows))).T, columns=names)
    return table.iloc[0].rename("alpha") if size is None else table


def check_size(items: int, parts: int) -> None:
    check_limit(items * parts, f"numbers, for {items:,} items of {parts:,} parts,", MAX_SIMULATED)


def _part_names(parts: Any) -> list[Any]:
    count = len(parts) if np.ndim(parts) else whole_number("parts", parts)
    if not 2 <= count <= MAX_PARTS:
        raise ValueError(f"A composition needs from 2 to {MAX_PARTS:,} parts, not {count:,}.")
    names = list(parts) if np.ndim(parts) else default_parts(count)
    if len({*names, SOURCE, "concentration"}) < count + 2:
        raise ValueError("Parts need distinct names, other than 'source' and 'concentration'.")
    return names
