"""Scoring labels with a chat model, whose prompt lists all of the labels and examples."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from jupyter_llm.api.batch import count_tokens
from jupyter_llm.api.model import Model
from jupyter_llm.common.texts import Texts
from jupyter_llm.labelling.labels import Example, Labels
from jupyter_llm.labelling.scorers.base import LabelScores, Logprobs
from jupyter_llm.labelling.scorers.continuations import ContinuationScorer
from jupyter_llm.labelling.scorers.prompts import STAND_IN, LabelPrompt, QuotedLabelPrompt, are_short, as_shown
from jupyter_llm.runtime.scoring import ScoringPrompt

_MOST_LABELS, _MOST_EXAMPLES = 24, 64
_TOKENS_OF_A_LABEL, _MOST_OF_CONTEXT = 12, 0.75
# With `multi`, a label is given if it is likelier than "none of these", and than this share of the top probability.
_RUNNER_UP = 0.25


def fits_a_prompt(model: Model, labels: Labels, examples: Sequence[Example]) -> bool:
    if len(labels) > _MOST_LABELS or len(examples) > _MOST_EXAMPLES:
        return False
    return (
        sum(count_tokens(model, each.text) + _TOKENS_OF_A_LABEL for each in examples)
        < _MOST_OF_CONTEXT * model.info.n_ctx
    )


class ChatScorer:
    def __init__(
        self,
        model: Model,
        labels: Labels,
        examples: Sequence[Example] = (),
        calibrate: bool = True,
        instructions: str | None = None,
        settings: Mapping[str, Any] = {},
    ) -> None:
        self.models, self.labels, self._calibrate, self._settings = [model], labels, calibrate, settings
        self._examples = as_shown(labels, examples)
        form = QuotedLabelPrompt if are_short(self._examples) and not labels.multi else LabelPrompt
        self._prompt_format = form(labels, self._examples, instructions, calibrate)

    def score_rows(self, rows: list[Texts]) -> list[LabelScores]:
        biases = -self._prompt_format.weight * self._prior
        scores = self._continuations.score_rows(rows, lambda _row: biases, self._prompt_format.weight)
        return list(map(_as_independent, scores)) if self.labels.multi else scores

    def prompt(self, row: Texts, hide_examples: bool = False) -> ScoringPrompt:
        return self._prompt_format.of(row[0], STAND_IN if hide_examples and self._examples else ())

    @property
    def _continuations(self) -> ContinuationScorer:
        return ContinuationScorer(self.models[0], self.prompt, self._prompt_format.continuations, self._settings)

    @cached_property
    def _prior(self) -> Logprobs:
        return (
            self._prompt_format.prior(self._continuations)
            if self._calibrate
            else np.zeros(len(self._prompt_format.labels))
        )


def _as_independent(score: LabelScores) -> LabelScores:
    """Turn a choice among the labels and "none of these" into each label's probability of being in the list."""
    if (probs := score.probs) is None:
        return score
    labels, bar = probs[:-1], max(probs[-1], _RUNNER_UP * probs[:-1].max())
    return LabelScores.from_probs(labels / (labels + bar))
