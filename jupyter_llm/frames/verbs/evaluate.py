"""`evaluate`: how right a column of labels is."""

from typing import Any

from jupyter_llm.common.reporting import counted, reporter
from jupyter_llm.common.row_results import has_warning, warnings_from_cell
from jupyter_llm.errors import PromptError, SettingError
from jupyter_llm.frames.backends import spark
from jupyter_llm.frames.pipeline.confidences import confidences_of
from jupyter_llm.frames.pipeline.inputs import check_is_column
from jupyter_llm.frames.pipeline.provenance import Record
from jupyter_llm.frames.pipeline.tables import Table, table_of
from jupyter_llm.frames.pipeline.truths import read_truths
from jupyter_llm.frames.run import provenance_of
from jupyter_llm.labelling.spelling import read_label_column, spelt_alike
from jupyter_llm.statistics import evaluation
from jupyter_llm.statistics.evaluation import Evaluation

# The confusion matrix grows with the square of this.
_MOST_LABELS = 2000


def evaluate(frame: Any, column: Any, truth: Any) -> Evaluation:
    """Measure how right a column of labels is.

    Args:
        column: The labels' column. If there is a `<column>_confidence`, its calibration is measured too.
        truth: A column's name, a Series, a review, or a frame with the columns `text` and `label`.
            Rows with no truth, and rows that were the model's examples, are left out and counted.

    Returns:
        The `accuracy` with its `interval`, `macro_f1`, `micro_f1`, `calibration_error`, and the frames
        `per_label`, `confusion` and `mistakes`.

    Example:
        >>> pd.DataFrame({"label": ["a", "b"], "checked": ["a", "a"]}).llm.evaluate("label", "checked").accuracy
        0.5
    """
    check_is_column(column, list(frame.columns))
    table, left_out = table_of(frame), 0
    if table is None:
        check_is_column(truth, list(frame.columns))
        table, left_out = spark.rows_with_value(frame, truth)
    truths = read_truths(table, truth)
    given, true = read_label_column(table.values(column)), read_label_column(truths.values)
    for name, labels in ((column, given.labels), ("The truth", true.labels)):
        if len(labels) > _MOST_LABELS:
            raise SettingError(
                f"{name} has {len(labels):,} different values, and evaluate takes up to {_MOST_LABELS:,} labels. "
                "Check that it is a column of labels, and not of ids or texts."
            )
    had_lists = true.multi
    given, true = spelt_alike(given, true)
    if true.multi and not had_lists and (empty := true.cells.count(None)):
        reporter().notice(
            f'The truth is empty in {counted(empty, "row")}, which are left out. If that means "no label", '
            'write "[]" there, as with fillna.'
        )
    checked = [row for row, cell in enumerate(true.cells) if cell is not None]
    if not checked:
        raise PromptError("No row has a truth, so there is nothing to compare with. Label some, as with review.")
    _check_comparable(given.labels, true.labels)
    learned = _learned_rows(table, column, provenance_of(frame).get(column))
    if not (rows := [row for row in checked if row not in learned]):
        raise PromptError(
            f"All {len(checked):,} rows that have a truth were examples, so they say nothing of how right {column} is. "
            "Check a random sample with review."
        )

    confidences = confidences_of(table, column)
    wrong = sorted(
        (row for row in rows if given.cells[row] != true.cells[row]), key=lambda row: -(confidences[row] or 0)
    )
    shown = {} if isinstance(truth, str | int) else {f"{column}_truth": list(map(_as_text, true.cells))}
    return evaluation.evaluate(
        [given.cells[row] for row in rows],
        [true.cells[row] or frozenset() for row in rows],
        [confidences[row] for row in rows],
        multi=true.multi,
        shared_by=[truths.shared_by.get(row, 1) for row in rows],
        left_out=left_out + len(given.cells) - len(checked),
        excluded=len(checked) - len(rows),
        mistakes=table.extended(dict.fromkeys(shown, "string"), shown, wrong),
    )


def _learned_rows(table: Table, column: Any, record: Record | None) -> set[int]:
    """The rows that the column's warnings mark as examples."""
    names = [name for name in table.columns if isinstance(name, str) and name.endswith("_warning")]
    if record:
        names = [name for name in names if name in record["columns"]]
        if (record["counts"] or {}).get("examples") and not names:
            raise PromptError(f"Some rows were examples for {column}, and its warning column says which. Keep that.")
    elif f"{column}_error" in table.columns:
        names = [name for name in names if name == f"{column}_warning"]
    else:  # The column is a field of extract, or was renamed or copied.
        names = [name for name in names if _may_belong_to(table, name.removesuffix("_warning"), column)]
    columns = (enumerate(table.values(name)) for name in names)
    return {row for cells in columns for row, cell in cells if has_warning(warnings_from_cell(cell), "example")}


def _may_belong_to(table: Table, owner: str, column: Any) -> bool:
    if owner not in table.columns:
        return True
    return read_label_column(table.values(owner)) == read_label_column(table.values(column))


def _check_comparable(ours: frozenset[Any], theirs: frozenset[Any]) -> None:
    if ours and theirs and {type(each) is str for each in ours}.isdisjoint(type(each) is str for each in theirs):
        raise SettingError(
            f"The labels are such as {min(ours, key=str)!r}, and the truth such as {min(theirs, key=str)!r}, "
            "so none could be right. Convert one to the other's type."
        )


def _as_text(labels: frozenset[Any] | None) -> str | None:
    return None if labels is None else ", ".join(sorted(map(str, labels)))
