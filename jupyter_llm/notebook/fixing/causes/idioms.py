"""Habits from plain Python that do not carry over to whole columns, and pandas' terser messages."""

import ast
import re
from collections.abc import Iterator

from jupyter_llm.notebook.fixing.failure import Cause, Failure

_MESSAGES = {
    "Index contains duplicate entries": Cause(
        "Several rows fall into one cell of the pivot.", "Use pivot_table, which takes an aggfunc."
    ),
    "must be an iterable of pandas objects|concat\\(\\) takes 1 positional": Cause(
        "concat takes its tables as one list.", "Put them in square brackets."
    ),
    "If using all scalar values": Cause("Each column was given a single value.", "Put the dict in a list: [{…}]."),
    "cannot reindex on an axis with duplicate": Cause(
        "The index has repeated labels.", "Call .reset_index(drop=True) first."
    ),
    "columns overlap but no suffix": Cause("join matches by the index.", "To match by a column, use merge with on=."),
    "Only valid with DatetimeIndex": Cause(
        "resample needs dates as the index.", "Give it on=, with a column of dates."
    ),
    "'utf-8' codec can't decode": Cause("The file is not in UTF-8.", "Give its encoding, such as encoding='cp1252'."),
    "cannot convert the series to|must be real number, not Series|not 'Series'": Cause(
        "A function of one value was given a whole column.", "Use the column's own method, or NumPy's function."
    ),
}


def conditions(failure: Failure) -> Iterator[Cause]:
    nodes = list(ast.walk(failure.statement))
    compared = [part for each in nodes if isinstance(each, ast.Compare) for part in (each.left, *each.comparators)]
    if not isinstance(failure.error, TypeError | ValueError) or not failure.values:
        return
    if any(isinstance(part, ast.BinOp) and isinstance(part.op, ast.BitAnd | ast.BitOr) for part in compared):
        yield Cause("& and | are computed before ==, < and >.", "Put each comparison in its own parentheses.")
    elif re.search("truth value of an? .* is ambiguous|Cannot convert column into bool", failure.message):
        yield Cause("A whole column was used as one True or False.", _for_each_row(nodes))


def known_message(failure: Failure) -> Iterator[Cause]:
    return (cause for pattern, cause in _MESSAGES.items() if re.search(pattern, failure.message))


def _for_each_row(nodes: list[ast.AST]) -> str:
    for node in nodes:
        match node:
            case ast.BoolOp(op):
                word, sign = ("and", "&") if isinstance(op, ast.And) else ("or", "|")
                return f"Write {sign} in place of `{word}`, with each comparison in parentheses."
            case ast.IfExp():
                return "To choose for each row, use np.where(condition, if_true, if_false)."
            case ast.UnaryOp(ast.Not()):
                return "Write ~ in place of `not`."
            case ast.Compare(_, [ast.In() | ast.NotIn()]):
                return "Use .isin([…]) in place of `in`."
            case ast.Compare(_, [_, _]):
                return "Use .between(low, high), or two comparisons joined by &."
    return "To choose for each row, use np.where. For the column as a whole, use .any() or .all()."


FINDERS = (conditions, known_message)
