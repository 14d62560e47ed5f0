"""What distillation gives, and labelling with it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from jupyter_llm.api.batch import UNREADABLE
from jupyter_llm.api.model import Model
from jupyter_llm.api.probes import Probes
from jupyter_llm.common.row_results import EXAMPLE, RowError, Warnings
from jupyter_llm.common.texts import Texts
from jupyter_llm.engines.encoder import Vectors
from jupyter_llm.labelling.distillation.report import Report
from jupyter_llm.labelling.hashes import digest
from jupyter_llm.labelling.labels import Labels, Probs
from jupyter_llm.labelling.linear import LinearHead
from jupyter_llm.labelling.predictions import Prediction
from jupyter_llm.labelling.vectors import Vectorizer, as_one_text

_UNREADABLE = RowError("unreadable", UNREADABLE.message)


@dataclass(frozen=True)
class Student:
    """All of a taught classifier but its embedding model."""

    labels: Labels
    head: LinearHead
    answers: Mapping[str, Probs]
    """The teacher's answers and the user's examples, by the `digest` of their texts."""
    example_digests: frozenset[str]
    """Which of the answers are the user's."""
    embed_options: Mapping[str, Any]
    probes: Probes
    """They identify the embedding model."""
    report: Report
    teacher_provenance: Mapping[str, Any]

    def vectorizer(self, model: Model, cache: bool | None = False) -> Vectorizer:
        return Vectorizer.from_options(model, {"long": "mean", **self.embed_options, "cache": cache})

    def was_given(self, row: Texts) -> bool:
        """Whether the row's label is the teacher's or the user's, and not a prediction."""
        return digest(as_one_text(row)) in self.answers


class Embedded(NamedTuple):
    """Different texts, with their vectors and warnings."""

    texts: list[str]
    vectors: Vectors
    warnings: list[Warnings]


class StudentPredictor:
    """`embedded` holds the vectors that distillation has just computed, so that they are not computed twice."""

    def __init__(self, student: Student, vectorizer: Vectorizer, embedded: Embedded | None = None) -> None:
        self.models, self.labels = [vectorizer.model], student.labels
        self._student, self._vectorizer, self._embedded = student, vectorizer, embedded

    def predict_rows(self, rows: list[Texts]) -> list[Prediction]:
        texts, embedded = list(dict.fromkeys(map(as_one_text, rows))), self._embedded
        if embedded is None or not set(texts) <= set(embedded.texts):
            embedded = Embedded(texts, *self._vectorizer.rows(texts))
        predicted, scores = self._student.head.predict_proba(embedded.vectors), {}
        for text, probs, warnings in zip(embedded.texts, predicted, embedded.warnings, strict=True):
            if (key := digest(text)) in self._student.answers:
                probs, warnings = self._student.answers[key], (EXAMPLE,) if key in self._student.example_digests else ()
            is_read = UNREADABLE not in warnings
            scores[text] = Prediction(probs, warnings) if is_read else Prediction(None, error=_UNREADABLE)
        return [scores[as_one_text(row)] for row in rows]
