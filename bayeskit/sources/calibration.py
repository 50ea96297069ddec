"""Turning a model's raw log10 ratios into ones that held-out pairs bear out, and bounding them."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

LN10 = np.log(10)
# Raw ratios are taken at about face value up to this, and only in proportion to their log beyond.
_KNEE = 10 / LN10
_BOUND_STEP = 0.01


class Calibration(NamedTuple):
    """``intercept + slope * asinh(raw / knee)``, then cut to the bounds. All are in log10."""

    intercept: float
    slope: float
    lower: float
    upper: float

    @classmethod
    def fitted(cls, raw: np.ndarray, same: np.ndarray) -> Self:
        """Logistic regression with both kinds of pair weighted alike, and then ELUB.

        As in Platt's scaling, labels are softened by one imagined error of each kind. That keeps
        the slope finite when the pairs separate.
        """
        counts = np.where(same, same.sum(), (~same).sum())
        target = np.where(same, counts + 1, 1) / (counts + 2)
        X, line = np.stack([np.ones(len(raw)), np.arcsinh(raw / _KNEE)]), np.zeros(2)
        for _ in range(50):
            chance = expit(line @ X)
            curvature = (X * chance * (1 - chance) / counts) @ X.T + 1e-9 * np.eye(2)
            step = np.linalg.solve(curvature, X @ ((target - chance) / counts))
            line += step / max(1, np.abs(step).max())
            if np.abs(step).max() < 1e-6:
                break
        line = line / LN10 if line[1] > 0 else np.zeros(2)
        return cls(float(line[0]), float(line[1]), *empirical_bounds(line @ X, same))

    def unbounded(self, raw: np.ndarray) -> np.ndarray:
        return self.intercept + self.slope * np.arcsinh(raw / _KNEE)

    def bounded(self, raw: np.ndarray) -> np.ndarray:
        return np.clip(self.unbounded(raw), self.lower, self.upper)


def empirical_bounds(log10: np.ndarray, same: np.ndarray) -> tuple[float, float]:
    """The widest range of thresholds over which deciding by these ratios beats ignoring them.

    One misleading pair of each kind is added first, so the bounds reflect the number of pairs
    (ELUB: Vergeer et al., 2016).
    """
    matches, others = np.sort(log10[same]), np.sort(log10[~same])
    lowest = max(log10.min(), -np.log10(len(matches) + 1))
    highest = min(log10.max(), np.log10(len(others) + 1))
    steps = np.arange(min(lowest // _BOUND_STEP, 0), max(highest // _BOUND_STEP + 1, 0) + 1)
    thresholds = steps * _BOUND_STEP
    missed = (np.searchsorted(matches, thresholds, "right") + 1) / (len(matches) + 1)
    accepted = 1 - np.searchsorted(others, thresholds, "right") / (len(others) + 1)
    worse = missed + 10**thresholds * accepted > np.minimum(10**thresholds, 1)
    lower = np.max(steps[worse & (steps <= 0)] + 1, initial=steps[0])
    upper = np.min(steps[worse & (steps >= 0)] - 1, initial=steps[-1])
    return round(min(int(lower), 0) * _BOUND_STEP, 2), round(max(int(upper), 0) * _BOUND_STEP, 2)
