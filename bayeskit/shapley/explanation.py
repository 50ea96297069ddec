"""Explaining rows: reading the options, choosing an algorithm, and labelling the result."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..inference.blocks import progress_bar
from ..inputs.columns import first_row
from ..inputs.options import Seed, choice, flag, generator, number, whole_number
from ..inputs.tables import find_columns, listing
from . import dense, sparse
from .export import labelled
from .games import Component, Game, Result, build_game, read_groups, read_ordering, too_large
from .job import Job
from .predictions import MAX_PREDICTIONS, Predictions, check_cells
from .table import encode, read_frames

# The estimated work that is refused, and what a cheap model takes for a cell, in nanoseconds.
_MAX_COST, _PREDICTION = 600e9, 150
_BOOTSTRAP_DRAWS = 1000


def explain(
    predict: Callable[[pd.DataFrame], Any],
    rows: Any,
    background: Any,
    weights: Any = None,
    value: str | None = None,
    ordering: Any = None,
    confounded: Any = None,
    asymmetric: bool = False,
    groups: Any = None,
    baseline: float | None = None,
    undefined: str = "backoff",
    *,
    bootstrap: bool = False,
    permutations: int | None = None,
    algorithm: str = "auto",
    progressbar: bool = True,
    random_seed: Seed = None,
) -> xr.Dataset:
    """Each player's exact share of the gap between a row's prediction and the baseline.

    Parameters
    ----------
    predict
        Takes a DataFrame like `background`. It returns a number for each row, or a DataArray of
        draws on ``chain``, ``draw`` and one dim for the rows.
    background, weights
        The training rows, or the cells of a joint table with their weights or weight column.
    value
        ``"conditional"``, ``"marginal"`` or ``"causal"``. By default it is causal if there is an
        ordering, and otherwise conditional.
    ordering, confounded
        Lists of players, causes first, and for each list whether a hidden cause links its players.
    asymmetric
        Let causes take their credit before their effects.
    groups
        A dict from a name to features, which then count as one player.
    baseline
        Replaces the mean prediction over the background.
    undefined
        Where a context never occurs: ``"backoff"`` draws unconditionally, ``"restrict"`` keeps
        the completions that can proceed, and ``"raise"`` stops.
    bootstrap
        Also carry the joint table's uncertainty, by a Bayesian bootstrap of its rows or counts.
    permutations
        Estimate from this many random orders, and report ``standard_error``.
    algorithm
        ``"dense"`` or ``"sparse"``; by default, whichever is estimated to be faster.

    Returns
    -------
    ``phi`` (``row``, ``player``), ``baseline``, ``prediction`` and ``undefined_mass``. With
    draws or a bootstrap, the first three begin with ``chain`` and ``draw``.

    Examples
    --------
    >>> table = {"rain": [0, 0, 1, 1], "wet": [0, 1, 0, 1]}
    >>> row, ordering = {"rain": 1, "wet": 1}, [["rain"], ["wet"]]
    >>> result = explain(lambda x: x.wet, row, table, [9, 1, 1, 9], ordering=ordering)
    >>> result["phi"].round(2).values.tolist()
    [[0.2, 0.3]]
    """
    if not callable(predict):
        raise TypeError("predict must be a function of a DataFrame, such as model.predict.")
    value = ("conditional" if ordering is None else "causal") if value is None else value
    choice("value", value, ("conditional", "marginal", "causal"))
    choice("undefined", undefined, ("backoff", "restrict", "raise"))
    choice("algorithm", algorithm, ("auto", "dense", "sparse"))
    _refuse_contradictions(value, ordering, confounded, asymmetric)
    if baseline is not None:
        baseline = number("baseline", baseline, -math.inf, math.inf, strict=True)
    rows, background, weights = read_frames(rows, background, weights)
    find_columns(background, list(rows), table="background")
    groups = read_groups(groups, background)
    components = read_ordering(ordering, confounded, list(groups))
    everyone = list(range(len(groups)))
    stages = [part.players for part in components] if asymmetric else [everyone]
    if value != "causal":
        components = [Component(everyone, value == "marginal")]
    samples = 1 if permutations is None else whole_number("permutations", permutations, least=2)
    game = build_game(stages if permutations is None else [[k] for x in stages for k in x])
    table = encode(rows, background, weights, groups, continuous=value == "marginal")
    if bootstrap and (weights % 1).any():
        raise ValueError("A bootstrap needs training rows, or whole counts as the weights.")

    predictions, rng = Predictions(predict, table), generator(random_seed)
    coords = predictions.coords
    if bootstrap and not coords:
        coords = {"chain": np.arange(4), "draw": np.arange(_BOOTSTRAP_DRAWS // 4)}
    draws = math.prod(map(len, coords.values()))
    if len(rows) * len(groups) * draws > MAX_PREDICTIONS:
        raise too_large(f"The result would pass the limit of {MAX_PREDICTIONS:,} numbers.")
    runs = samples * (draws if bootstrap else 1)
    with progress_bar("Explaining", runs, show=progressbar, counts=False) as bar:
        columns = slice(1 if bootstrap else None)
        job = Job(table, game, components, undefined != "backoff", predictions, columns, bar)
        run = _choose(job, algorithm, samples, runs)
        tables = (
            [table.weights]
            if not bootstrap
            else rng.gamma(table.weights, size=(draws, len(table.weights)))
        )
        games = (
            [game]
            if permutations is None
            else (
                build_game([[k] for x in stages for k in rng.permutation(x)])
                for _ in range(samples)
            )
        )
        mean, error, mass = _over_games(run, job, games, tables, strict=undefined == "raise")
    if baseline is not None:
        mean[:, stages[0]] += (mean[:, -2:-1] - baseline) / len(stages[0])
        mean[:, -2] = baseline
    attrs = {"value": value, "undefined": undefined, "algorithm": run.__module__.rsplit(".")[-1]}
    return labelled(table, coords, mean, error, mass).assign_attrs(attrs)


def _refuse_contradictions(value: str, ordering: Any, confounded: Any, asymmetric: bool) -> None:
    flag("asymmetric", asymmetric)
    if ordering is None and (value == "causal" or asymmetric or confounded is not None):
        raise ValueError("Causal values, asymmetric values and confounded= need an ordering.")
    if value != "causal" and ordering is not None and not asymmetric:
        raise ValueError(f"Symmetric {value} values use no ordering. Did you mean value='causal'?")
    if value != "causal" and np.any(confounded):
        raise ValueError(f"confounded= is for causal values, not {value} ones.")


def _choose(job: Job, algorithm: str, samples: int, runs: int) -> Callable[[Job], Result]:
    grid, draws = job.predictions.grid, job.predictions.draws
    plans = {}
    if algorithm != "sparse" and grid * draws <= MAX_PREDICTIONS:
        plans[dense.run] = dense.plan(job)[0], float(grid)
    if algorithm != "dense":
        cost, cells = sparse.plan(job)
        plans[sparse.run] = cost, min(cells * samples, grid)
    costs = {
        run: cost * runs + cells * (_PREDICTION + 5 * draws) for run, (cost, cells) in plans.items()
    }
    if min(costs.values(), default=math.inf) > _MAX_COST:
        raise too_large(
            f"Explaining {len(job.table.rows):,} rows over {len(job.table.players)} players and "
            f"{len(job.table.cells):,} cells passes the limit of about ten minutes' work."
        )
    run = min(costs, key=costs.__getitem__)
    check_cells(plans[run][1], draws)
    return run


def _over_games(
    run: Callable[[Job], Result], job: Job, games: Iterable[Game], tables: Any, *, strict: bool
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    """The mean outputs, their standard error if there are several games, and the undefined mass."""
    mean, squares, mass = np.zeros(()), np.zeros(()), np.zeros(len(job.table.rows))
    for count, game in enumerate(games, 1):
        result = _over_tables(run, job := job._replace(game=game), tables)
        if strict:
            _refuse_undefined(job, result)
        if count > 1:
            squares = squares + (result.outputs - mean) ** 2 * (count - 1) / count
        mean, mass = mean + (result.outputs - mean) / count, np.maximum(mass, result.mass)
    return mean, np.sqrt(squares / count / (count - 1)) if count > 1 else None, mass


def _over_tables(run: Callable[[Job], Result], job: Job, tables: Any) -> Result:
    """With several tables of weights, each goes with its own draw of the predictions."""
    if len(tables) == 1:
        return run(job)
    results = []
    for draw, weights in enumerate(tables):
        column = draw % job.predictions.draws
        table = job.table._replace(weights=weights)
        results.append(run(job._replace(table=table, columns=slice(column, column + 1))))
    outputs, mass, worst = zip(*results, strict=True)
    return Result(np.concatenate(outputs, axis=2), np.mean(mass, axis=0), worst[0])


def _refuse_undefined(job: Job, result: Result) -> None:
    table = job.table
    if (flagged := result.mass[table.repeats] > 0).any():
        position, row = first_row(flagged, table.labels)
        known = job.game.known[result.worst[table.repeats[position]]]
        raise ValueError(
            f"{row} meets an undefined conditional in the coalition "
            f"{listing(table.players[k] for k in np.flatnonzero(known))}: its values lead to a "
            "combination that the background never has. Use undefined='backoff' or 'restrict'."
        )
