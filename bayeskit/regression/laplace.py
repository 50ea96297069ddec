"""The posterior of any family in coordinates where it is close to a standard normal.

Both the direct sampler and NUTS work in these, so uncentred or correlated predictors cost nothing.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize
from scipy.linalg import solve_triangular

from ..inference.blocks import blocks
from ..inference.parallel import in_threads
from ..inputs.tables import listing
from .problem import Problem
from .reduction import aliased_columns, column_norms


class Frame(NamedTuple):
    """Coordinates z: the prior's w, then the logs of the extras, are `centre + root @ z`."""

    centre: np.ndarray
    root: np.ndarray


class Posterior:
    """The log posterior density in one frame. Points are the columns of (dimensions, points)."""

    def __init__(self, problem: Problem, frame: Frame) -> None:
        self.problem, self.frame = problem, frame
        design, (mean, root, flat, _) = problem.design, problem.coefficients
        self.terms = terms = len(mean)
        self.beta = Frame(mean + root @ frame.centre[:terms], root @ frame.root[:terms])
        self._eta = design.linear(self.beta.centre[None])[:, 0]
        self._X = design.X @ self.beta.root
        self._y = problem.y.astype(float)
        self._trials = 1 if design.trials is None else design.trials.astype(float)
        self._penalised = np.flatnonzero(~flat)
        counted = problem.family.link == "log" and problem.extras
        outcomes = np.unique(self._y, return_counts=True) if counted else ([0], [len(self._y)])
        self._outcomes, self._repeats = map(np.array, outcomes)

    def natural(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """Draws on the user's scale, with the points along the first axis."""
        logs = self.frame.centre[self.terms :, None] + self.frame.root[self.terms :] @ points
        beta = self.beta.centre + points.T @ self.beta.root.T
        return {"beta": beta, **dict(zip(self.problem.extras, np.exp(logs), strict=True))}

    def log_density(self, points: np.ndarray, progress: Any = None) -> np.ndarray:
        moved = self.frame.centre[:, None] + self.frame.root @ points
        logs = moved[self.terms :]
        total = self._beside_kernel(logs) - (moved[self._penalised] ** 2).sum(axis=0) / 2
        extras = np.exp(logs)[..., None]
        height = min(len(self._y), 1000)

        def add(piece: slice) -> None:
            for rows in blocks(len(self._y), 1, size=height):
                eta = points[:, piece].T @ self._X[rows].T
                eta += self._eta[rows]
                total[piece] += self._kernel(eta, extras[:, piece], rows).sum(axis=1)
            if progress is not None:
                progress.update(piece.stop - piece.start)

        in_threads(add, blocks(len(total), height, size=32_000), worthwhile=len(self._y) >= 1000)
        return total

    def _kernel(self, eta: np.ndarray, extras: Any, rows: slice = slice(None)) -> np.ndarray:
        trials = self._trials[rows] if isinstance(self._trials, np.ndarray) else 1
        return self.problem.family.kernel(self._y[rows], eta, trials, *extras)

    def _beside_kernel(self, logs: np.ndarray) -> np.ndarray:
        """All that depends on the extras alone: their priors, and the likelihood's remainder."""
        total, extras = logs.sum(axis=0), np.exp(logs)
        for prior, extra in zip(self.problem.extras.values(), extras, strict=True):
            total += prior.log_density(extra)
        for piece in blocks(len(total) if len(logs) else 0, len(self._outcomes)):
            remainder = self.problem.family.remainder(self._outcomes, 1, *extras[:, piece, None])
            total[piece] += remainder @ self._repeats
        return total

    def derivatives(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradient and Hessian, from each row's own differences in eta and the extras."""
        moved, eta = self.frame.centre + self.frame.root @ point, self._eta + self._X @ point
        logs, extra_root = moved[self.terms :], self.frame.root[self.terms :]
        unit = np.exp(logs[0]) if self.problem.family.link == "identity" else 1
        steps = np.array([3e-4 * unit] + [3e-3] * len(logs))

        def by_row(shift: np.ndarray) -> np.ndarray:
            at = logs + shift[1:]
            return self._kernel(eta + shift[0], np.exp(at)) + self._beside_kernel(
                at[:, None]
            ) / len(eta)

        first, second = _differences(by_row, steps)
        prior_root = self.frame.root[self._penalised]
        gradient = first[0] @ self._X + first[1:].sum(axis=1) @ extra_root
        cross = (second[0, 1:] @ self._X).T @ extra_root
        hessian = (self._X.T * second[0, 0]) @ self._X + cross + cross.T
        hessian += extra_root.T @ second[1:, 1:].sum(axis=2) @ extra_root
        return gradient - moved[self._penalised] @ prior_root, hessian - prior_root.T @ prior_root


def _differences(function: Any, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shifts, middle = np.diag(steps), function(0 * steps)
    up, down = (np.array([function(sign * shift) for shift in shifts]) for sign in (1, -1))
    bends = up + down - 2 * middle
    second = np.empty((len(steps), *up.shape))
    second[np.diag_indices(len(steps))] = bends
    for i, j in itertools.combinations(range(len(steps)), 2):
        both = function(shifts[i] + shifts[j]) + function(-shifts[i] - shifts[j]) - 2 * middle
        second[i, j] = second[j, i] = (both - bends[i] - bends[j]) / 2
    return (up - down) / (2 * steps[:, None]), second / np.outer(steps, steps)[..., None]


def approximate(problem: Problem) -> Posterior:
    """The posterior, in the frame of Laplace's approximation to it."""
    posterior = Posterior(problem, _first_frame(problem))
    with np.errstate(all="ignore"):
        for attempt in range(6):
            peak = _climb(posterior)
            if attempt == 0:
                _refuse_separation(problem, posterior.natural(peak[:, None])["beta"])
            curvature, axes = np.linalg.eigh(-posterior.derivatives(peak)[1])
            curvature = np.maximum(np.abs(curvature), 1e-6)
            centre, root = posterior.frame
            posterior = Posterior(
                problem, Frame(centre + root @ peak, root @ axes / curvature**0.5)
            )
            # The stopping rule of the climb means little in a badly scaled frame.
            if np.linalg.norm(posterior.derivatives(0 * peak)[0]) < 0.05:
                break
    return posterior


def _climb(posterior: Posterior) -> np.ndarray:
    latest: dict[bytes, tuple[np.ndarray, np.ndarray]] = {}

    def derivatives(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if (key := point.tobytes()) not in latest:
            latest.clear()
            gradient, hessian = posterior.derivatives(point)
            latest[key] = (
                -np.nan_to_num(gradient, posinf=0, neginf=0),
                -np.nan_to_num(hessian, posinf=0, neginf=0),
            )
        return latest[key]

    return optimize.minimize(
        lambda point: np.nan_to_num(-posterior.log_density(point[:, None])[0], nan=1e300),
        np.zeros(len(posterior.frame.centre)),
        method="trust-exact",
        jac=lambda point: derivatives(point)[0],
        hess=lambda point: derivatives(point)[1],
        options={
            "gtol": 1e-4,
            "initial_trust_radius": len(posterior.problem.y) ** 0.5,
            "max_trust_radius": 1e9,
            "maxiter": 200,
        },
    ).x


def _first_frame(problem: Problem) -> Frame:
    """From a normal regression on the link's scale."""
    reduced, (mean, root, flat, _) = problem.reduced, problem.coefficients
    noise, spare = 1.0, reduced.rows - len(reduced.R)
    if problem.family.link == "identity":
        noise = reduced.residual / spare**0.5 if spare else 0
        noise = noise or float(problem.y.std()) or 1.0
    rows = np.vstack([reduced.R @ root / noise, np.eye(len(mean))[~flat]])
    rotation, triangle = np.linalg.qr(rows)
    whiten = solve_triangular(triangle, np.eye(len(mean)))
    centre = whiten @ (rotation[: len(reduced.R)].T @ (reduced.z - reduced.R @ mean) / noise)
    starts = [{"sigma": noise, "nu": 5, "alpha": 1}[name] for name in problem.extras]
    frame = Frame(
        np.append(centre, np.log(starts)), np.eye(len(mean) + len(starts)) / reduced.rows**0.5
    )
    frame.root[: len(mean), : len(mean)] = whiten
    return frame


def _refuse_separation(problem: Problem, beta: np.ndarray) -> None:
    """Flat coefficients are improper if some direction makes no row less likely."""
    design, y, flat = problem.design, problem.y, problem.coefficients.flat
    if problem.family.link == "identity" or not flat.any():
        return
    trials = np.inf if problem.family.link == "log" else design.all_trials
    side = (y == trials).astype(int) - (y == 0)
    informative = np.broadcast_to(trials, y.shape) > 0
    # A climb that runs off to infinity leaves some outcome at the edge all but certain.
    if informative.all() and not (side * design.linear(beta)[:, 0] > 4).any():
        return
    X = design.X[informative] @ problem.coefficients.root[:, flat]
    terms, side = np.array(design.terms)[flat], side[informative]
    if not (culprits := aliased_columns(X, len(X))).size:
        basis, triangle = np.linalg.qr(X / column_norms(X))
        edge, inside = (
            (basis * side[:, None])[side != 0] * len(X) ** 0.5,
            basis[side == 0] * len(X) ** 0.5,
        )
        best = optimize.linprog(
            -edge.sum(axis=0), -edge, np.zeros(len(edge)), inside, np.zeros(len(inside)), (-1, 1)
        )
        if not best.success or -best.fun < 1e-4:
            return
        direction = np.abs(solve_triangular(triangle, best.x))
        culprits = np.flatnonzero(direction > 1e-6 * direction.max())
    raise ValueError(
        f"The posterior is improper: {listing(terms[culprits])} can separate some outcomes "
        "perfectly, so a flat prior lets the coefficients grow without end. Use the default "
        "prior, or a finite beta_sd."
    )
