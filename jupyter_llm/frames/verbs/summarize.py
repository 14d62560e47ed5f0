"""`summarize`: a summary of each row's text, which may be read in parts."""

import dataclasses
from typing import Any

from jupyter_llm.common.row_results import RowResult
from jupyter_llm.common.texts import Texts
from jupyter_llm.frames.pipeline.call import ModelOrName, read_call
from jupyter_llm.frames.pipeline.inputs import reader_of
from jupyter_llm.frames.pipeline.writing import writing_plan
from jupyter_llm.frames.run import run
from jupyter_llm.retrieval.map_reduce import FOLD_ADVICE, check_long, map_reduce
from jupyter_llm.settings.declared import TABLE_OPTIONS, TABLE_SETTINGS
from jupyter_llm.settings.signatures import takes

_TASK = "Summarize this text in one or two sentences. Answer with the summary alone."


@takes(TABLE_OPTIONS, TABLE_SETTINGS)
def summarize(
    frame: Any, column: Any, *, long: str = "error", into: str = "summary", model: ModelOrName = None, **settings: Any
) -> Any:
    """Sum up each row's text in one or two sentences.

    Args:
        column: A column of texts, a list of columns, or a template such as "{subject}: {body}".
        long: A text that is too long for the context is its row's "error", or with "fold" is read in parts.
        into: The result column's name.
        model: A model, or a loaded one's name; by default, the last chat model.
        **settings: The same for all rows.

    Example:
        >>> list(df.llm.summarize("text", model=model))
        ['text', 'summary', 'summary_error']
    """
    call, in_parts = read_call("summarize", frame, reader_of(frame, column), into, settings), check_long(long)
    plan = writing_plan(call, model, _TASK, FOLD_ADVICE)
    if not in_parts:
        return run(frame, plan)

    def compute(rows: list[Texts]) -> list[RowResult]:
        assert plan.prompt is not None
        return map_reduce(plan.models[0], list(map(list, rows)), plan.prompt, plan.prompt, call.settings)

    return run(frame, dataclasses.replace(plan, compute=compute, arguments={"long": long}, reads_pictures=False))
