"""From a question about a frame to its answer."""

from collections.abc import Mapping
from typing import Any

from jupyter_llm.api.model import Model
from jupyter_llm.errors import PromptError
from jupyter_llm.prompts.messages import well_formed
from jupyter_llm.queries.answer import TableAnswer
from jupyter_llm.queries.choosing import choose
from jupyter_llm.queries.description import assumptions, describe
from jupyter_llm.queries.execution import execute
from jupyter_llm.queries.pandas_code import pandas_code
from jupyter_llm.queries.plan import Declined
from jupyter_llm.queries.profile import profile
from jupyter_llm.queries.reading.linking import link
from jupyter_llm.queries.reading.question import Question
from jupyter_llm.queries.reading.readings import readings_of
from jupyter_llm.queries.sources import Source, source_of

LONGEST_QUESTION = 500
_COMPUTING = ("function", "extreme", "rate", "compare", "between", "distinct", "breakdown", "sort")


def ask(
    frame: Any, question: str, model: Model, settings: Mapping[str, Any] | None = None, name: str = "df"
) -> TableAnswer:
    """Answer a question by a query over all of a frame's rows.

    Args:
        frame: A pandas, Polars or Spark DataFrame.
        question: In English.
        model: The chat model that chooses the query.
        settings: For that model.
        name: What the answer's code calls the frame.
    """
    source = source_of(frame)
    try:
        linked = _link(source, question)
        near = [each for each in linked.mentions if each.is_near]
        readings = readings_of(linked)
        query = choose(model, linked, readings, settings or {})
        result = execute(source, query)
    except Declined as reason:
        return TableAnswer(str(reason))
    code = pandas_code(query, result.is_scalar, name, any(column.is_index for column in source.columns))
    notes = assumptions(query, near, linked.guessed, readings.doubtful)
    return TableAnswer(" ".join([describe(query, result), *notes]), result.value, code)


def is_query(frame: Any, question: str) -> bool:
    """Whether the question asks for something to be computed, even if `ask` would decline it. No model runs."""
    if not 0 < len(question.strip()) <= LONGEST_QUESTION:
        return False
    try:
        linked = _link(source_of(frame), question)
    except PromptError:
        return False
    except Declined:  # It names a date that could be read in two ways.
        return True
    if linked.unused("open"):
        return False
    is_computing = bool(linked.unused(*_COMPUTING) or (linked.unused("beyond") and linked.unused("column")))
    try:
        return bool(readings_of(linked))
    except Declined:
        return is_computing


def _link(source: Source, question: object) -> Question:
    if not isinstance(question, str) or not question.strip():
        raise PromptError(f'The question is a text such as "How many rows are there?", not {question!r:.80}.')
    text = " ".join(well_formed(question).split())
    if len(text) > LONGEST_QUESTION:
        raise PromptError(
            f"The question has {len(text):,} characters, and the most is {LONGEST_QUESTION}. Ask one thing at a time."
        )
    return link(text, profile(source, text))
