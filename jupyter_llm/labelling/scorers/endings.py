"""A chat model's log-probabilities of a few endings after each row's prompt. The chat scorers are built on it."""

import collections
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from jupyter_llm.api.batch import score_choices
from jupyter_llm.api.model import Model
from jupyter_llm.api.rows import equal_rows, table_settings, template_of
from jupyter_llm.common.reporting import BufferedReporter, progress_of_rows, reporting_to
from jupyter_llm.common.row_results import RowError
from jupyter_llm.common.texts import Texts
from jupyter_llm.decoding.sampling import log_softmax
from jupyter_llm.errors import PromptError, SettingError
from jupyter_llm.labelling.scorers.base import Logprobs, Score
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


class Endings:
    def __init__(
        self, model: Model, prompt_of: Callable[[Texts], ScoringPrompt], endings: list[str], settings: Mapping[str, Any]
    ) -> None:
        self._settings = table_settings(settings)
        if wrong := [name for name in (*STRUCTURED_OUTPUTS, "tools", "think", "prefill") if self._settings.get(name)]:
            raise SettingError(f"{wrong[0]} does not apply here, as the labels are the answer. Leave it out.")
        self._model, self._prompt_of, self._endings = model, prompt_of, endings

    def raw_logprobs(self, made_up_rows: list[Texts]) -> Logprobs:
        """A matrix of rows by endings, for the few rows of our own from which a prior is estimated."""
        found: dict[int, ChoiceScores] = {}
        with reporting_to(BufferedReporter()):  # The real rows will give the same notices.
            self._run(made_up_rows, found.__setitem__)
        if error := next((scores.error for scores in found.values() if scores.error), None):
            raise PromptError(error)  # If these short rows do not fit, no row will.
        return np.array([found[position].logprobs for position in range(len(made_up_rows))])

    def content_free_prior(self, fields: int = 1) -> Logprobs:
        logprobs: Any = self.raw_logprobs([(text,) * fields for text in _CONTENT_FREE_TEXTS])
        return np.asarray(np.logaddexp.reduce(log_softmax(logprobs), axis=0))

    def score(
        self,
        rows: list[Texts],
        biases_of: Callable[[Texts], Logprobs],
        weight: float = 1,
        activity: str = "Classifying",
        advice: str = BUDGET_ADVICE,
    ) -> list[Score]:
        """A label's logit is its ending's log-probability times `weight`, plus its bias for that row.

        An ending whose bias is -inf is not computed. A label that has a bias and no ending has that bias as its logit.
        `activity` and `advice` are for the progress bar.
        """
        # One call to the model computes one set of endings, so the rows are grouped by theirs.
        by_endings = collections.defaultdict[tuple[int, ...], list[list[int]]](list)
        for copies in equal_rows(rows, self._settings):
            is_computed = np.isfinite(biases_of(rows[copies[0]])[: len(self._endings)])
            by_endings[tuple(np.flatnonzero(is_computed).tolist())].append(copies)

        scores = [Score(None)] * len(rows)
        with progress_of_rows(activity, len(rows), advice, self._settings["cache"]) as advance:

            def receive(among: tuple[int, ...], position: int, found: ChoiceScores) -> None:
                copies = by_endings[among][position]
                score = _as_score(found, among, biases_of(rows[copies[0]]), weight)
                for row in copies:
                    scores[row] = score
                advance(len(copies))

            for among, groups in by_endings.items():
                self._run([rows[copies[0]] for copies in groups], partial(receive, among), among)
        if not rows:
            self._run([], lambda *_: None)  # This still checks the settings and the endings.
        return scores

    def _run(
        self, rows: list[Texts], receive: Callable[[int, ChoiceScores], object], among: tuple[int, ...] | None = None
    ) -> None:
        prompts, template = map(self._prompt_of, rows), template_of(self._prompt_of, rows)
        score_choices(self._model, prompts, self._endings, self._settings, receive, template, among)


def _as_score(found: ChoiceScores, among: tuple[int, ...], biases: Logprobs, weight: float) -> Score:
    if found.error is not None:
        return Score(None, error=RowError.of_prompt(found.error))
    logits = biases.astype(np.float64)
    logits[list(among)] += weight * found.logprobs
    return Score(logits - np.logaddexp.reduce(logits), found.sampler.choose(logits.astype(np.float32)))
