"""Whether one column of labels is more often right than another, on the same rows."""

import math

import numpy as np
from numpy.typing import NDArray

from jupyter_llm.statistics.shares import Weights, z_score


def paired_difference(
    is_right: NDArray[np.bool_], first_is_right: NDArray[np.bool_], weights: Weights, level: float
) -> tuple[float, float, float]:
    """The gain in accuracy over the first, and the ends of Tango's score interval.

    That interval leaves out 0 exactly when McNemar's test finds a difference, and holds when few rows differ.
    """
    from scipy.optimize import brentq

    gained, lost = weights.share(is_right & ~first_is_right), weights.share(first_is_right & ~is_right)
    found, scale = gained - lost, z_score(level) ** 2 / weights.effective_size()

    def excess(gain: float) -> float:
        # If the true gain is `gain`, this is the likeliest share of rows that only the first gets right.
        linear = gain * (2 - found) - gained - lost
        likeliest = (math.sqrt(max(linear**2 + 8 * lost * gain * (1 - gain), 0)) - linear) / 4
        return (found - gain) ** 2 - scale * (2 * likeliest + gain * (1 - gain))

    def end(limit: float) -> float:
        # Where no row differs, the gain that was found is a root too, so the search starts just beside it.
        return limit if abs(limit - found) < 1e-8 else float(brentq(excess, found + limit * 1e-9, limit))

    return found, end(-1.0), end(1.0)
