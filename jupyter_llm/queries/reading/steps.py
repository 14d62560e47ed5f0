"""A query's conditions are on rows, and its figures are of rows. A question that needs a second step is declined."""

from jupyter_llm.queries.plan import Declined, Query
from jupyter_llm.queries.reading.question import Mention, Question


def check_is_one_step(question: Question, query: Query) -> None:
    conditions = [each for each in question.mentions if each.kind == "condition"]
    cues = [each.start for each in question.mentions if each.kind in ("function", "extreme")]
    for condition in conditions:
        if _is_on_a_figure(question, condition) and (query.groups or len(query.measures) != 1):
            raise Declined(f"A query cannot pick groups by a figure (“{condition.text}”). Ask for that of each group.")
        if len(query.measures) > 1 and cues and cues[0] < condition.start < cues[-1]:
            raise Declined("It is unclear which conditions go with which figure. Ask for one at a time.")
    if _picks_groups(query, conditions) and any(_is_on_all_rows(question, each) for each in conditions):
        raise Declined("A query cannot pick groups by all their rows at once, as “never” or “both” would. Ask of rows.")
    is_mean = any(each.function in ("mean", "median") for each in query.measures)
    if is_mean and any(each.kind == "periodic" for each in question.mentions):
        raise Declined("That could be a mean for each period, or the mean of their totals. Ask for “mean … by month”.")


def _is_on_a_figure(question: Question, condition: Mention) -> bool:
    """As in "a total amount over 100"."""
    cue, name = question.before(condition, "function", over=["preposition"]), condition.meaning.name
    return bool(cue and cue.meaning not in ("count", "share") and name and name.is_quantity)


def _is_on_all_rows(question: Question, condition: Mention) -> bool:
    """As in "never bought tea", "did not buy tea" and "only bought tea"."""
    first, last = condition.meaning.first, condition.meaning.last
    negates_a_verb = first.kind == "not" and any(
        each.kind in ("verb", "word", "rows") for each in question.between(first, last)
    )
    return bool(first.says("never", "no") or negates_a_verb or question.unused("exclusive"))


def _picks_groups(query: Query, conditions: list[Mention]) -> bool:
    """Whether it lists or counts values that stand in several rows."""
    is_of_values = (query.groups and not query.measures) or any(each.function == "distinct" for each in query.measures)
    columns = query.used - {each.meaning.options[0].field.column for each in conditions}
    return bool(is_of_values) and not all(each.is_unique for each in columns)
