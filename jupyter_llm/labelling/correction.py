"""Learning from examples: how much each scorer counts, and a linear correction to their sum.

It is logistic regression whose prior is the zero-shot ensemble, so a few examples move it little. Cross-validation
then weighs the scorers against the correction, which also calibrates the probabilities.

Examples that cover their table can tell how common each label is, and how good each scorer. Others may be all of one
label, or only mistakes. They are trusted on those two points only as far as they look like a fair sample.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jupyter_llm.common import interrupts
from jupyter_llm.engines.encoder import Vectors
from jupyter_llm.labelling import features
from jupyter_llm.labelling.labels import Labels, Probs
from jupyter_llm.labelling.linear import Matrix, to_probs

Array = NDArray[np.float64]

# These are the prior's standard deviations: of a label's weights, of its bias, and of a scorer's relative weight.
_FEATURE_SPREAD, _BIAS_SPREAD = 4.5, 0.7
_WEIGHT_SPREAD, _UNTRUSTED_WEIGHT_SPREAD = 0.4, 0.05
_UNTRUSTED_SHARE_OF_BIAS, _WEIGHT_OF_TELLING_VECTORS = 0.2, 0.5
_FOLDS, _FEWEST_TO_FOLD = 5, 12
_MOST_STEPS = 100
# Labels are trusted by half to be as common as in the examples once the rarest has this many.
_HALF_TRUSTED_COUNT = 10
# A label's name matters less once examples show what it means: by half at this many.
_HALF_LEARNT_COUNT, _MANY_EXAMPLES = 40, 100
_USUAL_SHARE_OF_OTHER, _USUAL_SHARE_OF_FALSE = 0.4, 0.8


class Correction(NamedTuple):
    weights: Array
    """One for each scorer."""
    matrix: Matrix


@dataclass(frozen=True)
class TrainingSet:
    logits: Array
    """Scorers by examples by labels."""
    vectors: Vectors
    """They have no columns if no model embeds."""
    probs: Probs
    is_representative: bool
    pool: Vectors | None = None
    """Other texts of the examples' table."""


def fit_correction(labels: Labels, examples: TrainingSet, weights: Array, final_weights: Array) -> Correction:
    """The scorers' `weights` are those with no examples. `final_weights` are those that suit many examples."""
    probs, count = examples.probs, len(examples.probs)
    trust, row_weights, offsets = _allow_for_selection(labels, examples, weights)
    learnt = ((probs.sum(axis=0) > 0).mean() * count / _HALF_LEARNT_COUNT) ** 2
    expected = (weights + learnt * final_weights) / (1 + learnt)
    spread = _UNTRUSTED_WEIGHT_SPREAD + trust * (_WEIGHT_SPREAD - _UNTRUSTED_WEIGHT_SPREAD)

    # One more scorer, which is constant, moves the bar that every label must pass.
    bar = ~labels.is_residual * float(labels.multi or labels.is_residual.any())
    logits = np.concatenate([examples.logits, np.broadcast_to(bar, (1, *probs.shape))])
    expected, spreads = np.append(expected, 0), np.append(spread * weights, 1 + labels.multi)
    pool = examples.pool
    feature_map = features.centred(examples.vectors, row_weights) if pool is None else features.smoothed(pool)
    # Vectors that count little at first, as for tone, are not expected to learn much either.
    feature_spread = _FEATURE_SPREAD * (trust + (1 - trust) * min(1, weights[0] / _WEIGHT_OF_TELLING_VECTORS) ** 2)
    feature_spread *= np.clip(count / _MANY_EXAMPLES, 1, 6) ** 0.5  # Many examples can draw finer lines.
    bias_spread = _BIAS_SPREAD * (trust + (1 - trust) * _UNTRUSTED_SHARE_OF_BIAS)
    inputs = np.column_stack([feature_spread * feature_map.of(examples.vectors), np.full(count, bias_spread)])
    loss = _Loss(probs, row_weights, offsets, labels.multi)

    found, head = _fit(loss, logits, inputs, expected, spreads)
    if count >= _FEWEST_TO_FOLD:
        folds, held_out = np.argsort(np.argsort(probs.argmax(axis=1), kind="stable")) % _FOLDS, np.empty(probs.shape)
        for fold in range(_FOLDS):
            rest = folds != fold
            held_out[~rest] = (
                inputs[~rest] @ _fit(loss.only(rest), logits[:, rest], inputs[rest], found, 0 * spreads)[1]
            )
        stacked, spreads = np.concatenate([logits, held_out[None]]), np.append(spreads / 2, spread)
        mixture, _ = _fit(loss, stacked, inputs[:, :0], np.append(found, 1), spreads)
        found, head = mixture[:-1], mixture[-1] * head

    slopes = feature_spread * feature_map.projection @ head[:-1]
    biases = bias_spread * head[-1] - feature_map.centre @ slopes + found[-1] * bar
    return Correction(found[:-1], np.column_stack([slopes.T, biases]))


def _allow_for_selection(labels: Labels, examples: TrainingSet, weights: Array) -> tuple[float, Array, Array]:
    """How far the examples can judge a scorer, each one's weight, and each label's offset while fitting.

    The offsets explain how common each label is among the examples, so that the fit need not (case-control sampling).
    """
    probs, counts = examples.probs, examples.probs.sum(axis=0)
    if examples.is_representative:
        return 1, np.ones(len(probs)), np.zeros(len(labels))
    most = 5 + 4 * np.quantile(counts, 0.5, method="lower")
    row_weights = np.minimum(1, most / (probs * counts).max(axis=1).clip(1))
    counts = row_weights @ probs
    typical = np.median(counts) if labels.multi else np.quantile(counts, 0.1, method="lower")
    trust = typical / (typical + _HALF_TRUSTED_COUNT)
    surplus = np.log(counts + 0.2) - np.log(_usual_shares(labels))
    is_right = labels.agree(probs, to_probs(np.tensordot(weights, examples.logits, 1), labels.multi))
    return trust * min(1, 2 * is_right.mean()), row_weights, (1 - trust) * (surplus - surplus.mean())


def _usual_shares(labels: Labels) -> Array:
    if not labels.is_residual.any():
        return np.ones(len(labels))
    other = _USUAL_SHARE_OF_FALSE if len(labels) == 2 else _USUAL_SHARE_OF_OTHER
    return np.where(labels.is_residual, other, (1 - other) / (len(labels) - 1))


class _Loss(NamedTuple):
    probs: Probs
    weights: Array
    offsets: Array
    multi: bool

    def only(self, rows: NDArray[np.bool_]) -> "_Loss":
        return self._replace(probs=self.probs[rows], weights=self.weights[rows])

    def with_gradient(self, logits: Array) -> tuple[float, Array]:
        """The cross-entropy."""
        from scipy.special import logsumexp

        logits = logits + self.offsets
        totals = np.logaddexp(0, logits).sum(axis=1) if self.multi else logsumexp(logits, axis=1)
        losses = totals - (self.probs * logits).sum(axis=1)
        return float(self.weights @ losses), self.weights[:, None] * (to_probs(logits, self.multi) - self.probs)


def _fit(loss: _Loss, logits: Array, inputs: Array, expected: Array, spreads: Array) -> tuple[Array, Array]:
    """The likeliest weights of `logits`, and of `inputs` for each label. Each parameter has a standard normal prior."""
    from scipy.optimize import minimize

    # With few examples, the solution lies in the small space that they span.
    basis = np.linalg.qr(inputs.T)[0] if len(inputs) < inputs.shape[1] else np.eye(inputs.shape[1])
    inputs, count, shape = inputs @ basis, len(expected), (basis.shape[1], logits.shape[2])

    def objective(parameters: Array) -> tuple[float, Array]:
        interrupts.check()
        weights, head = expected + spreads * parameters[:count], parameters[count:].reshape(shape)
        value, gradient = loss.with_gradient(np.tensordot(weights, logits, 1) + inputs @ head)
        by_parameter = np.append(spreads * np.tensordot(logits, gradient, 2), inputs.T @ gradient)
        return value + float(parameters @ parameters) / 2, by_parameter + parameters

    start = np.zeros(count + shape[0] * shape[1])
    best = minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": _MOST_STEPS}).x
    weights = expected + spreads * best[:count]
    # A weight that was expected to be positive may reach 0, but a scorer is never turned upside down.
    return np.where(expected > 0, weights.clip(0), weights), basis @ best[count:].reshape(shape)
