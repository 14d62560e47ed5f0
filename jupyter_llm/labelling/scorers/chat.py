"""Scoring labels with a chat model."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from jupyter_llm.api.batch import count_tokens
from jupyter_llm.api.model import Model
from jupyter_llm.common.texts import Texts
from jupyter_llm.labelling.labels import Example, Labels
from jupyter_llm.labelling.scorers.base import Logits, Mask, Scores
from jupyter_llm.labelling.scorers.continuations import BUDGET_ADVICE, ContinuationScorer
from jupyter_llm.labelling.scorers.prompts import STAND_IN, LabelPrompt, QuotedLabelPrompt, are_short, as_shown
from jupyter_llm.runtime.scoring import ScoringPrompt

MOST_LABELS = 24
"""Up to this many are listed in the prompt, and scored for every row."""
_MOST_EXAMPLES = 64
_TOKENS_OF_A_LABEL, _MOST_OF_CONTEXT = 12, 0.75
# With `multi`, a label is given if it is likelier than "none of these", and than this share of the top probability.
_RUNNER_UP = 0.25


def fits_a_prompt(model: Model, labels: Labels, examples: Sequence[Example]) -> bool:
    if len(labels) > MOST_LABELS or len(examples) > _MOST_EXAMPLES:
        return False
    tokens = sum(count_tokens(model, each.text) + _TOKENS_OF_A_LABEL for each in examples)
    return tokens < _MOST_OF_CONTEXT * model.info.n_ctx


def balanced(examples: Sequence[Example]) -> list[Example]:
    """A model favours the labels that its prompt shows most. So each gets at most one more than the rarest."""
    if not examples:
        return []
    counts = np.sum([each.probs for each in examples], axis=0)
    room, kept = np.full_like(counts, counts.min() + 1), []
    for each in examples:
        if (room >= each.probs).all():
            room -= each.probs
            kept.append(each)
    return kept


class ChatScorer:
    def __init__(
        self,
        model: Model,
        labels: Labels,
        shown: Sequence[Example] = (),
        calibrate: bool = True,
        instructions: str | None = None,
        settings: Mapping[str, Any] = {},
        lists_labels: bool = True,
        only_ranks: bool = False,
    ) -> None:
        """With `only_ranks`, it has no say in whether a row gets a residual label."""
        self._only_ranks = only_ranks
        self.model, self._labels, self._calibrate, self._settings = model, labels, calibrate, settings
        self._examples = as_shown(labels, shown)
        form = QuotedLabelPrompt if are_short(self._examples) and not labels.multi else LabelPrompt
        self._format = form(labels, self._examples, instructions, calibrate, lists_labels)

    def score(self, rows: list[Texts], wanted: Mask) -> Scores:
        scores = self._continuations.score(rows, wanted, "Classifying", BUDGET_ADVICE)
        logits = np.zeros((len(rows), len(self._prior)))  # A label that has no continuation keeps its 0.
        logits[:, : scores.logits.shape[1]] = scores.logits
        logits = self._format.weight * (logits - self._prior)
        if self._labels.multi:
            bar = np.fmax(logits[:, -1], np.fmax.reduce(logits[:, :-1], axis=1) + np.log(_RUNNER_UP))
            logits = logits[:, :-1] - bar[:, None]
        elif (residual := self._labels.is_residual).any():
            if self._only_ranks:
                logits[:, residual] = np.fmax.reduce(logits[:, ~residual], axis=1, keepdims=True)
            logits = logits - logits[:, residual]
        scores.logits = logits
        return self._continuations.with_doubts(rows, scores)

    def prompt(self, row: Texts, hide_examples: bool = False) -> ScoringPrompt:
        return self._format.of(row[0], STAND_IN if hide_examples and self._examples else ())

    @property
    def _continuations(self) -> ContinuationScorer:
        return ContinuationScorer(self.model, self.prompt, self._format.continuations, self._settings)

    @cached_property
    def _prior(self) -> Logits:
        return self._format.prior(self._continuations) if self._calibrate else np.zeros(len(self._format.labels))
