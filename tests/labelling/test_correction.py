"""Learning from examples, on made-up vectors and scores."""

import numpy as np
import pytest

from jupyter_llm.labelling.correction import TrainingSet, fit_correction
from jupyter_llm.labelling.diverse import diverse_rows
from jupyter_llm.labelling.labels import read_labels
from jupyter_llm.labelling.linear import apply, to_probs
from jupyter_llm.statistics.calibration import calibration_error

LABELS, WEIGHTS = read_labels(["aa", "bb", "cc", "dd"]), np.array([0.5, 0.5])


class Task:
    """Each scorer has a signal, noise, and a bias of its own."""

    def __init__(self, seed, in_vectors=2.5, signals=(2, 2), shares=None):
        random = np.random.default_rng(seed)
        self.truth = random.choice(4, 1500, p=shares)
        self.probs = np.eye(4)[self.truth]
        vectors = random.normal(size=(1500, 32)) + in_vectors * np.eye(32)[self.truth]
        self.vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype("f4")
        self.logits = np.array(
            [each * self.probs + random.normal(0, 1.5, (1500, 4)) + random.normal(0, 0.5, 4) for each in signals]
        )
        self.before = to_probs(np.tensordot(WEIGHTS, self.logits, 1), False)

    def learn(self, rows, is_representative=False):
        examples = TrainingSet(self.logits[:, rows], self.vectors[rows], self.probs[rows], is_representative)
        self.weights, matrix = fit_correction(LABELS, examples, WEIGHTS, WEIGHTS * [0.3, 0.6])
        self.after = to_probs(np.tensordot(self.weights, self.logits, 1) + apply(matrix, self.vectors), False)
        rest = np.setdiff1d(np.arange(1500), rows)
        return np.mean(self.after.argmax(1)[rest] == self.truth[rest]) - np.mean(
            self.before.argmax(1)[rest] == self.truth[rest]
        )


@pytest.mark.parametrize("seed", range(3))
def test_fifty_diverse_verdicts_correct_the_scores(seed):
    task = Task(seed)
    rows = diverse_rows(task.vectors, 50, seed)
    assert (len(set(rows)), task.learn(rows, True) > 0.08) == (50, True)


@pytest.mark.parametrize("pick", ["unsure", "mistakes", "one label", "mostly one label"])
def test_unfair_examples_do_no_clear_harm(pick):
    gains = []
    for task in map(Task, range(4)):
        first, second = (np.flatnonzero(task.truth == label) for label in (0, 1))
        rows = {
            "unsure": task.before.max(1).argsort()[:20],
            "mistakes": np.flatnonzero(task.before.argmax(1) != task.truth)[:20],
            "one label": first[:40],
            "mostly one label": np.r_[first[:13], second[:7]],
        }
        gains.append(task.learn(rows[pick]))
    assert min(gains) > -0.02


def test_the_examples_decide_which_scorer_counts():
    for signals in ((4, 0), (0, 4)):
        task = Task(0, in_vectors=0, signals=signals)
        task.learn(np.arange(80), True)
        assert task.weights[np.argmax(signals)] > 3 * task.weights[np.argmin(signals)]


@pytest.mark.parametrize("shares", [None, [0.85, 0.05, 0.05, 0.05]])
def test_a_hundred_verdicts_calibrate_the_confidence(shares):
    errors = []
    for seed in range(4):
        task = Task(seed, shares=shares)
        task.learn(np.arange(100), True)
        errors.append(calibration_error(task.after.max(1)[100:], (task.after.argmax(1) == task.truth)[100:]))
    assert np.mean(errors) < 0.06


def test_equal_vectors_and_a_single_example_give_finite_numbers():
    task = Task(0)
    task.vectors[:] = task.vectors[0]
    for rows in ([3], np.arange(30)):
        task.learn(np.array(rows))
        assert np.isfinite(task.after).all()
    assert len(diverse_rows(task.vectors, 5, 0)) >= 1
