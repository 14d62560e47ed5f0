"""Scoring whether a claim about each row is true, with a chat model."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from jupyter_llm.api.model import Model
from jupyter_llm.common.texts import Texts
from jupyter_llm.labelling.labels import read_labels
from jupyter_llm.labelling.scorers.base import LabelScores, Logprobs
from jupyter_llm.labelling.scorers.continuations import BUDGET_ADVICE, ContinuationScorer
from jupyter_llm.prompts.messages import Message
from jupyter_llm.runtime.scoring import ScoringPrompt
from jupyter_llm.templating.row_templates import RowTemplate

TRUE = 0
"""The position of True among the labels."""
_TASK = "Say whether each statement is true or false."
# Without examples, small models call every statement true.
_EXAMPLES = (
    '"The train was two hours late." mentions a delay: true\n"What time do you open?" is about cooking: false\n'
    '"Thanks, that solved it!" is angry: false\n"My dog keeps scratching." is about an animal: true\n'
)


class ClaimScorer:
    """A row has a text for each of the claim's fields."""

    labels = read_labels([True, False])

    def __init__(
        self,
        model: Model,
        claim: RowTemplate,
        calibrate: bool = True,
        instructions: str | None = None,
        settings: Mapping[str, Any] = {},
    ) -> None:
        self.models, self.claim, self._calibrate, self._settings = [model], claim, calibrate, settings
        self._task = f"{_TASK} {instructions}" if instructions else _TASK

    def score_rows(self, rows: list[Texts], advice: str = BUDGET_ADVICE) -> list[LabelScores]:
        biases = -self._prior
        return self._continuations.score_rows(rows, lambda _row: biases, activity="Judging", advice=advice)

    def prompt(self, row: Texts) -> ScoringPrompt:
        statement = self.claim.fill([f'"{text}"' for text in row])
        return ScoringPrompt([Message.of("user", self._task)], f"{_EXAMPLES}{statement}:")

    @property
    def _continuations(self) -> ContinuationScorer:
        return ContinuationScorer(self.models[0], self.prompt, [" true", " false"], self._settings)

    @cached_property
    def _prior(self) -> Logprobs:
        return self._continuations.content_free_prior(len(self.claim.fields)) if self._calibrate else np.zeros(2)
