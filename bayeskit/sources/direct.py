"""Drawing each source's posterior in NumPy, for a known alpha.

The proposal comes from the same quadrature as the marginal likelihood: one of its cells of log
concentration, then gamma variables that match the tilted factors there, closed to 1.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from ..inference.blocks import blocks, progress_bar
from ..inference.independence import Target, sample_unadapted
from ..inference.priors import Gamma
from ..inference.settings import Run
from ..inputs.options import generator
from .evidence import weigh
from .likelihood import Totals, draw_log_gamma, log_likelihood

# Two widenings of every gamma, and their shares: the wider guards the tails.
_LOOSENESS, _SHARES = np.array([0.9, 0.4]), np.array([0.9, 0.1])


class _Cells(NamedTuple):
    """Points are log theta, then log concentration. Gamma arrays are (2, parts, cells)."""

    place: np.ndarray
    step: float
    share: np.ndarray
    shape: np.ndarray
    log_rate: np.ndarray

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        cell = rng.choice(len(self.share), count, p=self.share)
        wide = (rng.random(count) < _SHARES[1]).astype(int)
        logs = (draw_log_gamma(rng, self.shape[wide, :, cell]) - self.log_rate[wide, :, cell]).T
        place = self.place[cell] + self.step * (rng.random(count) - 0.5)
        return np.vstack([logs - _log_sum(logs), place])

    def log_density(self, points: np.ndarray) -> np.ndarray:
        """Of the log-ratios of theta, and log concentration."""
        cell = np.searchsorted((self.place[1:] + self.place[:-1]) / 2, points[-1])
        total = self.shape.sum(axis=1)
        constant = gammaln(total) - gammaln(self.shape).sum(axis=1) + np.log(_SHARES)[:, None]
        logs = points[:-1] + self.log_rate[..., cell]
        parts = (self.shape[..., cell] * (logs - _log_sum(logs))).sum(axis=1) + constant[:, cell]
        return np.logaddexp(*parts) + np.log(self.share)[cell]


def _log_sum(logs: np.ndarray) -> np.ndarray:
    top = logs.max(axis=-2, keepdims=True)
    return top + np.log(np.exp(np.maximum(logs - top, -700)).sum(axis=-2, keepdims=True))


def log_posterior(
    totals: Totals, alpha: np.ndarray, concentration: float | Gamma, points: np.ndarray
) -> np.ndarray:
    """For one source, in the coordinates of `_Cells`."""
    value = alpha @ points[:-1]
    for block in blocks(len(value), len(alpha)):
        drawn = np.exp(points[None, -1:, block])
        value[block] += log_likelihood(totals, points[None, :-1, block], drawn)[0]
    if isinstance(concentration, Gamma):
        value += concentration.log_density(np.exp(points[-1])) + points[-1]
    return value


def draw_directly(
    totals: Totals, alpha: np.ndarray, concentration: float | Gamma, run: Run
) -> dict[str, np.ndarray] | None:
    """Draws as (chain, draw, source, ...), or None if those of any source fail their check."""
    alpha, rng = np.maximum(alpha, 1e-100), generator(run.seed)
    evidence, sources = weigh(totals, alpha, concentration), len(totals.items)
    order = np.lexsort([evidence.place, evidence.owner])
    draws = np.empty((run.chains, run.draws, sources, len(alpha) + 1))
    with progress_bar("Sampling sources", sources) as bar:
        for source, nodes in enumerate(np.split(order, np.bincount(evidence.owner).cumsum()[:-1])):
            own, mean = totals.take([source]), evidence.slices.mean[nodes]
            shape = mean**2 / evidence.slices.variance[nodes]
            # The tail of a part that is never seen is that of its prior.
            shape = np.where(own.seen == 0, np.minimum(shape, alpha), shape)
            shape = _LOOSENESS[:, None, None] * shape.T
            share = evidence.share[nodes] ** 0.85 + 1e-9
            cells = _Cells(
                evidence.place[nodes],
                evidence.step[nodes[0]],
                share / share.sum(),
                shape,
                np.log(shape / mean.T),
            )
            target = Target(partial(log_posterior, own, alpha, concentration), cells)
            if (points := sample_unadapted(target, run.chains, run.draws, rng)) is None:
                return None
            draws[:, :, source] = points.transpose(1, 2, 0)
            bar.update()
    unknown = {"concentration": np.exp(draws[..., -1])} if isinstance(concentration, Gamma) else {}
    return {"log_theta": draws[..., :-1], **unknown}
