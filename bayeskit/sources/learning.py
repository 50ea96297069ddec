"""From a background collection to a calibrated, bounded and validated system."""

import math
from typing import Any

import numpy as np
import pandas as pd

from ..inference.blocks import progress_bar
from ..inputs.options import Seed, choice, generator, seed_number, whole_number
from ..inputs.tables import find_column
from .calibration import Calibration
from .candidates import Candidate, list_candidates, suitable_scales
from .data import (
    SOURCE,
    Items,
    read_items,
    read_limits,
    read_sources,
    refuse_counters,
    with_source_column,
)
from .normal.parameters import SCALES
from .scope import Scope
from .scoring import score
from .system import System
from .validation import cllr, validate

LEAST_SOURCES = 10
_FOLDS = 5
# Held-out sources are compared in groups, sized to give about this many pairs in all.
_PAIRS = 30_000
# Small backgrounds are divided afresh until there are about this many pairs.
_FEW_PAIRS, _MOST_DIVISIONS = 1000, 6


def learn(
    background: Any,
    source: Any = SOURCE,
    *,
    occasion: Any = None,
    sizes: tuple[int, int] | None = None,
    scale: str | None = None,
    detection_limit: Any = None,
    random_seed: Seed = 0,
) -> System:
    """A system for casework, to pass to `bayes_factor` and `compare_all` in place of a prior.

    It fits the models that suit the data, chooses one by cross-validation over whole sources,
    calibrates it on held-out pairs, and bounds its ratios by what those pairs can support. A pair
    sets the first half of one source's rows against the second half of the same or another's.

    Parameters
    ----------
    background
        A row for each item, with its `source`. Every other column is a measurement.
    occasion
        The column of fragments or occasions, whose items are more alike than others of their
        source. They are then never divided. Without it, keep their rows together.
    sizes
        The numbers of reference and questioned items in the case, to calibrate for those.
    scale
        ``"linear"``, ``"log"`` or ``"logratio"``. By default, each that the data allows is tried.
        Rows with a constant total are compositions, which get log-ratio and Dirichlet models.
    detection_limit
        In the data's units. Values at or below it are put at 65% of it, here and when comparing.
    random_seed
        For dividing the sources. It is fixed by default, so that one background gives one system.
    """
    frame = with_source_column("background", background, source)
    occasions = None if occasion is None else frame[find_column(frame, occasion)]
    items = read_items(
        "background", frame if occasions is None else frame.drop(columns=occasions.name), source
    )
    items = items._replace(parts=list(map(str, items.parts)))
    sides = _sides(items.codes, occasions, sizes)
    counts = np.column_stack([np.bincount(items.codes, sides == side) for side in (0, 1)])
    if len(usable := np.flatnonzero(counts.all(axis=1))) < LEAST_SOURCES:
        raise ValueError(
            f"The background is too small to calibrate on: it has {len(usable)} source(s) with two "
            f"items or occasions, and needs {LEAST_SOURCES}. Is {source!r} the column of sources?"
        )
    refuse_counters("background", items)
    limits, seed = read_limits(detection_limit, items.parts), seed_number(random_seed)
    folds, results = _divide(usable, generator(seed)), []
    scales = [choice("scale", scale, SCALES)] if scale else suitable_scales(items, limits)
    candidates = list_candidates(items, limits, scales)
    with progress_bar("Trying models", len(candidates)) as bar:
        for candidate in candidates:
            pairs = _held_out(candidate, items, sides, folds)
            raw, same = pairs["raw_log10"].to_numpy(), pairs["same_source"].to_numpy()
            calibration = Calibration.fitted(raw, same)
            results.append(
                (pairs, calibration, cllr(raw, same), cllr(calibration.unbounded(raw), same))
            )
            bar.update()
    table = pd.DataFrame(
        [x[2:] for x in results], [x.name for x in candidates], ["raw_cllr", "cllr"]
    )
    chosen, (pairs, calibration, *_) = (
        candidates[best := int(table["cllr"].argmin())],
        results[best],
    )
    pairs = _cross_calibrated(pairs, folds[:_FOLDS])
    validation = validate(pairs, random_seed=seed, resamples=200)
    for side in ("reference_source", "questioned_source"):
        pairs[side] = items.sources[pairs[side]]
    return System(
        chosen.name,
        chosen.estimate(chosen.prepared, items.codes),
        calibration,
        Scope.of(
            chosen.prepared,
            items.codes,
            np.median(counts[usable], axis=0).astype(int).tolist(),
            dict(zip(items.parts, limits.tolist(), strict=True)),
            float(np.median(items.values.sum(axis=1))) * (scales == ["logratio"]),
        ),
        table.sort_values("cllr"),
        validation,
        pairs,
    )


def _sides(codes: np.ndarray, occasions: pd.Series | None, sizes: Any) -> np.ndarray:
    """For each item: 0 or 1, its side in calibration pairs, or -1 if it is not needed."""
    order = np.arange(len(codes)) if occasions is None else read_sources("background", occasions)[0]
    rank = pd.Series(order).groupby(codes).rank(method="dense")
    sides = (2 * (rank - 1) >= rank.groupby(codes).transform("max")).to_numpy(int)
    if sizes is None:
        return sides
    if np.shape(sizes) != (2,):
        raise ValueError("sizes must be a pair: the numbers of reference and questioned items.")
    most = np.array([whole_number("Each of sizes", size) for size in sizes])
    return np.where(rank.groupby([codes, sides]).cumcount() < most[sides], sides, -1)


def _divide(usable: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """The sources to hold out in each round."""
    divisions = min(math.ceil(_FEW_PAIRS * _FOLDS / len(usable) ** 2), _MOST_DIVISIONS)
    return [x for _ in range(divisions) for x in np.array_split(rng.permutation(usable), _FOLDS)]


def _held_out(
    candidate: Candidate, items: Items, sides: np.ndarray, folds: list[np.ndarray]
) -> pd.DataFrame:
    """Raw ratios for pairs of sources that the model was not fitted to. Each pair counts once."""
    codes, found = items.codes, []
    for fold in folds:
        held = np.isin(codes, fold)
        prior = candidate.estimate(candidate.prepared[~held], pd.factorize(codes[~held])[0])
        held &= sides >= 0
        sets = 2 * pd.Index(fold).get_indexer(codes[held]) + sides[held]
        groups = np.array_split(
            np.arange(len(fold)), math.ceil(len(fold) / max(_PAIRS / _FOLDS / len(fold), 10))
        )
        pairs = np.vstack([np.stack(np.meshgrid(x, x), axis=2).reshape(-1, 2) for x in groups])
        raw = score(
            prior, items.parts, candidate.prepared[held], sets, 2 * pairs + np.array([0, 1])
        )
        first, second = fold[pairs].T
        found.append(
            pd.DataFrame(
                {
                    "reference_source": first,
                    "questioned_source": second,
                    "same_source": first == second,
                    "raw_log10": raw["log10"],
                }
            )
        )
    return pd.concat(found).drop_duplicates(
        ["reference_source", "questioned_source"], ignore_index=True
    )


def _cross_calibrated(pairs: pd.DataFrame, folds: list[np.ndarray]) -> pd.DataFrame:
    """With ``log10`` from calibrations and bounds that saw none of a fold's sources."""
    raw, same, log10 = (
        pairs["raw_log10"].to_numpy(),
        pairs["same_source"].to_numpy(),
        np.empty(len(pairs)),
    )
    for fold in folds:
        first, second = (
            pairs[side].isin(fold).to_numpy() for side in ("reference_source", "questioned_source")
        )
        log10[first] = Calibration.fitted(raw[~first & ~second], same[~first & ~second]).bounded(
            raw[first]
        )
    return pairs.assign(log10=log10)
