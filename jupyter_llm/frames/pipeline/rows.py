"""From a table's input columns to its result columns. Every backend does this, on the whole table or on a part."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from jupyter_llm.common.row_results import RowError, RowResult, warnings_as_cell
from jupyter_llm.common.texts import Texts
from jupyter_llm.errors import PromptError
from jupyter_llm.frames.pipeline.inputs import RowReader
from jupyter_llm.frames.pipeline.plan import Plan
from jupyter_llm.frames.pipeline.tables import Table
from jupyter_llm.pictures.marks import collecting
from jupyter_llm.pictures.picture import Picture
from jupyter_llm.templating.row_templates import EmptyRow

Columns = dict[str, list[Any]]


class Rows(NamedTuple):
    """Each row is in `texts` or in `errors`, under its position."""

    texts: dict[int, Texts]
    errors: dict[int, RowError]
    pictures: list[Picture]
    """A text holds only a weak mark for a picture, so this list keeps the pictures alive."""


def read_rows(reader: RowReader, inputs: Sequence[list[Any]], with_pictures: bool = False) -> Rows:
    """`inputs` has the values of each of the reader's columns."""
    rows = Rows({}, {}, [])
    with collecting(rows.pictures if with_pictures else None):
        for position, cells in enumerate(zip(*inputs, strict=True)):
            try:
                rows.texts[position] = reader.read(cells)
            except PromptError as error:
                rows.errors[position] = RowError("empty" if isinstance(error, EmptyRow) else "bad input", str(error))
    return rows


def read_table(reader: RowReader, table: Table) -> Rows:
    return read_rows(reader, list(map(table.values, reader.columns)))


def texts_of(reader: RowReader, table: Table) -> list[str | None]:
    """Each row's one text, or None for a row that has none."""
    texts = read_table(reader, table).texts
    return [texts[position][0] if position in texts else None for position in range(len(table.frame))]


def compute_rows(plan: Plan, inputs: Sequence[list[Any]], finished: Mapping[int, RowResult]) -> list[RowResult]:
    """A result for every row. The `finished` rows keep those that they have."""
    rows = read_rows(plan.call.reader, inputs, plan.reads_pictures)
    waiting = [position for position in rows.texts if position not in finished]
    results = [RowResult()] * len(inputs[0])
    for position, result in zip(waiting, plan.compute([rows.texts[each] for each in waiting]), strict=True):
        results[position] = result
    for position, error in rows.errors.items():
        results[position] = RowResult(error=error)
    for position, result in finished.items():
        results[position] = result
    return results


def as_columns(plan: Plan, results: Sequence[RowResult]) -> Columns:
    columns = {
        name: [None if each.values is None else each.values[at] for each in results]
        for at, (name, _) in enumerate(plan.outputs)
    }
    columns[plan.error_column] = [each.error and each.error.message for each in results]
    columns[plan.warning_column] = [warnings_as_cell(each.warnings) if each.warnings else None for each in results]
    return columns
