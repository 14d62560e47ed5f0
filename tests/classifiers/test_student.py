"""The student, the audit and their statistics, on made-up vectors."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from jupyter_llm.classifiers.student import Known, fit_student
from jupyter_llm.classifiers.teaching import Teaching
from jupyter_llm.labelling.labels import read_labels
from jupyter_llm.statistics.calibration import calibration_error
from jupyter_llm.statistics.shares import wilson_interval as interval

pytestmark = pytest.mark.quick
LABELS = read_labels(["a", "b", "c"])
WORDS = np.eye(3, 16, dtype="f4")
NONE = Known(WORDS[:0], np.empty((0, 3)), np.ones(0))


def clouds(count, noise=0.6, seed=0):
    """Unit vectors around three points that the labels' own words say nothing of, and each one's label."""
    random = np.random.default_rng(seed)
    truth = random.integers(3, size=count)
    vectors = np.eye(16)[truth + 3] + random.normal(0, noise, (count, 16))
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype("f4"), truth


def teaching_of(vectors, truth, seed=0, examples=NONE):
    return Teaching(LABELS, WORDS, examples, vectors, lambda rows: list(np.eye(3)[truth[rows]]), seed)


def true_agreement(teaching, vectors, truth):
    rest = np.setdiff1d(np.arange(len(truth)), list(teaching.answers))
    return (teaching.student.predict_proba(vectors[rest]).argmax(axis=1) == truth[rest]).mean()


@given(st.integers(1, 500), st.floats(0, 1))
def test_the_interval_is_wilsons(count, share):
    hits = round(share * count)
    assert interval(hits, count) == pytest.approx(
        tuple(binomtest(hits, count).proportion_ci(method="wilson")), abs=1e-6
    )


def test_the_calibration_error_is_the_gap_within_each_group():
    assert calibration_error([0.6] * 20 + [1] * 20, [1] * 20 + [1, 0] * 10) == pytest.approx(0.45)
    assert calibration_error([0.5] * 40, [0, 1] * 20) == 0


def test_a_students_confidence_means_what_it_says():
    vectors, truth = clouds(3200)
    student = fit_student(LABELS, WORDS, Known(vectors[:200], np.eye(3)[truth[:200]], np.ones(200)))
    chances = student.predict_proba(vectors[200:])
    is_right = chances.argmax(axis=1) == truth[200:]
    assert 0.7 < is_right.mean() < 0.85
    assert calibration_error(chances.max(axis=1), is_right) < 0.05


def test_a_label_with_no_rows_is_found_by_its_words():
    vectors, truth = clouds(12, noise=0.1)
    student = fit_student(LABELS, WORDS, Known(vectors, np.eye(3)[truth], np.ones(12)).only(truth < 2))
    assert student.predict_proba(WORDS[2:]).argmax() == 2


@pytest.mark.parametrize("budget", [0, 1, 2, 5, 60, 500])
def test_the_teacher_reads_the_budget_at_most_and_no_row_twice(budget):
    vectors, truth = clouds(100)
    read = []
    teaching = Teaching(LABELS, WORDS, NONE, vectors, lambda rows: read.extend(rows) or list(np.eye(3)[truth[rows]]), 0)
    teaching.spend(budget)
    assert len(read) == len(set(read)) == teaching.rows_read == min(budget, 100)


def test_the_audit_is_of_rows_that_the_student_never_saw():
    """Random labels can only be learnt by heart."""
    vectors = np.random.default_rng(0).normal(size=(400, 300)).astype("f4") / 17
    truth, words = np.arange(400) % 3, np.eye(3, 300, dtype="f4")
    none = Known(words[:0], np.empty((0, 3)), np.ones(0))
    teaching = Teaching(LABELS, words, none, vectors, lambda rows: list(np.eye(3)[truth[rows]]), 0)
    teaching.spend(240)
    assert (len(teaching.audit.agrees), teaching.audit.interval[1] < 0.6) == (60, True)


def test_the_interval_holds_the_true_agreement():
    vectors, truth = clouds(1500)
    held = 0
    for seed in range(25):
        (teaching := teaching_of(vectors, truth, seed)).spend(100)
        low, high = teaching.audit.interval
        held += low <= true_agreement(teaching, vectors, truth) <= high
    assert held >= 22


def test_a_level_is_reached_by_leaving_the_student_its_surest_rows():
    vectors, truth = clouds(4000, noise=0.4)
    (teaching := teaching_of(vectors, truth)).spend(300)
    assert not teaching.has_reached(0.95)
    while not teaching.has_reached(0.95):
        teaching.carry_out(*teaching.plan(0.95, teaching.rows_left))
    assert teaching.rows_left > 1500
    assert true_agreement(teaching, vectors, truth) > 0.95 > teaching.agreement_on_new_rows()


def test_a_few_examples_outweigh_more_of_the_teachers_rows():
    vectors, truth = clouds(300, noise=0.1)
    said = np.where(truth == 0, 1, truth)
    mine = np.flatnonzero(truth == 0)[:10]

    def share_as_the_user_says(examples):
        (teaching := teaching_of(vectors, said, examples=examples)).spend(40)
        return (teaching.student.predict_proba(vectors[truth == 0]).argmax(axis=1) == 0).mean()

    assert share_as_the_user_says(NONE) < 0.05
    assert share_as_the_user_says(Known(vectors[mine], np.eye(3)[[0] * 10], np.ones(10))) > 0.75
