"""Scoring labels with a chat model, whose prompt lists all of the labels and examples."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from jupyter_llm.api.batch import count_tokens
from jupyter_llm.api.model import Model
from jupyter_llm.common.texts import Texts
from jupyter_llm.labelling.labels import Example, Labels
from jupyter_llm.labelling.scorers.base import Logprobs, Score
from jupyter_llm.labelling.scorers.endings import Endings
from jupyter_llm.labelling.scorers.prompts import STAND_IN, LabelPrompt, QuotedLabelPrompt, are_short, as_shown
from jupyter_llm.runtime.scoring import ScoringPrompt

_MOST_LABELS, _MOST_EXAMPLES = 24, 64
# With `multi`, a label is given if it is at least this likely beside the best one, and likelier than none.
_RUNNER_UP = 0.25


def fits_a_prompt(model: Model, labels: Labels, examples: Sequence[Example]) -> bool:
    if len(labels) > _MOST_LABELS or len(examples) > _MOST_EXAMPLES:
        return False
    return sum(count_tokens(model, each.text) + 12 for each in examples) < 0.75 * model.info.n_ctx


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
        self._form = form(labels, self._examples, instructions, calibrate)

    def score(self, rows: list[Texts]) -> list[Score]:
        biases = -self._form.weight * self._prior
        scores = self._endings.score(rows, lambda _row: biases, self._form.weight)
        return list(map(_as_independent, scores)) if self.labels.multi else scores

    def prompt(self, row: Texts, hide_examples: bool = False) -> ScoringPrompt:
        return self._form.of(row[0], STAND_IN if hide_examples and self._examples else ())

    @property
    def _endings(self) -> Endings:
        return Endings(self.models[0], self.prompt, self._form.endings, self._settings)

    @cached_property
    def _prior(self) -> Logprobs:
        return self._form.prior(self._endings) if self._calibrate else np.zeros(len(self._form.labels))


def _as_independent(score: Score) -> Score:
    """Turn a choice among the labels and "none of these" into each label's probability of being in the list."""
    if (probs := score.probs) is None:
        return score
    labels, bar = probs[:-1], max(probs[-1], _RUNNER_UP * probs[:-1].max())
    return Score.from_probs(labels / (labels + bar))
