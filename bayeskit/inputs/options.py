"""Checks on single-valued arguments."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

type Seed = int | np.random.Generator | np.random.SeedSequence | None


def whole_number(name: str, value: Any, *, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(value)


def number(name: str, value: Any, low: float, high: float, *, strict: bool = False) -> float:
    """A number from `low` to `high`; `strict` leaves out both ends."""
    if isinstance(value, Real) or getattr(value, "shape", None) == ():
        found = float(value)
        if low < found < high or (not strict and found in (low, high)):
            return found
    span = f"above {low:g} and below {high:g}" if strict else f"from {low:g} to {high:g}"
    raise ValueError(f"{name} must be a number {span}, not {value!r}.")


def tail_share(prob: Any) -> float:
    """What an equal-tailed interval that holds `prob` leaves on each side."""
    return (1 - number("prob", prob, 0, 1, strict=True)) / 2


def choice(name: str, value: Any, allowed: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}.")
    return value


def flag(name: str, value: Any) -> bool:
    if np.ndim(value) or value not in (True, False):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def check_limit(count: float, what: str, most: int, advice: str = "") -> None:
    """`what` is the plural that `count` counts."""
    if count > most:
        raise ValueError(f"{int(count):,} {what} pass the limit of {most:,}. {advice}".rstrip())


def generator(random_seed: Seed, *stream: int) -> np.random.Generator:
    """With `stream`, one that is independent of a fit made from the same seed."""
    return np.random.default_rng([seed_number(random_seed), *stream])


def seed_number(random_seed: Seed) -> int:
    """One integer that repeats a run and fits in a saved file."""
    if isinstance(random_seed, int | np.integer):
        seed = whole_number("random_seed", random_seed, least=0)
        if seed < 2**63:
            return seed
    elif isinstance(random_seed, float | str):
        raise ValueError(f"random_seed must be a whole number or a generator, not {random_seed!r}.")
    return int(np.random.default_rng(random_seed).integers(2**63))
