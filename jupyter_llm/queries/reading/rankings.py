"""Questions such as "which city has the most" and "the top 5"."""

from dataclasses import replace
from itertools import product

from jupyter_llm.queries.plan import Column, Declined, Field, Function, Measure, Query
from jupyter_llm.queries.reading.arguments import OPEN_SCALES, argument_of, columns_of, direction_of
from jupyter_llm.queries.reading.counts import COUNT, counted
from jupyter_llm.queries.reading.groups import Groups, fields_of
from jupyter_llm.queries.reading.lexicon import ADDITIVE
from jupyter_llm.queries.reading.listings import shown_columns
from jupyter_llm.queries.reading.names import has_word
from jupyter_llm.queries.reading.question import ANY, NOUNS, Mention, Question, use

_EARNING = (
    "sold",
    "sell",
    "sells",
    "made",
    "make",
    "makes",
    "bought",
    "buys",
    "brought",
    "brings",
    "generated",
    "generates",
)


def ranked(
    question: Question, subject: Mention | None, groups: Groups, measures: list[list[Measure]], limit: int | None
) -> list[Query]:
    extreme = _read_extreme(question, subject, limit)
    if subject and groups:
        raise Declined(f"A query cannot find the “{extreme.text}” within each group. Ask about one group.")
    if len(measures) > 1:
        raise Declined("A ranking goes by one figure. Ask for one at a time.")
    cues = [each for each in question.mentions if each.kind == "function" and each.start < extreme.start]
    if measures and cues and (subject is None or subject.start > extreme.start) and not groups:
        raise Declined(f"A query cannot find the “{extreme.text}” and then compute more. Ask for that first.")
    needs_groups = bool(measures) or extreme.meaning.of == "rows"
    groups = groups or _groups_of(question, subject, extreme, needs_groups)
    use(
        subject,
        *question.unused("sort"),
        *(each for each in question.unused("by") if not question.after(each, "condition")),
    )
    queries = []
    for measure, keys in product(
        measures[0] if measures else _figures(question, extreme, bool(groups)), product(*groups)
    ):
        column = measure.field.column if measure.field else None
        query = Query(direction=direction_of(extreme.meaning, column), limit=limit or 1)
        is_of_rows = not measures and (
            measure.function == "max" or any(each.column.is_unique and not each.part for each in keys)
        )
        if column and is_of_rows and not any(each.part for each in keys):
            queries.append(replace(query, order=column, columns=tuple(each.column for each in keys)))
        else:
            queries.append(
                replace(
                    query,
                    measures=(
                        replace(measure, function=query.direction or "max") if column and is_of_rows else measure,
                    ),
                    groups=keys,
                )
            )
    if not all(each.order for each in queries):
        return queries
    asks_which = question.unused("who") or (subject and question.before(subject, "which", over=["condition"]))
    label = tuple(question.keys[:1]) if asks_which and not limit else ()
    return [_showing(query, chosen, label) for chosen in product(*shown_columns(question)) for query in queries]


def _read_extreme(question: Question, subject: Mention | None, limit: int | None) -> Mention:
    first, *others = question.unused("extreme")
    is_top = first.says("top", "bottom")
    if is_top and limit is None and subject and subject.is_plural:
        raise Declined(f"Say how many are wanted, as in “{first.text} 5”.")
    extreme = others[0] if is_top and others else first  # As in "the top 3 cheapest".
    use(first, extreme)
    return extreme


def _groups_of(question: Question, subject: Mention | None, extreme: Mention, needs_groups: bool) -> Groups:
    """None if single rows are ranked."""
    is_counted = extreme.meaning.of in ("amount", "sales")
    if subject is None and extreme.meaning.of == "rows":
        subject = question.first("column", "unit")
    if subject is None and (who := question.first("who")) and (needs_groups or is_counted) and not _has_names(question):
        subject = who
    if (
        subject
        and subject.kind != "rows"
        and (subject.kind != "word" or needs_groups or is_counted or question.names_its_rows)
    ):
        return [fields_of(question, subject)]
    if needs_groups and (subject is None or not question.keys):
        raise Declined(f"The question does not say what is to be ranked by “{extreme.text} …”. Ask “which …”.")
    return [[Field(question.keys[0])]] if needs_groups else []


def _has_names(question: Question) -> bool:
    return any(has_word(each, ["name"]) for each in question.keys)


def _figures(question: Question, extreme: Mention, has_groups: bool) -> list[Measure]:
    """What a ranking goes by, if it names no function. "max" stands for the rows' own values."""
    scale = extreme.meaning.of
    name = argument_of(question, extreme)
    if name is None and (scale in OPEN_SCALES or any(each.says("by") for each in question.mentions)):
        name = next((each for each in question.unused("column") if each.is_quantity), None)
    if has_groups and name is None and scale in ("amount", "rows"):
        noun = question.after(extreme, *NOUNS, over=["condition", "distinct"])
        if noun and not noun.is_used and (noun := question.head(noun)).is_plural:
            return counted(question, noun)
        is_of_an_amount = noun or question.unused("word") or any(each.says(*_EARNING) for each in question.mentions)
        if scale == "rows" or question.after(extreme, "condition") or not is_of_an_amount:
            return [COUNT]
    columns = columns_of(question, extreme, name)
    figures = [Measure(function, Field(each)) for each in columns for function in _functions(scale, each, has_groups)]
    return [*figures, COUNT] if has_groups and ANY in columns and scale in (*OPEN_SCALES, "sales") else figures


def _functions(scale: str, column: Column, has_groups: bool) -> list[Function]:
    if not has_groups or column.kind == "date" or scale not in (*OPEN_SCALES, "sales"):
        return ["max"]
    return ["sum"] if scale not in ("", "merit") or has_word(column, ADDITIVE) else ["max", "mean", "sum"]


def _showing(query: Query, named: tuple[Column, ...], label: tuple[Column, ...]) -> Query:
    """Several rows are shown with the figure that ranks them."""
    columns = (*query.columns, *named) or label
    if columns == (query.order,) and query.limit == 1:  # As in "the age of the oldest".
        return Query((Measure(query.direction or "max", Field(columns[0])),))
    if columns and query.order and query.limit != 1:
        columns += (query.order,)
    return replace(query, columns=tuple(dict.fromkeys(columns)))
