"""What `join` and `dedupe` share: their plan, and reading a table's rows as records."""

from collections.abc import Callable, Hashable
from typing import Any

from jupyter_llm.common.row_results import RowResult
from jupyter_llm.common.texts import Texts, is_null
from jupyter_llm.errors import PromptError, SettingError
from jupyter_llm.frames.pipeline.call import Call
from jupyter_llm.frames.pipeline.inputs import RowReader, check_is_column, own_name
from jupyter_llm.frames.pipeline.plan import Outputs, Plan
from jupyter_llm.frames.pipeline.rows import texts_of
from jupyter_llm.frames.pipeline.tables import Table
from jupyter_llm.matching.matcher import Matcher
from jupyter_llm.matching.records import Record
from jupyter_llm.templating.values import as_text


def matching_plan(
    call: Call, matcher: Matcher, outputs: Outputs, compute: Callable[[list[Texts]], list[RowResult]], **arguments: Any
) -> Plan:
    prompt = matcher.judge.prompt if matcher.judge and matcher.judge.chat else None
    shared = {"threshold": matcher.threshold, "check_numbers": matcher.checks_numbers}
    return Plan(
        call,
        outputs,
        compute,
        models=matcher.models,
        settings=call.settings if prompt else matcher.vectorizer.options,
        arguments={**shared, "embedder": matcher.vectorizer.model.info.source, **arguments},
        prompt=prompt,
        is_row_wise=False,
    )


def check_switch(value: object, name: str) -> bool:
    if value not in (True, False):
        raise SettingError(f"{name} is True or False, not {value!r}.")
    return bool(value)


def by_names(by: Any) -> list[Any]:
    return [] if by is None else by if isinstance(by, list) else [by]


def is_by_column(*given: Any) -> bool:
    """Whether the columns are compared one by one. That takes a list, of the same length on each side."""
    return all(isinstance(each, list) and len(each) == len(given[0]) > 1 for each in given)


def column_names(*readers: RowReader) -> list[str]:
    """Each column's names on all sides."""
    return [" ".join(map(str, names)) for names in zip(*(reader.columns for reader in readers), strict=False)]


def block_numbers(by: list[Any], *tables: Table) -> list[list[int]]:
    """For each table, a number for each row. Rows that are equal in the `by` columns share it, and nulls are equal."""
    columns = [[_keys(table, name) for table in tables] for name in by]
    for name, sides in zip(by, columns, strict=True):
        _check_comparable(name, *sides)
    keys = [
        list(zip(*(sides[at] for sides in columns), strict=True)) or [()] * len(table.frame)
        for at, table in enumerate(tables)
    ]
    numbers = {key: number for number, key in enumerate(sorted(set().union(*keys), key=repr))}
    return [[numbers[key] for key in side] for side in keys]


def records_of(table: Table, reader: RowReader, blocks: list[int], with_cells: bool) -> list[Record | None]:
    """None for a row that has no text."""
    texts, columns = texts_of(reader, table), reader.columns if with_cells else []
    values = {name: table.values(name) for name in columns}
    return [
        None if text is None else Record(block, text, tuple(_text(values[name][row], name) for name in columns))
        for row, (block, text) in enumerate(zip(blocks, texts, strict=True))
    ]


def _text(cell: Any, name: Any) -> str:
    return "" if is_null(cell) else as_text(cell, "", str(name))


def _keys(table: Table, name: Any) -> list[Any]:
    check_is_column(name := own_name(table.frame, name), table.columns)
    keys = [None if is_null(cell) else cell for cell in table.values(name)]
    if not all(isinstance(key, Hashable) for key in keys):
        raise PromptError(f"by needs plain values, and {name} holds lists or the like. Convert it to text.")
    return keys


def _check_comparable(name: Any, ours: list[Any], theirs: list[Any] | None = None) -> None:
    """A number never equals its text, so such a join would find nothing."""
    values = [set(side or ()) - {None} for side in (ours, theirs)]
    left, right = (
        {"number" if isinstance(value, int | float) else type(value).__name__ for value in side} for side in values
    )
    if left and right and left.isdisjoint(right) and values[0].isdisjoint(values[1]):
        raise PromptError(
            f"The type of {name} is {min(left)} in this frame, and {min(right)} in the other, "
            "so no rows are equal in it. Convert one of them."
        )
