"""What a question asks for, once its conditions are set aside."""

from itertools import product

from jupyter_llm.queries.plan import Declined, Query
from jupyter_llm.queries.reading.groups import fields_of, groups_in, subject_of
from jupyter_llm.queries.reading.listings import listed, read_order
from jupyter_llm.queries.reading.measures import implied, measures_in
from jupyter_llm.queries.reading.question import Mention, Question, use
from jupyter_llm.queries.reading.ranges import is_limit
from jupyter_llm.queries.reading.rankings import ranked


def selections_in(question: Question) -> list[Query]:
    """Each way to read the question's figures, groups and order, with no conditions yet."""
    number = next((each for each in question.unused("number") if is_limit(question, each)), None)
    limit = number.meaning.value if number else None
    use(number)
    extremes, is_sorted = question.unused("extreme"), bool(question.unused("sort", "order"))
    subject = subject_of(question, limit is not None)
    groups = groups_in(question, subject, is_ranking=is_sorted or bool(extremes and subject))
    is_ranking = bool(subject or limit or question.unused("who", "when")) or any(
        each.meaning.of == "rows" for each in extremes
    )
    measures = measures_in(question, with_extremes=not is_ranking)
    if question.unused("extreme"):
        return ranked(question, subject, groups, measures, limit)
    if subject and _is_group(question, subject, is_summed=bool(measures or groups)):
        groups.insert(0, fields_of(question, subject))
    if not measures and not groups:
        return listed(question, subject is not None)
    measures = measures or [implied(question)]
    if len(measures) > 1 and (is_sorted or any(each.function == "share" for options in measures for each in options)):
        raise Declined("A share or an order goes with one figure. Ask for one at a time.")
    direction = read_order(question, "max") if groups else None
    queries = [Query(chosen, keys, direction=direction) for chosen in product(*measures) for keys in product(*groups)]
    if len(extremes) == len(measures) == 1 and not groups and question.after(extremes[0], "word") in question.guessed:
        # An unknown word may name the figure, as in "the longest wait", or the rows, as in "the longest film".
        queries += [
            Query(
                columns=tuple(question.keys[:1]),
                order=each.field.column,
                direction=extremes[0].meaning.direction,
                limit=1,
            )
            for each in measures[0]
            if each.field
        ]
    return queries


def _is_group(question: Question, subject: Mention, is_summed: bool) -> bool:
    """In "rank the regions by sales" they are groups, as a region has many rows."""
    repeats = subject.kind == "column" and not subject.columns[0].is_unique
    is_ranked = repeats and any(each.is_quantity for each in question.unused("column")) and question.unused("sort")
    return subject.kind != "rows" and not subject.is_used and bool(is_summed or is_ranked)
