"""All the queries that a question may stand for. A question that none of them would do justice to is declined."""

from dataclasses import dataclass
from itertools import product
from math import prod

from jupyter_llm.errors import did_you_mean
from jupyter_llm.queries.conditions import Clause, clauses_in
from jupyter_llm.queries.names import is_plural
from jupyter_llm.queries.plan import Condition, Declined, Field, Query, Where
from jupyter_llm.queries.question import ANY, Mention, Question, use
from jupyter_llm.queries.ranges import Slot
from jupyter_llm.queries.selections import Selections

_MOST_READINGS = 2000
_FEW_VALUES = 30
_MUST_BE_USED = (
    "column",
    "value",
    "number",
    "period",
    "weekdays",
    "search",
    "not",
    "or",
    "function",
    "rate",
    "extreme",
    "compare",
    "bound",
    "between",
    "sign",
    "missing",
    "truth",
    "unit",
    "periodic",
    "by",
    "breakdown",
    "versus",
    "sort",
    "order",
    "distinct",
    "when",
)
_VERBS = ("be", "have", "verb")


@dataclass(frozen=True)
class Readings:
    """Any of the `selections` goes with any of the `conditions`, which are a query's `where` and `share_where`."""

    selections: list[Query]
    conditions: list[tuple[Where, Where]]
    doubtful: list[Mention]
    """The words that may stand for a condition."""


def readings_of(question: Question) -> Readings:
    for mention in question.unused("open"):
        raise Declined(f"{mention.meaning} (“{mention.text}”). Ask for a count, a sum, a mean or the like.")
    clauses = clauses_in(question)
    for mention in question.unused("beyond"):
        raise Declined(f"{mention.meaning} (“{mention.text}”).")
    slots = [slot for clause in clauses for slot in clause]
    selections = list(dict.fromkeys(Selections(question, slots).queries()))
    needed, doubtful = _unknown_words(question, slots)
    if len(needed) > 1:
        raise Declined(lacking(question, needed))
    if words := needed or doubtful:
        clauses.append([_guessed(question, words[0], slots, is_needed=bool(needed))])
    _check_all_used(question, slots)
    _check_one_step(question, slots, selections)
    if max(len(selections), prod(len(slot.options) for clause in clauses for slot in clause)) > _MOST_READINGS:
        raise Declined("The question could mean too many things. Use the columns' own names.")
    shared = _share_clauses(question, clauses, selections)
    conditions = [pair for pair in _conditions(clauses, shared) if not _contradicts(pair[0] + pair[1])]
    if doubtful and not needed:
        conditions += _conditions(clauses[:-1], shared)
    if not conditions or not selections:
        raise Declined("No row could meet all the conditions as they were read. Ask for one part at a time.")
    return Readings(selections, conditions, words)


def lacking(question: Question, words: list[Mention]) -> str:
    known = [str(column.name) for column in question.columns] + [
        value for column in question.columns for value in column.values[:200]
    ]
    quoted = " or ".join(dict.fromkeys(f"“{each.text}”" for each in words))
    advice = did_you_mean(words[0].text, known, "Use the table's own names and values.", cutoff=0.7)
    return f"No column or value of the table was found for {quoted}. {advice}"


def _unknown_words(question: Question, slots: list[Slot]) -> tuple[list[Mention], list[Mention]]:
    """Those that must be a condition, going by their place, and those that may be a mere noun or verb."""
    needed, doubtful = [], []
    for word in question.unused("word"):
        text = word.text
        is_name = (
            word.meaning == "quoted"
            or not text.isalpha()
            or not text.isascii()
            or (word.start > 0 and text[0].isupper() and not question.text.istitle() and not question.text.isupper())
        )
        noun = question.after(word, "rows", "word")
        qualifies = noun and not is_plural(text) and (noun.kind == "rows" or is_plural(noun.text))
        place = question.before(word, "preposition", "have", "to", "not", "by")
        is_object = place and not (place.text.lower() in ("of", "for", "among") and is_plural(text))
        following = question.after(
            word, *{slot.first.kind for slot in slots}, "by", "extreme", over=["preposition", "to", "not"]
        )
        is_last = not following and not is_plural(text) and not question.after(word, "column", "word", *_VERBS)
        if question.before(word, "word") in needed and is_name:
            continue
        is_link = following and text.endswith(("ed", "ing"))
        (needed if is_name or qualifies or (is_object and not is_link) or is_last else doubtful).append(word)
    return needed, doubtful


def _guessed(question: Question, word: Mention, slots: list[Slot], is_needed: bool) -> Slot:
    taken = {each.field.column for slot in slots for each in slot.options if len(slot.options) == 1}
    name = question.after(word, "column") or question.before(word, "column", over=["be", "preposition"])
    name = name if name and not name.is_used and is_needed else None
    negation = question.before(word, "not", over=[*_VERBS, "preposition"]) if is_needed else None
    use(name, negation)
    options = [
        Condition(Field(column), "is", (value,), is_negated=negation is not None)
        for column in (name.columns if name else question.shown)
        if column not in taken and len(column.values) <= _FEW_VALUES
        for value in column.flag or column.values
    ]
    if is_needed:
        question.guessed.append(word)
    return Slot(word, word, [*options, Condition(Field(ANY), "is", (ANY,))])


def _check_all_used(question: Question, slots: list[Slot]) -> None:
    for mention in question.unused(*_MUST_BE_USED):
        beside = [
            question.after(
                mention, *{slot.first.kind for slot in slots}, over=["preposition", "relative", "who", *_VERBS]
            ),
            question.before(mention, "value"),
        ]
        if mention.kind == "column" and is_plural(mention.text) and mention.columns[0].kind == "text" and any(beside):
            continue  # In "the sales to customers in Peru", the noun only carries the condition.
        if (
            mention.kind == "by"
            and mention.text.lower() in ("by", "across")
            and question.after(mention, "value", "rows", "column", "word")
        ):
            continue
        raise Declined(f"No query was found that takes “{mention.text}” into account. Ask for one thing at a time.")


def _check_one_step(question: Question, slots: list[Slot], selections: list[Query]) -> None:
    """Conditions are on rows. These questions set one on a group as a whole."""
    query = selections[0] if selections else Query()
    is_of_groups = query.groups or any(each.function == "distinct" for each in query.measures)
    for slot in slots:
        cue = slot.column and question.before(slot.column, "function", "extreme", over=["preposition"])
        if cue and cue.meaning != "count" and cue.meaning != "share" and (is_of_groups or len(query.measures) != 1):
            raise Declined(
                f"A query cannot pick groups by their “{cue.text} {slot.column and slot.column.text}”. Ask for that of each group."
            )
    lists = (query.groups and not query.measures) or any(each.function == "distinct" for each in query.measures)
    for negation in (each for each in question.mentions if each.kind == "not"):
        is_of_deeds = negation.text.lower() in ("never", "no") or question.after(negation, "verb", "word", "rows")
        if (
            lists
            and is_of_deeds
            and not all(
                column.is_unique
                for column in query.used
                if column.kind == "text"
                and column not in {each.field.column for slot in slots for each in slot.options}
            )
        ):
            raise Declined("A query cannot find the groups that lack a kind of row. Ask for those that have it.")
    if any(each.kind == "periodic" for each in question.mentions) and any(
        each.function in ("mean", "median") for each in query.measures
    ):
        raise Declined(
            "That could be a mean for each period, or a mean of their totals. Write “mean … by month”, or so."
        )


def _share_clauses(question: Question, clauses: list[Clause], selections: list[Query]) -> list[Clause]:
    """The conditions that a share is of. In "what share of A are B", that is B, and A says among which rows."""
    if not any(each.function == "share" for query in selections for each in query.measures):
        return []
    cue = next(
        each for each in question.mentions if each.kind == "rate" or (each.kind, each.meaning) == ("function", "share")
    )
    named = [clause for clause in clauses if question.after(clause[-1].last, "rate", "function") is cue]
    if cue.kind == "rate" and not named:
        named = [clause for clause in clauses if question.before(clause[0].first, "rate", over=["preposition"])]
        if not named:
            raise Declined("It is unclear what the rate is of. Ask “what share of rows …”.")
    real = [clause for clause in clauses if clause[0].first in question.guessed or clause[0].first.kind != "word"]
    later = [clause for clause in real if clause[0].first.start > cue.start]
    later = [
        clause
        for clause in later
        if (question.before(clause[0].first, "preposition", over=["rows", "word"]) or cue).text.lower()
        not in ("among", "amongst", "within", "out of")
    ]
    verbs = [
        each
        for each in question.mentions
        if each.start > cue.start
        and (each.kind in (*_VERBS, "relative", "who") or (each.kind == "word" and each.text.endswith("ed")))
        and each.text.lower() != "with"
    ]
    predicate = [clause for clause in later if verbs and clause[-1].last.start >= verbs[0].start]
    # After the first condition, a period says when the rows are from: "were returned in May".
    predicate = predicate[:1] + [clause for clause in predicate[1:] if not clause[0].options[0].field.part]
    query = selections[0]
    if (
        query.groups
        and not named
        and not predicate
        and all(question.before(clause[0].first, "preposition") and clause[0].options[0].field.part for clause in later)
    ):
        return []
    flags = [clause for clause in later if clause[0].options[0].field.column.flag]
    shared = named or predicate or flags[-1:] or later[:1] or real[-1:]
    if not shared and not query.groups:
        raise Declined("The question does not say which rows' share is wanted.")
    if shared and query.groups and query.measures[0].field:
        raise Declined("A query cannot take the share of a sum within each group. Ask about one group.")
    return shared


def _conditions(clauses: list[Clause], shared: list[Clause]) -> list[tuple[Where, Where]]:
    return [
        (
            tuple(each for each, clause in zip(where, clauses, strict=True) if clause not in shared),
            tuple(each for each, clause in zip(where, clauses, strict=True) if clause in shared),
        )
        for where in product(*(product(*(slot.options for slot in clause)) for clause in clauses))
    ]


def _contradicts(where: Where) -> bool:
    fields = [each.field for (each, *others) in where if not others and each.test == "is" and not each.is_negated]
    fields = [each for each in fields if each.column is not ANY]
    return len(fields) > len(set(fields))
