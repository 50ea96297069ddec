"""Bayes factors for one common source against two."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ..inputs.options import check_limit
from ..inputs.tables import listing
from .data import SOURCE, Items, read_items
from .normal.parameters import NormalPrior
from .scoring import check_any_prior, method_name, prepare, score

MAX_PAIRS = 25_000_000


class BayesFactor(NamedTuple):
    """Evidence for a common source, and an estimate of its numerical error, both in log10."""

    log10: float
    error: float
    method: str


class CalibratedBayesFactor(BayesFactor):
    """A `BayesFactor` from a learned system, with its value before bounds and calibration."""

    unbounded_log10: float
    raw_log10: float

    def __repr__(self) -> str:
        more = "".join(f", {name}={value!r}" for name, value in vars(self).items())
        return f"{super().__repr__()[:-1]}{more})"


def bayes_factor(
    reference: Any,
    questioned: Any,
    prior: Any,
    detection_limit: Any = None,
    *,
    source: Any = SOURCE,
) -> BayesFactor:
    """How much likelier the items are if both sets share a source than if each has its own.

    Parameters
    ----------
    reference, questioned
        A row for each item and a column for each part, matched by name. Each set comes from one
        source. Compositions are closed to 1, so proportions and percentages are alike.
    prior
        A result of `learn`, which adds ``unbounded_log10`` and ``raw_log10`` to the result; or a
        `DirichletPrior` or `NormalPrior`.
    detection_limit
        In the data's units: one number, one for each part, or a dict by part. Values at or below
        it are censored or, for a normal prior, put at 65% of it. A learned system has its own.

    Examples
    --------
    >>> from bayeskit.sources import DirichletPrior
    >>> prior = DirichletPrior([4, 2, 3], concentration=200)
    >>> round(bayes_factor([[52, 18, 30], [50, 21, 29]], [[49, 20, 31]], prior).log10, 1)
    1.2
    """
    sides = _read_sides(reference, questioned, prior, source)
    for name, side in zip(("reference", "questioned"), sides, strict=True):
        if len(side.sources) > 1:
            raise ValueError(
                f"The {name} items come from several sources ({listing(side.sources)}), but a "
                "Bayes factor takes each side to come from one. Use compare_all to compare "
                "source by source."
            )
    found = _compare(*sides, prior, detection_limit)
    values = {name: x.item() for name, x in found.items()}
    kind = CalibratedBayesFactor if "raw_log10" in values else BayesFactor
    result = kind(values.pop("log10"), values.pop("error"), method_name(prior))
    for name, value in values.items():
        setattr(result, name, value)
    return result


def compare_all(
    reference: Any,
    questioned: Any,
    prior: Any,
    source: Any = SOURCE,
    *,
    detection_limit: Any = None,
) -> xr.Dataset:
    """`bayes_factor` for each source in `reference` against each source in `questioned`.

    Returns
    -------
    ``log10`` and ``error``, on the dims ``reference`` and ``questioned``, which hold the labels
    of the `source` column in order of appearance.
    """
    sides = _read_sides(reference, questioned, prior, source)
    dims = ("reference", "questioned")
    for name, side in zip(dims, sides, strict=True):
        if side.sources.name is None:
            raise ValueError(
                f"{name} has no column {source!r}. Name the column of sources with source=, or "
                "use bayes_factor for one pair."
            )
    pairs = len(sides[0].sources) * len(sides[1].sources)
    check_limit(pairs, "pairs", MAX_PAIRS, "Compare in batches.")
    found = _compare(*sides, prior, detection_limit)
    return xr.Dataset(
        {name: (dims, values) for name, values in found.items()},
        {dim: np.asarray(side.sources) for dim, side in zip(dims, sides, strict=True)},
        {"method": method_name(prior)},
    )


def _read_sides(reference: Any, questioned: Any, prior: Any, source: Any) -> tuple[Items, Items]:
    model = getattr(prior, "prior", prior)
    if isinstance(model, NormalPrior) and len(model.part_names()) == 1:
        # With one measurement, a plain list holds several items, not one item's parts.
        reference, questioned = (
            np.asarray(x)[:, None] if np.ndim(x) == 1 else x for x in (reference, questioned)
        )
    first = read_items("reference", reference, source, check_any_prior(prior).parts)
    return first, read_items(
        "questioned", questioned, source, first.parts, owner="reference", reorder=True
    )


def _compare(
    first: Items, second: Items, prior: Any, detection_limit: Any
) -> dict[str, np.ndarray]:
    shape, sides = (
        (len(first.sources), len(second.sources)),
        {"reference": first, "questioned": second},
    )
    prepared = np.concatenate([prepare(*side, prior, detection_limit) for side in sides.items()])
    pairs = np.indices(shape).reshape(2, -1).T + np.array([0, shape[0]])
    found = score(
        prior, first.parts, prepared, np.append(first.codes, second.codes + shape[0]), pairs
    )
    return {name: values.reshape(shape) for name, values in found.items()}
