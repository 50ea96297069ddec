"""What a detection limit adds to the Dirichlet density, in NumPy or in PyTensor.

An item shows the closed composition of its seen parts, and that each other part lay below its
limit e. Integrating those out turns x**(a - 1) into e**a / a as e goes to 0. The functions here
give the log of the further factor that a larger limit brings. `xp` supplies the functions.
"""

from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import special

# Below this, the further factor is 1 to within rounding for any concentration allowed.
NEGLIGIBLE_LIMIT = 1e-20
NUMPY = SimpleNamespace(
    where=np.where, log=np.log, log1p=np.log1p, exp=np.exp, betainc=special.betainc,
    betaln=special.betaln,
)  # fmt: skip


def alone(a: Any, concentration: Any, limit: Any, xp: Any = NUMPY) -> Any:
    """For one censored part, whose margin is Beta(a, concentration - a). Exact."""
    return (concentration - a) * xp.log1p(-limit) + _log_series(a, concentration, limit, xp)


def _log_series(a: Any, concentration: Any, limit: Any, xp: Any) -> Any:
    """The hypergeometric function F(concentration, 1; a + 1; limit)."""
    ratios = [(concentration + k) * limit / (a + 1 + k) for k in range(7)]
    quick = (ratios[0] < 0.2) | (a >= concentration)
    # Where a branch is not taken it gets harmless values, which keeps gradients finite.
    first, second = xp.where(quick, 1, a), xp.where(quick, 1, concentration - a)
    chance = xp.betainc(first, second, limit)
    summed = quick | (chance < 1e-250)
    integral = xp.log(xp.where(summed, 1, chance)) + xp.betaln(first, second)
    total = 1 / (1 - xp.where(summed, ratios.pop(), 0))
    for ratio in reversed(ratios):
        total = 1 + ratio * total
    by_beta = integral + xp.log(first) - first * xp.log(limit) - second * xp.log1p(-limit)
    return xp.where(summed, xp.log(total), by_beta)


def together(
    a: Any, concentration: Any, limit: Any, censored: Any, axis: int, xp: Any = NUMPY
) -> Any:
    """What several censored parts of one item add, beyond each `alone`. Parts lie along `axis`.

    They interact only through the share that they leave to the seen parts. That is expanded to
    second order around their means below the limits.
    """
    edge = a * xp.exp(-_log_series(a, concentration, limit, xp))
    mean = censored * (a - edge) / concentration
    variance = censored * (((a + 1) * mean - limit * edge) / (concentration + 1) - mean**2)
    left = 1 - mean.sum(axis=axis, keepdims=True)
    shared = concentration - 1 - (censored * a).sum(axis=axis, keepdims=True)
    own = concentration - 1 - a
    slope, bend = own / (1 - mean) - shared / left, own / (1 - mean) ** 2 - shared / left**2
    by_part = (slope**2 + bend) * variance / 2 - own * xp.log1p(-mean)
    return (shared * xp.log(left)).sum(axis=axis) + by_part.sum(axis=axis)
