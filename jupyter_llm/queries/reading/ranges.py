"""The conditions that a question's numbers stand for, and the ranges of its numbers and dates."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from jupyter_llm.queries.plan import Column, Condition, Declined, Field
from jupyter_llm.queries.reading.lexicon import UNITS
from jupyter_llm.queries.reading.names import columns_like, has_word, holds_years, words_of
from jupyter_llm.queries.reading.periods import dated
from jupyter_llm.queries.reading.question import VERBS, Mention, Question, use
from jupyter_llm.queries.reading.vocabulary import Comparison

_LINKS = (*VERBS, "preposition", "not", "relative", "values", "to")
_LITERALS = ("number", "period")


@dataclass(eq=False)
class Slot:
    """One condition of the question, from its first mention to its last, with each way to read it."""

    first: Mention
    last: Mention
    options: list[Condition]
    name: Mention | None = None
    """The words that name its column, if any do."""

    def cover(self, mention: Mention) -> None:
        use(mention)
        self.first = min(self.first, mention, key=lambda each: each.start)
        self.last = max(self.last, mention, key=lambda each: each.end)


def ranges_in(question: Question) -> Iterator[Slot]:
    previous = None
    for mention in question.unused(*_LITERALS):
        if not mention.is_used and not is_limit(question, mention):
            previous = _slot(question, mention, previous)
            yield previous


def is_limit(question: Question, mention: Mention) -> bool:
    """Whether it says how many rows or groups are wanted, as in "top 5" and "which 3 cities"."""
    number = mention.meaning
    if mention.kind != "number" or number.is_year or number.is_percent or _is_ordinal(mention):
        return False
    if (
        not isinstance(number.value, int)
        or number.value < 1
        or question.before(mention, "compare", "between", "column")
    ):
        return False
    opens = mention is question.mentions[0] or question.before(mention, "which", "who", "list", over=["be"])
    is_beside_extreme = question.before(mention, "extreme") or question.after(mention, "extreme")
    return bool(is_beside_extreme or (opens and question.unused("extreme")))


def _is_ordinal(mention: Mention) -> bool:
    return mention.text.lower().endswith(("st", "nd", "rd", "th")) and not mention.text.lower().endswith("thousand")


def _slot(question: Question, mention: Mention, previous: Slot | None) -> Slot:
    slot, ends, comparison = _range(question, mention)
    if any(each.kind == "period" for each in ends):
        slot.options = dated(question, ends, comparison.test)
        return slot
    is_year = all(each.meaning.is_year for each in ends)
    is_when = is_year and (comparison.of == "date" or (comparison.test in ("is", "between") and not comparison.of))
    columns = _named_columns(question, slot, ends[-1], is_when)
    if not columns and is_when:
        slot.options = dated(question, ends, comparison.test)
        return slot
    if not columns and comparison.of:
        columns = [each for each in question.quantities if has_word(each, [comparison.of])] or columns_like(
            comparison.of, question.quantities
        )
    if (
        not columns
        and previous
        and previous.name
        and question.before(slot.first, "and", "or", "comma", over=["not", "be"])
    ):
        columns = [each.field.column for each in previous.options]
    columns = _in_unit(question, slot, ends[-1], columns) or _guessed_columns(question, slot, ends)
    slot.options = [
        Condition(Field(each), comparison.test, tuple(sorted(_amount(end, each) for end in ends))) for each in columns
    ]
    return slot


def _range(question: Question, mention: Mention) -> tuple[Slot, list[Mention], Comparison]:
    """The words around a number or a date that make it a comparison, or one end of a range."""
    opener = question.before(mention, "compare", "between")
    is_between = opener is not None and opener.kind == "between"
    joiner = question.after(mention, "to", "and" if is_between else "compare", over=["unit"])
    is_joined = joiner is not None and (joiner.kind != "compare" or (not opener and joiner.meaning == ("<=", "date")))
    end = question.after(joiner, *_LITERALS) if joiner and is_joined else None
    if opener and is_between != bool(end):
        raise Declined(f"“{opener.text} {mention.text}” could not be read. Write a range as “between 10 and 20”.")
    bound = None if end or opener else question.after(mention, "bound", over=["unit", "word", "column"])
    use(opener, mention, bound, *([joiner, end, question.after(end, "inclusive", over=["comma"])] if end else []))
    comparison = (
        Comparison("between") if end else next((each.meaning for each in (opener, bound) if each), Comparison("is"))
    )
    return Slot(opener or mention, bound or end or mention, []), [mention, end] if end else [mention], comparison


def _named_columns(question: Question, slot: Slot, number: Mention, is_when: bool) -> list[Column]:
    """The name stands after its number, as in "3 bedrooms", or before it, as in "age is over 30"."""
    is_compared = slot.first.kind in ("compare", "between")
    after = None if is_when else question.after(number, "column", over=["bound", "unit"])
    if after and question.after(after, "compare", "between", "number", over=["be"]):
        after = None
    before = question.before(slot.first, "column", over=[*_LINKS, "rows"] if is_compared else _LINKS)
    is_unit = after is not None and _family_of(after) is not None
    for name in filter(None, (before, after) if is_unit else (after, before, question.before(number, "rows"))):
        columns = [each for each in name.columns if each.kind == "number" and (name is before or not each.flag)]
        # "Sales in 2020" are not sales that equal 2020.
        if is_when and name.kind == "column" and not question.before(slot.first, "be"):
            columns = [
                each
                for each in columns
                if holds_years(each)
                or (
                    is_compared
                    and not question.of_kind("date")
                    and each.high >= 1800
                    and not any(map(holds_years, question.columns))
                )
            ]
        if columns:
            slot.cover(name)
            slot.name = name
            return columns
    if before and is_compared and not is_when and not before.is_plural and not before.is_used:
        raise Declined(f"{before.columns[0].name} does not hold numbers, so it cannot be compared with {number.text}.")
    return []


def _in_unit(question: Question, slot: Slot, number: Mention, columns: list[Column]) -> list[Column]:
    """Reads a unit after the number. It may tell the column, and must not differ from the one in a column's name."""
    unit = question.after(number, "word", "unit", "column", "beyond", over=["bound"])
    if unit is None or (family := _family_of(unit)) is None:
        return columns
    slot.cover(unit)
    units = {
        each: {family[word] for word in words_of(each.name)[1:] if word in family}
        for each in columns or question.quantities
    }
    fitting = [each for each in units if family[unit.text.lower()] in units[each]]
    other = next((each for each in units if units[each]), None)
    if other and not fitting and (columns or not unit.says("year", "years")):
        raise Declined(
            f"{other.name} is in {min(units[other])}, and the question in {unit.text}. Ask in the column's unit."
        )
    return fitting or columns


def _family_of(mention: Mention) -> dict[str, str] | None:
    return next((family for family in UNITS if mention.text.lower() in family), None)


def _guessed_columns(question: Question, slot: Slot, ends: list[Mention]) -> list[Column]:
    number = ends[-1]
    after = question.after(number, "word", "rows", "column", over=["bound"])
    is_count = after is not None and after.is_plural and not after.is_used
    if after and is_count and (after.kind != "word" or any(each.is_plural for each in question.unused("column"))):
        raise Declined(f"A query cannot pick groups by how many {after.text} they have. Ask for the number in each.")
    if _is_ordinal(number) or question.before(number, "extreme") or question.after(number, "extreme"):
        raise Declined(f"A query cannot pick the “{number.text}” of a ranking. Ask for the top few.")
    within = [each for each in question.quantities if any(each.low <= _amount(end, each) <= each.high for end in ends)]
    neighbours = (question.before(slot.first, "word", over=_LINKS), after)
    words = [
        each
        for each in neighbours
        if each and each.kind == "word" and not each.is_used and not question.before(each, "function")
    ]
    use(*words)
    if words or len(within) != 1:
        # A column that is named for another purpose may be meant too, as in "the mean price, if over 10".
        named = [each for name in question.unused("column") for each in name.columns if each in within and not words]
        return [*named, *question.guess(words[0] if words else number, within)]
    return within


def _amount(mention: Mention, column: Column) -> Any:
    number = mention.meaning
    return round(number.value / 100, 12) if number.is_percent and -1 <= column.low <= column.high <= 1 else number.value
