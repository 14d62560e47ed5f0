"""Choosing a few rows that cover a table."""

import warnings

import numpy as np

from jupyter_llm.engines.encoder import Vectors
from jupyter_llm.labelling.features import smoothed
from jupyter_llm.runtime.embedding import unit_length


def diverse_rows(vectors: Vectors, n: int, seed: int) -> list[int]:
    """The positions of up to `n` rows: the nearest to each k-means centre, with the largest cluster first."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    if n >= len(vectors):
        return list(range(len(vectors)))
    vectors = unit_length(smoothed(vectors).of(vectors).astype(np.float32))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Different texts may have equal vectors.
        clusters = KMeans(n, n_init=1, random_state=seed % 2**32).fit(vectors)
    distances = np.linalg.norm(vectors - clusters.cluster_centers_[clusters.labels_], axis=1)
    members = [np.flatnonzero(clusters.labels_ == cluster) for cluster in range(n)]
    return [int(rows[distances[rows].argmin()]) for rows in sorted(members, key=len, reverse=True) if len(rows)]
