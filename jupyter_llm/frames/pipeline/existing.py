"""The option `existing`: what happens if the frame already has a plan's result columns."""

from collections.abc import Callable
from typing import Any

from jupyter_llm.common.row_results import RowResult, has_warning, warnings_from_cell
from jupyter_llm.errors import SettingError
from jupyter_llm.frames.pipeline.plan import Plan
from jupyter_llm.frames.pipeline.provenance import Record
from jupyter_llm.frames.pipeline.rows import Columns
from jupyter_llm.frames.pipeline.tables import first_level

_RENAME = 'Name the result otherwise, as with into="new"'


def check_columns(plan: Plan, columns: list[Any], fold: Callable[[str], str] = str) -> bool:
    """Refuse a result whose names are taken, and return whether there is an earlier one to retry.

    `fold` makes names equal that the frame's library does not tell apart.
    """
    taken, read = ({fold(str(first_level(each))) for each in some} for some in (columns, plan.call.reader.columns))
    names, policy = [name for name, _ in plan.columns], plan.call.options.existing
    for position, name in enumerate(names):
        if fold(name) in read or fold(name) in map(fold, names[:position]):
            raise SettingError(f"There would be two columns named {name}. {_RENAME}.")
    present = [name for name in names if fold(name) in taken]
    if present and policy == "error":
        raise SettingError(
            f"There would be two columns named {present[0]}. {_RENAME}. If it is an earlier result, "
            'existing="replace" does all rows again, and existing="retry" those that failed.'
        )
    if not present or policy != "retry":
        return False
    if missing := [name for name in names if name not in columns and name != plan.warning_column]:
        raise SettingError(
            f'existing="retry" needs all columns of the earlier result, and there is {present[0]} but no {missing[0]}. '
            f'Use existing="replace". {_RENAME}, to keep {present[0]}.'
        )
    if not plan.is_row_wise:
        raise SettingError('Each row\'s result depends on all others, so none can be retried. Use existing="replace".')
    return True


def finished_rows(plan: Plan, earlier: Columns, redo_truncated: bool) -> dict[int, RowResult]:
    """The rows of an earlier result that a retry keeps, by position. `earlier` has None for each null."""
    errors, finished = earlier[plan.error_column], {}
    warnings = earlier.get(plan.warning_column) or [None] * len(errors)
    for position, values in enumerate(zip(*(earlier[name] for name, _ in plan.outputs), strict=True)):
        result = RowResult(values, warnings_from_cell(warnings[position]))
        is_redone = redo_truncated and has_warning(result.warnings, "truncated")
        if any(value is not None for value in values) and not errors[position] and not is_redone:
            finished[position] = result
    return finished


def limits_differ(record: Record) -> bool:
    """Whether a retry could give more of a truncated row than the earlier run did."""
    now, before = record.get("settings", {}), (record["earlier"] or {}).get("settings")
    return before is None or any(now.get(name) != before.get(name) for name in ("max_tokens", "long"))


def changed_type(name: str) -> SettingError:
    return SettingError(
        f"{name} no longer has the type that this method gives it, so its rows cannot be kept. "
        'Convert it back, or use existing="replace".'
    )
