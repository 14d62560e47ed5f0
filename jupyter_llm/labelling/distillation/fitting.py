"""Fitting the student: a linear head over unit vectors, from the labels' own words and any rows whose labels are known.

Three components each suit a different amount of data: the cosine with a label's words, the cosine with the mean of its
rows, and logistic regression. Cross-validation finds their mixture, which also calibrates the probabilities.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jupyter_llm.common import interrupts
from jupyter_llm.engines.encoder import Vectors
from jupyter_llm.labelling.labels import Labels, Probs
from jupyter_llm.labelling.linear import LinearHead, Matrix, apply, to_probs

# A cosine that is 0.05 higher makes a label e times as likely.
_SHARPNESS = 20.0
# A row whose cosine with every label is below this fits none.
_UNRELATED = 0.25
_UNRELATED_AMONG_SEVERAL = 0.35
_INVERSE_PENALTY = 20.0
# The weights of the three components and of a constant, until the rows show better ones.
_DEFAULT_MIXTURE = np.array([0.4, 0.4, 0.5, 0.0])
_FOLDS, _FEWEST_TO_FOLD = 4, 24
_NEGLIGIBLE = 0.02


class LabelledRows(NamedTuple):
    """Rows to learn from, each with a probability for every label and a weight."""

    vectors: Vectors
    probs: Probs
    weights: NDArray[np.float64]

    def only(self, rows: Any) -> "LabelledRows":
        return LabelledRows(*(each[rows] for each in self))

    def joined(self, other: "LabelledRows") -> "LabelledRows":
        pairs: Any = zip(self, other, strict=True)
        return LabelledRows(*map(np.concatenate, pairs))


def fit_head(labels: Labels, label_vectors: Vectors, labelled: LabelledRows) -> LinearHead:
    """A label needs no labelled row. A label whose name says nothing about its rows has a vector of zeros."""
    words = _by_cosine(labels, label_vectors, is_blank=np.linalg.norm(label_vectors, axis=1) == 0)
    if not len(labelled.vectors) or (len(labels) == 1 and not labels.multi):
        return LinearHead(words, labels.multi)

    def components(rows: LabelledRows) -> Matrix:
        interrupts.check()
        constant = np.zeros_like(words)
        constant[:, -1] = 1
        means = _by_means(labels, label_vectors, rows)
        return np.stack([words, means, _by_regression(labels, label_vectors, rows), constant])

    mixture = _DEFAULT_MIXTURE
    if len(labelled.vectors) >= max(_FEWEST_TO_FOLD, 2 * len(labels)):
        # The folds are stratified. scikit-learn's would refuse labels that have fewer rows than there are folds.
        folds = np.argsort(np.argsort(labelled.probs.argmax(axis=1), kind="stable")) % _FOLDS
        held_out_scores = np.empty((len(mixture), *labelled.probs.shape))
        for fold in range(_FOLDS):
            held_out = labelled.vectors[folds == fold]
            held_out_scores[:, folds == fold] = [
                apply(each, held_out) for each in components(labelled.only(folds != fold))
            ]
        mixture = _best_mixture(held_out_scores, labelled, labels.multi)
    return LinearHead(np.tensordot(mixture, components(labelled), 1), labels.multi)


def _by_cosine(labels: Labels, vectors: Vectors, is_blank: NDArray[np.bool_]) -> Matrix:
    bias = np.full(len(labels), -_UNRELATED_AMONG_SEVERAL) if labels.multi else is_blank * _UNRELATED
    return _SHARPNESS * np.column_stack([vectors, bias]).astype(np.float64)


def _by_means(labels: Labels, label_vectors: Vectors, rows: LabelledRows) -> Matrix:
    shares = rows.probs * rows.weights[:, None]
    has_rows = shares.sum(axis=0) >= 0.5
    means = np.where(has_rows[:, None], shares.T @ rows.vectors, label_vectors)
    lengths = np.linalg.norm(means, axis=1, keepdims=True)
    return _by_cosine(labels, means / np.maximum(lengths, 1e-12), is_blank=lengths[:, 0] == 0)


def _by_regression(labels: Labels, label_vectors: Vectors, rows: LabelledRows) -> Matrix:
    # Each label's words are one more row, so that none is missing.
    rows = rows.joined(LabelledRows(label_vectors, np.eye(len(labels)), np.ones(len(labels))))
    if not labels.multi:
        return _regression(rows)
    rows = rows.joined(LabelledRows(np.zeros_like(label_vectors[:1]), np.zeros((1, len(labels))), np.ones(1)))
    each_alone = (_regression(rows._replace(probs=np.column_stack([1 - each, each]))) for each in rows.probs.T)
    return np.array([present - absent for absent, present in each_alone])


def _regression(rows: LabelledRows) -> Matrix:
    """scikit-learn takes hard labels, so a row is given once for each label, weighted by its probability."""
    from sklearn.linear_model import LogisticRegression

    row, label = np.nonzero(rows.probs >= np.minimum(_NEGLIGIBLE, rows.probs.max(axis=1, keepdims=True)))
    regression = LogisticRegression(C=_INVERSE_PENALTY, max_iter=200)
    with warnings.catch_warnings(action="ignore"):  # It warns if labels have few rows, as they often do here.
        regression.fit(rows.vectors[row], label, sample_weight=rows.probs[row, label] * rows.weights[row])
    matrix = np.column_stack([regression.coef_, regression.intercept_]).astype(np.float64)
    return np.vstack([-matrix, matrix]) / 2 if len(matrix) == 1 else matrix


def _best_mixture(held_out_scores: NDArray[np.float64], labelled: LabelledRows, multi: bool) -> NDArray[np.float64]:
    """The weights under which the known labels are likeliest, by each component's scores for held-out rows."""
    from scipy.optimize import minimize

    weights = labelled.weights[:, None] / labelled.weights.mean()

    def loss(mixture: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        found = to_probs(np.tensordot(mixture, held_out_scores, 1), multi).clip(1e-12, 1 - 1e-12)
        cross_entropy = -labelled.probs * np.log(found) - multi * (1 - labelled.probs) * np.log1p(-found)
        gradient = np.tensordot(held_out_scores, weights * (found - labelled.probs), 2)
        away = mixture - _DEFAULT_MIXTURE
        return float((weights * cross_entropy).sum() + away @ away), gradient + 2 * away

    return np.asarray(minimize(loss, _DEFAULT_MIXTURE, jac=True, bounds=[(0, None)] * 3 + [(None, None)]).x)
