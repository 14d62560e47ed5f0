"""A query as one pandas expression. It is only ever shown."""

import keyword
from datetime import date
from typing import Any

from jupyter_llm.queries.plan import WEEKDAYS, Column, Condition, Field, Measure, Query, Where

_PARTS = {
    None: "{}",
    "year": "{}.dt.year",
    "quarter": '{}.dt.to_period("Q").dt.strftime("%YQ%q")',
    "month": '{}.dt.strftime("%Y-%m")',
    "day": '{}.dt.strftime("%Y-%m-%d")',
    "hour": "{}.dt.hour",
    "weekday": "{}.dt.day_name()",
    "month of the year": "{}.dt.month",
}
_METHODS = {"count": "size", "filled": "count", "distinct": "nunique"}
_SEARCHES = {
    "contains": ".str.lower().str.contains({}, regex=False, na=False)",
    "starts with": ".str.lower().str.startswith({}, na=False)",
    "ends with": ".str.lower().str.endswith({}, na=False)",
}


def pandas_code(query: Query, is_scalar: bool, name: str, has_index: bool) -> str:
    """`name` is the frame's variable. With `has_index`, its index was read as columns."""
    writer = _Writer(query, is_scalar, name)
    code = writer.grouped() if query.groups else writer.figures() if query.measures else writer.rows()
    if any(column.is_index for column in query.used) or (has_index and not query.groups and not query.measures):
        return f"{name}.reset_index().pipe(lambda {name}: {code})"
    return code


class _Writer:
    def __init__(self, query: Query, is_scalar: bool, name: str) -> None:
        self._query, self._is_scalar, self._name = query, is_scalar, name
        self._filter = f"[{self._mask(query.where)}]" if query.where else ""

    def figures(self) -> str:
        figures = [self._figure(measure, self._query.where) for measure in self._query.measures]
        cells = ", ".join(
            f"{_literal(label)}: [{code}]" for label, code in zip(self._query.labels, figures, strict=True)
        )
        return figures[0] if self._is_scalar else f"pd.DataFrame({{{cells}}})"

    def grouped(self) -> str:
        query, labels = self._query, self._query.labels
        keys, names = labels[: len(query.groups)], labels[len(query.groups) :]
        inputs = dict(zip(keys, query.groups, strict=True))
        inputs |= {str(each.field): each.field for each in query.measures if each.field}
        added = {
            label: self._key(field)
            for label, field in inputs.items()
            if self._key(field) != f"{self._name}[{_literal(label)}]"
        }
        if query.share_where:
            added[names[0]] = self._filled(self._mask(query.share_where), query.conditions)
        frame = (f"{self._name}.assign({_keywords(added)})" if added else self._name) + self._filter
        groups = f"{frame}.groupby({_literal(keys[0] if len(keys) == 1 else keys)}, observed=True)"
        if not names:
            return f"{groups}.size().index.to_frame(index=False)"
        if len(names) > 1:
            pairs = [f"({_literal(str(each.field or keys[0]))}, {_literal(_method(each))})" for each in query.measures]
            return f"{groups}.agg({_keywords(dict(zip(names, pairs, strict=True)))}).reset_index()"
        figures = groups + self._aggregation(query.measures[0], names[0])
        if self._is_scalar:
            return f"{figures}.idx{query.direction}()"
        return f"{figures}{self._ranking()}.reset_index(name={_literal(names[0])})"

    def rows(self) -> str:
        query, code = self._query, self._name + self._filter
        if query.order and query.order.conversion == "{}" and isinstance(query.order.name, str | int):
            code += self._ranking(_literal(query.order.name))
        elif query.order:  # Positions, as the index may repeat a label.
            cells = f"{self._cells(Field(query.order))}{self._filter}.reset_index(drop=True)"
            code += f".iloc[{cells}{self._ranking()}.index]"
        if self._is_scalar:
            return f"{_column(code, query.columns[0])}.item()"
        if not all(isinstance(column.name, str | int) for column in query.columns):
            return f"{code}.iloc[:, {[column.position for column in query.columns]}]"
        return f"{code}[{_literal([column.name for column in query.columns])}]" if query.columns else code

    def _figure(self, measure: Measure, where: Where) -> str:
        if measure.function == "share":
            total = Measure("sum" if measure.field else "count", measure.field)
            return f"{self._figure(total, where + self._query.share_where)} / {self._figure(total, where)}"
        rows = f"[{self._mask(where)}]" if where else ""
        return (
            f"{self._cells(measure.field)}{rows}.{_method(measure)}()" if measure.field else f"len({self._name}{rows})"
        )

    def _aggregation(self, measure: Measure, label: str) -> str:
        if self._query.share_where:
            return f"[{_literal(label)}].mean()"
        column = f"[{_literal(str(measure.field))}]" if measure.field else ""
        if measure.function == "share":
            return f"{column}.{'sum' if column else 'size'}().pipe(lambda each: each / each.sum())"
        return f"{column}.{_method(measure)}()"

    def _ranking(self, by: str = "") -> str:
        """The calls that sort and cut a Series, or a frame `by` a column."""
        direction, limit = self._query.direction, self._query.limit
        if direction is None:
            return ""
        if limit == 1:
            cells = f"each[{by}]" if by else "each"
            return f".loc[lambda each: {cells} == {cells}.{direction}()]"
        order = f'.sort_values({by and by + ", "}ascending={direction == "min"}, kind="stable")'
        return f".dropna({by and f'subset=[{by}]'}){order}.head({limit})" if limit else order

    def _mask(self, where: Where) -> str:
        clauses = [_joined([self._holds(condition) for condition in clause], "|") for clause in where]
        return _joined(clauses, "&")

    def _holds(self, condition: Condition) -> str:
        cells, test, values = self._cells(condition.field), condition.test, list(condition.values)
        if condition.field.part == "weekday":
            values = [WEEKDAYS[each - 1] for each in values]
        elif condition.field.part == "day":
            cells = f"{self._cells(Field(condition.field.column))}.dt.normalize()"
        if test == "missing":
            holds = f"({cells}.isna() | {cells}.isin({_literal(values)}))" if values else f"{cells}.isna()"
        elif test == "is" and (len(values) > 1 or condition.is_negated):
            holds = f"{cells}.isin({_literal(values)})"
        elif test == "between":
            holds = f"{cells}.between({_literal(values[0])}, {_literal(values[1])})"
        elif test in _SEARCHES:
            holds = cells + _SEARCHES[test].format(_literal(values[0].lower()))
        else:
            holds = f"{cells} {'==' if test == 'is' else test} {_literal(values[0])}"
        if not condition.is_negated:
            return holds
        return f"~{holds}" if test in ("missing", "is", *_SEARCHES) else f"~({self._filled(holds, [condition])})"

    @staticmethod
    def _filled(mask: str, conditions: list[Condition]) -> str:
        """A nullable column gives a mask with nulls."""
        return f"({mask}).fillna(False)" if any(each.field.column.has_nulls for each in conditions) else mask

    def _key(self, field: Field) -> str:
        cells = self._cells(field)
        return f"pd.Categorical({cells}, {_literal(list(WEEKDAYS))})" if field.part == "weekday" else cells

    def _cells(self, field: Field) -> str:
        return _PARTS[field.part].format(field.column.conversion.format(_column(self._name, field.column)))


def _column(frame: str, column: Column) -> str:
    return (
        f"{frame}[{_literal(column.name)}]"
        if isinstance(column.name, str | int)
        else f"{frame}.iloc[:, {column.position}]"
    )


def _method(measure: Measure) -> str:
    return _METHODS.get(measure.function, measure.function)


def _joined(masks: list[str], sign: str) -> str:
    return masks[0] if len(masks) == 1 else f" {sign} ".join(f"({mask})" for mask in masks)


def _keywords(arguments: dict[str, str]) -> str:
    if all(name.isidentifier() and name.isascii() and not keyword.iskeyword(name) for name in arguments):
        return ", ".join(f"{name}={code}" for name, code in arguments.items())
    return "**{" + ", ".join(f"{_literal(name)}: {code}" for name, code in arguments.items()) + "}"


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, str | date):
        text = repr(str(value))
        return text if '"' in text else f'"{text[1:-1]}"'
    return repr(value)
