"""A chat model's log-probabilities of a few continuations after each row's prompt. The chat scorers are built on it."""

import collections
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from jupyter_llm.api.batch import score_choices
from jupyter_llm.api.model import Model
from jupyter_llm.api.rows import equal_rows, prefix_probe, table_settings
from jupyter_llm.common.reporting import BufferedReporter, progress_of_rows, reporting_to
from jupyter_llm.common.row_results import RowError
from jupyter_llm.common.texts import Texts
from jupyter_llm.decoding.sampling import log_softmax
from jupyter_llm.errors import PromptError, SettingError
from jupyter_llm.labelling.scorers.base import LabelScores, Logprobs
from jupyter_llm.runtime.scoring import ChoiceScores, ScoringPrompt
from jupyter_llm.settings.declared import STRUCTURED_OUTPUTS

BUDGET_ADVICE = "budget=400 would have the chat model read only 400 rows"
# These say nothing about any label, so what a model makes of them is its prior (contextual calibration).
_CONTENT_FREE_TEXTS = (
    "N/A",
    "",
    "[MASK]",
    "Hello.",
    "I have a question.",
    "This is a text.",
    "It happened on Tuesday.",
    "What about it?",
)


class ContinuationScorer:
    def __init__(
        self,
        model: Model,
        prompt_of: Callable[[Texts], ScoringPrompt],
        continuations: list[str],
        settings: Mapping[str, Any],
    ) -> None:
        self._settings = table_settings(settings)
        if wrong := [name for name in (*STRUCTURED_OUTPUTS, "tools", "think", "prefill") if self._settings.get(name)]:
            raise SettingError(f"{wrong[0]} does not apply here, as the labels are the answer. Leave it out.")
        self._model, self._prompt_of, self._continuations = model, prompt_of, continuations

    def raw_logprobs(self, made_up_rows: list[Texts]) -> Logprobs:
        """A matrix of rows by continuations, for the few rows of our own from which a prior is estimated."""
        found: dict[int, ChoiceScores] = {}
        with reporting_to(BufferedReporter()):  # The real rows will give the same notices.
            self._run(made_up_rows, found.__setitem__)
        if error := next((scores.error for scores in found.values() if scores.error), None):
            raise PromptError(error)  # If these short rows do not fit, no row will.
        return np.array([found[position].logprobs for position in range(len(made_up_rows))])

    def content_free_prior(self, fields: int = 1) -> Logprobs:
        logprobs: Any = self.raw_logprobs([(text,) * fields for text in _CONTENT_FREE_TEXTS])
        return np.asarray(np.logaddexp.reduce(log_softmax(logprobs), axis=0))

    def score_rows(
        self,
        rows: list[Texts],
        biases_of: Callable[[Texts], Logprobs],
        weight: float = 1,
        activity: str = "Classifying",
        advice: str = BUDGET_ADVICE,
    ) -> list[LabelScores]:
        """A label's logit is its continuation's log-probability times `weight`, plus its bias for that row.

        A continuation whose bias is -inf is not computed. A label with no continuation has its bias as its logit.
        `activity` and `advice` are for the progress bar.
        """
        # One call to the model computes one set of continuations, so the rows are grouped by theirs.
        by_subset = collections.defaultdict[tuple[int, ...], list[list[int]]](list)
        for copies in equal_rows(rows, self._settings):
            is_computed = np.isfinite(biases_of(rows[copies[0]])[: len(self._continuations)])
            by_subset[tuple(np.flatnonzero(is_computed).tolist())].append(copies)

        scores = [LabelScores(None)] * len(rows)
        with progress_of_rows(activity, len(rows), advice, self._settings["cache"]) as advance:

            def receive(among: tuple[int, ...], position: int, found: ChoiceScores) -> None:
                copies = by_subset[among][position]
                score = _as_score(found, among, biases_of(rows[copies[0]]), weight)
                for row in copies:
                    scores[row] = score
                advance(len(copies))

            for among, groups in by_subset.items():
                self._run([rows[copies[0]] for copies in groups], partial(receive, among), among)
        if not rows:
            self._run([], lambda *_: None)  # This still checks the settings and the continuations.
        return scores

    def _run(
        self, rows: list[Texts], receive: Callable[[int, ChoiceScores], object], among: tuple[int, ...] | None = None
    ) -> None:
        prompts, template = map(self._prompt_of, rows), prefix_probe(self._prompt_of, rows)
        score_choices(self._model, prompts, self._continuations, self._settings, receive, template, among)


def _as_score(found: ChoiceScores, among: tuple[int, ...], biases: Logprobs, weight: float) -> LabelScores:
    if found.error is not None:
        return LabelScores(None, error=RowError.of_prompt(found.error))
    logits = biases.astype(np.float64)
    logits[list(among)] += weight * found.logprobs
    return LabelScores(logits - np.logaddexp.reduce(logits), found.sampler.choose(logits.astype(np.float32)))
