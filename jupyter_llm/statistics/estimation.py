"""Each label's share of a table, from a model's predictions for all rows and the truth of a random sample.

The point estimate is that of prediction-powered inference with a tuned weight (PPI++), which surveys know as the
regression estimator. Arrays have a row for each checked row, and a column for each label.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jupyter_llm.statistics.shares import z_score

Floats = NDArray[np.float64]

# A sample whose squared residuals add up to this is half believed about what the model's mistakes look like.
# With less, intervals are narrower and miss too often when a model is confidently wrong on a few rows.
_DOUBT = 4.0
_TINY = 1e-9


@dataclass(frozen=True)
class Population:
    """The rows of a table, or of one group."""

    rows: float
    """Those that the sample stands for."""
    mean: Floats
    variance: Floats
    """The mean and the variance of the predictions for those rows."""
    mean_weight: float = 0.0
    """In a stratified sample: the sampling weight that those rows have on average, drawn or not."""
    known_rows: float = 0.0
    known: Floats | float = 0.0
    """The further rows whose truth is known without the sample, and how many of them have each label."""
    unknown_rows: float = 0.0
    """The further rows that the sample says nothing about."""


class Checked(NamedTuple):
    truths: Floats
    """1 or 0; NaN for a row that was drawn and has no verdict."""
    predictions: Floats
    weights: Floats
    """For each row, the inverse of its chance of being drawn, up to a factor."""
    shared_by: Floats | float = 1.0
    """For each row, how many checked rows have their truth from the same verdict."""


class Shares(NamedTuple):
    share: Floats
    low: Floats
    high: Floats
    least: Floats
    most: Floats
    """What `share` would be if all rows with no verdict lacked the label, and if they all had it."""


def estimate_shares(
    population: Population, checked: Checked, level: float = 0.95, drawn: Checked | None = None, times: float = 1.0
) -> Shares:
    """`drawn` is the sample with the rows that have no verdict, if there are any. The interval holds whatever they are.

    With `times`, the interval is that of a like sample so many times as large.
    """
    share, low, high = _estimate(population, checked, level, times)
    least = most = share
    if drawn is not None:
        without, with_label = (drawn._replace(truths=np.nan_to_num(drawn.truths, nan=truth)) for truth in (0, 1))
        least, low, _ = _estimate(population, without, level, times)
        most, _, high = _estimate(population, with_label, level, times)
    least, most = np.minimum(least, share), np.maximum(most, share)

    def of_all_rows(part: Floats, of_unknown: Floats | float) -> Floats:
        count = population.known + part * population.rows + of_unknown * population.unknown_rows
        return np.clip(count / (population.known_rows + population.rows + population.unknown_rows), 0, 1)

    return Shares(
        of_all_rows(share, share),
        of_all_rows(np.minimum(low, least), 0),
        of_all_rows(np.maximum(high, most), 1),
        of_all_rows(least, 0),
        of_all_rows(most, 1),
    )


def difference(first: Shares, second: Shares) -> tuple[Floats, Floats, Floats]:
    """`first` less `second`, with the low and high ends of Newcombe's interval. The groups share no row."""
    return (
        first.share - second.share,
        first.least - second.most - np.hypot(first.least - first.low, second.high - second.most),
        first.most - second.least + np.hypot(first.high - first.most, second.least - second.low),
    )


def times_to_halve(population: Population, checked: Checked, level: float) -> float:
    """How many times as large a sample would halve the part of the intervals that is due to chance."""
    from scipy.optimize import brentq

    def width(times: float) -> float:
        found = estimate_shares(replace(population, unknown_rows=0), checked, level, times=times)
        return float(np.sum(found.high - found.low))

    half, whole_table = width(1) / 2, population.rows / len(checked.weights)
    if half < _TINY or width(whole_table) >= half:
        return whole_table
    return float(brentq(lambda times: width(times) - half, 1, whole_table, rtol=1e-3))


def looks_random(population: Population, checked: Checked) -> bool:
    """False if the sample's predictions are further from the table's than in one random sample of a million.

    That chance is bounded by Bernstein's inequality, which also holds for a rare label.
    """
    weights = checked.weights / checked.weights.sum()
    gap, size = np.abs(weights @ checked.predictions - population.mean), 1 / np.sum(weights**2 * checked.shared_by)
    return bool(np.sum(2 * np.exp(-size * gap**2 / (2 * population.variance + 2 * gap / 3 + _TINY))) > 1e-6)


def _estimate(population: Population, checked: Checked, level: float, times: float) -> tuple[Floats, Floats, Floats]:
    """The share of the rows that the sample stands for, and its interval."""
    weights, count = checked.weights / checked.weights.sum(), len(checked.weights)
    plain, predicted = weights @ checked.truths, weights @ checked.predictions
    truths, predictions = checked.truths - plain, checked.predictions - predicted
    # PPI++ keeps its weight between 0 and 1. That is this range, as our mean is of the checked rows too.
    steepest = population.rows / max(population.rows - count, 1)
    slope = np.clip(weights @ (truths * predictions) / np.maximum(population.variance, _TINY), 0, steepest)
    # Whatever the other rows are, those that were checked are known.
    fewest = checked.truths.sum(axis=0) / population.rows
    most = 1 - (1 - checked.truths).sum(axis=0) / population.rows
    share = np.clip(plain + slope * (population.mean - predicted), fewest, most)

    # Each row's part of the variance. It is 0 for a row that stands only for itself.
    parts = weights * np.maximum(weights / times - 1 / population.rows, 0) * checked.shared_by
    # By chance, a group may have no checked row from the stratum that weighs most.
    inverse_size = max(parts.sum(), (population.mean_weight / times - 1) / population.rows)
    if count >= population.rows or inverse_size < _TINY:
        return share, share, share
    parts = parts / parts.sum() if parts.any() else weights
    residual, total = parts @ (truths - slope * predictions) ** 2, parts @ truths**2
    unexplained = np.where(total > _TINY, np.minimum(residual / np.maximum(total, _TINY), 1), 1)
    size = times / (parts @ parts * np.mean(checked.shared_by))
    # The sample may hold more or less of the label than the table does, so the larger variance counts.
    variance = np.maximum(residual, unexplained * share * (1 - share))
    variance *= 1 + 2 * (1 - unexplained) / size  # The slope was fitted to these same rows.
    doubt, scale = _DOUBT / (_DOUBT + size * residual), z_score(level) ** 2 * inverse_size
    low, high = share - _reach(1 - share, variance, doubt, scale), share + _reach(share, variance, doubt, scale)
    low -= unexplained**2 * _allowance(share, 1 / inverse_size, level)
    high += unexplained**2 * _allowance(1 - share, 1 / inverse_size, level)
    return share, np.maximum(low, fewest), np.minimum(high, most)


def _allowance(share: Floats, size: float, level: float) -> Floats:
    """How far Clopper and Pearson's exact interval reaches below Wilson's.

    Where the model explains little, the estimate is a count and moves in steps. Wilson's interval alone then holds
    as little as 86% of the time, as for a label at 3% in a group with five checked rows.
    """
    from scipy.special import betaincinv

    exact = betaincinv(np.maximum(share * size, _TINY), (1 - share) * size + 1, (1 - level) / 2)
    wilson = share - _reach(1 - share, share * (1 - share), 1.0, z_score(level) ** 2 / size)
    allowance: Floats = np.maximum(wilson - exact, 0)
    return allowance


def _reach(share: Floats, variance: Floats, doubt: Floats | float, scale: float) -> Floats:
    """How far a score interval reaches above the share: the d for which d² = scale * (the variance at share + d).

    The normal interval takes the sample's variance for that, which is far too small if the sample missed the model's
    few mistakes. Here the variance at p is p(1 - p), less what the model explains. With `doubt` 0, the model explains
    the same fraction at every p. With 1, the further rows that have the label are ones that it gives no sign of.
    A model that explains nothing gets Wilson's interval either way.
    """
    share = np.clip(share, _TINY, 1 - _TINY)
    total, room = share * (1 - share), 1 - share
    explained = np.maximum(total - variance, 0)
    left = 1 - (1 - doubt) * explained / total
    # The variance at share + d is variance + linear * d - square * d².
    linear = left * (1 - 2 * share) + 2 * doubt * explained / room
    square = left + doubt * explained / room**2
    leading = 1 + scale * square
    reach: Floats = (scale * linear + np.sqrt((scale * linear) ** 2 + 4 * leading * scale * variance)) / (2 * leading)
    return reach
