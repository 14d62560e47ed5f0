"""`classify` and `sentiment`."""

import collections
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from jupyter_llm.api.model import Model
from jupyter_llm.classifiers.vectors import Vectorizer, find_embedder
from jupyter_llm.common.reporting import reporter
from jupyter_llm.errors import ModelError
from jupyter_llm.frames.column_types import ColumnType
from jupyter_llm.frames.inputs import RowReader, Texts
from jupyter_llm.frames.labelling.chooser import Choice
from jupyter_llm.frames.labelling.labellers import ByShortlist, ByVectors, ByWords, Labeller, Task
from jupyter_llm.frames.operation import Operation, RowResult, Share
from jupyter_llm.frames.rows import table_settings
from jupyter_llm.labelling.hashes import describe_examples
from jupyter_llm.labelling.labels import Chances, Labels
from jupyter_llm.runtime.scoring import ScoringPrompt

_FEWEST_TO_JUDGE = 20
_NEARLY_EVERYWHERE = 0.75


class Classify(Operation):
    kinds = ("chat", "embedding")
    stores_vectors = True
    _labeller: Labeller

    def __init__(
        self,
        reader: RowReader,
        labels: Labels,
        examples: list[tuple[str, Chances]],
        calibrate: bool,
        each_label: bool,
        into: str,
        embedder: Model | str | None,
        settings: Mapping[str, Any],
    ) -> None:
        super().__init__(reader, label_columns(labels, each_label, into), into, settings)
        self.task = Task(labels, examples, calibrate, self.options.instructions)
        self._each_label, self._embedder = each_label, embedder

    def prepare(self, model: Model, share: Share) -> None:
        given, self._embedder = self._embedder, None  # An operation holds no model.
        if not self.uses_settings(model):
            cache = table_settings({"cache": self.settings.pop("cache", None)})["cache"]
            self._labeller = ByVectors(self.task, Vectorizer(self.settings, cache), model)
        elif self.task.fits_a_prompt(model) or not (embedder := _for_shortlists(given)):
            self._labeller = ByWords(self.task)
        else:
            vectorizer = Vectorizer(cache=table_settings(self.settings)["cache"])
            self._labeller = ByShortlist(self.task, ByVectors(self.task, vectorizer, embedder), share(embedder))

    def prompt(self, texts: Texts) -> ScoringPrompt:
        return self._labeller.prompt(texts)

    def recorded_prompt(self, texts: Texts) -> ScoringPrompt:
        return self._labeller.prompt(texts, hide_examples=True)

    def arguments(self) -> dict[str, Any]:
        examples = [(text, self.task.written(chances)) for text, chances in self.task.examples]
        own = describe_examples(examples) | {"calibrate": self.task.calibrate}
        if isinstance(self._labeller, ByShortlist):
            own["shortlisted_by"] = self._labeller.by_vectors.source
        return label_arguments(self.task.labels) | own

    def choose(self, model: Model, rows: list[Texts]) -> list[Choice]:
        return self._labeller.label(model, rows, self.settings)

    def process_rows(self, model: Model, rows: list[Texts]) -> list[RowResult]:
        choices = self.choose(model, rows)
        # Equal rows share one choice, and so one result.
        result = functools.partial(label_result, self.task.labels, self._each_label)
        results = {key: result(choice) for key, choice in {id(each): each for each in choices}.items()}
        if not self.task.labels.multi:
            _report_collapse(self.task.labels, [each.values for each in results.values() if each.values])
        return [results[id(choice)] for choice in choices]


def label_columns(labels: Labels, each_label: bool, into: str) -> list[tuple[str, ColumnType]]:
    kind = {str: "string", int: "int", bool: "bool"}[type(labels.values[0])]
    numbers = [f"{into}_confidence", *(f"{into}_{name}" for name in labels.names if each_label)]
    return [(into, [kind] if labels.multi else kind), *((name, "float") for name in numbers)]


def label_result(labels: Labels, each_label: bool, choice: Choice) -> RowResult:
    if choice.chances is None:
        return RowResult(None, choice.error)
    if labels.multi:
        values = [labels.chosen(choice.chances), float(labels.confidence(choice.chances))]
    else:
        values = [labels.values[choice.chosen], float(choice.chances[choice.chosen])]
    return RowResult([*values, *choice.chances.tolist()] if each_label else values, choice.error)


def label_arguments(labels: Labels) -> dict[str, Any]:
    arguments: dict[str, Any] = {"labels": dict(zip(labels.names, labels.descriptions, strict=True))}
    return arguments | ({"multi": True} if labels.multi else {"other": labels.values[-1]} if labels.has_other else {})


def _for_shortlists(given: Model | str | None) -> Model | None:
    try:
        embedder = find_embedder(given)
    except ModelError as error:
        if given is not None:
            raise
        reporter().notice(f"All labels and examples go into one prompt, as no embedding model can pick some: {error}")
        return None
    reporter().notice(
        f"There are too many labels or examples for one prompt, so {embedder.info.source} picks those for each row."
    )
    return embedder


def _report_collapse(labels: Labels, found: list[Any]) -> None:
    """`found` begins each different text's values with its label and confidence."""
    if len(found) < _FEWEST_TO_JUDGE or len(labels) < 2:
        return
    ((label, count),) = collections.Counter(values[0] for values in found).most_common(1)
    confidence = np.mean([values[1] for values in found if values[0] == label])
    half_way_to_sure = (1 + 1 / len(labels)) / 2
    if count >= _NEARLY_EVERYWHERE * len(found) and confidence < half_way_to_sure:
        reporter().notice(
            f"{count / len(found):.0%} of the texts got the label {label!r}, at a mean confidence of only "
            f"{confidence:.2f}, so the model may not tell these labels apart. Check a sample with review. Plainer "
            "label names, examples=, an embedding model or a larger chat model may help."
        )
