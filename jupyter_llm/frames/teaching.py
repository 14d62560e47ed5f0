"""Distilling a frame's labels: what `teach`, `budget=` and `agreement=` share."""

import collections
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from jupyter_llm.api import registry
from jupyter_llm.api.model import Model
from jupyter_llm.api.rows import table_settings
from jupyter_llm.common.reporting import showing_progress
from jupyter_llm.common.texts import Texts
from jupyter_llm.errors import SettingError
from jupyter_llm.frames.backends import spark
from jupyter_llm.frames.pipeline import existing, provenance
from jupyter_llm.frames.pipeline.call import ModelOrName
from jupyter_llm.frames.pipeline.labels import student_outputs, student_plan
from jupyter_llm.frames.pipeline.plan import Plan
from jupyter_llm.frames.pipeline.rows import read_rows, read_table
from jupyter_llm.frames.pipeline.tables import table_of
from jupyter_llm.frames.run import provenance_of
from jupyter_llm.labelling.distillation.distil import Goal, distil
from jupyter_llm.labelling.distillation.student import Embedded, Student
from jupyter_llm.labelling.labels import Example
from jupyter_llm.labelling.scorers.base import Scorer
from jupyter_llm.labelling.vectors import Vectorizer, find_embedder

_SPARK_SAMPLE = 20_000


def goal_of(budget: int | None, agreement: float | None, settings: dict[str, Any]) -> Goal | None:
    """None if the chat model is to read every row itself."""
    return None if budget is None and agreement is None else Goal(budget, agreement, settings.get("seed") or 0)


def teach_student(
    frame: Any, plan: Plan, teacher: Scorer, examples: Sequence[Example], embedder: ModelOrName, goal: Goal
) -> tuple[Student, Model, Embedded]:
    """`plan` is the teacher's. It is not run, but it says how rows are read, and gives the teacher's provenance."""
    if plan.models[0].info.kind != "chat":
        raise SettingError(
            f"The teacher is a chat model, and {plan.models[0].info.source} only embeds. "
            "Give it as embedder=, or use classify with no budget or agreement."
        )
    vectorizer = Vectorizer.beside_chat(find_embedder(embedder), plan.call.settings)
    record = provenance.describe(replace(plan, arguments={**plan.arguments, **vars(goal)}))
    with registry.in_use([*plan.models, vectorizer.model]), showing_progress(plan.call.options.progress):
        copies = _count_rows(frame, plan, goal.seed)
        student, embedded = distil(teacher, copies, examples, vectorizer, goal, record | {"method": "teach"})
    return student, vectorizer.model, embedded


def distilled_plan(
    frame: Any,
    teacher_plan: Plan,
    teacher: Scorer,
    examples: Sequence[Example],
    embedder: ModelOrName,
    goal: Goal,
    probabilities: bool = False,
) -> Plan:
    """Teach a student now, and return the plan by which it labels every row."""
    call, is_spark = teacher_plan.call, table_of(frame) is None
    if call.options.show_prompt:
        return teacher_plan
    # A name that is taken is refused before the minutes of teaching. Spark ignores the case of names.
    expected = replace(teacher_plan, outputs=student_outputs(call.into, teacher.labels, probabilities))
    existing.check_columns(expected, list(frame.columns), provenance_of(frame), str.lower if is_spark else str)
    student, model, embedded = teach_student(frame, teacher_plan, teacher, examples, embedder, goal)
    # The instructions and the settings were the teacher's. Only the choice of the cache holds for the student.
    cache = table_settings(call.settings)["cache"]
    call = replace(call, options=replace(call.options, instructions=None), settings={"cache": cache})
    plan = student_plan(call, student, model, probabilities, None if is_spark else embedded)
    return replace(plan, arguments={**teacher_plan.arguments, **plan.arguments}, keep=teacher_plan.keep)


def _count_rows(frame: Any, plan: Plan, seed: int) -> collections.Counter[Texts]:
    table, reader = table_of(frame), plan.call.reader
    if table is not None:
        return collections.Counter(read_table(reader, table).texts.values())
    inputs, weights = spark.sample_inputs(frame, reader.columns, _SPARK_SAMPLE, seed)
    copies = collections.Counter[Texts]()
    for position, row in read_rows(reader, inputs).texts.items():
        copies[row] += weights[position]
    return copies
