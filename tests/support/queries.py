"""A table with awkward names and values, random queries over it, and a way to compare their results."""

import math
from datetime import date

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from jupyter_llm.common.texts import is_null
from jupyter_llm.queries.execution import execute
from jupyter_llm.queries.pandas_code import pandas_code
from jupyter_llm.queries.plan import Condition, Field, Measure, Query
from jupyter_llm.queries.profile import profile
from jupyter_llm.queries.sources import source_of

TEXTS = ["it's", 'say "hi"', "a\\b", "<b>{x}</b>", "É.*", "", "line\nbreak"]
NAMES = ["a \"b' \\", "^.*$", "count", "net.price ($)", "`paid`", "when", "day as text"]
TEXT, KIND, WHOLE, AMOUNT, FLAG, MOMENT, DAY = range(7)


def awkward(rows=40, seed=0):
    random = np.random.default_rng(seed)
    moments = pd.Timestamp("2023-11-20") + pd.to_timedelta(random.integers(0, 24 * 90, rows), "h")
    columns = [
        pd.Series(random.choice(TEXTS, rows)),
        pd.Series(random.choice(["x", "y", "z"], rows)),
        pd.Series(random.integers(-2, 5, rows), dtype="Int64"),
        pd.Series(random.integers(0, 40, rows) / 4),
        pd.Series(random.random(rows) < 0.5, dtype="boolean"),
        pd.Series(moments),
        pd.Series(moments[::-1].strftime("%d/%m/%Y")),
    ]
    return pd.DataFrame(
        {name: cells.mask(random.random(rows) < 0.15) for name, cells in zip(NAMES, columns, strict=True)}
    )


def profiled(frame):
    source = source_of(frame)
    return source, profile(source, "")


@st.composite
def queries(draw):
    """A function from a table's columns to a query, as each library's columns are its own."""

    def pick(*options):
        return draw(st.sampled_from(options))

    def some(make, most):
        return [make() for _ in range(draw(st.integers(0, most)))]

    def condition():
        comparison, dates = pick("<", "<=", ">", ">=", "is"), pick(MOMENT, DAY)
        return (*pick(
            (TEXT, None, "is", (pick(*TEXTS), pick(*TEXTS))[: pick(1, 2)]),
            (TEXT, None, pick("contains", "starts with", "ends with"), (pick("I", ".*", "\\", '"', "é"),)),
            (pick(WHOLE, AMOUNT), None, comparison, (pick(0, 2, 2.5),)),
            (pick(WHOLE, AMOUNT), None, "between", (1, 3)),
            (FLAG, None, "is", (pick(True, False),)),
            (pick(*range(7)), None, "missing", ()),
            (TEXT, None, "missing", ("",)),
            (dates, "day", comparison, (date(2024, 1, 1),)),
            (dates, "day", "between", (date(2023, 12, 1), date(2024, 1, 15))),
            (dates, "year", comparison, (2024,)),
            (dates, pick("weekday", "month of the year"), "is", (1, 7)),
        ), pick(False, True))  # fmt: skip

    def measure():
        function = pick("count", "filled", "distinct", "sum", "mean", "median", "std", "min", "max")
        others = {"filled": [TEXT, DAY], "distinct": [TEXT, FLAG], "min": [MOMENT], "max": [DAY]}.get(function, [])
        return function, None if function == "count" else pick(WHOLE, AMOUNT, *others)

    def group():
        part = pick("year", "quarter", "month", "day", "hour", "weekday", "month of the year")
        return pick((TEXT, None), (KIND, None), (WHOLE, None), (FLAG, None), (MOMENT, part), (DAY, part))

    shape, where = pick("figures", "share", "values", "rows"), some(lambda: [condition(), *some(condition, 1)], 2)
    groups = [] if shape == "rows" else list(dict.fromkeys(some(group, 2))) or [group()] * (shape == "values")
    measures = {
        "figures": list(dict.fromkeys([measure(), *some(measure, 1)])),
        "share": [("share", pick(None, AMOUNT))],
    }.get(shape, [])
    share_where = (
        [[condition()]] if shape == "share" and (not groups or (measures[0][1] is None and pick(True, False))) else []
    )
    direction = pick(None, "min", "max") if shape == "rows" or (groups and len(measures) == 1) else None
    # Libraries round these differently, which would break a tie.
    limit = direction and pick(None, 1, 3)
    direction, limit = (None, None) if measures and measures[0][0] == "std" else (direction, limit)
    order = pick(WHOLE, AMOUNT, MOMENT, DAY) if shape == "rows" and direction else None
    shown = pick([], [TEXT], [DAY, AMOUNT]) if shape == "rows" else []

    def query(columns):
        def clauses(drawn):
            return tuple(
                tuple(Condition(Field(columns[at], part), *rest) for at, part, *rest in each) for each in drawn
            )

        return Query(
            tuple(Measure(function, None if at is None else Field(columns[at])) for function, at in measures),
            tuple(Field(columns[at], part) for at, part in groups),
            tuple(columns[at] for at in shown),
            clauses(where),
            clauses(share_where),
            None if order is None else columns[order],
            direction,
            limit,
        )

    return query


def value_and_code(source, query):
    result = execute(source, query)
    return result.value, pandas_code(query, result.is_scalar, "df", has_index=False)


def run(code, frame):
    """The code's value, which is None for a share of no rows."""
    try:
        with np.errstate(invalid="ignore"):
            return eval(code, {"df": frame, "pd": pd})
    except ZeroDivisionError:
        return None


def plain(value):
    """A scalar or a frame of any library, in a form that can be compared."""
    if hasattr(value, "columns"):
        rows = value.rows() if hasattr(value, "rows") else value.itertuples(index=False, name=None)
        return [list(value.columns), *([plain(cell) for cell in row] for row in rows)]
    if is_null(value):
        return None
    return round(float(value), 9) if isinstance(value, float) and math.isfinite(value) else value
