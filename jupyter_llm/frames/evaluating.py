"""`evaluate`: lining a column of labels up with the truth, in whatever form that comes."""

from typing import Any

from jupyter_llm.common.reporting import reporter
from jupyter_llm.common.texts import as_list, in_order_of, is_null
from jupyter_llm.errors import PromptError, SettingError
from jupyter_llm.frames.backends import spark
from jupyter_llm.frames.inputs import check_is_column, reader_of, texts_of
from jupyter_llm.frames.tables import Table, table_of
from jupyter_llm.labelling.reviews.review import COLUMN_NOTE, Review
from jupyter_llm.labelling.spelling import read_label_column, spelt_alike
from jupyter_llm.statistics import evaluation
from jupyter_llm.statistics.evaluation import Evaluation

# The confusion matrix grows with the square of this.
_MOST_LABELS = 2000


def evaluate(frame: Any, column: Any, truth: Any) -> Evaluation:
    check_is_column(column, list(frame.columns))
    table, left_out = table_of(frame), 0
    if table is None:
        check_is_column(truth, list(frame.columns))
        table, left_out = spark.rows_with_value(frame, truth)
    given, true = read_label_column(table.values(column)), read_label_column(_truths(table, truth))
    for name, labels in ((column, given.labels), ("The truth", true.labels)):
        if len(labels) > _MOST_LABELS:
            raise SettingError(
                f"{name} has {len(labels):,} different values, and evaluate takes up to {_MOST_LABELS:,} labels. "
                "Check that it is a column of labels, and not of ids or texts."
            )
    given, true = spelt_alike(given, true)
    rows = [row for row, cell in enumerate(true.cells) if cell is not None]
    if not rows:
        raise PromptError("No row has a truth, so there is nothing to compare with. Label some, as with review.")
    _check_comparable(given.labels, true.labels)

    confidences = [None] * len(given.cells)
    if f"{column}_confidence" in table.columns:
        confidences = [None if is_null(each) else each for each in table.values(f"{column}_confidence")]
    wrong = sorted(
        (row for row in rows if given.cells[row] != true.cells[row]), key=lambda row: -(confidences[row] or 0)
    )
    shown = {} if isinstance(truth, str | int) else {f"{column}_truth": list(map(_as_text, true.cells))}
    return evaluation.evaluate(
        [given.cells[row] for row in rows],
        [true.cells[row] or frozenset() for row in rows],
        [confidences[row] for row in rows],
        multi=true.multi,
        left_out=left_out + len(given.cells) - len(rows),
        mistakes=table.extended(dict.fromkeys(shown, "string"), shown, wrong),
    )


def _truths(table: Table, truth: Any) -> list[Any]:
    if isinstance(truth, Review):
        if not len(truth.sample):
            raise PromptError('Only a random sample can measure, and this review has none yet. Use pick="random".')
        if truth.gaps > max(1, len(truth.sample) // 10):
            reporter().notice(
                f"The table has changed, and {truth.gaps:,} rows of its sample have no verdict yet. "
                "Until you label them, the figures are about the older rows."
            )
        truth = truth.sample
    if labelled := table_of(truth):
        if not {"text", "label"} <= set(labelled.columns):
            raise SettingError("As a DataFrame, truth needs the columns text and label.")
        known = dict(zip(labelled.values("text"), labelled.values("label"), strict=True))
        reader = reader_of(labelled.notes.get(COLUMN_NOTE, "text"), table.columns)
        # Each text counts once, as it was drawn once.
        return [known.pop(text, None) for text in texts_of(reader, table)]
    if not hasattr(truth, "__len__") or isinstance(truth, str) or (isinstance(truth, tuple) and truth in table.columns):
        check_is_column(truth, table.columns)
        return table.values(truth)
    values = as_list(in_order_of(truth, table.frame, "truth"), "a column's name or values")
    if len(values) != len(table.frame):
        raise SettingError(f"truth has {len(values):,} values for {len(table.frame):,} rows. Give one for each row.")
    return values


def _check_comparable(ours: frozenset[Any], theirs: frozenset[Any]) -> None:
    if ours and theirs and {type(each) is str for each in ours}.isdisjoint(type(each) is str for each in theirs):
        raise SettingError(
            f"The labels are such as {min(ours, key=str)!r}, and the truth such as {min(theirs, key=str)!r}, "
            "so none could be right. Convert one to the other's type."
        )


def _as_text(labels: frozenset[Any] | None) -> str | None:
    return None if labels is None else ", ".join(sorted(map(str, labels)))
