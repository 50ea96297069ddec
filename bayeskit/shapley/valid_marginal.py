"""Marginal draws that stay among the combinations that occur."""

from typing import Any

import numpy as np
import pandas as pd

from ..inputs.columns import first_row
from ..inputs.options import Seed, check_limit, generator, whole_number
from ..inputs.tables import as_list, find_columns, listing
from .table import encode, read_frames

MAX_DRAWN = 100_000_000


def sample_valid_marginal(
    rows: Any,
    background: Any,
    draw: Any,
    known: Any = None,
    size: int = 1000,
    weights: Any = None,
    *,
    random_seed: Seed = None,
) -> pd.DataFrame:
    """For each row, `size` joint draws of the features `draw`, by their marginal probabilities.

    Only combinations that occur with the row's values of `known` are drawn. This is not the
    conditional distribution: among those, the known values change no odds.

    Returns
    -------
    A column for each drawn feature, indexed by the row's label and then ``sample``.

    Examples
    --------
    >>> table = {"X1": [1, 2, 3], "X2": [2, 2, 1]}
    >>> drawn = sample_valid_marginal({"X2": 2}, table, draw=["X1"], known=["X2"], random_seed=1)
    >>> sorted(set(drawn["X1"]))
    [1, 2]
    """
    rows, background, weights = read_frames(rows, background, weights)
    draw, known = (find_columns(background, as_list(names)) for names in (draw, known))
    if not draw or len({*draw, *known}) < len(draw) + len(known):
        raise ValueError("draw needs at least one feature, and no feature may be listed twice.")
    check_limit(len(rows) * whole_number("size", size) * len(draw), "values", MAX_DRAWN)
    # The rows' own values of the drawn features play no part.
    probes = background.iloc[
        np.full(len(rows), background[draw].notna().all(axis=1).argmax())
    ].set_axis(rows.index)
    probes[known] = rows[find_columns(rows, known)]
    groups = {"draw": draw, "known": known} if known else {"draw": draw}
    table = encode(probes, background, weights, groups, continuous=False)
    margin, rng = (
        np.bincount(table.cells[:, 0], table.weights),
        generator(random_seed),
    )
    picks = np.empty((len(rows), size), np.intp)
    # Rows and cells are grouped once, by their code for the known features.
    cells, members = (
        pd.DataFrame(index=range(len(x))).groupby(x[:, 1:].sum(axis=1)).indices
        for x in (table.cells, table.rows[table.repeats])
    )
    for code, own in members.items():
        valid = table.cells[cells.get(code, []), 0]
        if not valid.size:
            row = first_row(np.bincount(own), rows.index)[1]
            raise ValueError(
                f"{row} has values of {listing(known)} that never occur together in the "
                "background, so there is nothing valid to draw."
            )
        picks[own] = rng.choice(valid, (len(own), size), p=margin[valid] / margin[valid].sum())
    labels = rows.index.repeat(size)
    levels = [labels.get_level_values(k) for k in range(labels.nlevels)]
    names = [name or "row" for name in labels.names] if labels.nlevels == 1 else labels.names
    index = pd.MultiIndex.from_arrays(
        [*levels, np.tile(np.arange(size), len(rows))], names=[*names, "sample"]
    )
    return table.levels[0].iloc[picks.ravel()].set_axis(index)
