"""Whether Markov chains have converged, in plain words."""

from collections.abc import Callable

import numpy as np

from .cautions import ConvergenceWarning, warn
from .settings import Sample


def divergences(sample: Sample) -> int:
    return int(np.sum(sample.stats.get("diverging", 0))) if sample.stats else 0


def convergence_problems(sample: Sample) -> list[str]:
    from arviz_stats.base import array_stats

    chains, draws = next(iter(sample.draws.values())).shape[:2]
    problems, axes = [], {"chain_axis": 0, "draw_axis": 1}
    if count := divergences(sample):
        problems.append(f"{count:,} of its steps diverged")
    if draws < 4:
        return problems

    def by_name(diagnose: Callable[..., np.ndarray], worst: np.ufunc) -> list[tuple[float, str]]:
        with np.errstate(all="ignore"):
            found = {name: diagnose(x, **axes) for name, x in sample.draws.items()}
        # A constant has no R-hat, and must not hide the others'.
        extremes = {name: float(worst.reduce(x, axis=None)) for name, x in found.items()}
        return [(value, name) for name, value in extremes.items() if not np.isnan(value)]

    if chains > 1:
        rhat, name = max(by_name(array_stats.rhat, np.fmax), default=(1, ""))
        if rhat > 1.01:
            problems.append(f"its chains disagree on {name} (R-hat {rhat:.3f}, above 1.01)")
    ess, name = min(by_name(array_stats.ess, np.fmin), default=(np.inf, ""))
    if ess < 100 * chains:
        problems.append(f"its draws of {name} are worth only {ess:.0f} independent ones")
    return problems


def warn_unless_converged(sample: Sample, *, advice: str) -> None:
    if problems := convergence_problems(sample):
        warn(
            f"This fit has not converged, so do not rely on it: {'; '.join(problems)}. {advice}",
            ConvergenceWarning,
        )
