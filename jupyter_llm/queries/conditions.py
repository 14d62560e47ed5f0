"""The conditions that a question sets, and how they are joined."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from jupyter_llm.queries.plan import Column, Condition, Declined, Field
from jupyter_llm.queries.question import Mention, Question, use
from jupyter_llm.queries.ranges import Slot, ranges_in

_LINKS = ("be", "have", "preposition", "not", "values", "relative", "comma", "to")
_OPPOSITES: dict[str, Any] = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
Clause = list[Slot]
"""One of its conditions must hold."""


def clauses_in(question: Question) -> list[Clause]:
    slots = [slot for read in (ranges_in, _values, _searches, _missing, _flags, _presence) for slot in read(question)]
    slots.sort(key=lambda slot: slot.first.start)
    clauses: list[Clause] = []
    for slot in slots:
        _negate(question, slot)
        previous = clauses[-1][-1] if clauses else None
        gap = question.between(previous.last, slot.first) if previous else []
        is_or = any(each.kind == "or" for each in gap)
        if previous and _is_listed(previous, slot, gap):
            _extend(clauses, slot, gap)
        elif previous and is_or:
            if previous.options[0].is_negated and not any(each.kind == "not" for each in gap):
                raise Declined("It is unclear how far the negation reaches past “or”. Negate each part, with “and”.")
            clauses[-1].append(slot)
        else:
            clauses.append([slot])
        if previous and (len(clauses[-1]) > 1 or clauses[-1][0] is not slot):
            use(*(each for each in gap if each.kind in ("or", "and")))
    if any(len({slot.options[0].field for slot in clause}) > 1 for clause in clauses) and len(clauses) > 1:
        inner = question.between(slots[0].last, slots[-1].first)
        if any(each.kind == "and" and not each.is_used for each in inner):
            raise Declined("It is unclear whether “and” or “or” binds first. Ask for one part at a time.")
    return clauses


def _is_listed(previous: Slot, slot: Slot, gap: list[Mention]) -> bool:
    """Whether both are values of one column, as in "France, Spain and Italy"."""
    is_list = all(each.kind in ("and", "or", "comma", "versus", "preposition", "not", "rows") for each in gap)
    is_joined = any(each.kind in ("and", "or", "comma", "versus") for each in gap)
    shared = {each.field for each in previous.options} & {each.field for each in slot.options}
    are_values = all(
        each.test == "is" or (each.test == "between" and each.field.part)
        for each in (previous.options[0], slot.options[0])
    )
    return (
        is_list
        and is_joined
        and bool(shared)
        and are_values
        and (previous.options[0].is_negated or not slot.options[0].is_negated)
    )


def _extend(clauses: list[Clause], slot: Slot, gap: list[Mention]) -> None:
    previous = clauses[-1][-1]
    if previous.options[0].test == slot.options[0].test == "is":
        more = {each.field: each.values for each in slot.options}
        previous.options = [
            replace(each, values=each.values + more[each.field]) for each in previous.options if each.field in more
        ]
        previous.last = slot.last
    elif previous.options[0].is_negated:
        clauses.append([replace(slot, options=[replace(each, is_negated=True) for each in slot.options])])
    else:
        clauses[-1].append(slot)


def _negate(question: Question, slot: Slot) -> None:
    outer = question.before(slot.first, "not", over=["be", "have", "verb", "preposition", "word", "to", "by", "rows"])
    inner = [each for each in question.between(slot.first, slot.last) if each.kind == "not"]
    for negation in (each for each in (outer, *inner) if each and not each.is_used):
        use(negation)
        slot.options = list(map(_negated, slot.options))


def _negated(condition: Condition) -> Condition:
    flag = condition.field.column.flag
    if condition.test in _OPPOSITES and condition.values != (0,):
        return replace(condition, test=_OPPOSITES[condition.test])
    if flag and condition.test == "is" and len(condition.values) == 1 and condition.values[0] in flag:
        return replace(condition, values=(flag[condition.values[0] == flag[0]],))
    return replace(condition, is_negated=not condition.is_negated)


def _values(question: Question) -> Iterator[Slot]:
    for mention in question.unused("value"):
        slot, columns = Slot(mention, mention, []), mention.columns
        for name in (
            question.after(mention, "column", over=["preposition"] * 0),
            question.before(mention, "column", over=_LINKS),
        ):
            if name and set(name.columns) & set(columns) and not question.before(name, "by", "which"):
                columns = tuple(each for each in columns if each in name.columns)
                slot.first, slot.last = (name, slot.last) if name.start < mention.start else (slot.first, name)
                use(name)
        slot.options = [Condition(Field(each), "is", tuple(mention.meaning[each])) for each in columns]
        use(mention)
        yield slot
    for mention in question.unused("weekdays"):
        use(mention)
        yield Slot(
            mention,
            mention,
            [Condition(Field(each, "weekday"), "is", mention.meaning) for each in question.dates(mention)],
        )


def _searches(question: Question) -> Iterator[Slot]:
    for mention in question.unused("search"):
        test, text = mention.meaning
        name = _beside(question, mention, ("text",), [*_LINKS, "verb"], ["preposition"])
        texts = [each for each in question.columns if each.kind == "text"]
        columns = [each for each in name.columns if each in texts] if name else question.guess(mention, texts)
        yield _slot(mention, name, [Condition(Field(each), test, (text,)) for each in columns])
    for mention in question.unused("sign"):
        if name := _beside(question, mention, ("number",), _LINKS, []):
            numbers = [each for each in name.columns if each.kind == "number"]
            yield _slot(mention, name, [Condition(Field(each), mention.meaning, (0,)) for each in numbers])


def _missing(question: Question) -> Iterator[Slot]:
    for mention in question.unused("missing"):
        kinds = ("text", "number", "date", "boolean")
        name = question.after(mention, "column") or _beside(
            question, mention, kinds, [*_LINKS, "verb"], ["values", "preposition", "be"]
        )
        if name and name.columns[0].kind in kinds:
            yield _slot(mention, name, [_is_missing(each, is_negated=not mention.meaning) for each in name.columns])


def _flags(question: Question) -> Iterator[Slot]:
    for mention in question.unused("column"):
        flags = [(each, each.flag) for each in mention.columns if each.flag]
        is_group = (
            question.before(mention, "by", "breakdown", over=["preposition"])
            or (question.after(mention, "word") or mention).text.lower() == "status"
        )
        is_measure = (cue := question.before(mention, "function", over=["preposition"])) and cue.meaning in (
            "mean",
            "median",
            "std",
        )
        # In "the mean price of returned orders" the flag is a condition, and in "the mean of returned" it is not.
        if not flags or is_group or (is_measure and not question.after(mention, "column", "rows", "word")):
            continue
        truth = question.after(mention, "truth", over=["be", "to", "comma", "not"])
        if (
            (no := question.after(mention, "not", over=["be", "comma"]))
            and no.text.lower() == "no"
            and question.before(no, "be")
        ):
            truth = replace(no, meaning=False)
            use(no)
        use(mention, truth)
        last = truth if truth in question.mentions else mention
        yield Slot(
            mention,
            last or mention,
            [Condition(Field(each), "is", (flag[truth.meaning if truth else 1],)) for each, flag in flags],
        )


def _presence(question: Question) -> Iterator[Slot]:
    """To have a discount is to have one above 0, and to have an agent is to have one that is not missing."""
    for mention in question.unused("column"):
        negation = question.before(mention, "not", over=["have"])
        follows_noun = not question.after(
            mention, "word", "compare", "between", "column", "value", "extreme", over=["be", "preposition"][:1]
        )
        if (question.before(mention, "have") or negation) and follows_noun and mention.columns[0].kind != "other":
            options = [
                Condition(Field(each), ">", (0,))
                if each.kind == "number" and each.low == 0
                else _is_missing(each, is_negated=True)
                for each in mention.columns
            ]
            if negation or any(each.has_nulls or each.low == 0 < each.high for each in mention.columns):
                yield _slot(mention, None, options)
    for mention in question.unused("verb"):  # "Shipped" says that `ship_date` is filled.
        if len(mention.columns) == 1 and mention.columns[0].has_nulls:
            yield _slot(mention, None, [_is_missing(mention.columns[0], is_negated=True)])


def _is_missing(column: Column, is_negated: bool) -> Condition:
    return Condition(Field(column), "missing", tuple(each for each in column.values if not each.strip()), is_negated)


def _beside(question: Question, mention: Mention, kinds: tuple[str, ...], before: Any, after: Any) -> Mention | None:
    names = (question.before(mention, "column", over=before), question.after(mention, "column", over=after))
    return next((name for name in names if name and any(each.kind in kinds for each in name.columns)), None)


def _slot(mention: Mention, name: Mention | None, options: list[Condition]) -> Slot:
    use(mention, name)
    ends = sorted([mention, name or mention], key=lambda each: each.start)
    return Slot(ends[0], ends[1], options, name)
