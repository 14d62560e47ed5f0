"""The features that examples are learnt on. They are a linear map of a row's vector, so each row stands alone."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jupyter_llm.engines.encoder import Vectors

FEWEST_TO_SMOOTH, MOST_TO_SMOOTH = 300, 5000
_NEIGHBOURS, _STEPS, _FROM_NEIGHBOURS = 12, 8, 0.8
_RIDGE = 3e-4
_ROWS_AT_ONCE = 500


class FeatureMap(NamedTuple):
    centre: NDArray[np.float64]
    projection: NDArray[np.float64]

    def of(self, vectors: Vectors) -> NDArray[np.float64]:
        return np.asarray((vectors - self.centre) @ self.projection)


def centred(vectors: Vectors, weights: NDArray[np.float64] | None = None) -> FeatureMap:
    """The vectors themselves, with a mean of 0 and a mean square length of 1."""
    centre = np.average(vectors.astype(np.float64), axis=0, weights=weights)
    return _scaled(FeatureMap(centre, np.eye(vectors.shape[1])), vectors)


def smoothed(pool: Vectors) -> FeatureMap:
    """Stress the directions in which a table's texts form groups, so that one verdict speaks for its whole group.

    Each vector is diffused over the graph of nearest neighbours, and ridge regression finds the map that comes closest.
    """
    from scipy.sparse import csr_array

    if len(pool := pool[:MOST_TO_SMOOTH]) < FEWEST_TO_SMOOTH:
        return centred(pool)
    parts = (pool[start : start + _ROWS_AT_ONCE] @ pool.T for start in range(0, len(pool), _ROWS_AT_ONCE))
    nearest = np.vstack([np.argpartition(part, -_NEIGHBOURS - 1)[:, -_NEIGHBOURS - 1 :].copy() for part in parts])
    links = csr_array(
        (np.ones(nearest.size), nearest.ravel(), np.arange(0, nearest.size + 1, _NEIGHBOURS + 1)), (len(pool),) * 2
    )
    links = links + links.T
    centre = pool.mean(axis=0, dtype=np.float64)
    diffused = own = pool - centre
    for _ in range(_STEPS):
        diffused = (1 - _FROM_NEIGHBOURS) * own + _FROM_NEIGHBOURS * (links @ diffused) / links.sum(axis=1)[:, None]
    diffused /= np.linalg.norm(diffused, axis=1, keepdims=True).clip(1e-9)
    covariance = own.T @ own
    penalty = np.eye(len(covariance)) * max(_RIDGE * np.trace(covariance), 1e-9)
    return _scaled(FeatureMap(centre, np.linalg.solve(covariance + penalty, own.T @ diffused)), pool)


def _scaled(features: FeatureMap, vectors: Vectors) -> FeatureMap:
    length = np.sqrt((features.of(vectors) ** 2).sum(axis=1).mean())
    return features._replace(projection=features.projection / length if length > 1e-6 else 0 * features.projection)
