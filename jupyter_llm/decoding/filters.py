"""The sampling filters, each a pure function from weights to the positions that it keeps."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.intp]
Weights = NDArray[np.float32]
"""Probabilities times any positive number."""
# Mirostat 1 fits Zipf's law to this many of the likeliest tokens.
_ZIPF_SAMPLE = 100
_FIRST_TRY = 256
_FLAT = 1e-6


def top_k(scores: NDArray[np.floating[Any]], k: float) -> Ids:
    """The positions of the k highest scores, highest first."""
    count = int(min(k, len(scores)))
    kept = np.argpartition(scores, -count)[-count:] if count else np.arange(0)
    return kept[np.lexsort((kept, -scores[kept]))]


def top_p(weights: Weights, p: float) -> Ids:
    """The fewest positions whose probabilities add up to p."""
    total = weights.sum(dtype=np.float64)
    # The tokens below this floor hold less than 1 - p together, so only those above it are sorted.
    likely = np.flatnonzero(weights >= min((1 - p) * total / len(weights), weights.max()))
    return _until(likely[np.argsort(-weights[likely], kind="stable")], weights, p * total)


def min_p(weights: Weights, p: float) -> Ids:
    return np.flatnonzero(weights >= p * weights.max())


def typical_p(weights: Weights, p: float) -> Ids:
    """Tokens whose surprise is nearest the entropy, until their probabilities add up to p (Meister et al. 2022)."""
    possible, total = np.flatnonzero(weights), weights.sum(dtype=np.float64)
    probabilities = weights[possible].astype(np.float64) / total
    surprises = -np.log(probabilities)
    distances = np.abs(surprises - (probabilities * surprises).sum())
    closeness, count = -distances, _FIRST_TRY
    while True:  # The most typical few nearly always suffice.
        order = possible[top_k(closeness, count)]
        if count >= len(possible) or weights[order].sum(dtype=np.float64) >= p * total:
            return _until(order, weights, p * total)
        count *= 8


def tfs_z(weights: Weights, z: float) -> Ids:
    """Tail-free sampling: the likeliest tokens, until the share of the curve's bend that they hold would pass z."""
    # All the tokens below a weight bend the curve by at most twice that weight, so they need no sorting.
    order = top_k(weights, int(np.count_nonzero(weights > _FLAT * weights.max())) + 2)
    bends = np.abs(np.diff(weights[order].astype(np.float64), 2)).cumsum()
    if len(bends) == 0 or bends[-1] == 0:
        return order
    return order[: max(1, bends.searchsorted(z * bends[-1], side="right"))]


def mirostat_1(weights: Weights, mu: float) -> Ids:
    """The top k, where Zipf's law says that k keeps the surprise under mu bits (Basu et al. 2021)."""
    head = weights[top_k(weights, _ZIPF_SAMPLE)].astype(np.float64)
    drops = -np.diff(np.log(head[head > 0]))
    steps = np.log1p(1 / np.arange(1, len(drops) + 1))
    exponent = float((steps * drops).sum() / (steps**2).sum()) if len(drops) else 0.0
    if exponent <= 0:
        return np.flatnonzero(weights)
    excess = (exponent - 1) or 1e-9
    log_k = (math.log(excess / (1 - len(weights) ** -excess)) + mu * math.log(2)) / exponent
    return top_k(weights, max(1, math.exp(min(log_k, 50))))


def mirostat_2(weights: Weights, mu: float) -> Ids:
    """The tokens whose surprise is at most mu bits, and always the likeliest."""
    floor = weights.sum(dtype=np.float64) * 2 ** -max(mu, 0)
    return np.flatnonzero(weights >= min(floor, weights.max()))


def _until(order: Ids, weights: Weights, mass: float) -> Ids:
    return order[: weights[order].cumsum(dtype=np.float64).searchsorted(mass) + 1]
