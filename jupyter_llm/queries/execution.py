"""Carrying out a query with the frame's own library, through Narwhals."""

import operator
from dataclasses import dataclass
from datetime import date, datetime
from functools import reduce
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from jupyter_llm.common.texts import is_null
from jupyter_llm.queries.plan import WEEKDAYS, Condition, Field, Measure, Query, Where
from jupyter_llm.queries.sources import ROW, Source

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_AGGREGATES = {"count": "count", "filled": "count", "distinct": "n_unique"}


@dataclass(frozen=True)
class Result:
    value: Any
    is_scalar: bool
    rows: int
    """How many rows met the conditions."""
    best: Any = None
    """The figure of the row or group that came first, if only that was asked for."""
    has_cut_a_tie: bool = False


def execute(source: Source, query: Query) -> Result:
    frame = source.typed.filter(_mask(query.where)) if query.where else source.typed
    rows = int(source.collect(frame.select(nw.len()))[0][0])
    if query.groups:
        return _grouped(source, frame, query, rows)
    if not query.measures:
        return _picked(source, frame, query, rows)
    figures = [_figure(source, frame, measure, query.share_where) for measure in query.measures]
    if len(figures) == 1:
        return Result(figures[0], True, rows)
    return Result(source.frame_of([tuple(figures)], query.labels), False, rows)


def _figure(source: Source, frame: Any, measure: Measure, share_where: Where = ()) -> Any:
    if measure.function == "share":
        total = Measure("sum" if measure.field else "count", measure.field)
        whole = _figure(source, frame, total)
        return _figure(source, frame.filter(_mask(share_where)), total) / whole if whole else None
    cells = frame.select(figure=_cells(measure.field)).drop_nulls()
    return _plain(source.collect(cells.select(_aggregate(measure, "figure")))[0][0])


def _grouped(source: Source, frame: Any, query: Query, rows: int) -> Result:
    keys = {f"key{place}": _cells(group) for place, group in enumerate(query.groups)}
    inputs, figures = {}, {}
    for place, measure in enumerate(query.measures):
        name, cells = f"figure{place}", _cells(measure.field)
        if query.share_where:
            measure, cells = Measure("mean"), _mask(query.share_where).cast(nw.Float64)
        elif measure.function == "share":
            measure = Measure("sum" if measure.field else "count")
        elif measure.function == "distinct":
            inputs[f"{name} null"], figures[f"{name} null"] = (
                cells.is_null().cast(nw.Int64),
                nw.col(f"{name} null").max(),
            )
        inputs[name], figures[name] = cells, _aggregate(measure, name)
    frame = frame.select(**keys, **inputs).drop_nulls(list(keys))
    frame = frame.group_by(*keys).agg(**figures) if figures else frame.unique()
    for name in [name for name in figures if f"{name} null" in figures]:  # Narwhals counts null as a value.
        frame = frame.with_columns(nw.col(name) - nw.col(f"{name} null")).drop(f"{name} null")
    if query.measures and query.measures[0].function == "share" and not query.share_where:
        whole = source.collect(frame.select(nw.col("figure0").sum()))[0][0]
        frame = frame.with_columns(nw.col("figure0") / (whole or float("nan")))
    frame, best, has_cut_a_tie = _ranked(source, frame, query, "figure0", list(keys))
    fields = [*query.groups, *[None] * len(query.measures)]
    found = [tuple(map(_labelled, row, fields)) for row in source.collect(frame)]
    if query.limit == 1 and len(found) == len(keys) == 1:
        return Result(found[0][0], True, rows, best)
    return Result(source.frame_of(found, query.labels), False, rows, best, has_cut_a_tie)


def _picked(source: Source, frame: Any, query: Query, rows: int) -> Result:
    frame, best, has_cut_a_tie = _ranked(source, frame, query, query.order.key if query.order else ROW, [ROW])
    picked = source.rows(frame, query.columns or source.columns)
    if query.columns and picked.shape == (1, 1):
        return Result(_plain(picked.iloc[0, 0] if hasattr(picked, "iloc") else picked.item()), True, rows, best)
    return Result(picked, False, rows, best, has_cut_a_tie)


def _ranked(source: Source, frame: Any, query: Query, figure: str, keys: list[str]) -> tuple[Any, Any, bool]:
    """The frame in its order and within its limit, the best figure, and whether the limit cuts through a tie."""
    if query.direction is None:
        return frame.sort(keys), None, False
    if query.limit:
        frame = frame.drop_nulls([figure])
    frame = frame.sort(figure, *keys, descending=[query.direction == "max", *[False] * len(keys)], nulls_last=True)
    if not query.limit:
        return frame, None, False
    figures = [_plain(each) for (each,) in source.collect(frame.head(query.limit + 1).select(figure))]
    if query.limit == 1 and figures:
        if figures[1:] != figures[:1]:
            return frame.head(1), figures[0], False
        # A comparison with the maximum would have Spark move all rows to one partition.
        return frame.join(frame.head(1).select(figure), on=figure, how="semi").sort(keys), figures[0], False
    return frame.head(query.limit), None, len(figures) > query.limit and figures[-1] == figures[-2]


def _aggregate(measure: Measure, name: str) -> Any:
    return getattr(nw.col(name), _AGGREGATES.get(measure.function, measure.function))()


def _mask(where: Where) -> Any:
    return reduce(operator.and_, (reduce(operator.or_, map(_holds, clause)) for clause in where))


def _holds(condition: Condition) -> Any:
    cells, test = _cells(condition.field), condition.test
    values = [int(f"{each:%Y%m%d}") if isinstance(each, date) else each for each in condition.values]
    if test == "missing":
        holds = cells.is_null() | cells.is_in(values) if values else cells.is_null()
    elif test == "is":
        holds = (
            cells.is_in(values)
            if isinstance(values[0], str)
            else reduce(operator.or_, (cells == each for each in values))
        )
    elif test == "between":
        holds = (cells >= values[0]) & (cells <= values[1])
    elif test in _COMPARISONS:
        holds = _COMPARISONS[test](cells, values[0])
    else:
        texts, text = cells.cast(nw.String).fill_null("").str.to_lowercase().str, str(values[0]).lower()
        holds = (
            texts.contains(text, literal=True) if test == "contains" else getattr(texts, test.replace(" ", "_"))(text)
        )
    holds = holds.fill_null(False)
    return ~holds if condition.is_negated else holds


def _cells(field: Field | None) -> Any:
    """A part of a date is a number such as 202403, which every library sorts and compares alike."""
    if field is None:
        return nw.col(ROW)
    if field.part is None:
        return nw.col(field.column.key)
    dates = nw.col(field.column.key).dt
    year, month, day, hour, weekday = (
        part.cast(nw.Float64) for part in (dates.year(), dates.month(), dates.day(), dates.hour(), dates.weekday())
    )
    parts = {"year": year, "month of the year": month, "hour": hour, "weekday": weekday}
    parts |= {"quarter": year * 10 + (month + 2) // 3, "month": year * 100 + month}
    return parts.get(field.part, year * 10_000 + month * 100 + day)


def _labelled(cell: Any, field: Field | None) -> Any:
    if field is None or field.part is None:
        return _plain(cell)
    digits = str(number := int(cell))
    if field.part == "weekday":
        return WEEKDAYS[number - 1]
    labels = {"quarter": f"{digits[:4]}Q{digits[4:]}", "month": f"{digits[:4]}-{digits[4:]}"}
    return (labels | {"day": f"{digits[:4]}-{digits[4:6]}-{digits[6:]}"}).get(field.part, number)


def _plain(cell: Any) -> Any:
    cell = cell.item() if isinstance(cell, np.number | np.bool_) else cell
    return None if is_null(cell) else pd.Timestamp(cell) if isinstance(cell, datetime) else cell
