"""Every scorer keeps one contract, and the classifier picks among them. No DataFrame is involved."""

import itertools

import numpy as np
import pytest

from jupyter_llm import LLMWarning, PromptError, SettingError
from jupyter_llm.labelling.distillation.distil import Goal, distil
from jupyter_llm.labelling.distillation.student import StudentScorer
from jupyter_llm.labelling.few_shot import FewShotClassifier
from jupyter_llm.labelling.labels import read_labels
from jupyter_llm.labelling.scorers.chat import ChatScorer
from jupyter_llm.labelling.scorers.claim import TRUE, ClaimScorer
from jupyter_llm.labelling.scorers.embedding import EmbeddingScorer
from jupyter_llm.labelling.scorers.shortlist import ShortlistScorer
from jupyter_llm.labelling.vectors import Vectorizer
from jupyter_llm.templating.row_templates import RowTemplate
from support.scripted import SIZE, scripted
from support.tickets import LABELS, teacher, tickets

pytestmark = pytest.mark.usefixtures("empty_home")
THREE = read_labels(LABELS)
TEXTS = ["Somebody took my card.", "Send the refund now.", "Foul weather ahead"]
ROWS = [(text,) for text in TEXTS]
LONG = "My card was stolen. " * 120


def student_of(embedder):
    copies = {(text,): 1 for text in tickets().text[:36]}
    student, _ = distil(ChatScorer(teacher()[0], THREE), copies, (), Vectorizer(embedder), Goal(16), {})
    return StudentScorer(student, Vectorizer(embedder))


SCORERS = {
    "chat": lambda _embedder: ChatScorer(teacher()[0], THREE),
    "embedding": lambda embedder: EmbeddingScorer(Vectorizer(embedder), THREE),
    "shortlist": lambda embedder: ShortlistScorer(teacher()[0], Vectorizer(embedder), THREE),
    "student": student_of,
}


@pytest.mark.parametrize("kind", SCORERS)
def test_a_scorer_gives_each_row_its_own_distribution(kind, embedder):
    scorer = SCORERS[kind](embedder)
    scores = scorer.score_rows([*ROWS, ROWS[0]])
    assert ([score.choice for score in scores], scorer.score_rows([])) == ([0, 1, 2, 0], [])
    assert [np.exp(score.logprobs).sum() for score in scores] == pytest.approx([1] * 4)
    np.testing.assert_allclose(scorer.score_rows(ROWS[2:])[0].logprobs, scores[2].logprobs, atol=1e-4)


@pytest.mark.parametrize("kind", SCORERS)
def test_a_long_row_gets_a_typed_error_or_warning_and_the_others_their_scores(kind, embedder):
    long, short = SCORERS[kind](embedder).score_rows([(LONG,), ROWS[1]])
    if kind in ("chat", "shortlist"):
        assert (long.probs, long.error.kind) == (None, "too long")
    else:
        assert (long.choice, long.error, [each.kind for each in long.warnings]) == (0, None, ["truncated"])
    assert (short.choice, short.error, short.warnings) == (1, None, ())


def test_a_claims_prior_is_taken_off():
    def script(tokens):
        statement = "".join(map(chr, tokens)).rpartition("\n")[2]
        return np.eye(SIZE, dtype="f4")[ord("t")] * (3 + ("card" in statement) - ("refund" in statement))

    model, claim = scripted(script, n_ctx=1000, batch_tokens=500)[0], RowTemplate("{text} is sad", ["text"])
    for calibrate, log_odds in ((True, [1, -1, 0]), (False, [4, 2, 3])):
        scores = ClaimScorer(model, claim, calibrate).score_rows(ROWS)
        assert [each.logprobs[TRUE] - each.logprobs[1 - TRUE] for each in scores] == pytest.approx(log_odds, abs=1e-4)


def test_the_classifier_picks_the_scorer_that_suits_its_model_and_labels(embedder):
    many = read_labels([*LABELS, *map(" ".join, itertools.product(["big", "old", "tiny"], "abcdefghij"))])
    with pytest.warns(LLMWarning, match="too many labels"):
        shortlisting = FewShotClassifier(many, teacher()[0], embedder=embedder).fit()
    fitted = [FewShotClassifier(THREE, teacher()[0]).fit(), FewShotClassifier(THREE, embedder).fit(), shortlisting]
    assert [type(each.scorer_) for each in fitted] == [ChatScorer, EmbeddingScorer, ShortlistScorer]
    for classifier in fitted:
        assert (classifier.predict(TEXTS), classifier.predict_proba([]).shape) == (LABELS, (0, len(classifier.labels)))


def test_fitting_learns_labels_whose_names_say_nothing_and_forgets_the_last_fit(embedder):
    classifier = FewShotClassifier(read_labels([1, 2]), embedder)
    for answers in ([1, 2], [2, 1]):
        assert classifier.fit(["I lost my card", "Refund me"], answers).predict(TEXTS[:2]) == answers


def test_with_multi_each_label_has_a_probability_of_its_own():
    classifier = FewShotClassifier(read_labels(LABELS, multi=True), teacher()[0]).fit()
    assert classifier.predict(["A refund for my card", "Hello"]) == [["card", "refund"], []]
    assert classifier.predict_proba(["A refund for my card"]).sum() > 1.5


def test_a_wrong_example_and_a_text_that_cannot_be_scored_are_named():
    classifier = FewShotClassifier(THREE, teacher()[0])
    with pytest.raises(SettingError, match=r"Example 1 .* Did you mean refund"):
        classifier.fit(["a", "b"], ["card", "refnd"])
    with pytest.raises(PromptError, match=r"position 1 .* context holds"):
        classifier.fit().predict_proba(["a", LONG])
