"""A query and its result, in words."""

from datetime import date, datetime, time
from typing import Any

from jupyter_llm.common.reporting import counted, listed
from jupyter_llm.queries.execution import Result
from jupyter_llm.queries.plan import MONTHS, WEEKDAYS, Condition, Measure, Query, Where
from jupyter_llm.queries.reading.question import Mention

_MEASURES = {
    "count": "number of rows",
    "filled": "number of values of {}",
    "distinct": "number of different values of {}",
    "sum": "sum of {}",
    "mean": "mean of {}",
    "median": "median of {}",
    "std": "standard deviation of {}",
    "min": "minimum of {}",
    "max": "maximum of {}",
}
_COMPARISONS = {"<": "below", "<=": "at most", ">": "above", ">=": "at least"}
_DATE_COMPARISONS = {"<": "before", "<=": "on or before", ">": "after", ">=": "on or after"}
_NEGATIONS = {"contains": "does not contain", "starts with": "does not start with", "ends with": "does not end with"}
_ENDS = {"min": "lowest", "max": "highest"}


def describe(query: Query, result: Result) -> str:
    where = f" where {_where(query.where)}" if query.where else ""
    if query.measures == (Measure("count"),) and not query.groups:
        return f"The number of rows{where}."
    scope = f"the {counted(result.rows, 'row')}{where}" if where else f"all {counted(result.rows, 'row')}"
    sentences = [f"{_subject(query)}, from {scope}."]
    if query.limit == 1 and result.best is not None:
        ties = "" if result.is_scalar or len(result.value) == 1 else f", which {len(result.value):,} of them share"
        sentences.append(f"The {_ENDS[query.direction or 'max']} is {shown(result.best)}{ties}.")
    if result.has_cut_a_tie:
        sentences.append("Others tie with the last one, and are not shown.")
    fields = [*query.groups, *(measure.field for measure in query.measures if measure.field)]
    if gaps := list(dict.fromkeys(str(field.column.name) for field in fields if field.column.has_nulls)):
        sentences.append(f"Missing values of {' and '.join(gaps)} are left out.")
    return " ".join(sentences)


def assumptions(query: Query, near: list[Mention], guessed: list[Mention], doubtful: list[Mention]) -> list[str]:
    """How the words that are not the table's own were read."""
    sentences = []
    for mention in near:
        for column in [each for each in mention.columns if each in query.used][:1]:
            meant = (
                listed([f'"{each}"' for each in mention.meaning[column]]) if mention.kind == "value" else column.name
            )
            sentences.append(f"“{mention.text}” is read as {meant}.")
    if words := [f"“{each.text}”" for each in guessed if each not in doubtful]:
        sentences.append(f"The model chose what is meant by {' and '.join(words)}.")
    if words := [f"“{each.text}”" for each in doubtful]:
        sentences.append(f"No condition was made of {' or '.join(words)}.")
    return sentences


def shown(value: Any) -> str:
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() else value)
    if isinstance(value, float):
        return f"{value:,.2f}".removesuffix(".00") if abs(value) >= 1000 else f"{value:.6g}"
    return f"{value:,}" if type(value) is int and abs(value) >= 10_000 else str(value)


def _subject(query: Query) -> str:
    end, groups = _ENDS.get(query.direction or ""), " and ".join(map(str, query.groups))
    measures = " and the ".join(_measure(measure, query.share_where) for measure in query.measures)
    if not measures and groups:
        return f"The different values of {groups}"
    if not measures:
        columns = " and ".join(str(column.name) for column in query.columns)
        rows = "rows" if not query.limit else "row" if query.limit == 1 else f"{query.limit:,} rows"
        subject = f"The {columns} of the {rows}" if columns else f"The {rows}"
        if query.order is None:
            return f"The {columns} of each row" if columns else "Each row"
        return (
            f"{subject} with the {end} {query.order.name}"
            if query.limit
            else f"{subject}, {end} {query.order.name} first"
        )
    if query.limit:
        return f"The {groups if query.limit == 1 else f'{query.limit:,} values of {groups}'} with the {end} {measures}"
    return f"The {measures}" + (f" for each {groups}" if groups else "") + (f", {end} first" if end else "")


def _measure(measure: Measure, share_where: Where) -> str:
    if measure.function != "share":
        return _MEASURES[measure.function].format(measure.field)
    whole = f"the sum of {measure.field}" if measure.field else "rows"
    return f"share (0 to 1) of {whole}" + (f" where {_where(share_where)}" if share_where else "")


def _where(where: Where) -> str:
    clauses = [" or ".join(map(_condition, clause)) for clause in where]
    return " and ".join(
        f"({text})" if len(clause) > 1 and len(where) > 1 else text for text, clause in zip(clauses, where, strict=True)
    )


def _condition(condition: Condition) -> str:
    field, test, is_negated = condition.field, condition.test, condition.is_negated
    names = {"weekday": WEEKDAYS, "month of the year": MONTHS}.get(field.part or "")
    values = [
        names[each - 1] if names else f'"{each}"' if isinstance(each, str) else str(each) for each in condition.values
    ]
    name, verb = field.column.name if field.part == "day" else field, "is not" if is_negated else "is"
    if test == "missing":
        return f"{name} {verb} missing" + (" or empty" if values else "")
    if test == "is":
        text = f"{verb} {values[0] if len(values) == 1 else 'one of ' + listed(values)}"
    elif test == "between":
        text = f"{verb} from {values[0]} to {values[1]}"
    elif test in _COMPARISONS:
        text = (
            f"{verb} {(_DATE_COMPARISONS if isinstance(condition.values[0], date) else _COMPARISONS)[test]} {values[0]}"
        )
    else:
        text = f"{_NEGATIONS[test] if is_negated else test} {values[0]} (in any case)"
    return f"{name} {text}" + (" (or is missing)" if is_negated and field.column.has_nulls else "")
