"""The conditions that a question's dates stand for."""

from typing import Any

from jupyter_llm.queries.plan import Condition, Declined, Field
from jupyter_llm.queries.reading.literals import Period
from jupyter_llm.queries.reading.names import has_word
from jupyter_llm.queries.reading.question import Mention, Question, use


def dated(question: Question, ends: list[Mention], test: Any) -> list[Condition]:
    """The options for one period, or for a range from one to another."""
    if any(each.kind == "number" and not each.meaning.is_year for each in ends):
        raise Declined(f"The dates from “{ends[0].text}” could not be read. Write each in full, such as 2024-03-01.")
    unit = question.before(ends[0], "unit", over=["preposition"])
    if unit and question.before(unit, "preposition", "to"):  # As in "in the year 2020".
        use(unit)
    periods = [each.meaning if each.kind == "period" else Period(each.meaning.value) for each in ends]
    year = next((each.year for each in periods if each.year), None) or _next_year(question, ends[-1])
    if year is None:
        return _in_any_year(question, ends[0], periods, test)
    first, last = periods[0].days(year)[0], periods[-1].days(year)[1]
    if first > last:
        raise Declined(f"“{ends[0].text}” comes after “{ends[-1].text}”. Give each its year, and the earlier first.")
    if (first.month, first.day, last.month, last.day) != (1, 1, 12, 31):
        return [_within(Field(each, "day"), test, first, last) for each in question.dates(ends[0])]
    columns = question.dates(ends[0], takes_years=True)
    return [
        _within(Field(each, "year" if each.kind == "date" else None), test, first.year, last.year) for each in columns
    ]


def _next_year(question: Question, mention: Mention) -> int | None:
    """In "March, April or May 2024", the last gives the others their year."""
    joiner = question.after(mention, "and", "or", "comma", "versus")
    following = joiner and question.after(joiner, "period", over=["and", "or", "preposition"])
    return (following.meaning.year or _next_year(question, following)) if following else None


def _in_any_year(question: Question, mention: Mention, periods: list[Period], test: Any) -> list[Condition]:
    first, last = periods[0].first_month, periods[-1].last_month
    if any(each.day for each in periods) or not first <= last <= 12:
        raise Declined(f"“{mention.text}” needs its year.")
    numbered = [Field(each) for each in question.of_kind("number") if has_word(each, ["month"]) and each.high <= 12]
    fields = numbered or [Field(each, "month of the year") for each in question.dates(mention)]
    return [_within(field, test, first, last) for field in fields]


def _within(field: Field, test: Any, first: Any, last: Any) -> Condition:
    """After a period is after its end, and since a period is from its start."""
    if test in ("is", "between"):
        return Condition(field, "is", (first,)) if first == last else Condition(field, "between", (first, last))
    return Condition(field, test, (last if test in (">", "<=") else first,))
