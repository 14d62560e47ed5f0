"""Carrying out a verb's plan, on the backend that suits the frame."""

from typing import Any

from jupyter_llm.api.batch import preview_row
from jupyter_llm.api.rows import table_settings
from jupyter_llm.common.terminal import printable
from jupyter_llm.errors import PromptError
from jupyter_llm.frames.backends import local, spark
from jupyter_llm.frames.pipeline import provenance
from jupyter_llm.frames.pipeline.plan import Plan
from jupyter_llm.frames.pipeline.rows import Rows, read_rows
from jupyter_llm.frames.pipeline.tables import table_of


def run(frame: Any, plan: Plan) -> Any:
    """The frame with the plan's result columns."""
    if plan.call.options.show_prompt:
        return show_prompt(frame, plan)
    table = table_of(frame)
    return spark.run(frame, plan) if table is None else local.run(table, plan)


def provenance_of(frame: Any) -> dict[str, provenance.Record]:
    table = table_of(frame)
    return spark.provenance_of(frame) if table is None else provenance.of_table(table)


def show_prompt(frame: Any, plan: Plan) -> Any:
    """Print the first row's prompt. The frame is returned as it is, so that `df = df.llm…` loses nothing."""
    table, columns = table_of(frame), plan.call.reader.columns
    inputs = spark.first_inputs(frame, columns) if table is None else list(map(table.values, columns))
    position, row = _first_readable(plan, inputs)
    texts = row.texts[0]
    if plan.prompt is None:
        shown, remark = "\n\n".join(texts), "there is no prompt, as only encoders read the text"
    else:
        built = preview_row(plan.models[0], plan.prompt(texts), table_settings(plan.settings or {}))
        shown, remark = built.text, f"{len(built.ids):,} tokens, in a context of {plan.models[0].info.n_ctx:,}"
    print(printable(f"{shown}\n\n[row {position}: {remark}]"))
    return frame


def _first_readable(plan: Plan, inputs: list[list[Any]]) -> tuple[int, Rows]:
    """Rows are read one at a time, as each may name a file or a picture."""
    for position, cells in enumerate(zip(*inputs, strict=True)):
        row = read_rows(plan.call.reader, [[cell] for cell in cells], plan.reads_pictures)
        if row.texts:
            return position, row
    raise PromptError("No row has a text, so there is no prompt to show.")
