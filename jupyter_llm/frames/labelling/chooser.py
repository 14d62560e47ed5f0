"""Picking one of a few endings for each row, by their probabilities."""

import collections
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jupyter_llm.api.batch import score_choices
from jupyter_llm.api.model import Model
from jupyter_llm.common.reporting import BufferedReporter, progress_of_rows, reporting_to
from jupyter_llm.decoding.sampling import log_softmax
from jupyter_llm.errors import PromptError, SettingError
from jupyter_llm.frames.inputs import Texts
from jupyter_llm.frames.rows import groups_of, table_settings, template_of
from jupyter_llm.labelling.labels import Chances
from jupyter_llm.runtime.scoring import ChoiceScores, ScoringPrompt
from jupyter_llm.settings.declared import STRUCTURED_OUTPUTS

Scores = NDArray[np.float64]

# Whatever label a model gives these shows its prior, and nothing about the text.
_EMPTY_TEXTS = (
    "N/A",
    "",
    "[MASK]",
    "Hello.",
    "I have a question.",
    "This is a text.",
    "It happened on Tuesday.",
    "What about it?",
)
BUDGET_ADVICE = "budget=400 would have the chat model read only 400 rows"


class Choice(NamedTuple):
    """A row that could not be read has no chances."""

    chosen: int
    chances: Chances | None
    error: str | None = None


class Chooser:
    """A row's probabilities never depend on the other rows."""

    def __init__(
        self, model: Model, prompt_of: Callable[[Texts], ScoringPrompt], endings: list[str], given: Mapping[str, Any]
    ) -> None:
        self._settings = table_settings(given)
        if wrong := [name for name in (*STRUCTURED_OUTPUTS, "tools", "think", "prefill") if self._settings.get(name)]:
            raise SettingError(f"{wrong[0]} does not apply here, as the labels are the answer. Leave it out.")
        self._model, self._prompt_of, self._endings = model, prompt_of, endings

    def scores_of(self, made_up: list[Texts]) -> Scores:
        """Each ending's log-probability after each of a few rows of our own."""
        found: dict[int, ChoiceScores] = {}
        with reporting_to(BufferedReporter()):  # The real rows will give the same notices.
            self._score(made_up, found.__setitem__, None)
        if error := next((scores.error for scores in found.values() if scores.error), None):
            raise PromptError(error)  # If these do not fit, no row will.
        return np.array([found[position].logprobs for position in range(len(made_up))])

    def prior_of_empty_texts(self, fields: int = 1) -> Scores:
        logprobs: Any = self.scores_of([(text,) * fields for text in _EMPTY_TEXTS])
        return np.asarray(np.logaddexp.reduce(log_softmax(logprobs), axis=0))

    def choose(
        self,
        rows: list[Texts],
        offsets_of: Callable[[Texts], Scores],
        label: str,
        weight: float = 1,
        advice: str = BUDGET_ADVICE,
    ) -> list[Choice]:
        """An ending's score is its log-probability times `weight`, plus its offset. One of -inf is not read.

        An offset past the last ending is the whole score of one more choice.
        """
        asked = collections.defaultdict[tuple[int, ...], list[list[int]]](list)
        for numbers in groups_of(rows, self._settings):
            asked[
                tuple(np.flatnonzero(np.isfinite(offsets_of(rows[numbers[0]])[: len(self._endings)])).tolist())
            ].append(numbers)
        choices = [Choice(0, None)] * len(rows)
        with progress_of_rows(label, len(rows), advice, self._settings["cache"]) as advance:

            def choose_among(among: tuple[int, ...], groups: list[list[int]]) -> None:
                def receive(position: int, found: ChoiceScores) -> None:
                    choice = Choice(0, None, found.error)
                    if found.error is None:
                        scores: Any = offsets_of(rows[groups[position][0]]).astype(np.float64)
                        scores[list(among)] += weight * found.logprobs
                        chances = np.exp(scores - np.logaddexp.reduce(scores))
                        choice = Choice(found.sampler.choose(scores.astype(np.float32)), chances)
                    for number in groups[position]:
                        choices[number] = choice
                    advance(len(groups[position]))

                self._score([rows[numbers[0]] for numbers in groups], receive, among)

            for among, groups in asked.items():
                choose_among(among, groups)
        if not rows:
            self._score([], lambda *_: None, None)  # It still checks the settings and the endings.
        return choices

    def _score(
        self, rows: list[Texts], receive: Callable[[int, ChoiceScores], object], among: tuple[int, ...] | None
    ) -> None:
        prompts, template = map(self._prompt_of, rows), template_of(self._prompt_of, rows)
        score_choices(self._model, prompts, self._endings, self._settings, receive, template, among)
