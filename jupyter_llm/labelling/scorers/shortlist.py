"""Scoring more labels or examples than a prompt holds. An embedding model shortlists them for a chat model."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from jupyter_llm.api.model import Model
from jupyter_llm.common.texts import Texts
from jupyter_llm.decoding.filters import top_k
from jupyter_llm.engines.encoder import Vectors
from jupyter_llm.labelling.labels import Example, Labels, Probs
from jupyter_llm.labelling.scorers.base import LabelScores, Logprobs
from jupyter_llm.labelling.scorers.continuations import ContinuationScorer
from jupyter_llm.labelling.scorers.embedding import EmbeddingScorer
from jupyter_llm.labelling.scorers.prompts import STAND_IN, LabelPrompt, as_shown
from jupyter_llm.labelling.vectors import Vectorizer
from jupyter_llm.runtime.scoring import ScoringPrompt

_SHORTLISTED, _NEAREST_EXAMPLES = 5, 4
# The embedding model's log-probabilities have a weight of 1.
_CHAT_WEIGHT = 0.25


class ShortlistScorer:
    def __init__(
        self,
        model: Model,
        vectorizer: Vectorizer,
        labels: Labels,
        examples: Sequence[Example] = (),
        calibrate: bool = True,
        instructions: str | None = None,
        settings: Mapping[str, Any] = {},
    ) -> None:
        self.models, self.labels, self._settings = [model, vectorizer.model], labels, settings
        self._embedding, self._examples = EmbeddingScorer(vectorizer, labels, examples), as_shown(labels, examples)
        # Where each row is shown examples of its own, no one prior holds for all rows.
        self._calibrate = calibrate and not examples
        self._prompt_format = LabelPrompt(labels, (), instructions, self._calibrate, lists_labels=False)

    def score_rows(self, rows: list[Texts]) -> list[LabelScores]:
        prior, texts = _CHAT_WEIGHT * self._prior, list(dict.fromkeys(text for (text,) in rows))
        matrix, _ = self._embedding.vectorizer.rows(texts)
        vectors = dict(zip(texts, matrix, strict=True))
        probs = dict(zip(texts, self._embedding.head.predict_proba(matrix).clip(1e-9, 1 - 1e-9), strict=True))

        def biases_of(row: Texts) -> Logprobs:
            best, biases = top_k(probs[row[0]], _SHORTLISTED), np.full(len(prior), -np.inf)
            biases[best] = 0 if self.labels.multi else np.log(probs[row[0]][best])
            return np.asarray(biases - prior)

        def prompt_of(row: Texts) -> ScoringPrompt:
            is_embedded = self._examples and row[0] in vectors
            return self._with_nearest(row[0], vectors[row[0]]) if is_embedded else self.prompt(row)

        scores = ContinuationScorer(
            self.models[0], prompt_of, self._prompt_format.continuations, self._settings
        ).score_rows(rows, biases_of, _CHAT_WEIGHT)
        merge = _reweighted if self.labels.multi else _with_the_rest
        return [merge(score, probs[text]) for score, (text,) in zip(scores, rows, strict=True)]

    def prompt(self, row: Texts, hide_examples: bool = False) -> ScoringPrompt:
        if not self._examples or hide_examples:
            return self._prompt_format.of(row[0], STAND_IN if self._examples else ())
        return self._with_nearest(row[0], self._embedding.vectorizer.quietly([row[0]])[0])

    def _with_nearest(self, text: str, vector: Vectors) -> ScoringPrompt:
        nearest = top_k(self._embedding.examples.vectors @ vector, _NEAREST_EXAMPLES)
        return self._prompt_format.of(text, [self._examples[each] for each in nearest[::-1]])

    @cached_property
    def _prior(self) -> Logprobs:
        if not self._calibrate:
            return np.zeros(len(self._prompt_format.labels))
        return self._prompt_format.prior(
            ContinuationScorer(self.models[0], self.prompt, self._prompt_format.continuations, self._settings)
        )


def _with_the_rest(score: LabelScores, by_vectors: Probs) -> LabelScores:
    """The labels that were not shortlisted keep their probabilities, or the chosen one would seem surer than it is."""
    if (probs := score.probs) is None:
        return score
    rest = np.where(probs > 0, 0, by_vectors)
    return LabelScores.from_probs(rest + (1 - rest.sum()) * probs, score.choice)


def _reweighted(score: LabelScores, by_vectors: Probs) -> LabelScores:
    """Multiply each shortlisted label's odds by how much the chat model prefers it to the shortlist's mean."""
    if (probs := score.probs) is None:
        return score
    liking = probs[:-1]
    factors = np.where(liking > 0, liking / np.exp(np.log(liking[liking > 0]).mean()), 1)
    odds = by_vectors / (1 - by_vectors) * factors
    return LabelScores.from_probs(odds / (1 + odds))
