"""The ways to label rows: by a chat model's words, by vectors, or by a chat model among what the vectors shortlist."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from jupyter_llm.api.batch import count_tokens
from jupyter_llm.api.model import Model
from jupyter_llm.classifiers.student import Known, fit_student
from jupyter_llm.classifiers.vectors import Vectorizer
from jupyter_llm.decoding.filters import top_k
from jupyter_llm.engines.encoder import Vectors
from jupyter_llm.frames.inputs import Texts
from jupyter_llm.frames.labelling.chooser import Choice, Chooser, Scores
from jupyter_llm.frames.labelling.prompts import LabelPrompt, QuotedLabelPrompt, asks_in_quotes
from jupyter_llm.labelling.labels import Chances, Labels
from jupyter_llm.runtime.scoring import ScoringPrompt

MOST_LISTED, MOST_SHOWN = 24, 64
"""The most labels, and examples, that go into every row's prompt."""
_SHORTLISTED, _NEAREST_EXAMPLES = 5, 4
# Beside the vectors' log-probabilities, the chat model's count so much.
_CHAT_WEIGHT = 0.25
# Of several labels, one is given if it is this likely beside the best one, and likelier than none.
_RUNNER_UP = 0.25
_NONE = "none of these"
_STAND_IN = (("{example}", "{label}"),)


@dataclass(frozen=True)
class Task:
    labels: Labels
    examples: list[tuple[str, Chances]]
    calibrate: bool = True
    instructions: str | None = None

    def fits_a_prompt(self, model: Model) -> bool:
        if len(self.labels) > MOST_LISTED or len(self.examples) > MOST_SHOWN:
            return False
        return sum(count_tokens(model, text) + 12 for text, _ in self.examples) < 0.75 * model.info.n_ctx

    def known(self, vectorizer: Vectorizer, embedder: Model) -> Known:
        chances = np.array([each for _, each in self.examples]).reshape(-1, len(self.labels))
        return Known(vectorizer.quietly(embedder, [text for text, _ in self.examples]), chances, np.ones(len(chances)))

    def written(self, chances: Chances) -> str:
        """An example's label as a prompt shows it."""
        return ", ".join(self.labels.names[each] for each in np.flatnonzero(chances)) or _NONE

    @property
    def asked(self) -> Labels:
        """The labels that a chat model chooses among. With `multi`, one more stands for the empty list."""
        labels = self.labels
        if not labels.multi:
            return labels
        return dataclasses.replace(
            labels, values=(*labels.names, _NONE), descriptions=(*labels.descriptions, ""), multi=False, has_other=True
        )


class Labeller(Protocol):
    def label(self, model: Model, rows: list[Texts], settings: Mapping[str, Any]) -> list[Choice]: ...

    def prompt(self, texts: Texts, hide_examples: bool = False) -> ScoringPrompt: ...


class ByVectors:
    def __init__(self, task: Task, vectorizer: Vectorizer, embedder: Model) -> None:
        self.vectorizer, self.known = vectorizer, task.known(vectorizer, embedder)
        self.source = embedder.info.source
        self.student = fit_student(task.labels, vectorizer.labels(embedder, task.labels), self.known)

    def label(self, model: Model, rows: list[Texts], _settings: Mapping[str, Any]) -> list[Choice]:
        texts = list(dict.fromkeys(text for (text,) in rows))
        vectors, notes = self.vectorizer.rows(model, texts)
        found = zip(texts, self.student.predict_proba(vectors), notes, strict=True)
        choices = {text: Choice(int(chances.argmax()), chances, note) for text, chances, note in found}
        return [choices[text] for (text,) in rows]

    def prompt(self, texts: Texts, hide_examples: bool = False) -> ScoringPrompt:
        raise NotImplementedError


class ByWords:
    def __init__(self, task: Task) -> None:
        examples = [(text, task.written(chances)) for text, chances in task.examples]
        form = QuotedLabelPrompt if asks_in_quotes(examples) and not task.labels.multi else LabelPrompt
        self._task, self._form = task, form(task.asked, examples, task.instructions, task.calibrate)
        self._prior: Scores | None = None if task.calibrate else np.zeros(len(task.asked))

    def label(self, model: Model, rows: list[Texts], settings: Mapping[str, Any]) -> list[Choice]:
        chooser = Chooser(model, self.prompt, self._form.endings, settings)
        if self._prior is None:
            self._prior = self._form.prior(chooser)
        weight = self._form.weight
        offsets = -weight * self._prior
        choices = chooser.choose(rows, lambda _texts: offsets, "Classifying", weight)
        if not self._task.labels.multi:
            return choices
        return [each if each.chances is None else each._replace(chances=_each_alone(each.chances)) for each in choices]

    def prompt(self, texts: Texts, hide_examples: bool = False) -> ScoringPrompt:
        return self._form.of(texts[0], _STAND_IN if hide_examples and self._task.examples else ())


class ByShortlist:
    """For labels or examples that no prompt can hold. Both models' probabilities count."""

    def __init__(self, task: Task, by_vectors: ByVectors, embedder: Callable[[], Model]) -> None:
        self._task, self.by_vectors, self._embedder = task, by_vectors, embedder
        # A row's own examples would make its prior its own, so with those there is none.
        has_prior = task.calibrate and not task.examples
        self._form = LabelPrompt(task.asked, (), task.instructions, has_prior, lists_labels=False)
        self._prior: Scores | None = None if has_prior else np.zeros(len(task.asked))
        self._vectors: dict[str, Vectors] = {}

    def label(self, model: Model, rows: list[Texts], settings: Mapping[str, Any]) -> list[Choice]:
        chooser, is_multi = Chooser(model, self.prompt, self._form.endings, settings), self._task.labels.multi
        if self._prior is None:
            self._prior = self._form.prior(chooser)
        texts = list(dict.fromkeys(text for (text,) in rows))
        vectors, _ = self.by_vectors.vectorizer.rows(self._embedder(), texts)
        self._vectors = dict(zip(texts, vectors, strict=True))
        chances = dict(zip(texts, self.by_vectors.student.predict_proba(vectors).clip(1e-9, 1 - 1e-9), strict=True))
        prior = _CHAT_WEIGHT * self._prior

        def offsets_of(row: Texts) -> Scores:
            best, offsets = top_k(chances[row[0]], _SHORTLISTED), np.full(len(prior), -np.inf)
            offsets[best] = 0 if is_multi else np.log(chances[row[0]][best])
            return np.asarray(offsets - prior)

        choices = chooser.choose(rows, offsets_of, "Classifying", _CHAT_WEIGHT)
        self._vectors = {}
        merge = _reweighted if is_multi else _with_the_rest
        return [merge(choice, chances[text]) for choice, (text,) in zip(choices, rows, strict=True)]

    def prompt(self, texts: Texts, hide_examples: bool = False) -> ScoringPrompt:
        task, (text,) = self._task, texts
        if not task.examples or hide_examples:
            return self._form.of(text, _STAND_IN if task.examples else ())
        vector = self._vectors.get(text)
        if vector is None:
            vector = self.by_vectors.vectorizer.quietly(self._embedder(), [text])[0]
        nearest_last = top_k(self.by_vectors.known.vectors @ vector, _NEAREST_EXAMPLES)[::-1]
        examples = (task.examples[each] for each in nearest_last)
        return self._form.of(text, [(example, task.written(chances)) for example, chances in examples])


def _each_alone(chances: Chances) -> Chances:
    """From a choice among the labels and none, each label's probability of being in the list."""
    labels, bar = chances[:-1], max(chances[-1], _RUNNER_UP * chances[:-1].max())
    return np.asarray(labels / (labels + bar))


def _with_the_rest(choice: Choice, by_vectors: Chances) -> Choice:
    """The labels that were not shortlisted keep their probabilities, or the chosen one would seem surer than it is."""
    if choice.chances is None:
        return choice
    rest = np.where(choice.chances > 0, 0, by_vectors)
    return choice._replace(chances=rest + (1 - rest.sum()) * choice.chances)


def _reweighted(choice: Choice, by_vectors: Chances) -> Choice:
    """Each shortlisted label's odds, times how much more the chat model likes it than the typical one of them."""
    if choice.chances is None:
        return choice
    liking = choice.chances[:-1]
    factors = np.where(liking > 0, liking / np.exp(np.log(liking[liking > 0]).mean()), 1)
    odds = by_vectors / (1 - by_vectors) * factors
    return choice._replace(chances=odds / (1 + odds))
