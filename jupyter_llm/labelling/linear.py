"""Linear maps from vectors to logits, and from logits to probabilities."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from jupyter_llm.engines.encoder import Vectors
from jupyter_llm.labelling.labels import Probs

Matrix = NDArray[np.float64]
"""A row for each label: its weights, and then its bias."""
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class LinearHead:
    matrix: Matrix
    multi: bool

    def predict_proba(self, vectors: Vectors) -> Probs:
        return to_probs(apply(self.matrix, vectors), self.multi)


def apply(matrix: Matrix, vectors: Vectors) -> NDArray[np.float64]:
    """BLAS rounds by the shape of a batch. So the sum is taken at double precision, and rounded to single."""
    logits = np.empty((len(vectors), len(matrix)))
    for start in range(0, len(vectors), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        logits[part] = (vectors[part] @ matrix[:, :-1].T + matrix[:, -1]).astype(np.float32)
    return logits


def to_probs(logits: NDArray[np.float64], multi: bool) -> Probs:
    if multi:
        return np.asarray((1 + np.tanh(logits / 2)) / 2)
    probs = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(probs / probs.sum(axis=1, keepdims=True))
