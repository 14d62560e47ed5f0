"""All the queries that a question may stand for. A question that none of them would do justice to is declined."""

from collections import Counter
from dataclasses import dataclass
from itertools import product
from math import prod

from jupyter_llm.queries.plan import Column, Declined, Query, Where
from jupyter_llm.queries.reading.clauses import Clause, clauses_in
from jupyter_llm.queries.reading.leftovers import SOMETHING_ELSE, check_all_used, guessed_slot, lacking, unknown_words
from jupyter_llm.queries.reading.question import ANY, Mention, Question
from jupyter_llm.queries.reading.selections import selections_in
from jupyter_llm.queries.reading.shares import shared_clauses
from jupyter_llm.queries.reading.steps import check_is_one_step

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
    check_is_one_step(question, selections[0])
    conditions = _conditions(clauses, shared_clauses(question, clauses, selections[0]))
    if not conditions:
        raise Declined("No row could meet all the conditions as they were read. Ask for one part at a time.")
    if doubtful:
        conditions += [(where, (*share_where, (SOMETHING_ELSE,))) for where, share_where in conditions]
    return Readings(selections, conditions, doubtful)


def _conditions(clauses: list[Clause], shared: list[Clause]) -> list[tuple[Where, Where]]:
    conditions = []
    for chosen in product(*(product(*(slot.options for slot in clause)) for clause in clauses)):
        if not _sets_a_column_twice(chosen):
            pairs = list(zip(chosen, clauses, strict=True))
            where = tuple(each for each, clause in pairs if clause not in shared)
            conditions.append((where, tuple(each for each, clause in pairs if clause in shared)))
    return conditions


def _sets_a_column_twice(where: Where) -> bool:
    """As "from Oslo to Rome" would, if both were read as the origin."""
    fields = [{each.field for each in clause if each.test == "is" and not each.is_negated} for clause in where]
    counts = Counter(field for clause in fields for field in clause if field.column is not ANY)
    return any(count > 1 for count in counts.values())
