"""A mixture of Student-t distributions that learns the shape of a posterior."""

import math
from typing import NamedTuple, Self

import numpy as np

from .logs import log_sum_exp
from .modes import Modes

# A few draws from a widened copy look for mass that the fitted components have missed.
_WIDE_SHARE = 0.06
_MAX_COMPONENTS = 20


class Proposal(NamedTuple):
    """Component k has share `shares[k]`, centre `centres[k]` and scale `roots[k] @ roots[k].T`.

    Points are the columns of a (dimensions, points) array.
    """

    shares: np.ndarray
    centres: np.ndarray
    roots: np.ndarray
    adapted: bool = False

    @classmethod
    def at_modes(cls, modes: Modes) -> Self:
        """Laplace's approximation at each mode that could hold any mass."""
        log_mass = modes.heights + np.linalg.slogdet(modes.roots)[1]
        keep = log_mass > log_mass.max() - 16
        shares = np.maximum(np.exp(log_mass[keep] - log_mass.max()), 0.02)
        return cls(shares / shares.sum(), modes.points[keep], modes.roots[keep])

    @property
    def _size(self) -> int:
        return self.centres.shape[1]

    @property
    def _freedom(self) -> float:
        # Heavy tails cost acceptances, more so in many dimensions. They pay where a normal failed.
        light = 2.0 + 2.0 * self._size + self._size**2 / 8
        return min(light, max(7.0, self._size / 2)) if self.adapted else light

    @property
    def _widening(self) -> float:
        return 1 + 4.5 / self._size

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        spread = np.sqrt(self._freedom / rng.chisquare(self._freedom, count))
        spread[rng.random(count) < _WIDE_SHARE] *= self._widening
        points = rng.standard_normal((self._size, count)) * spread
        if len(self.shares) == 1:
            return self.centres.T + self.roots[0] @ points
        component = rng.choice(len(self.shares), count, p=self.shares)
        for k, (centre, root) in enumerate(zip(self.centres, self.roots, strict=True)):
            chosen = np.flatnonzero(component == k)
            points[:, chosen] = centre[:, None] + root @ points[:, chosen]
        return points

    def log_density(self, points: np.ndarray) -> np.ndarray:
        parts = self._log_parts(points)
        return parts[0] if len(parts) == 1 else log_sum_exp(parts, 0)

    def _log_parts(self, points: np.ndarray) -> np.ndarray:
        size, freedom, widening = self._size, self._freedom, self._widening
        power = (freedom + size) / 2
        constant = (
            math.lgamma(power) - math.lgamma(freedom / 2) - size / 2 * math.log(freedom * math.pi)
        )
        offsets = constant + np.log(self.shares) - np.linalg.slogdet(self.roots)[1]
        parts = np.empty((len(self.shares), points.shape[1]))
        for k, whiten in enumerate(np.linalg.inv(self.roots)):
            distance = ((whiten @ (points - self.centres[k, :, None])) ** 2).sum(axis=0) / freedom
            wide = -power * np.log1p(distance / widening**2) - size * math.log(widening)
            narrow = np.exp(-power * np.log1p(distance) - wide)
            parts[k] = offsets[k] + wide + np.log(_WIDE_SHARE + (1 - _WIDE_SHARE) * narrow)
        return parts

    def grown(self, points: np.ndarray, weights: np.ndarray, rng: np.random.Generator) -> Self:
        """With new, smaller components where the importance weights are highest."""
        count = min(2, _MAX_COMPONENTS - len(self.shares))
        if count <= 0:
            return self
        centres = points[:, rng.choice(len(weights), count, p=weights**2 / (weights @ weights))]
        parents = self._log_parts(centres).argmax(axis=0)
        shares = np.append(self.shares, np.full(count, 0.1))
        return type(self)(
            shares / shares.sum(),
            np.vstack([self.centres, centres.T]),
            np.concatenate([self.roots, 0.8 * self.roots[parents]]),
        )

    def refitted(self, points: np.ndarray, weights: np.ndarray) -> Self:
        """One EM step towards importance-weighted points."""
        parts = self._log_parts(points)
        claims = np.exp(parts - parts.max(axis=0))
        claims *= weights / weights.sum() / claims.sum(axis=0)
        shares, centres, roots = claims.sum(axis=1), self.centres.copy(), self.roots.copy()
        for k in np.flatnonzero(shares > 1e-9):
            own = claims[k] / shares[k]
            # A component that claims few points moves only part of the way.
            trust = 1 / (1 + (self._size + 2) * (own @ own))
            white = np.linalg.inv(roots[k]) @ (points - centres[k, :, None])
            shift = trust * (white @ own)
            white -= shift[:, None]
            scale = trust * (white * own) @ white.T + (1 - trust) * np.eye(self._size)
            centres[k] += roots[k] @ shift
            roots[k] = roots[k] @ np.linalg.cholesky(scale)
        shares = np.maximum(shares, 0.01)
        return type(self)(shares / shares.sum(), centres, roots, adapted=True)
