"""All the queries that a question may stand for. A question that none of them would do justice to is declined."""

from dataclasses import dataclass
from itertools import product
from math import prod

from jupyter_llm.queries.plan import Column, Declined, Query, Where
from jupyter_llm.queries.reading.clauses import Clause, clauses_in
from jupyter_llm.queries.reading.leftovers import SOMETHING_ELSE, check_all_used, guessed_slot, lacking, unknown_words
from jupyter_llm.queries.reading.question import ANY, Mention, Question
from jupyter_llm.queries.reading.ranges import Slot
from jupyter_llm.queries.reading.selections import selections_in
from jupyter_llm.queries.reading.shares import shared_clauses

_MOST_READINGS = 1000


@dataclass(frozen=True)
class Readings:
    """Any of the `selections` goes with any of the `conditions`, which are a query's `where` and `share_where`."""

    selections: list[Query]
    conditions: list[tuple[Where, Where]]
    doubtful: list[Mention]
    """Words that may stand for a condition. If the model adds one, the question is declined."""

    def without(self, columns: set[Column]) -> "Readings":
        selections = [each for each in self.selections if not each.used & columns]
        conditions = [each for each in self.conditions if not Query(where=each[0] + each[1]).used & columns]
        return Readings(selections, conditions, self.doubtful)

    def __bool__(self) -> bool:
        return bool(self.selections and self.conditions)


def readings_of(question: Question) -> Readings:
    if mention := question.first("open"):
        raise Declined(f"{mention.meaning} (“{mention.text}”). Ask for a count, a sum, a mean or the like.")
    clauses = clauses_in(question)
    if mention := question.first("beyond"):
        raise Declined(f"{mention.meaning} (“{mention.text}”).")
    selections = list(dict.fromkeys(selections_in(question)))
    needed, doubtful = unknown_words(question)
    if len(needed) > 1:
        raise Declined(lacking(question, needed))
    slots = [slot for clause in clauses for slot in clause]
    clauses += [[guessed_slot(question, word, slots)] for word in needed]
    check_all_used(question)
    if max(len(selections), prod(len(slot.options) for clause in clauses for slot in clause)) > _MOST_READINGS:
        raise Declined("The question could mean too many things. Use the columns' own names.")
    if not selections:
        raise Declined("The question names a column that holds no numbers, texts, booleans or dates.")
    _check_is_one_step(question, slots, selections[0])
    conditions = _conditions(clauses, shared_clauses(question, clauses, selections[0]))
    if not conditions:
        raise Declined("No row could meet all the conditions as they were read. Ask for one part at a time.")
    if doubtful:
        conditions += [(where, (*share_where, (SOMETHING_ELSE,))) for where, share_where in conditions]
    return Readings(selections, conditions, doubtful)


def _conditions(clauses: list[Clause], shared: list[Clause]) -> list[tuple[Where, Where]]:
    conditions = []
    for chosen in product(*(product(*(slot.options for slot in clause)) for clause in clauses)):
        # No column has two values at once, and no value of an "or" is ruled out by another clause.
        fields = [
            {
                each.field
                for each in clause
                if each.test == "is" and not each.is_negated and each.field.column is not ANY
            }
            for clause in chosen
        ]
        if sum(map(len, fields)) == len(set().union(*fields)):
            pairs = list(zip(chosen, clauses, strict=True))
            conditions.append(
                (
                    tuple(each for each, clause in pairs if clause not in shared),
                    tuple(each for each, clause in pairs if clause in shared),
                )
            )
    return conditions


def _check_is_one_step(question: Question, slots: list[Slot], query: Query) -> None:
    """A query's conditions are on rows, and its figures are of rows. These questions need a second step."""
    functions = {each.function for each in query.measures}
    lists_groups = (bool(query.groups) and not functions) or "distinct" in functions
    cues = [each.start for each in question.mentions if each.kind in ("function", "extreme")]
    for condition in (each for each in question.mentions if each.kind == "condition"):
        slot = condition.meaning
        cue = question.before(condition, "function", over=["preposition"])
        is_of_figure = cue and cue.meaning not in ("count", "share") and slot.name and slot.name.is_quantity
        if cue and is_of_figure and (query.groups or len(functions) != 1):
            raise Declined(
                f"A query cannot pick groups by their “{cue.text} {slot.name.text}”. Ask for that of each group."
            )
        inner = {each.kind for each in question.between(slot.first, slot.last)}
        is_of_deeds = slot.first.says("never", "no") or (slot.first.kind == "not" and inner & {"verb", "word", "rows"})
        named = {each.options[0].field.column for each in slots}
        if (
            (is_of_deeds or question.unused("exclusive"))
            and lists_groups
            and not all(each.is_unique for each in query.used - named)
        ):
            raise Declined(
                "A query cannot pick groups by all their rows at once, as “never” or “both” would. Ask of rows."
            )
        if len(query.measures) > 1 and cues and cues[0] < condition.start < cues[-1]:
            raise Declined("It is unclear which conditions go with which figure. Ask for one at a time.")
    if functions & {"mean", "median"} and any(each.kind == "periodic" for each in question.mentions):
        raise Declined(
            "That could be a mean for each period, or the mean of their totals. Write “mean … by month” or so."
        )
