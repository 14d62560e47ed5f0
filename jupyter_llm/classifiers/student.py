"""A linear classifier over unit vectors, fitted on the labels' own words and on any rows whose labels are known.

Three scorers each suit a different amount of data: the cosine with a label's words, the cosine with the mean of its
rows, and logistic regression. Cross-validation finds their mixture, which also calibrates the probabilities.
"""

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jupyter_llm.common import interrupts
from jupyter_llm.engines.encoder import Vectors
from jupyter_llm.labelling.labels import Chances, Labels

Matrix = NDArray[np.float64]
"""A row for each label: its weights, and then its bias."""

# Cosines of 0.05 apart are as far as a factor of e.
_SHARPNESS = 20.0
# A row whose cosine with every label is below this fits none.
_UNRELATED = 0.25
_UNRELATED_AMONG_SEVERAL = 0.35
_INVERSE_PENALTY = 20.0
# The mixture of words, means, regression and a constant, until the rows show a better one.
_USUAL_MIXTURE = np.array([0.4, 0.4, 0.5, 0.0])
_FOLDS, _FEWEST_TO_FOLD = 4, 24
_NEGLIGIBLE = 0.02


@dataclass(frozen=True)
class Student:
    matrix: Matrix
    multi: bool

    def predict_proba(self, vectors: Vectors) -> Chances:
        return _chances(_scores(self.matrix, vectors), self.multi)


class Known(NamedTuple):
    """Rows to learn from."""

    vectors: Vectors
    chances: Chances
    weights: NDArray[np.float64]

    def only(self, rows: Any) -> "Known":
        return Known(*(each[rows] for each in self))

    def joined(self, other: "Known") -> "Known":
        pairs: Any = zip(self, other, strict=True)
        return Known(*map(np.concatenate, pairs))


def fit_student(labels: Labels, label_vectors: Vectors, known: Known) -> Student:
    """A label needs no row. One with no words to go by has a vector of zeros."""
    words = _by_cosine(labels, label_vectors, is_blank=np.linalg.norm(label_vectors, axis=1) == 0)
    if not len(known.vectors) or (len(labels) == 1 and not labels.multi):
        return Student(words, labels.multi)

    def scorers(rows: Known) -> Matrix:
        interrupts.check()
        constant = np.zeros_like(words)
        constant[:, -1] = 1
        means = _by_means(labels, label_vectors, rows)
        return np.stack([words, means, _by_regression(labels, label_vectors, rows), constant])

    mixture = _USUAL_MIXTURE
    if len(known.vectors) >= max(_FEWEST_TO_FOLD, 2 * len(labels)):
        # Dealt out in the order of their labels, so that each fold has its share of each.
        folds = np.argsort(np.argsort(known.chances.argmax(axis=1), kind="stable")) % _FOLDS
        unseen = np.empty((len(mixture), *known.chances.shape))
        for fold in range(_FOLDS):
            held_out = known.vectors[folds == fold]
            unseen[:, folds == fold] = [_scores(each, held_out) for each in scorers(known.only(folds != fold))]
        mixture = _best_mixture(unseen, known, labels.multi)
    return Student(np.tensordot(mixture, scorers(known), 1), labels.multi)


def _by_cosine(labels: Labels, vectors: Vectors, is_blank: NDArray[np.bool_]) -> Matrix:
    bias = np.full(len(labels), -_UNRELATED_AMONG_SEVERAL) if labels.multi else is_blank * _UNRELATED
    return _SHARPNESS * np.column_stack([vectors, bias]).astype(np.float64)


def _by_means(labels: Labels, label_vectors: Vectors, rows: Known) -> Matrix:
    shares = rows.chances * rows.weights[:, None]
    has_rows = shares.sum(axis=0) >= 0.5
    means = np.where(has_rows[:, None], shares.T @ rows.vectors, label_vectors)
    lengths = np.linalg.norm(means, axis=1, keepdims=True)
    return _by_cosine(labels, means / np.maximum(lengths, 1e-12), is_blank=lengths[:, 0] == 0)


def _by_regression(labels: Labels, label_vectors: Vectors, rows: Known) -> Matrix:
    # Each label's words are one more row, so that none is missing.
    rows = rows.joined(Known(label_vectors, np.eye(len(labels)), np.ones(len(labels))))
    if not labels.multi:
        return _regression(rows)
    rows = rows.joined(Known(np.zeros_like(label_vectors[:1]), np.zeros((1, len(labels))), np.ones(1)))
    each_alone = (_regression(rows._replace(chances=np.column_stack([1 - each, each]))) for each in rows.chances.T)
    return np.array([present - absent for absent, present in each_alone])


def _regression(rows: Known) -> Matrix:
    """scikit-learn takes hard labels, so a row is given once for each label, weighted by its probability."""
    from sklearn.linear_model import LogisticRegression

    row, label = np.nonzero(rows.chances >= np.minimum(_NEGLIGIBLE, rows.chances.max(axis=1, keepdims=True)))
    regression = LogisticRegression(C=_INVERSE_PENALTY, max_iter=200)
    with warnings.catch_warnings(action="ignore"):  # Of few rows for each label, which the mixture allows for.
        regression.fit(rows.vectors[row], label, sample_weight=rows.chances[row, label] * rows.weights[row])
    matrix = np.column_stack([regression.coef_, regression.intercept_]).astype(np.float64)
    return np.vstack([-matrix, matrix]) / 2 if len(matrix) == 1 else matrix


def _best_mixture(unseen: NDArray[np.float64], known: Known, multi: bool) -> NDArray[np.float64]:
    """The one under which the known labels are likeliest, given each scorer's scores for rows that it did not see."""
    from scipy.optimize import minimize

    weights = known.weights[:, None] / known.weights.mean()

    def loss(mixture: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        found = _chances(np.tensordot(mixture, unseen, 1), multi).clip(1e-12, 1 - 1e-12)
        surprise = -known.chances * np.log(found) - multi * (1 - known.chances) * np.log1p(-found)
        slope = np.tensordot(unseen, weights * (found - known.chances), 2)
        away = mixture - _USUAL_MIXTURE
        return float((weights * surprise).sum() + away @ away), slope + 2 * away

    return np.asarray(minimize(loss, _USUAL_MIXTURE, jac=True, bounds=[(0, None)] * 3 + [(None, None)]).x)


def _scores(matrix: Matrix, vectors: Vectors) -> NDArray[np.float64]:
    return np.asarray(vectors @ matrix[:, :-1].T.astype(np.float32) + matrix[:, -1])


def _chances(scores: NDArray[np.float64], multi: bool) -> Chances:
    if multi:
        return np.asarray((1 + np.tanh(scores / 2)) / 2)
    chances = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(chances / chances.sum(axis=1, keepdims=True))
