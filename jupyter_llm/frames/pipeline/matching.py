"""The plan that `join` and `dedupe` share."""

from collections.abc import Callable
from functools import partial
from typing import Any

from jupyter_llm.common.row_results import RowResult
from jupyter_llm.common.texts import Texts
from jupyter_llm.frames.pipeline.call import Call
from jupyter_llm.frames.pipeline.plan import Outputs, Plan
from jupyter_llm.matching.matcher import Matcher, pair_prompt


def matching_plan(
    call: Call, matcher: Matcher, outputs: Outputs, compute: Callable[[list[Texts]], list[RowResult]], **arguments: Any
) -> Plan:
    return Plan(
        call,
        outputs,
        compute,
        models=matcher.models,
        settings=call.settings if matcher.judge else matcher.vectorizer.options,
        arguments={"threshold": matcher.threshold, "embedder": matcher.vectorizer.model.info.source, **arguments},
        prompt=partial(pair_prompt, matcher.judge) if matcher.judge else None,
        is_row_wise=False,
    )
