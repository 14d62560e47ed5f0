"""Whether a confidence means what it says."""

import numpy as np
from numpy.typing import ArrayLike

_MOST_BINS, _FEWEST_IN_A_BIN = 10, 20


def calibration_error(confidences: ArrayLike, is_right: ArrayLike, weights: ArrayLike = 1.0) -> float:
    """The expected calibration error: the mean gap between confidence and accuracy, over quantile bins.

    scikit-learn's `calibration_curve` does not give the bins' sizes, and ties make those unequal.
    """
    confidences = np.asarray(confidences, float)
    weights = np.broadcast_to(np.asarray(weights, float), confidences.shape)
    count = min(_MOST_BINS, max(1, len(confidences) // _FEWEST_IN_A_BIN))
    bins = np.searchsorted(np.quantile(confidences, np.linspace(0, 1, count + 1)[1:-1]), confidences)
    gaps = np.bincount(bins, weights=weights * (confidences - np.asarray(is_right, float)))
    return float(np.abs(gaps).sum() / weights.sum())
