"""The warnings that bayeskit gives."""

import warnings
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any


class ConvergenceWarning(UserWarning):
    """The draws may not represent the posterior."""


class IdentifiabilityWarning(UserWarning):
    """The data cannot settle every parameter, so the answer leans on the prior."""


type Held = list[tuple[str, type[Warning]]]
_held: ContextVar[Held | None] = ContextVar("held", default=None)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's own line, however deep the call."""
    if (held := _held.get()) is not None:
        held.append((message, category))
    else:
        warnings.warn(message, category, skip_file_prefixes=(str(Path(__file__).parents[1]),))


def holding_warnings[T](function: Callable[..., T], *arguments: Any) -> tuple[T, Held]:
    """The result and its warnings, which in a worker's process no user would see."""
    held: Held = []
    token = _held.set(held)
    try:
        return function(*arguments), held
    finally:
        _held.reset(token)
