"""Running a plan on a pandas or Polars DataFrame, in this process.

A verb whose result has other rows than its input, such as `join`, calls the steps of `run` itself.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from jupyter_llm.api import registry
from jupyter_llm.common.reporting import showing_progress
from jupyter_llm.common.row_results import RowResult
from jupyter_llm.common.texts import is_null
from jupyter_llm.frames.pipeline import existing, provenance
from jupyter_llm.frames.pipeline.notices import report_errors, report_warnings
from jupyter_llm.frames.pipeline.plan import KeepTop, KeepUnlessFalse, Plan
from jupyter_llm.frames.pipeline.provenance import Record
from jupyter_llm.frames.pipeline.rows import Columns, as_columns, compute_rows
from jupyter_llm.frames.pipeline.tables import Table


def run(table: Table, plan: Plan) -> Any:
    records = provenance.of_table(table)
    is_retry = existing.check_columns(plan, table.columns, records)
    stale = existing.stale_columns(plan, table.columns, records)
    record, finished = provenance.describe(plan), {}
    if is_retry:
        record["earlier"] = provenance.earlier_run(plan, records)
        finished = existing.finished_rows(plan, _earlier_columns(table, plan), existing.limits_differ(record))
    with running(plan):
        results = compute_rows(plan, list(map(table.values, plan.call.reader.columns)), finished)
    record["counts"] = report(plan, results) | ({"kept": len(finished)} if is_retry else {})
    return write(table.without(stale), plan, results, record, source=table)


@contextmanager
def running(plan: Plan) -> Iterator[None]:
    """Keep the plan's models loaded, and show progress only if it is wanted."""
    with registry.in_use(plan.models), showing_progress(plan.call.options.progress):
        yield


def report(plan: Plan, results: Sequence[RowResult]) -> dict[str, int]:
    """Tell the user of errors and warnings, and return the counts for provenance."""
    report_errors(results, plan.error_column, plan.call.options.errors)
    report_warnings(results, plan.warning_column)
    return provenance.counts_of(results)


def write(table: Table, plan: Plan, results: Sequence[RowResult], record: Record, source: Table) -> Any:
    """A new frame of `table` with a result for each of its rows. It keeps the provenance of `source`."""
    columns, types = as_columns(plan, results), dict(plan.columns)
    if not any(columns[plan.warning_column]):
        del types[plan.warning_column]
    frame = table.without([plan.warning_column]).extended(types, columns, _kept_rows(plan, columns))
    provenance.pass_on(source, type(table)(frame), record | {"columns": list(types)})
    return frame


def _kept_rows(plan: Plan, columns: Columns) -> list[int] | None:
    match plan.keep:
        case KeepUnlessFalse(name):
            return [row for row, holds in enumerate(columns[name]) if holds is not False]
        case KeepTop(name, k):
            scored = (row for row, score in enumerate(columns[name]) if score is not None)
            return sorted(scored, key=lambda row: -columns[name][row])[:k]
    return None


def _earlier_columns(table: Table, plan: Plan) -> Columns:
    """Their types are checked before any work, as a file may have changed them."""
    columns = {}
    for name, kind in plan.columns:
        if name in table.columns:
            columns[name] = [None if is_null(each) else each for each in table.values(name)]
            try:
                table.column_of(name, kind, columns[name])
            except Exception as error:  # Each library raises its own kinds.
                raise existing.changed_type(name) from error
    return columns
