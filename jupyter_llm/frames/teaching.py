"""Teaching from a frame: its texts to a `Classifier`, with the notices on the way."""

import collections
import math
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from jupyter_llm.api import registry
from jupyter_llm.api.model import Model
from jupyter_llm.api.probes import probes_of
from jupyter_llm.classifiers.classifier import Classifier
from jupyter_llm.classifiers.report import Report
from jupyter_llm.classifiers.saved_classifiers import Learnt
from jupyter_llm.classifiers.teaching import USUAL_BUDGET, Teaching
from jupyter_llm.classifiers.vectors import Vectorizer, find_embedder
from jupyter_llm.common.reporting import (
    IntoOneBar,
    WithoutProgress,
    format_seconds,
    reporter,
    reporting_to,
    showing_progress,
)
from jupyter_llm.errors import PromptError, SettingError
from jupyter_llm.frames import provenance
from jupyter_llm.frames.backends import spark
from jupyter_llm.frames.inputs import Texts
from jupyter_llm.frames.operation import in_this_process
from jupyter_llm.frames.ops.classify import Classify
from jupyter_llm.frames.ops.filter import Filter
from jupyter_llm.frames.ops.predict import Embedded, embedded_text
from jupyter_llm.frames.rows import table_settings
from jupyter_llm.frames.tables import table_of
from jupyter_llm.labelling.hashes import digest
from jupyter_llm.labelling.labels import Chances

Teachable = Classify | Filter

SPARK_SAMPLE = 20_000
# On the one bar, a row that the teacher reads takes so many steps, and one that is embedded takes one.
_STEPS_OF_A_TEACHER_ROW = 30
_ROWS_AT_ONCE = 32
_FEWEST_TO_JUDGE, _LOWEST_AGREEMENT = 20, 0.7
# MiniLM missed 6 to 15% of such rows on tone, and under 1% on topics and intents.
_MOST_SURE_ROWS_MISSED, _FEWEST_MISSES = 0.04, 5


@dataclass(frozen=True)
class Lesson:
    """The arguments that every way to teach takes."""

    budget: int | None
    agreement: float | None
    embedder: Model | str | None
    seed: int = 0

    def __post_init__(self) -> None:
        for name, value in (("budget", 0 if self.budget is None else self.budget), ("seed", self.seed)):
            if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < 0:
                raise SettingError(f"{name} is a whole number, 0 or more, not {value!r}.")
        if self.agreement is not None and not (isinstance(self.agreement, float) and 0 < self.agreement < 1):
            raise SettingError(f"agreement is a share between 0 and 1, such as 0.95, not {self.agreement!r}.")

    @property
    def is_asked_for(self) -> bool:
        return self.budget is not None or self.agreement is not None


def teach(frame: Any, operation: Teachable, given: Model | str | None, lesson: Lesson) -> tuple[Classifier, Embedded]:
    model = registry.find(given, "chat")
    if model.info.kind != "chat":
        raise SettingError(
            f"The teacher is a chat model, and {model.info.source} only embeds. "
            "Give it as embedder=, or use classify with no budget or agreement."
        )
    embedder = find_embedder(lesson.embedder)
    with registry.in_use([model, embedder]), showing_progress(operation.options.progress):
        return _Run(frame, operation, model, embedder, lesson).finish()


class _Run:
    def __init__(self, frame: Any, operation: Teachable, model: Model, embedder: Model, lesson: Lesson) -> None:
        self._operation, self._model, self._embedder, self._lesson = operation, model, embedder, lesson
        self._started, self._teacher_seconds, self._failures = time.monotonic(), 0.0, list[str]()
        table, columns = table_of(frame), operation.reader.columns
        if table is None:
            inputs, weights = spark.sample_inputs(frame, columns, SPARK_SAMPLE, lesson.seed)
        else:
            inputs, weights = list(map(table.values, columns)), [1] * len(frame)
        self._copies, rows = collections.Counter[str](), dict[str, Texts]()
        for position, texts in operation.readable_rows(inputs):
            self._copies[embedded_text(texts)] += weights[position]
            rows[embedded_text(texts)] = texts
        if not rows:
            raise PromptError("No row has a text, so there is nothing to teach from.")
        # Sorted, so that the rows' order does not matter. A user's examples come last, as the teacher skips them.
        self._examples = dict(operation.task.examples)
        self._texts = sorted(rows, key=lambda text: (text in self._examples, text))
        self._rows = [rows[text] for text in self._texts if text not in self._examples]
        self._vectorizer = Vectorizer(cache=table_settings(operation.settings)["cache"])

    def finish(self) -> tuple[Classifier, Embedded]:
        operation, lesson, task = self._operation, self._lesson, self._operation.task
        budget = USUAL_BUDGET if lesson.budget is None else lesson.budget
        budget = min(budget, len(self._rows), budget if lesson.agreement is None else USUAL_BUDGET)
        operation.prepare(self._model, in_this_process)
        steps = len(self._texts) + _STEPS_OF_A_TEACHER_ROW * budget
        with reporter().progress("Teaching", steps, "step") as self._advance:
            with reporting_to(IntoOneBar(reporter(), self._advance)):
                vectors, notes = self._vectorizer.rows(self._embedder, self._texts)
            known, words = task.known(self._vectorizer, self._embedder), self._label_vectors()
            teaching = Teaching(
                task.labels,
                words,
                known,
                vectors[: len(self._rows)],
                self._teacher,
                lesson.seed,
                [self._copies[text] for text in self._texts[: len(self._rows)]],
            )
            teaching.spend(budget)
            self._advance(_STEPS_OF_A_TEACHER_ROW * (budget - teaching.rows_read))
        warning = _weakness(teaching) if lesson.agreement is None else self._reach(teaching, lesson.agreement)
        if self._failures and not teaching.answers:
            raise PromptError(f"The teacher could read none of its rows. The first: {self._failures[0]}")
        if self._failures:
            reporter().notice(
                f"The teacher could not read {len(self._failures):,} rows. The first: {self._failures[0]}"
            )
        if warning:
            reporter().notice(warning)
        return Classifier(self._learnt(teaching, warning), self._embedder), (self._texts, vectors, notes)

    def _label_vectors(self) -> Any:
        vectors = self._vectorizer.labels(self._embedder, self._operation.task.labels)
        return np.zeros_like(vectors) if isinstance(self._operation, Filter) else vectors

    def _teacher(self, numbers: list[int]) -> list[Chances | None]:
        start, choices = time.monotonic(), []
        with reporting_to(WithoutProgress(reporter())):
            for first in range(0, len(numbers), _ROWS_AT_ONCE):
                rows = [self._rows[number] for number in numbers[first : first + _ROWS_AT_ONCE]]
                choices += self._operation.choose(self._model, rows)
                self._advance(_STEPS_OF_A_TEACHER_ROW * len(rows))
        self._teacher_seconds += time.monotonic() - start
        self._failures += [choice.error or "" for choice in choices if choice.chances is None]
        return [choice.chances for choice in choices]

    def _reach(self, teaching: Teaching, level: float) -> str | None:
        """Returns a warning if the budget ends first."""
        budget = math.inf if self._lesson.budget is None else self._lesson.budget
        while not teaching.has_reached(level):
            taken, audited = teaching.plan(level, int(min(teaching.rows_left, budget - teaching.rows_read)))
            if not taken:
                return f"The budget ended before the agreement was shown to be {level:.0%}. Raise it, or leave it out."
            seconds = (taken + audited) * self._teacher_seconds / max(1, teaching.rows_read)
            reporter().notice(
                f"So far the agreement is shown to be only {teaching.audit.interval[0]:.0%} or more. For {level:.0%}, "
                f"the teacher will read {taken + audited:,} more rows, in about {format_seconds(seconds)}."
            )
            with reporter().progress("Teaching", _STEPS_OF_A_TEACHER_ROW * (taken + audited), "step") as self._advance:
                teaching.carry_out(taken, audited)
        return None

    def _learnt(self, teaching: Teaching, warning: str | None) -> Learnt:
        audit = teaching.audit
        report = Report(
            teacher=self._model.info.source,
            embedder=self._embedder.info.source,
            rows=self._copies.total(),
            teacher_rows=teaching.rows_read,
            examples=len(self._operation.task.examples),
            audited=len(audit.agrees),
            agreement=float(audit.agrees.mean()) if len(audit.agrees) else None,
            interval=audit.interval,
            agreement_on_new_rows=teaching.agreement_on_new_rows(),
            seconds=time.monotonic() - self._started,
            warning=warning,
        )
        answers = {self._texts[row]: chances for row, chances in teaching.answers.items()} | self._examples
        lesson = {"budget": self._lesson.budget, "agreement": self._lesson.agreement, "seed": self._lesson.seed}
        return Learnt(
            labels=self._operation.task.labels,
            student=teaching.student,
            answers={digest(text): chances for text, chances in answers.items()},
            embed_options={},
            probes=probes_of(self._embedder),
            report=report,
            teacher=provenance.describe("teach", self._operation, self._model, lesson),
        )


def _weakness(teaching: Teaching) -> str | None:
    if len(teaching.audit.agrees) < _FEWEST_TO_JUDGE:
        return None
    on_sure_rows = teaching.agreement_on_new_rows(only_where_sure=True) or 0
    if teaching.sure_rows_missed >= _FEWEST_MISSES and on_sure_rows < 1 - _MOST_SURE_ROWS_MISSED:
        sign = f"it misses {1 - on_sure_rows:.0%} of the rows that its teacher is sure of"
    elif teaching.audit.interval[1] < _LOWEST_AGREEMENT:
        sign = f"it agrees with its teacher on only {teaching.audit.agrees.mean():.0%} of rows"
    else:
        return None
    return (
        f"The student learns this task poorly: {sign}. "
        "Give the teacher more rows with agreement=, or all of them; or try another embedding model."
    )
