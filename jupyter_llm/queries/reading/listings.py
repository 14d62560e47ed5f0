"""Questions that name no function and no extreme: they ask for rows, or for a column's values."""

from itertools import product
from typing import Any

from jupyter_llm.queries.plan import Column, Declined, Query
from jupyter_llm.queries.reading.groups import fields_of
from jupyter_llm.queries.reading.measures import implied
from jupyter_llm.queries.reading.question import Question, use


def listed(question: Question, has_subject: bool) -> list[Query]:
    if question.unused("sort", "order"):
        return _sorted(question)
    conditions = [each.meaning.options[0] for each in question.mentions if each.kind == "condition"]
    is_one_row = any(each.test == "is" and not each.is_negated and each.field.column.is_unique for each in conditions)
    names = question.unused("column", "unit")
    has_quantity = any(each.is_quantity for each in names)
    wants_list = question.unused("list", "distinct", "values")
    is_figure = question.unused("how much") or (has_quantity and len(names) == 1 and not wants_list)
    if is_figure and not is_one_row:
        return [Query((measure,)) for measure in implied(question)]
    if not is_one_row and len(names) == 1 and (question.unused("distinct") or not has_quantity):
        use(*question.unused("distinct"))
        return [Query(groups=(field,)) for field in fields_of(question, names[0])]
    wants_rows = (
        has_subject
        or question.unused("list", "who", "when")
        or any(each.kind == "rows" for each in question.mentions[:2])
    )
    if not (names and (conditions or wants_list)) and not (conditions and wants_rows):
        raise Declined("The question asks for no count, sum, mean, extreme or list of what the table holds.")
    return [Query(columns=tuple(dict.fromkeys(chosen))) for chosen in product(*shown_columns(question))]


def shown_columns(question: Question) -> list[list[Column]]:
    """The options for each column that is named and has no other use."""
    dates = [question.dates(each, takes_years=True) for each in question.unused("when")]
    names = question.unused("column")
    use(*names, *question.unused("when"))
    return [*dates, *(list(each.columns) for each in names)]


def read_order(question: Question, otherwise: str) -> Any:
    """The direction of a sort, or None if the question asks for none."""
    cues = question.unused("order", "sort")
    use(*cues, *(each for each in question.unused("by") if cues and not question.after(each, "condition")))
    return next((each.meaning for each in cues if each.meaning), otherwise if cues else None)


def _sorted(question: Question) -> list[Query]:
    cues = question.unused("by", "sort")
    key = next((name for cue in reversed(cues) if (name := question.after(cue, "column"))), None)
    if key is None or any(each.kind == "other" for each in key.columns):
        raise Declined("The question names no column to sort by.")
    use(key)
    direction = read_order(question, "max" if cues[0].text.lower().startswith("rank") else "min")
    return [
        Query(columns=tuple(dict.fromkeys((*chosen, order))) if chosen else (), order=order, direction=direction)
        for chosen in product(*shown_columns(question))
        for order in key.columns
    ]
