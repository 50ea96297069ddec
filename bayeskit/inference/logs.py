"""Sums and chances from logs. SciPy's own are several times slower, and slow to import."""

import numpy as np


def log_sum_exp(logs: np.ndarray, axis: int, *, keepdims: bool = False) -> np.ndarray:
    top = logs.max(axis=axis, keepdims=True)
    # Terms that underflow would put NumPy's exp on its slow path.
    np.maximum(terms := logs - top, -700, out=terms)
    total = top + np.log(np.exp(terms, out=terms).sum(axis=axis, keepdims=True))
    return total if keepdims else total.squeeze(axis)


def expit(log_odds: np.ndarray) -> np.ndarray:
    odds = np.clip(-log_odds, -700, None)
    with np.errstate(over="ignore"):
        np.exp(odds, out=odds)
    odds += 1
    return np.reciprocal(odds, out=odds)
