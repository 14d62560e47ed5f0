"""`filter`: the rows of which a claim holds."""

from typing import Any

from jupyter_llm.api import registry
from jupyter_llm.common.row_results import RowResult
from jupyter_llm.common.texts import Texts
from jupyter_llm.frames.pipeline.call import ModelOrName, read_call
from jupyter_llm.frames.pipeline.inputs import template_of
from jupyter_llm.frames.pipeline.plan import KeepUnlessFalse, Plan
from jupyter_llm.frames.run import run
from jupyter_llm.frames.teaching import distilled_plan, goal_of
from jupyter_llm.labelling.scorers.claim import TRUE, ClaimScorer
from jupyter_llm.settings.declared import TABLE_OPTIONS, TABLE_SETTINGS
from jupyter_llm.settings.signatures import takes


@takes(TABLE_OPTIONS, TABLE_SETTINGS)
def filter(
    frame: Any,
    claim: str,
    *,
    calibrate: bool = True,
    into: str = "match",
    model: ModelOrName = None,
    budget: int | None = None,
    agreement: float | None = None,
    embedder: ModelOrName = None,
    **settings: Any,
) -> Any:
    """Keep the rows of which a claim holds, and those that could not be judged.

    Args:
        claim: A statement with `{column}` fields.
        calibrate: Whether to correct for the model's prior.
        into: The result column's name.
        model: A model, or a loaded one's name; by default, the last chat model.
        budget: The most rows that the chat model reads. A student labels the rest, as with `teach`.
        agreement: In the place of a budget, how often the student must agree with the chat model, such as 0.95.
        embedder: The embedding model for a student.
        **settings: The same for all rows.

    Example:
        >>> list(df.llm.filter("{text} mentions a refund", model=model))
        ['text', 'match', 'match_error']
    """
    call = read_call("filter", frame, template := template_of(frame, claim), into, settings)
    goal = goal_of(budget, agreement, settings)
    scorer = ClaimScorer(registry.find(model, "chat"), template, calibrate, call.options.instructions, call.settings)

    def compute(rows: list[Texts]) -> list[RowResult]:
        return [
            RowResult(error=each.error) if each.error else RowResult([each.choice == TRUE])
            for each in scorer.score_rows(rows)
        ]

    plan = Plan(
        call,
        [(into, "bool")],
        compute,
        models=scorer.models,
        settings=call.settings,
        arguments={"claim": claim, "calibrate": calibrate},
        prompt=scorer.prompt,
        keep=KeepUnlessFalse(into),
    )
    return run(frame, distilled_plan(frame, plan, scorer, (), embedder, goal) if goal else plan)
