"""From scores to decisions, and how those compare with the truth."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..inputs.columns import first_row, line_up, numbers, probabilities, show
from ..inputs.options import number
from ..inputs.tables import as_frame
from .data import UNKNOWN, read_counts, read_truth

DECISIONS = (0.0, 0.5, 1.0)
# So that a score of 3/10 equals a threshold written as 1 - 0.7.
_ROUNDING = 1e-14


@dataclass(frozen=True, kw_only=True)
class Costs:
    """What each wrong decision costs, and what it costs to abstain. Right ones cost nothing.

    Examples
    --------
    >>> Costs(false_negative=5, false_positive=2, inconclusive=0.5).thresholds
    (0.1, 0.75)
    """

    inconclusive: float
    false_positive: float = 1.0
    false_negative: float = 1.0

    def __post_init__(self) -> None:
        number("The cost inconclusive", self.inconclusive, 0, math.inf)
        number("The cost false_positive", self.false_positive, 0, math.inf, strict=True)
        number("The cost false_negative", self.false_negative, 0, math.inf, strict=True)

    @property
    def abstains(self) -> bool:
        """Whether any score makes abstaining as cheap as deciding."""
        return self.inconclusive * (1 / self.false_negative + 1 / self.false_positive) <= 1

    @property
    def thresholds(self) -> tuple[float, float]:
        """The (lower, upper) that minimise expected cost; equal if abstaining never pays."""
        cut = self.false_positive / (self.false_positive + self.false_negative)
        lower = self.inconclusive / self.false_negative
        return min(lower, cut), max(1 - self.inconclusive / self.false_positive, cut)


def classify(
    scores: Any,
    lower: float | None = None,
    upper: float | None = None,
    *,
    costs: Costs | None = None,
) -> pd.Series | pd.DataFrame:
    """Decide 0 below `lower`, 1 above `upper`, and 0.5 (inconclusive) from one to the other.

    Parameters
    ----------
    scores
        A column of scores, or a table with a column for each method.
    costs
        In place of the thresholds: take those with the lowest expected cost. If abstaining
        never pays, nothing is inconclusive, and a score exactly at the cut is decided as 0.

    Examples
    --------
    >>> classify([0.1, 0.35, 0.9], 0.35, 0.65).tolist()
    [0.0, 0.5, 1.0]
    >>> classify([0.05, 0.2, 0.9], costs=Costs(false_negative=3, inconclusive=0.3)).tolist()
    [0.0, 0.5, 1.0]
    """
    lower, upper, between = read_rule(lower, upper, costs)

    def decide(column: pd.Series) -> np.ndarray:
        return apply_rule(probabilities(column), lower, upper, between)

    if _is_table(scores):
        table = as_frame("scores", scores)
        return pd.DataFrame({name: decide(column) for name, column in table.items()}, table.index)
    column = line_up({"scores": scores})["scores"]
    return pd.Series(decide(column), column.index, name=getattr(scores, "name", None), copy=False)


def read_rule(lower: Any, upper: Any, costs: Costs | None) -> tuple[float, float, float]:
    """The two thresholds, and the decision from one to the other."""
    if costs is not None and lower is None and upper is None:
        return *read_costs(costs).thresholds, 0.5 if costs.abstains else 0.0
    if costs is not None or lower is None or upper is None:
        raise ValueError("Give either both thresholds, lower and upper, or costs=.")
    lower, upper = number("lower", lower, 0, 1), number("upper", upper, 0, 1)
    if lower > upper * (1 + _ROUNDING):
        raise ValueError(f"The thresholds are crossed: lower ({lower}) is above upper ({upper}).")
    return lower, upper, 0.5


def read_costs(costs: Costs) -> Costs:
    if not isinstance(costs, Costs):
        raise TypeError(f"costs must be a bayeskit.replicates.Costs, not {type(costs).__name__}.")
    return costs


def apply_rule(scores: np.ndarray, lower: float, upper: float, between: float) -> np.ndarray:
    decisions = np.where(scores > upper * (1 + _ROUNDING), 1.0, between)
    decisions[scores < lower * (1 - _ROUNDING)] = 0
    return decisions


def _is_table(value: Any) -> bool:
    return len(getattr(value, "shape", ())) == 2


def confusion_table(truth: Any, decisions: Any, *, counts: Any = None) -> pd.DataFrame:
    """How many individuals in each true state got each decision: 0, 0.5 or 1.

    A table of decisions gives rows by (truth, method). Blank states get a row ``"unknown"``.

    Examples
    --------
    >>> confusion_table([0, 0, 1, 1], [0, 0.5, 1, 1]).to_numpy().tolist()
    [[1, 1, 0], [0, 0, 2]]
    """
    if not _is_table(decisions):
        return _confusion(truth, decisions, counts)
    table = as_frame("decisions", decisions)
    labelled = isinstance(decisions, pd.DataFrame)
    parts = {
        method: _confusion(truth, column if labelled else column.to_numpy(), counts)
        for method, column in table.items()
    }
    states = next(iter(parts.values())).index
    order = pd.MultiIndex.from_product([states, table.columns], names=["truth", "method"])
    return pd.concat(parts).swaplevel().reindex(order)


def _confusion(truth: Any, decisions: Any, counts: Any) -> pd.DataFrame:
    if truth is None:
        raise ValueError("A confusion table needs the true states.")
    columns = line_up({"truth": truth, "decisions": decisions, "counts": counts})
    states, decided = read_truth(columns["truth"]), numbers(columns["decisions"])
    if (odd := ~np.isin(decided, DECISIONS)).any():
        position, row = first_row(odd, columns["truth"].index)
        raise ValueError(
            f"{row} has the decision {show(decided[position])}, not 0, 0.5 or 1. "
            "Use classify to turn scores into decisions."
        )
    slots = 3 * np.where(states == UNKNOWN, 2, states) + (2 * decided).astype(int)
    weights = None if counts is None else read_counts(columns["counts"])
    totals = np.bincount(slots, weights, minlength=9).astype(np.int64).reshape(3, 3)
    labels = [0, 1, "unknown"] if totals[2].any() else [0, 1]
    return pd.DataFrame(
        totals[: len(labels)], pd.Index(labels, name="truth"), pd.Index(DECISIONS, name="decision")
    )
