"""The conditions that a question sets with the table's values, and with words such as "missing"."""

from collections.abc import Collection, Iterator

from jupyter_llm.queries.plan import Column, Condition, Field
from jupyter_llm.queries.reading.lexicon import ENDS
from jupyter_llm.queries.reading.names import has_word
from jupyter_llm.queries.reading.question import Mention, Question, use
from jupyter_llm.queries.reading.ranges import Slot, ranges_in

_LINKS = ("be", "have", "preposition", "not", "values", "relative", "comma", "to")
_USABLE = ("text", "number", "date", "boolean")


def slots_in(question: Question) -> list[Slot]:
    readers = (ranges_in, _values, _weekdays, _searches, _signs, _missing, _flags, _presence)
    return sorted((slot for read in readers for slot in read(question)), key=lambda slot: slot.first.start)


def _values(question: Question) -> Iterator[Slot]:
    for mention in question.unused("value"):
        slot, columns = Slot(mention, mention, []), list(mention.columns)
        for name in (question.after(mention, "column"), question.before(mention, "column", over=[*_LINKS, "by"])):
            if name and set(name.columns) & set(columns) and not question.before(name, "by", "which"):
                columns = [each for each in columns if each in name.columns]
                slot.cover(name)
        if place := question.before(mention, "preposition", "to"):
            end = ENDS.get(place.text.lower().removeprefix("in"), ())
            columns = [each for each in columns if has_word(each, end)] or columns
        slot.options = [Condition(Field(each), "is", tuple(mention.meaning[each])) for each in columns]
        use(mention)
        yield slot


def _weekdays(question: Question) -> Iterator[Slot]:
    for mention in question.unused("weekdays"):
        yield _slot(
            mention,
            None,
            [Condition(Field(each, "weekday"), "is", mention.meaning) for each in question.dates(mention)],
        )


def _searches(question: Question) -> Iterator[Slot]:
    for mention in question.unused("search"):
        (test, text), texts = mention.meaning, question.of_kind("text")
        name = _name_beside(question, mention, ["text"], before=[*_LINKS, "verb"], after=["preposition"])
        columns = [each for each in name.columns if each in texts] if name else question.guess(mention, texts)
        yield _slot(mention, name, [Condition(Field(each), test, (text,)) for each in columns])


def _signs(question: Question) -> Iterator[Slot]:
    for mention in question.unused("sign"):
        if name := _name_beside(question, mention, ["number"], before=["be", "not"], after=[]):
            numbers = [each for each in name.columns if each.kind == "number"]
            yield _slot(mention, name, [Condition(Field(each), mention.meaning, (0,)) for each in numbers])


def _missing(question: Question) -> Iterator[Slot]:
    for mention in question.unused("missing"):
        name = question.after(mention, "column", over=["values"])
        name = name or _name_beside(
            question,
            mention,
            _USABLE,
            before=["be", "have", "not", "values"],
            after=["values", "preposition", "be", "verb"],
        )
        if name and name.columns[0].kind in _USABLE:
            yield _slot(
                mention, name, [_is_missing(each, is_negated=mention.meaning == "present") for each in name.columns]
            )


def _flags(question: Question) -> Iterator[Slot]:
    for mention in question.unused("column"):
        flags = {each: each.flag for each in mention.columns if each.flag}
        is_group = question.before(mention, "by", "breakdown", over=["preposition"]) or question.after(
            mention, "values"
        )
        if not flags or is_group:
            continue
        truth = question.after(mention, "truth", "not", over=["be", "to", "comma"])
        truth = (
            truth if truth and (truth.kind == "truth" or (truth.says("no") and question.before(truth, "be"))) else None
        )
        is_set = truth is None or truth.meaning == "yes"
        yield _slot(
            truth or mention, mention, [Condition(Field(each), "is", (flag[is_set],)) for each, flag in flags.items()]
        )


def _presence(question: Question) -> Iterator[Slot]:
    """To have a discount is to have one above 0, and to have an agent is to have one that is not missing."""
    for mention in question.unused("column"):
        is_negated = question.before(mention, "not", over=["have"])
        is_had = question.before(mention, "have") and any(
            each.has_nulls or each.low == 0 < each.high for each in mention.columns
        )
        is_qualified = question.after(mention, "word", "compare", "between", "column", "extreme", over=["be"])
        if (is_negated or is_had) and not is_qualified and mention.columns[0].kind in _USABLE:
            options = [
                Condition(Field(each), ">", (0,))
                if each.kind == "number" and each.low == 0
                else _is_missing(each, is_negated=True)
                for each in mention.columns
            ]
            yield _slot(mention, None, options)
    for mention in question.unused("verb"):  # "Shipped" says that `ship_date` is filled.
        if len(mention.columns) == 1 and mention.columns[0].has_nulls:
            yield _slot(mention, None, [_is_missing(mention.columns[0], is_negated=True)])


def _is_missing(column: Column, is_negated: bool) -> Condition:
    return Condition(Field(column), "missing", tuple(each for each in column.values if not each.strip()), is_negated)


def _name_beside(
    question: Question, mention: Mention, kinds: Collection[str], before: Collection[str], after: Collection[str]
) -> Mention | None:
    names = (question.before(mention, "column", over=before), question.after(mention, "column", over=after))
    return next((name for name in names if name and any(each.kind in kinds for each in name.columns)), None)


def _slot(mention: Mention, name: Mention | None, options: list[Condition]) -> Slot:
    slot = Slot(mention, mention, options, name)
    slot.cover(name or mention)
    use(mention)
    return slot
