"""The plan that `join` and `dedupe` share."""

from collections.abc import Callable
from typing import Any

from jupyter_llm.common.row_results import RowResult
from jupyter_llm.common.texts import Texts
from jupyter_llm.frames.pipeline.call import Call
from jupyter_llm.frames.pipeline.plan import Outputs, Plan
from jupyter_llm.matching.matcher import Matcher


def matching_plan(
    call: Call, matcher: Matcher, outputs: Outputs, compute: Callable[[list[Texts]], list[RowResult]], **arguments: Any
) -> Plan:
    prompt = matcher.judge.prompt if matcher.judge and matcher.judge.chat else None
    return Plan(
        call,
        outputs,
        compute,
        models=matcher.models,
        settings=call.settings if prompt else matcher.vectorizer.options,
        arguments={"threshold": matcher.threshold, "embedder": matcher.vectorizer.model.info.source, **arguments},
        prompt=prompt,
        is_row_wise=False,
    )
