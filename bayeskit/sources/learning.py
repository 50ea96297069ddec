"""From a background collection to a calibrated, bounded and validated system."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..inference.blocks import progress_bar
from ..inputs.options import Seed, choice, seed_number
from . import estimation
from .calibration import Calibration
from .data import SOURCE, Items, read_items, read_limits, refuse_counters
from .normal import estimation as normal
from .normal.parameters import SCALES, NormalPrior, coordinates
from .parameters import DirichletPrior
from .scoring import as_totals, score, substituted
from .system import System
from .validation import cllr, validate

LEAST_SOURCES = 10
_FOLDS = 5
# Held-out sources are compared in groups, sized to give about this many pairs in all.
_PAIRS = 30_000
# Small backgrounds are divided afresh until there are about this many pairs.
_FEW_PAIRS, _MOST_DIVISIONS = 1000, 6
_SOURCES_A_COMPONENT = 15


class _Candidate(NamedTuple):
    """`estimate` takes rows of `prepared` and their sources' codes."""

    name: str
    prepared: np.ndarray
    estimate: Callable[[np.ndarray, np.ndarray], NormalPrior | DirichletPrior]


def learn(
    background: Any,
    source: Any = SOURCE,
    *,
    scale: str | None = None,
    detection_limit: Any = None,
    random_seed: Seed = 0,
) -> System:
    """A system for casework, to pass to `bayes_factor` and `compare_all` in place of a prior.

    It fits the models that suit the data, chooses one by cross-validation over whole sources,
    calibrates it on held-out pairs, and bounds its ratios by what those pairs can support. A pair
    sets the first half of one source's rows against the second half of the same or another's, so
    keep rows from one fragment or occasion together.

    Parameters
    ----------
    background
        A row for each item, with its `source`. Every other column is a measurement.
    scale
        ``"linear"``, ``"log"`` or ``"logratio"``. By default, each that the data allows is tried.
        Rows with a constant total are compositions, which get log-ratio and Dirichlet models.
    detection_limit
        As in `bayes_factor`. The system remembers it.
    random_seed
        For dividing the sources. It is fixed by default, so that one background gives one system.
    """
    items = read_items("background", background, source)
    items = items._replace(parts=list(map(str, items.parts)))
    if (repeated := int((np.bincount(items.codes) > 1).sum())) < LEAST_SOURCES:
        raise ValueError(
            f"The background is too small to calibrate on: it has {repeated} source(s) with two "
            f"items or more, and needs {LEAST_SOURCES}. Is {source!r} the column of sources?"
        )
    refuse_counters("background", items)
    limits, seed = read_limits(detection_limit, items.parts), seed_number(random_seed)
    folds, results = _divide(items.codes, np.random.default_rng(seed)), []
    candidates = _candidates(items, limits, scale)
    with progress_bar("Trying models", len(candidates)) as bar:
        for candidate in candidates:
            pairs = _held_out(candidate, items, folds)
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
        dict(zip(items.parts, limits.tolist(), strict=True)),
        table.sort_values("cllr"),
        validation,
        pairs,
    )


def _candidates(items: Items, limits: np.ndarray, scale: str | None) -> list[_Candidate]:
    values, count = items.values, len(items.sources)
    totals, scales = values.sum(axis=1), [choice("scale", scale, SCALES)] if scale else ["linear"]
    if scale is None and (values >= 0).all():
        slack = 0.02 * totals.max() + ((values <= limits) * limits).sum(axis=1).max()
        several = values.shape[1] > 1
        # Closed rows vary far less in their total than in their parts.
        if several and np.ptp(totals) < slack and totals.std() < 0.3 * values.std(axis=0).max():
            scales = ["logratio"]
        elif ((values > 0) | (limits > 0)).all():
            scales = ["linear", "log"]
    sizes = [size for size in (1, 3, 6) if size == 1 or count >= size * _SOURCES_A_COMPONENT]
    forms = [(1, False, False), *((size, True, False) for size in sizes)]
    if values.shape[1] > 1 + (scales == ["logratio"]):
        forms += [(size, True, True) for size in sizes[:2]]
    candidates = []
    for own in scales:
        parts = normal.ordered_parts(items, own)
        prepared = coordinates("background", items, limits, own, parts)
        for size, heavy, independent in forms:
            words = [f"{own} normal", *[f"{size} components"] * (size > 1)]
            words += ["heavy tails"] * heavy + ["independent parts"] * independent
            form: dict[str, Any] = {
                "components": size,
                "heavy_tails": heavy,
                "independent": independent,
            }
            fit = partial(normal.estimate, scale=own, parts=parts, **form)
            candidates.append(_Candidate(", ".join(words), prepared, fit))

    def dirichlet(prepared: np.ndarray, codes: np.ndarray) -> DirichletPrior:
        alpha, concentration = estimation.estimate(as_totals(prepared, codes), None)
        return DirichletPrior(pd.Series(alpha, items.parts), concentration)

    if scales == ["logratio"]:
        candidates.append(
            _Candidate("Dirichlet", substituted("background", items, limits), dirichlet)
        )
    return candidates


def _divide(codes: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """The sources to hold out in each round. Only those with repeated items can be."""
    usable = np.flatnonzero(np.bincount(codes) > 1)
    divisions = min(math.ceil(_FEW_PAIRS * _FOLDS / len(usable) ** 2), _MOST_DIVISIONS)
    return [x for _ in range(divisions) for x in np.array_split(rng.permutation(usable), _FOLDS)]


def _held_out(candidate: _Candidate, items: Items, folds: list[np.ndarray]) -> pd.DataFrame:
    """Raw ratios for pairs of sources that the model was not fitted to. Each pair counts once."""
    codes, found = items.codes, []
    late = 2 * pd.Series(codes).groupby(codes).cumcount().to_numpy() >= np.bincount(codes)[codes]
    for fold in folds:
        held = np.isin(codes, fold)
        prior = candidate.estimate(candidate.prepared[~held], pd.factorize(codes[~held])[0])
        sets = 2 * pd.Index(fold).get_indexer(codes[held]) + late[held]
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
