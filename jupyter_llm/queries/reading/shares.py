"""Which conditions a share is of. In "what share of A are B" that is B, and A says among which rows."""

from jupyter_llm.queries.plan import Declined, Query
from jupyter_llm.queries.reading.clauses import Clause
from jupyter_llm.queries.reading.names import is_participle
from jupyter_llm.queries.reading.question import VERBS, Mention, Question

_AMONG = ("among", "amongst", "within", "out of")


def shared_clauses(question: Question, clauses: list[Clause], query: Query) -> list[Clause]:
    if not any(each.function == "share" for each in query.measures):
        return []
    cue = next(each for each in question.mentions if each.kind == "rate" or each.meaning == "share")
    beside = question.before(cue, "condition") or (
        cue.kind == "rate" and question.after(cue, "condition", over=["preposition"])
    )
    shared = [clause for clause in clauses if beside and beside.meaning in clause]
    if not shared and cue.kind == "rate":
        raise Declined("It is unclear what the rate is of. Ask “what share of rows …”.")
    later = [each for each in clauses if each[0].first.start > cue.start and not _follows(question, each, *_AMONG)]
    verb = _main_verb(question, cue)
    shared = shared or _predicate(question, verb, later)
    if not shared and query.groups:
        # In "what share of refunds comes from each region" and "each region's share in 2024", it is of the groups.
        shared = [] if verb else [each for each in later if not _is_period(each)][:1]
    elif not shared:
        shared = [each for each in later if each[0].options[0].field.column.flag][-1:] or later[:1] or clauses[-1:]
    if not shared and not query.groups:
        raise Declined("The question does not say which rows' share is wanted.")
    if shared and query.groups and query.measures[0].field:
        raise Declined("A query cannot take the share of a sum within each group. Ask about one group.")
    return shared


def _main_verb(question: Question, cue: Mention) -> Mention | None:
    """In "of the orders placed in May are late", the participle only describes the rows."""
    verbs = [
        each for each in question.mentions if each.start > cue.start and each.kind in VERBS and not each.says("with")
    ]
    main = [each for each in verbs if each.kind != "verb" and not question.before(each, "relative", "who", "which")]
    return next(iter(main or [each for each in verbs if not is_participle(each.text)] or verbs), None)


def _predicate(question: Question, verb: Mention | None, clauses: list[Clause]) -> list[Clause]:
    """The clauses from the verb on, less a later time or place: "were returned in May" is about May's rows."""
    predicate = [each for each in clauses if verb and each[-1].last.start >= verb.start]
    later = [each for each in predicate[1:] if not _is_period(each) and not _follows(question, each, "in", "for", "at")]
    return predicate[:1] + later


def _follows(question: Question, clause: Clause, *phrases: str) -> bool:
    earlier = [
        each for each in question.mentions if each.end <= clause[0].first.start and each.kind not in ("rows", "word")
    ]
    return bool(earlier) and earlier[-1].says(*phrases)


def _is_period(clause: Clause) -> bool:
    return clause[0].options[0].field.part is not None
