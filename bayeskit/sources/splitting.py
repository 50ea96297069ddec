"""Dividing a population into reference, questioned and background items."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..inputs.columns import show
from ..inputs.options import Seed, check_limit, choice, flag, generator, whole_number
from ..inputs.tables import as_list, find_column, listing
from .data import SOURCE, read_sources, with_source_column

BACKGROUNDS = ("outside", "others", "unobserved")
_MAX_DRAWN = 10_000_000


class Split(NamedTuple):
    """Three tables, each on its rows' own index."""

    reference: pd.DataFrame
    questioned: pd.DataFrame
    background: pd.DataFrame


class Plan(NamedTuple):
    """How to split. `reference` and `questioned` flag the sources that each side may come from.

    `relation` is "same", "different" (one other source), "others" (all of them) or "given".
    """

    codes: np.ndarray
    members: list[np.ndarray]
    counts: np.ndarray
    reference: np.ndarray
    questioned: np.ndarray
    relation: str
    sizes: tuple[int, int]
    background: str
    replace: bool


def split(
    items: Any,
    n_reference: int = 10,
    n_questioned: int = 5,
    *,
    source: Any = SOURCE,
    same_source: bool | None = None,
    reference_source: Any = None,
    questioned_source: Any = None,
    allowed_reference: Any = None,
    allowed_questioned: Any = None,
    background: str = "outside",
    replace: bool = False,
    random_seed: Seed = None,
) -> Split:
    """Draw reference items from one source, then questioned items from the rows that are left.

    Parameters
    ----------
    items
        Any table with a `source` column.
    same_source
        True takes the questioned items from the reference source, and False from one other. By
        default they are a mixture from all the others.
    reference_source, questioned_source
        One source for the reference items, and one or several for the questioned ones.
    allowed_reference, allowed_questioned
        The sources to choose among. A random choice passes over any that are too small.
    background
        ``"outside"`` is every row not drawn, ``"unobserved"`` the rows of sources that gave no
        item, and ``"others"`` also leaves out the rest of the sources in a questioned mixture.
    replace
        Draw with replacement. The two sides still share no row.

    Examples
    --------
    >>> items = {"source": list("aaabbb"), "x": range(6)}
    >>> parts = split(items, 2, 1, reference_source="b", same_source=True)
    >>> parts.questioned["source"].tolist(), len(parts.background)
    (['b'], 3)
    """
    frame = with_source_column("items", items, source)
    codes, sources = read_sources("items", frame[find_column(frame, source)])
    same_source = None if same_source is None else flag("same_source", same_source)
    replace = flag("replace", replace)
    if len(as_list(reference_source)) > 1:
        raise ValueError("reference_source is one source. For a choice, use allowed_reference.")
    reference = _allowed("reference", sources, reference_source, allowed_reference)
    questioned = _allowed("questioned", sources, questioned_source, allowed_questioned)
    relation = {True: "same", False: "different", None: "others"}[same_source]
    if questioned_source is not None:
        if same_source and questioned.sum() > 1:
            raise ValueError("same_source=True contradicts having several questioned sources.")
        if same_source is False or (same_source is None and reference_source is None):
            reference &= ~questioned
        relation = "same" if same_source else "given"
    if not (reference & questioned if same_source else reference).any() or (
        relation in ("different", "others") and (reference | questioned).sum() < 2
    ):
        raise ValueError(
            f"With same_source={same_source}, no choice of sources meets these options: they "
            "contradict each other, or the table has too few sources."
        )
    sizes = read_sizes(n_reference, n_questioned)
    rule = choice("background", background, BACKGROUNDS)
    plan = Plan(codes, *members_of(codes), reference, questioned, relation, sizes, rule, replace)
    *sides, pool = draw_rows(plan, generator(random_seed))
    return Split(
        *(frame.iloc[x] for x in [*sides, background_rows(plan, np.concatenate(sides), pool)])
    )


def members_of(codes: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """Each source's rows, and their number."""
    counts = np.bincount(codes)
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(counts)[:-1]), counts


def read_sizes(n_reference: int, n_questioned: int) -> tuple[int, int]:
    sizes = whole_number("n_reference", n_reference), whole_number("n_questioned", n_questioned)
    check_limit(max(sizes), "items on one side", _MAX_DRAWN)
    return sizes


def _allowed(side: str, sources: pd.Index, chosen: Any, allowed: Any) -> np.ndarray:
    flags = np.ones(len(sources), bool)
    for name, labels in ((f"allowed_{side}", allowed), (f"{side}_source", chosen)):
        if labels is None:
            continue
        places = sources.get_indexer(wanted := as_list(labels))
        if not wanted or (places < 0).any():
            found = show(wanted[places.argmin()]) if wanted else "nothing"
            raise ValueError(f"{name} names {found}, but the sources are {listing(sources)}.")
        if not flags[places].all():
            raise ValueError(f"{name} contradicts allowed_{side}, which leaves it out.")
        flags = np.isin(np.arange(len(sources)), places)
    return flags


def draw_rows(plan: Plan, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The positions of the reference and questioned rows, and the sources that they could use."""
    counts = plan.counts
    first, second = (1, 1) if plan.replace else plan.sizes
    # For each choice of reference source, how many rows the questioned items could come from.
    if plan.relation == "different":
        large = plan.questioned & (counts >= second)
        left = second * (large.sum() - large)
    elif plan.relation == "same":
        left = plan.questioned * (counts - first)
    else:
        lost = first if plan.relation == "given" else counts
        left = counts @ plan.questioned - plan.questioned * lost
    if not (usable := np.flatnonzero(plan.reference & (counts >= first) & (left >= second))).size:
        raise ValueError(
            f"Too few items for {plan.sizes[0]} reference and {plan.sizes[1]} questioned ones: "
            f"the largest source allowed has {counts[plan.reference].max()}. Ask for fewer"
            + ("." if plan.replace else ", or pass replace=True.")
        )
    own = np.arange(len(counts)) == rng.choice(usable)
    pool = {"same": own, "given": plan.questioned}.get(plan.relation, plan.questioned & ~own)
    if plan.relation == "different":
        pool = np.arange(len(counts)) == rng.choice(np.flatnonzero(large & ~own))
    candidates = plan.members[own.argmax()]
    if plan.replace and not (pool & ~own).any():
        candidates = rng.permutation(candidates)[1:]  # leaves the questioned side a row
    reference = np.sort(rng.choice(candidates, plan.sizes[0], plan.replace))
    others = np.setdiff1d(
        np.concatenate([plan.members[k] for k in np.flatnonzero(pool)]), reference
    )
    return reference, np.sort(rng.choice(others, plan.sizes[1], plan.replace)), own | pool


def background_rows(plan: Plan, drawn: np.ndarray, pool: np.ndarray) -> np.ndarray:
    if plan.background == "outside":
        return np.setdiff1d(np.arange(len(plan.codes)), drawn, assume_unique=True)
    left_out = plan.codes[drawn] if plan.background == "unobserved" else np.flatnonzero(pool)
    return np.flatnonzero(~np.isin(plan.codes, left_out))
