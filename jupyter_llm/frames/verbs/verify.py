"""`verify`: whether a claim holds of each row."""

import numbers
from dataclasses import replace
from typing import Any

from jupyter_llm.errors import SettingError
from jupyter_llm.frames.label_job import Job, goal_of
from jupyter_llm.frames.pipeline.call import ModelOrName, read_call
from jupyter_llm.frames.pipeline.claims import claim_of
from jupyter_llm.frames.pipeline.examples import read_labelled
from jupyter_llm.frames.pipeline.labels import ClaimColumns
from jupyter_llm.frames.pipeline.plan import KeepUnlessFalse
from jupyter_llm.frames.run import run
from jupyter_llm.labelling.assembly import Options, for_claim
from jupyter_llm.labelling.model_choice import ModelsOrNames
from jupyter_llm.settings.declared import EMBED_OPTIONS, TABLE_OPTIONS, TABLE_SETTINGS
from jupyter_llm.settings.signatures import takes


@takes(TABLE_OPTIONS, TABLE_SETTINGS, EMBED_OPTIONS)
def verify(
    frame: Any,
    claim: str,
    evidence: Any = None,
    threshold: float = 0.5,
    *,
    examples: Any = None,
    calibrate: bool = True,
    into: str = "match",
    model: ModelsOrNames = None,
    budget: int | None = None,
    agreement: float | None = None,
    embedder: ModelOrName = None,
    **settings: Any,
) -> Any:
    """Say whether a claim holds of each row, with the probability that it does.

    Args:
        claim: A statement or a yes-or-no question, with `{column}` fields.
        evidence: The column, list of columns or template that must support the claim. The claim then needs no field.
        threshold: The least probability that counts as a match.
        examples: A review, or a frame with `text` (or the claim's columns) and a `label` of True or False.
        calibrate: Whether to correct for a chat model's prior.
        into: The result column's name.
        model: One model to work alone, or a list of them. By default, those that suit the claim are combined.
        budget: The most rows that the slow models read. A student labels the rest, as with `teach`.
        agreement: In the place of a budget, how often the student must agree with them, such as 0.95.
        embedder: The embedding model; by default, the last one, or else minilm is loaded.
        **settings: A chat model's, or an embedding model's.

    Example:
        >>> df.llm.verify("{text} asks for money back").match.tolist()
        [False, True]
    """
    statement, reader = claim_of(frame, claim, evidence)
    call, goal = read_call("verify", frame, reader, into, settings), goal_of(budget, agreement, settings)
    if isinstance(threshold, bool) or not isinstance(threshold, numbers.Real) or not 0 <= threshold <= 1:
        raise SettingError(f"threshold is a probability from 0 to 1, not {threshold!r}.")
    options = Options(
        model, embedder, calibrate, call.options.instructions, call.settings, has_student=goal is not None
    )
    arguments = {"claim": claim, "threshold": float(threshold)} | (
        {} if evidence is None else {"evidence": reader.fields[-1]}
    )
    ensemble = for_claim(statement, options)
    labelled = read_labelled(examples, reader, ensemble.labels, into)
    plan = Job(frame, call, options, ensemble, labelled, ClaimColumns(float(threshold), arguments)).plan(goal)
    return run(frame, replace(plan, keep=KeepUnlessFalse(into)) if call.verb == "filter" else plan)
