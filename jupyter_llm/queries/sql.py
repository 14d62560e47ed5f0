"""The model's part: a prompt, a grammar of the question's readings in SQL, and the way back from its text.

No SQL is ever run. The text only says which of our own queries the model chose.
"""

import json
import re
from collections.abc import Collection
from dataclasses import replace

from jupyter_llm.common.texts import shortened
from jupyter_llm.queries.plan import Column, Condition, Field, Measure, Query, Where
from jupyter_llm.queries.reading.names import words_of
from jupyter_llm.queries.reading.question import ANY, Question
from jupyter_llm.queries.reading.readings import Readings

OPENING = "```sql\n"
_TYPES = {"number": "REAL", "text": "TEXT", "boolean": "BOOLEAN", "date": "DATE"}
_FUNCTIONS = {"mean": "AVG({})", "filled": "COUNT({})", "distinct": "COUNT(DISTINCT {})", "share": "SUM({})"}
_PATTERNS = {"contains": "%{}%", "starts with": "{}%", "ends with": "%{}"}
_SHOWN_VALUES = 6
_ANY_NAME, _ANY_VALUE = "\0", "\1"
_TERMINALS = {"\n": "BREAK", _ANY_NAME: "NAME", _ANY_VALUE: "VALUE"}
_GRAMMAR = r"""
BREAK: " " | "\n"
NAME: /[a-z_][a-z_0-9]{0,30}( [-+*\/] [a-z_0-9]{1,30})?/
VALUE: /'[^'\n]{1,30}'|[0-9]{1,9}|TRUE|FALSE/
"""


class Sql:
    def __init__(self, question: Question, readings: Readings, hidden: Collection[Column] = ()) -> None:
        self._question, self._names = question, {ANY: _ANY_NAME}
        self._shown = [column for column in question.shown if column not in hidden]
        for column in question.columns:
            name = "_".join(words_of(column.name))[:40]
            self._names[column] = name if name and name not in self._names.values() else f"{name}_{column.position}"
        self._selections = {self._selection(query): query for query in readings.selections}
        self._conditions = {self._where(pair[0] + pair[1]): pair for pair in readings.conditions}

    @property
    def prompt(self) -> str:
        """The table comes first, so that the next question about it reuses the computed prefix."""
        columns = "\n".join(map(self._declaration, self._shown))
        return f"CREATE TABLE data (\n{columns}\n);\n\nWrite one SQL query that answers: {self._question.text}"

    @property
    def grammar(self) -> str:
        """In Lark. It is one terminal, as the lexer would not go back from a longer alternative to a shorter one."""
        wheres = " | ".join(map(_terminal, filter(None, self._conditions)))
        where = "" if not wheres else "WHERE?" if "" in self._conditions else "WHERE"
        queries = " | ".join(f"{_terminal(head)} {where} {_terminal(tail + ';')}" for head, tail in self._selections)
        return (
            f"start: QUERY\nQUERY: {json.dumps(OPENING)} ({queries})\n"
            + (f"WHERE: {wheres}" if wheres else "")
            + _GRAMMAR
        )

    def parse(self, text: str) -> Query | None:
        """None if the model named a column or a value that was not among the options."""
        text = " ".join(text.removeprefix(OPENING).removesuffix(";").split("\n"))
        conditions = {where.replace("\n", " "): pair for where, pair in self._conditions.items()}
        for parts, query in self._selections.items():
            head, tail = (part.replace("\n", " ") for part in parts)
            pair = conditions.get(text[len(head) : len(text) - len(tail)])
            if pair and text.startswith(head) and text.endswith(tail):
                return replace(query, where=pair[0], share_where=pair[1])
        return None

    def _declaration(self, column: Column) -> str:
        kind = "INTEGER" if column.is_integer else _TYPES[column.kind]
        values = column.values if column.has_all_values and len(column.values) <= _SHOWN_VALUES else ()
        return f"  {self._names[column]} {kind}," + (f" -- {', '.join(map(_literal, values))}" if values else "")

    def _selection(self, query: Query) -> tuple[str, str]:
        """What stands before the conditions, and what stands after them."""
        groups, measures = list(map(self._field, query.groups)), list(map(self._measure, query.measures))
        order = [self._names[query.order]] if query.order else []
        columns = list(dict.fromkeys([*(self._names[each] for each in query.columns), *order])) if query.columns else []
        tail = f"\nGROUP BY {', '.join(groups)}" if groups else ""
        if query.direction:
            tail += f"\nORDER BY {(order or measures)[0]} {'DESC' if query.direction == 'max' else 'ASC'}"
        tail += f"\nLIMIT {query.limit}" if query.limit else ""
        return f"SELECT {', '.join([*groups, *measures, *columns]) or '*'}\nFROM data", tail

    def _measure(self, measure: Measure) -> str:
        if measure.field is None:
            return "COUNT(*)"
        return _FUNCTIONS.get(measure.function, measure.function.upper() + "({})").format(self._field(measure.field))

    def _field(self, field: Field) -> str:
        name = self._names[field.column]
        return name if field.part in (None, "day") else f"{str(field.part).split()[0].upper()}({name})"

    def _where(self, where: Where) -> str:
        clauses = [" OR ".join(map(self._condition, clause)) for clause in where]
        return "\nWHERE " + " AND ".join(f"({each})" if " OR " in each else each for each in clauses) if where else ""

    def _condition(self, condition: Condition) -> str:
        name, test, values = self._field(condition.field), condition.test, list(map(_literal, condition.values))
        negation = "NOT " if condition.is_negated else ""
        if test == "missing":
            return f"{name} IS {negation}NULL"
        if test == "is" and len(values) == 1:
            return f"{name} {'!=' if negation else '='} {values[0]}"
        if test == "is":
            return f"{name} {negation}IN ({', '.join(values)})"
        if test == "between":
            return f"{name} {negation}BETWEEN {values[0]} AND {values[1]}"
        if test in _PATTERNS:
            return f"{name} {negation}LIKE {_literal(_PATTERNS[test].format(condition.values[0]))}"
        return f"{negation}{name} {test} {values[0]}"


def _literal(value: object) -> str:
    if value is ANY:
        return _ANY_VALUE
    if isinstance(value, int | float):
        return str(value).upper()
    return "'" + shortened("".join(filter(str.isprintable, str(value))), 40).replace("'", "''") + "'"


def _terminal(sql: str) -> str:
    pieces = filter(None, re.split(f"([{''.join(_TERMINALS)}])", sql))
    return " ".join(_TERMINALS.get(piece) or json.dumps(piece, ensure_ascii=False) for piece in pieces)
