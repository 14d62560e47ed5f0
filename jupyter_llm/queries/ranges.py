"""The conditions that a question's numbers and dates stand for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from jupyter_llm.queries.literals import Period
from jupyter_llm.queries.names import columns_for, has_word, holds_years, is_identifier, words_of
from jupyter_llm.queries.plan import Column, Condition, Declined, Field
from jupyter_llm.queries.question import ANY, Mention, Question, use
from jupyter_llm.queries.vocabulary import UNITS, Comparison

_LINKS = ("be", "have", "verb", "preposition", "not", "relative", "values", "to")
_LITERALS = ("number", "period")


@dataclass
class Slot:
    """One condition of the question, with each way to read it."""

    first: Mention
    last: Mention
    options: list[Condition]
    column: Mention | None = None
    """The words that name its column, if any do."""


def ranges_in(question: Question) -> Iterator[Slot]:
    previous = None
    for mention in question.unused(*_LITERALS):
        if not mention.is_used and not is_limit(question, mention):
            previous = _slot(question, mention, previous)
            yield previous


def is_limit(question: Question, number: Mention) -> bool:
    """Whether it says how many rows or groups are wanted, as in "top 5" and "which 3 cities"."""
    if number.kind != "number" or number.meaning.is_year or number.meaning.is_percent:
        return False
    if (
        not isinstance(number.meaning.value, int)
        or number.meaning.value < 1
        or number.text.lower().endswith(("st", "nd", "rd", "th"))
    ):
        return False
    if question.before(number, "extreme") or question.after(number, "extreme"):
        return not question.before(number, "compare", "between", "be") or bool(
            question.before(number, "which", "who", over=["be"])
        )
    opens = number is question.mentions[0] or question.before(number, "which", "who", "list", over=["be"])
    return bool(
        opens and question.after(number, "column", "rows", "word", over=["value"]) and question.unused("extreme")
    )


def _slot(question: Question, mention: Mention, previous: Slot | None) -> Slot:
    opener = question.before(mention, "compare", "between")
    joiner = question.after(mention, "to", *(["and"] if opener and opener.kind == "between" else []), over=["unit"])
    joiner = joiner or next(
        (
            each
            for each in [question.after(mention, "compare")]
            if each and each.meaning == ("<=", "date") and not opener
        ),
        None,
    )
    end = joiner and question.after(joiner, *_LITERALS)
    last, ends = end or mention, [mention, end] if end else [mention]
    bound = None if end or opener else question.after(last, "bound", over=["unit", "word", "column"])
    comparison: Comparison = next((each.meaning for each in (opener, bound) if each and each.meaning), Comparison("is"))
    if opener and (opener.kind == "between") != bool(end):
        raise Declined(f"“{opener.text} {mention.text}” could not be read. Write a range as “between 10 and 20”.")
    use(opener, mention, end, end and joiner, bound, end and question.after(end, "inclusive", over=["comma"]))
    slot, test = Slot(opener or mention, bound or last, []), "between" if end else comparison.test
    is_year = all(each.kind == "number" and each.meaning.is_year for each in ends)
    if any(each.kind == "period" for each in ends):
        slot.options = _dated(question, ends, test)
        return slot
    columns = _named_columns(question, slot, last, is_year)
    if not columns and is_year and comparison.of in ("", "date") and (test in ("is", "between") or comparison.of):
        slot.options = _dated(question, ends, test)
        return slot
    if not columns and comparison.of:
        columns = [each for each in columns_for(comparison.of, question.columns) if each.kind == "number"]
    if (
        not columns
        and previous
        and previous.column
        and question.before(slot.first, "and", "or", "comma", over=["not", "be"])
    ):
        columns = [each.field.column for each in previous.options]
    columns = columns or _guessed_columns(question, slot, last, [each.meaning.value for each in ends])
    slot.options = [Condition(Field(each), test, tuple(_amount(end, each) for end in ends)) for each in columns]
    if test == "between":
        slot.options = [replace(each, values=tuple(sorted(each.values))) for each in slot.options]
    _read_unit(question, slot, last)
    return slot


def _named_columns(question: Question, slot: Slot, number: Mention, is_year: bool) -> list[Column]:
    """The column stands after its number, as in "3 bedrooms", or before it, as in "age is over 30"."""
    after = question.after(
        number, "column", over=["bound", "unit", "preposition"] if slot.first is not number else ["bound"]
    )
    if after and (is_year or question.after(after, "compare", "between", "number", over=["be"])):
        after = None
    links = [kind for kind in _LINKS if not is_year or slot.first.kind == "compare" or kind in ("be", "not")]
    before = question.before(slot.first, "column", over=[*links, "rows"] if slot.first.kind == "compare" else links)
    key = question.before(number, "rows", "column")
    is_unit = after is not None and any(after.text.lower() in family for family in UNITS)
    for mention in filter(None, (before, after, key) if is_unit else (after, before, key)):
        columns = [each for each in mention.columns if each.kind == "number"]
        is_date = slot.first.kind == "compare" and slot.first.meaning.of == "date"
        if (
            is_year
            and (is_date or question.before(slot.first, "preposition"))
            and not question.text[: slot.first.start].endswith("of ")
        ):
            columns = list(filter(holds_years, columns))
        if columns:
            use(mention, after if is_unit else None)
            slot.column = mention
            slot.first, slot.last = (
                min(slot.first, mention, key=lambda each: each.start),
                max(slot.last, mention, key=lambda each: each.end),
            )
            return columns
    if (
        before
        and not is_year
        and not before.is_used
        and slot.first.kind == "compare"
        and not question.after(number, "word", "rows", "unit")
    ):
        raise Declined(f"{before.columns[0].name} does not hold numbers, so it cannot be compared with {number.text}.")
    return []


def _guessed_columns(question: Question, slot: Slot, number: Mention, values: list[float]) -> list[Column]:
    after = question.after(number, "word", "rows", over=["bound"])
    if after and after.kind == "rows" and slot.first is not number:
        raise Declined(f"A query cannot pick groups by how many {after.text} they have. Ask for the number in each.")
    before = question.before(slot.first, "word", over=_LINKS)
    columns = [each for each in question.columns if each.kind == "number" and not each.flag and not is_identifier(each)]
    if number.meaning.is_percent:
        values = [*values, *(each / 100 for each in values)]
    within = [each for each in columns if any(each.low <= value <= each.high for value in values)]
    word = next(
        (each for each in (before, after) if each and each.kind == "word" and not question.before(each, "function")),
        None,
    )
    # A column that is named for another purpose may be meant too, as in "the mean price, if over 10".
    named = [column for each in question.unused("column") for column in each.columns if column in within and not word]
    return [*named, *question.guess(word or number, within)]


def _amount(number: Mention, column: Column) -> Any:
    value = number.meaning.value
    return round(value / 100, 12) if number.meaning.is_percent and column.low >= -1 and column.high <= 1 else value


def _read_unit(question: Question, slot: Slot, number: Mention) -> None:
    """A unit is passed over, unless the column's name gives another."""
    unit = question.after(number, "word", "unit", "column", "beyond", over=["bound"])
    family = next((each for each in UNITS if unit and unit.text.lower() in each), None)
    if unit is None or family is None:
        return
    for column in (each.field.column for each in slot.options if each.field.column is not ANY):
        own = {family[word] for word in words_of(column.name) if word in family}
        if own and family[unit.text.lower()] not in own:
            raise Declined(
                f"{column.name} is in {own.pop()}, and the question in {unit.text}. Ask in the column's unit."
            )
    use(unit)
    slot.last = max(slot.last, unit, key=lambda each: each.end)


def _dated(question: Question, ends: list[Mention], test: Any) -> list[Condition]:
    if any(each.kind == "number" and not each.meaning.is_year for each in ends):
        raise Declined(f"The dates from “{ends[0].text}” could not be read. Write each in full, such as 2024-03-01.")
    use(
        question.before(ends[0], "unit", over=["preposition"])
        if not question.before(ends[0], "which", "by", over=["unit", "preposition"])
        else None
    )
    periods = [each.meaning if each.kind == "period" else Period(each.meaning.value) for each in ends]
    following = question.after(ends[-1], "and", "or", "comma")
    following = following and question.after(following, "period", over=["and", "or"])
    year = next((each.year for each in [*periods, *([following.meaning] if following else [])] if each.year), None)
    if year is None:
        if any(each.day for each in periods) or periods[0].first_month > periods[-1].last_month:
            raise Declined(f"“{ends[0].text}” needs its year.")
        numbered = [
            Field(each)
            for each in question.columns
            if each.kind == "number" and has_word(each, ["month"]) and each.high <= 12
        ]
        fields = numbered or [Field(each, "month of the year") for each in question.dates(ends[0])]
        return [_within(field, test, periods[0].first_month, periods[-1].last_month) for field in fields]
    first, last = periods[0].days(year)[0], periods[-1].days(year)[1]
    if first > last:
        raise Declined(f"“{ends[0].text}” comes after “{ends[-1].text}”. Give each its year, and the earlier first.")
    is_whole_years = (first.month, first.day, last.month, last.day) == (1, 1, 12, 31)
    return [
        _within(Field(each, "year" if each.kind == "date" else None), test, first.year, last.year)
        if is_whole_years
        else _within(Field(each, "day"), test, first, last)
        for each in question.dates(ends[0], takes_years=is_whole_years)
    ]


def _within(field: Field, test: Any, first: Any, last: Any) -> Condition:
    """After a period is after its end, and since a period is from its start."""
    if test in ("is", "between"):
        return Condition(field, "is", (first,)) if first == last else Condition(field, "between", (first, last))
    return Condition(field, test, (last if test in (">", "<=") else first,))
