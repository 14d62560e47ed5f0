"""An operation on a pandas or Polars DataFrame, in this process."""

from typing import Any

from jupyter_llm.api import registry
from jupyter_llm.api.model import Model
from jupyter_llm.common import interrupts
from jupyter_llm.common.reporting import showing_progress
from jupyter_llm.common.texts import is_null
from jupyter_llm.frames import provenance
from jupyter_llm.frames.column_types import ColumnType
from jupyter_llm.frames.existing import changed_type
from jupyter_llm.frames.failures import report_failures
from jupyter_llm.frames.operation import Operation
from jupyter_llm.frames.provenance import Record
from jupyter_llm.frames.tables import Table, table_of
from jupyter_llm.labelling.hashes import without_examples


def apply(table: Table, operation: Operation, model: Model | None, record: Record, is_retry: bool) -> Any:
    inputs = [table.values(column) for column in operation.reader.columns]
    earlier = {name: _earlier_values(table, name, kind) for name, kind in operation.outputs} if is_retry else None
    try:
        with registry.in_use([model] if model else []), showing_progress(operation.options.progress):
            results = operation.run(model, inputs, earlier)
    except KeyboardInterrupt as interrupt:
        interrupts.show_briefly(interrupt)
        raise
    errors = results[operation.error_column]
    report_failures(errors, operation.error_column, operation.options.errors)

    record = record | {"counts": {"rows": len(errors), "errors": sum(map(bool, errors))}}
    if earlier is not None:
        record["counts"]["kept"] = sum(operation.is_done(earlier, row) for row in range(len(errors)))
        record["earlier"] = without_examples(provenance_of(table).get(operation.error_column, {})) or None
    frame = operation.assemble(table, results)
    if result := table_of(frame):
        result.notes[provenance.KEY] = provenance.with_record(table.notes.get(provenance.KEY, []), record)
    return frame


def provenance_of(table: Table) -> dict[str, Record]:
    return provenance.by_column(table.notes.get(provenance.KEY, []), table.columns)


def _earlier_values(table: Table, name: str, kind: ColumnType) -> list[Any]:
    """It is checked before any work, as a file may have changed a column's type."""
    values = [None if is_null(each) else each for each in table.values(name)]
    try:
        table.column_of(name, kind, values)
    except Exception as error:  # Each library raises its own kinds.
        raise changed_type(name) from error
    return values
