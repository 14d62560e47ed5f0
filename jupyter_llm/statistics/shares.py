"""A share that was measured on a sample: its interval, and how it is written."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]


class Weights(NamedTuple):
    """How each checked row counts. Where a method takes `among`, it is about only those rows."""

    stands_for: NDArray[np.float64]
    """The inverse of its chance of being drawn, up to a factor."""
    shared_by: NDArray[np.float64]
    """How many checked rows have their truth from the same verdict. They are no independent observations."""

    def share(self, hits: Mask, among: Mask | slice = slice(None)) -> float:
        weights = self.stands_for[among]
        return float(weights[hits[among]].sum() / weights.sum()) if len(weights) else math.nan

    def effective_size(self, among: Mask | slice = slice(None)) -> float:
        """Kish's: the size of a simple random sample that says as much."""
        weights = self.stands_for[among]
        return float(weights.sum() ** 2 / (weights**2 @ self.shared_by[among]))

    def interval(self, hits: Mask, among: Mask | slice = slice(None)) -> tuple[float, float]:
        if math.isnan(share := self.share(hits, among)):
            return math.nan, math.nan
        size = self.effective_size(among)
        return wilson_interval(share * size, size)


def z_score(level: float) -> float:
    """How many standard errors a two-sided interval of this level reaches."""
    return NormalDist().inv_cdf((1 + level) / 2)


def wilson_interval(hits: float, count: float, level: float = 0.95) -> tuple[float, float]:
    """Unlike the normal interval, it holds for small samples, and near 0 and 1.

    SciPy's takes only whole numbers, and an effective sample size is none.
    """
    if count <= 0:
        return 0.0, 1.0
    z, misses = z_score(level), max(count - hits, 0)
    middle, reach = hits + z**2 / 2, z * math.sqrt(hits * misses / count + z**2 / 4)
    return (middle - reach) / (count + z**2) if hits else 0.0, (middle + reach) / (count + z**2) if misses else 1.0


def percent(share: float) -> str:
    """In whole percent, unless that would round to 0% or 100% a share that is neither."""
    distance = 100 * min(share, 1 - share)
    decimals = 0 if distance > 0.5 + 1e-9 or distance < 1e-9 else math.ceil(-math.log10(distance) - 1e-9)
    return f"{share:.{decimals}%}"
