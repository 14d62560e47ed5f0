"""What `classify`, `verify` and `teach` share: fitting an ensemble, and distilling it for `budget=` or `agreement=`."""

import collections
from dataclasses import dataclass, replace
from typing import Any

from jupyter_llm.api import registry
from jupyter_llm.api.model import Model
from jupyter_llm.common.reporting import showing_progress
from jupyter_llm.common.texts import Texts
from jupyter_llm.errors import SettingError
from jupyter_llm.frames.backends import spark
from jupyter_llm.frames.pipeline import existing, provenance
from jupyter_llm.frames.pipeline.call import Call
from jupyter_llm.frames.pipeline.labels import Columns, ensemble_plan, student_outputs, student_plan
from jupyter_llm.frames.pipeline.plan import Plan
from jupyter_llm.frames.pipeline.rows import read_rows, read_table
from jupyter_llm.frames.pipeline.tables import table_of
from jupyter_llm.frames.run import provenance_of
from jupyter_llm.labelling.assembly import Options
from jupyter_llm.labelling.distillation.distil import Goal, distil
from jupyter_llm.labelling.distillation.student import Embedded, Student
from jupyter_llm.labelling.ensemble import Ensemble
from jupyter_llm.labelling.hashes import digest
from jupyter_llm.labelling.labels import Examples
from jupyter_llm.labelling.vectors import find_embedder

_SPARK_SAMPLE = 20_000


def goal_of(budget: int | None, agreement: float | None, settings: dict[str, Any]) -> Goal | None:
    """None if the ensemble is to read every row itself."""
    return None if budget is None and agreement is None else Goal(budget, agreement, settings.get("seed") or 0)


@dataclass(frozen=True)
class Job:
    frame: Any
    call: Call
    options: Options
    ensemble: Ensemble
    """It is not fitted yet."""
    examples: Examples
    columns: Columns

    def plan(self, goal: Goal | None) -> Plan:
        """With a goal, the ensemble labels only a sample, and the plan is that of a student which learns from it."""
        call, is_spark = self.call, table_of(self.frame) is None
        unfitted = self._ensemble_plan()
        if call.options.show_prompt:
            return unfitted
        # A name that is taken is refused before the minutes of fitting. Spark ignores the case of names.
        expected = replace(unfitted, outputs=student_outputs(call.into, self.columns)) if goal else unfitted
        existing.check_columns(
            expected, list(self.frame.columns), provenance_of(self.frame), str.lower if is_spark else str
        )
        if goal is None:
            return self._fit(self.examples)
        student, model, embedded = self.teach(goal)
        # The instructions and the settings were the teacher's. Only the choice of the cache holds for the student.
        call = replace(call, options=replace(call.options, instructions=None), settings={"cache": self.options.cache})
        plan = student_plan(call, student, model, self.columns, None if is_spark else embedded)
        return replace(plan, arguments={**student.teacher_provenance["arguments"], **plan.arguments})

    def teach(self, goal: Goal) -> tuple[Student, Model, Embedded]:
        by_kind = {model.info.kind: model for model in self.ensemble.models}
        if list(by_kind) == ["embedding"]:
            raise SettingError(
                f"The teacher is a chat or NLI model, and {by_kind['embedding'].info.source} only embeds. "
                "Give it as embedder=, or use classify with no budget or agreement."
            )
        vectorizer = self.options.vectorizer(find_embedder(self.options.embedder or by_kind.get("embedding")))
        plan = self._fit(self._within(goal.first_budget // 2))
        record = provenance.describe(replace(plan, arguments={**plan.arguments, **vars(goal)})) | {"method": "teach"}
        with registry.in_use([*plan.models, vectorizer.model]), showing_progress(self.call.options.progress):
            copies, read = self._count_rows(goal.seed), self.ensemble.rows_read_
            student, embedded = distil(self.ensemble, copies, self.examples.labelled, vectorizer, goal, record, read)
        return student, vectorizer.model, embedded

    def _fit(self, examples: Examples) -> Plan:
        with registry.in_use(self.ensemble.models), showing_progress(self.call.options.progress):
            self.ensemble.fit(examples)
        return self._ensemble_plan()

    def _ensemble_plan(self) -> Plan:
        return ensemble_plan(self.call, self.ensemble, self.examples, self.columns, self.options.calibrate)

    def _within(self, count: int) -> Examples:
        """The teacher reads the examples that it is fitted on, so it gets only some. The student gets them all."""
        return self.examples._replace(
            labelled=sorted(self.examples.labelled, key=lambda each: digest(each.text))[:count]
        )

    def _count_rows(self, seed: int) -> collections.Counter[Texts]:
        table, reader = table_of(self.frame), self.call.reader
        if table is not None:
            return collections.Counter(read_table(reader, table).texts.values())
        inputs, weights = spark.sample_inputs(self.frame, reader.columns, _SPARK_SAMPLE, seed)
        copies = collections.Counter[Texts]()
        for position, row in read_rows(reader, inputs).texts.items():
            copies[row] += weights[position]
        return copies
