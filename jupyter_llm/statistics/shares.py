"""A share that was measured on a sample: its interval, and how it is written."""

import math


def wilson_interval(hits: float, count: float) -> tuple[float, float]:
    """The 95% interval. Unlike the normal one, it holds for small samples, and near 0 and 1."""
    from scipy.stats import binomtest

    if not (size := round(count)):
        return 0.0, 1.0
    low, high = binomtest(round(hits * size / count), size).proportion_ci(method="wilson")
    return float(low), float(high)


def percent(share: float) -> str:
    """In whole percent, unless that would round to 0% or 100% a share that is neither."""
    distance = 100 * min(share, 1 - share)
    decimals = 0 if distance > 0.5 + 1e-9 or distance < 1e-9 else math.ceil(-math.log10(distance) - 1e-9)
    return f"{share:.{decimals}%}"
