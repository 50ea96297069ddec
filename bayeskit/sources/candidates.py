"""The models that suit a background collection."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from . import estimation
from .data import Items
from .normal import estimation as normal
from .normal.parameters import NormalPrior, coordinates
from .parameters import DirichletPrior
from .scoring import as_totals, substituted

_SOURCES_A_COMPONENT = 15


class Candidate(NamedTuple):
    """`estimate` takes rows of `prepared` and their sources' codes."""

    name: str
    prepared: np.ndarray
    estimate: Callable[[np.ndarray, np.ndarray], NormalPrior | DirichletPrior]


def suitable_scales(items: Items, limits: np.ndarray) -> list[str]:
    values = items.values
    if (values < 0).any():
        return ["linear"]
    # Non-detects and a few odd rows do not stop a table from being one of compositions.
    whole = (values > limits).all(axis=1)
    rows = values[whole] if whole.sum() >= max(5, len(values) / 10) else values
    low, high = np.quantile(rows.sum(axis=1), [0.1, 0.9])
    slack = 0.02 * high + (0 if len(rows) < len(values) else ((values <= limits) @ limits).max())
    if len(items.parts) > 1 and high - low < min(slack, rows.std(axis=0).max()):
        return ["logratio"]
    return ["linear", "log"] if ((values > 0) | (limits > 0)).all() else ["linear"]


def list_candidates(items: Items, limits: np.ndarray, scales: list[str]) -> list[Candidate]:
    count = len(items.sources)
    sizes = [size for size in (1, 3, 6) if size == 1 or count >= size * _SOURCES_A_COMPONENT]
    forms = [(1, False, False), *((size, True, False) for size in sizes)]
    if len(items.parts) > 1 + (scales == ["logratio"]):
        forms += [(size, True, True) for size in sizes[:2]]
    candidates = []
    for own in scales:
        parts = normal.ordered_parts(items, own)
        prepared = coordinates("background", items, limits, own, parts)
        normal.refuse_constants(prepared, items.codes, own, parts)
        for size, heavy, independent in forms:
            words = [f"{own} normal", *[f"{size} components"] * (size > 1)]
            words += ["heavy tails"] * heavy + ["independent parts"] * independent
            form: dict[str, Any] = {
                "components": size,
                "heavy_tails": heavy,
                "independent": independent,
            }
            fit = partial(normal.estimate, scale=own, parts=parts, **form)
            candidates.append(Candidate(", ".join(words), prepared, fit))

    def dirichlet(prepared: np.ndarray, codes: np.ndarray) -> DirichletPrior:
        alpha, concentration = estimation.estimate(as_totals(prepared, codes), None)
        return DirichletPrior(pd.Series(alpha, items.parts), concentration)

    if scales == ["logratio"]:
        candidates.append(
            Candidate("Dirichlet", substituted("background", items, limits), dirichlet)
        )
    return candidates
