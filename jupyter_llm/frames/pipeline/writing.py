"""The plan of a verb in which a chat model writes an answer for each row."""

from jupyter_llm.api import registry
from jupyter_llm.api.rows import write_rows
from jupyter_llm.common.row_results import RowResult
from jupyter_llm.common.texts import Texts
from jupyter_llm.frames.pipeline.call import Call, ModelOrName
from jupyter_llm.frames.pipeline.plan import Plan
from jupyter_llm.prompts.messages import Message
from jupyter_llm.runtime.scoring import ScoringPrompt
from jupyter_llm.schemas.column_types import type_of
from jupyter_llm.schemas.structured_output import json_output
from jupyter_llm.templating.row_templates import RowTemplate


def writing_plan(call: Call, given: ModelOrName, task: str = "", advice_if_too_long: str = "") -> Plan:
    """The `task` goes before the row's text. With a `schema` among the settings, the column has that type."""
    schema = None if call.settings.get("schema") is None else json_output(call.settings["schema"]).schema
    kind, task = None if schema is None else type_of(schema, schema), call.with_instructions(task)
    model = registry.find(given, "chat")

    def prompt(row: Texts) -> ScoringPrompt:
        text = call.reader.fill(row) if isinstance(call.reader, RowTemplate) else row[0]
        return ScoringPrompt([Message.of("user", f"{task}\n\n{text}" if task else text)], "")

    def compute(rows: list[Texts]) -> list[RowResult]:
        return write_rows(model, rows, prompt, call.settings, kind, "Generating", advice_if_too_long)

    outputs = [(call.into, "string" if kind is None else kind)]
    return Plan(call, outputs, compute, models=[model], settings=call.settings, prompt=prompt, reads_pictures=True)
