"""A chat model's log-probabilities of a few continuations after each row's prompt. The chat scorers are built on it."""

import collections
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from jupyter_llm.api.batch import can_read, score_choices
from jupyter_llm.api.model import Model
from jupyter_llm.api.rows import prefix_probe, table_settings
from jupyter_llm.common.reporting import BufferedReporter, progress_of_rows, reporting_to
from jupyter_llm.common.row_results import RowError, RowWarning
from jupyter_llm.common.texts import Texts
from jupyter_llm.decoding.sampling import log_softmax
from jupyter_llm.errors import PromptError, SettingError
from jupyter_llm.labelling.scorers.base import Logits, Mask, Scores
from jupyter_llm.runtime.scoring import ChoiceScores, ScoringPrompt
from jupyter_llm.settings.declared import STRUCTURED_OUTPUTS

BUDGET_ADVICE = "budget=400 would have the chat model read only 400 rows"
_SPELT_IN_BYTES = RowWarning(
    "unreadable",
    "The chat model has no tokens for most of this text, so this is a guess. Load one that knows its script.",
)
_IMPOSSIBLE, _MOST_LEAD = -1e4, 0.2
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

    def raw_logprobs(self, made_up_rows: list[Texts]) -> Logits:
        """A matrix of rows by continuations, for the few rows of our own from which a prior is estimated."""
        found: dict[int, ChoiceScores] = {}
        with reporting_to(BufferedReporter()):  # The real rows will give the same notices.
            self._run(made_up_rows, found.__setitem__)
        if error := next((scores.error for scores in found.values() if scores.error), None):
            raise PromptError(error)  # If these short rows do not fit, no row will.
        return np.array([found[position].logprobs for position in range(len(made_up_rows))])

    def content_free_prior(self) -> Logits:
        logprobs: Any = self.raw_logprobs([(text,) for text in _CONTENT_FREE_TEXTS])
        return np.asarray(np.logaddexp.reduce(log_softmax(logprobs), axis=0))

    def score(self, rows: list[Texts], wanted: Mask, activity: str, advice: str) -> Scores:
        """A column for each continuation. Those past the end of `wanted` are always computed."""
        count = len(self._continuations)
        # One call to the model computes one set of continuations, so the rows are grouped by theirs.
        by_subset = collections.defaultdict[tuple[int, ...], list[int]](list)
        for row in np.flatnonzero(wanted.any(axis=1)).tolist():
            by_subset[(*np.flatnonzero(wanted[row, :count]).tolist(), *range(wanted.shape[1], count))].append(row)

        scores, total = Scores(np.full((len(rows), count), np.nan)), sum(map(len, by_subset.values()))
        with progress_of_rows(activity, total, advice, self._settings["cache"]) as advance:

            def receive(among: tuple[int, ...], position: int, found: ChoiceScores) -> None:
                row = by_subset[among][position]
                if found.error is not None:
                    scores.errors[row] = RowError.of_prompt(found.error)
                else:
                    scores.logits[row, among] = found.logprobs.clip(_IMPOSSIBLE)
                    if self._settings["temperature"]:
                        scores.samplers[row] = found.sampler
                advance(1)

            for among, numbers in by_subset.items():
                self._run([rows[row] for row in numbers], partial(receive, among), among)
        if not rows:
            self._run([], lambda *_: None)  # This still checks the settings and the continuations.
        return scores

    def with_doubts(self, rows: list[Texts], scores: Scores) -> Scores:
        """Some chat models know a script that they spell in bytes. So they keep their say, but cannot be sure."""
        for row, is_read in enumerate(can_read(self._model, [" ".join(row) for row in rows])):
            if not is_read and row not in scores.errors:
                scores.logits[row] /= max(1, np.fmax.reduce(abs(scores.logits[row])) / _MOST_LEAD)
                scores.warnings[row] = (_SPELT_IN_BYTES,)
        scores.logits[list(scores.errors)] = np.nan
        return scores

    def _run(
        self, rows: list[Texts], receive: Callable[[int, ChoiceScores], object], among: tuple[int, ...] | None = None
    ) -> None:
        prompts, template = map(self._prompt_of, rows), prefix_probe(self._prompt_of, rows)
        score_choices(self._model, prompts, self._continuations, self._settings, receive, template, among)
