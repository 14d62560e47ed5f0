"""How a question negates its conditions, and joins them with "and" and "or"."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

from jupyter_llm.queries.plan import Condition, Declined
from jupyter_llm.queries.reading.conditions import slots_in
from jupyter_llm.queries.reading.question import VERBS, Mention, Question, use
from jupyter_llm.queries.reading.ranges import Slot

_OPPOSITES: dict[str, Any] = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_JOINERS = ("and", "or", "comma", "versus")
Clause = list[Slot]
"""One of its conditions must hold."""


def clauses_in(question: Question) -> list[Clause]:
    """The question's mentions then have one "condition" for each slot, in the place of the words that it used."""
    clauses: list[Clause] = []
    for slot in slots_in(question):
        _negate(question, slot)
        previous = clauses[-1][-1] if clauses else None
        gap = question.between(previous.last, slot.first) if previous else []
        if previous and _continues_list(previous, slot, gap):
            _extend_list(clauses, slot)
        elif previous and any(each.kind == "or" for each in gap):
            if _is_negated(previous) and not _is_negated(slot) and previous.options[0].test != "missing":
                raise Declined("It is unclear how far the negation reaches past “or”. Negate each part, with “and”.")
            clauses[-1].append(slot)
        else:
            clauses.append([slot])
            continue
        use(*(each for each in gap if each.kind in ("or", "and")))
    _check_precedence(question, clauses)
    for slot in (slot for clause in clauses for slot in clause):
        _collapse(question, slot)
    return clauses


def _check_precedence(question: Question, clauses: list[Clause]) -> None:
    has_or = any(len({slot.options[0].field for slot in clause}) > 1 for clause in clauses)
    gaps = [question.between(first[-1].last, second[0].first) for first, second in pairwise(clauses)]
    if has_or and any(each.kind == "and" for gap in gaps for each in gap):
        raise Declined("It is unclear whether “and” or “or” binds first. Ask for one part at a time.")


def _negate(question: Question, slot: Slot) -> None:
    outer = question.before(slot.first, "not", over=[*VERBS, "preposition", "word", "to", "by", "rows"])
    inner = [each for each in question.between(slot.first, slot.last) if each.kind == "not"]
    for negation in (each for each in (outer, *inner) if each and not each.is_used):
        slot.cover(negation)
        slot.options = list(map(_negated, slot.options))


def _is_negated(slot: Slot) -> bool:
    return slot.first.kind == "not" or slot.options[0].is_negated


def _negated(condition: Condition) -> Condition:
    flag = condition.field.column.flag
    if condition.test in _OPPOSITES and condition.values != (0,):
        return replace(condition, test=_OPPOSITES[condition.test])
    if flag and condition.test == "is" and len(condition.values) == 1 and condition.values[0] in flag:
        return replace(condition, values=(flag[condition.values[0] == flag[0]],))
    return replace(condition, is_negated=not condition.is_negated)


def _continues_list(previous: Slot, slot: Slot, gap: list[Mention]) -> bool:
    """Whether both are values or periods of one column, as in "France, Spain and Italy"."""
    kinds = {each.kind for each in gap}
    is_list = bool(kinds & set(_JOINERS)) and kinds <= {*_JOINERS, "preposition", "rows"}
    shares_field = {each.field for each in previous.options} & {each.field for each in slot.options}
    are_items = all(each.test in ("is", "between") for each in (previous.options[0], slot.options[0]))
    return is_list and bool(shares_field) and are_items and (_is_negated(previous) or not _is_negated(slot))


def _extend_list(clauses: list[Clause], slot: Slot) -> None:
    """A negation before a list holds for each of its items."""
    previous = clauses[-1][-1]
    if previous.options[0].test == slot.options[0].test == "is":
        more = {each.field: each.values for each in slot.options}
        previous.options = [
            replace(each, values=each.values + more[each.field]) for each in previous.options if each.field in more
        ]
        previous.last = slot.last
    elif previous.options[0].is_negated:
        slot.options = [replace(each, is_negated=True) for each in slot.options]
        clauses.append([slot])
    else:
        clauses[-1].append(slot)


def _collapse(question: Question, slot: Slot) -> None:
    start, end = slot.first.start, slot.last.end
    condition = Mention("condition", start, end, slot, text=question.text[start:end], is_used=True)
    kept = [
        each
        for each in question.mentions
        if not (start <= each.start < end and each.is_used and each.kind != "condition")
    ]
    question.mentions = sorted([condition, *kept], key=lambda each: each.start)
