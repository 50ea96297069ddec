"""The warnings that bayeskit gives."""

import warnings
from pathlib import Path


class ConvergenceWarning(UserWarning):
    """The draws may not represent the posterior."""


class IdentifiabilityWarning(UserWarning):
    """The data cannot settle every parameter, so the answer leans on the prior."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's own line, however deep the call."""
    warnings.warn(message, category, skip_file_prefixes=(str(Path(__file__).parents[1]),))
