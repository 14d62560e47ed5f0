"""A column of labels beside its truth: the rows that can measure it, and how much each of them weighs."""

import collections
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jupyter_llm.common.reporting import counted, reporter
from jupyter_llm.common.row_results import has_warning, warnings_from_cell
from jupyter_llm.errors import PromptError, SettingError
from jupyter_llm.frames.findings.sources import Key, LocalSource, Source, keys_of
from jupyter_llm.frames.findings.spark_source import SparkSource
from jupyter_llm.frames.findings.truths import Sample, read_sample
from jupyter_llm.frames.pipeline.carrying import runs_of
from jupyter_llm.frames.pipeline.inputs import RowReader, check_is_column, reader_of
from jupyter_llm.frames.pipeline.provenance import Record
from jupyter_llm.frames.pipeline.rows import texts_of
from jupyter_llm.frames.pipeline.tables import Table, table_of
from jupyter_llm.frames.run import provenance_of
from jupyter_llm.labelling.spelling import LabelColumn, read_label_column, spelt_alike
from jupyter_llm.statistics.shares import Mask, Weights

# The confusion matrix grows with the square of this.
_MOST_LABELS = 2000
_MOST_GROUPS = 1000
# So many rows may well all be right, though the model never saw them.
_RIGHT_BY_CHANCE = 2


def checks_of(frame: Any, columns: Sequence[Any], truth: Any, by: Sequence[Any] = ()) -> list["Check"]:
    """One for each column, all on the same rows: a row that any of them learned from measures none."""
    for name in (*columns, *by):
        check_is_column(name, list(frame.columns))
    table, records = table_of(frame), provenance_of(frame)
    source: Source = SparkSource(frame) if table is None else LocalSource(table)
    sample = read_sample(source, truth, _likely_reader(frame, records.get(columns[0], {})))
    if texts := [name for name in columns if sample.reader and name in sample.reader.columns and name not in records]:
        raise SettingError(f'{texts[0]} holds the texts. Name the column of their labels, as in "label" or "match".')
    marks = [name for column in columns for name in _warning_columns(sample.table, column, records.get(column))]
    if not marks and not any(name in records or f"{name}_error" in sample.table.columns for name in columns):
        _tell_of_unmarked_examples(sample, columns[0])
    return [Check(source, sample, column, records.get(column, {}), marks, list(by)) for column in columns]


class Check:
    """`given`, `true` and the masks are of the sample's rows. What begins with `cell_` is of the cells of `totals`."""

    def __init__(
        self, source: Source, sample: Sample, column: Any, record: Record, marks: list[str], by: list[Any]
    ) -> None:
        self.source, self.sample, self.column, self.record, self.by = source, sample, column, record, by
        self.arguments: dict[str, Any] = record.get("arguments", {})
        keys = list(dict.fromkeys([column, *by, *sample.by, *marks]))
        numbers = [name for name in sample.table.columns if isinstance(name, str) and name.startswith(f"{column}_")]
        self.totals = source.totals(column, keys, numbers, sample.reader)
        if (groups := self.totals.cells.group_numbers(by).max(initial=0) + 1) > _MOST_GROUPS:
            raise SettingError(
                f"by makes {groups:,} groups, and the most is {_MOST_GROUPS:,}, as each needs checked rows of its own. "
                "Make fewer, such as months in the place of dates."
            )
        self.cell_given, self.given, self.true = self._read_labels()
        self.cell_is_example, self.is_example = (
            _are_examples(self.totals.cells, marks),
            _are_examples(sample.table, marks),
        )
        self.has_truth = np.array([cell is not None for cell in self.true.cells], bool)
        self.measures = self.has_truth & ~self.is_example
        # A blank in a column of truths was never drawn, but a review's row with no verdict was.
        self.is_undecided = ~self.has_truth & ~self.is_example & (sample.review is not None)
        self.left_out = int(self.totals.rows.sum() - self.has_truth.sum())
        if not self.has_truth.any():
            raise PromptError("No row has a truth, so there is nothing to compare with. Label some, as with review.")
        if not self.measures.any():
            raise PromptError(
                f"All {self.has_truth.sum():,} rows that have a truth were examples, so they say nothing of how right "
                f"{column} is. Check a random sample with review."
            )

    @cached_property
    def strata(self) -> list[Key]:
        return keys_of(self.sample.table, self.sample.by)

    @cached_property
    def cell_strata(self) -> list[Key]:
        return keys_of(self.totals.cells, self.sample.by)

    def weight_in_strata(self, rows: Mask) -> dict[Key, float]:
        """How many of the table's rows each of these stands for, in each stratum that has any of them."""
        sizes = collections.defaultdict[Key, float](float)
        can_be_drawn = self.totals.rows * (self.totals.has_text & ~self.cell_is_example)
        for stratum, count in zip(self.cell_strata, can_be_drawn, strict=True):
            sizes[stratum] += count
        drawn = collections.Counter(self.strata[row] for row in np.flatnonzero(rows))
        return {stratum: max(sizes[stratum] / count, 1) for stratum, count in drawn.items()}

    def weights_of(self, rows: Mask) -> NDArray[np.float64]:
        """For every row of the sample, with 0 for those that are not among these."""
        weights = self.weight_in_strata(rows)
        return np.where(rows, [weights.get(stratum, 0.0) for stratum in self.strata], 0.0)

    def measuring_weights(self) -> Weights:
        """Of the rows that measure. If no row is left out, there is no doubt about the texts that were not drawn."""
        shared_by = np.array(self.sample.shared_by if self.left_out else [1] * len(self.measures), float)
        sampled = self.weight_in_strata(self.measures)
        missed = np.array([stratum not in sampled for stratum in self.cell_strata])
        if rows := int(self.totals.rows @ (missed & self.totals.has_text & ~self.cell_is_example)):
            reporter().notice(
                f"Some groups of the sample have no checked row yet, so the figures leave out {counted(rows, 'row')}."
            )
        weights = self.weights_of(self.measures)[self.measures]
        return Weights(weights / weights.max(), shared_by[self.measures])

    def _read_labels(self) -> tuple[LabelColumn, LabelColumn, LabelColumn]:
        count = len(self.totals.rows)
        given = read_label_column(self.totals.cells.values(self.column) + self.sample.table.values(self.column))
        true = read_label_column(self.sample.truths)
        check_label_count(self.column, given)
        check_label_count("The truth", true)
        had_lists = true.multi
        given, true = spelt_alike(given, true)
        empty = int(self.totals.rows.sum()) - sum(cell is not None for cell in true.cells)
        if true.multi and not had_lists and empty:
            reporter().notice(
                f'The truth is empty in {counted(empty, "row")}, which are left out. If that means "no label", '
                'write "[]" there, as with fillna.'
            )
        _check_comparable(given.labels, true.labels)
        return given._replace(cells=given.cells[:count]), given._replace(cells=given.cells[count:]), true


def check_label_count(name: Any, column: LabelColumn) -> None:
    if (count := len(column.labels)) > _MOST_LABELS:
        raise SettingError(
            f"{name} has {count:,} different values, and the most is {_MOST_LABELS:,} labels. "
            "Check that it is a column of labels, and not of ids or texts."
        )


def _likely_reader(frame: Any, record: Record) -> RowReader | None:
    """What reads the texts that the column was made from, if the frame still has them."""
    names = list(dict.fromkeys(re.findall(r"\{([^{}]+)\}", "".join(record.get("input", ["{text}"])))))
    if not names or not set(names) <= set(frame.columns):
        return None
    return reader_of(frame, names if len(names) > 1 else names[0])


def _warning_columns(table: Table, column: Any, record: Record | None) -> list[str]:
    """Those that may mark a row as one of the column's examples."""
    names = [name for name in table.columns if isinstance(name, str) and name.endswith("_warning")]
    if record:
        names = [name for name in names if name in record["columns"]]
        if not names and any((run.get("counts") or {}).get("examples") for run in runs_of(record)):
            raise PromptError(f"Some rows were examples for {column}, and its warning column says which. Keep that.")
        return names
    if f"{column}_error" in table.columns:
        return [name for name in names if name == f"{column}_warning"]
    # The column is a field of extract, or was renamed or copied.
    return [name for name in names if _may_belong_to(table, name.removesuffix("_warning"), column)]


def _tell_of_unmarked_examples(sample: Sample, column: Any) -> None:
    """With no provenance and no warning column, the only sign of examples is that all of them have the right label."""
    if not (sample.review and sample.review.picks and sample.reader):
        return
    examples = set(sample.review.examples["text"])
    rows = [row for row, text in enumerate(texts_of(sample.reader, sample.table)) if text in examples]
    given, true = (read_label_column(each).cells for each in (sample.table.values(column), sample.truths))
    if len(rows) > _RIGHT_BY_CHANCE and all(given[row] == true[row] for row in rows):
        reporter().notice(
            f"The sample has {counted(len(rows), 'row')} among the review's examples. If {column} learned from those, "
            f"it looks better than it is; keep {column}_warning, which marks them."
        )


def _may_belong_to(table: Table, owner: str, column: Any) -> bool:
    if owner not in table.columns:
        return True
    return read_label_column(table.values(owner)) == read_label_column(table.values(column))


def _are_examples(table: Table, marks: list[str]) -> Mask:
    found = np.zeros(len(table.frame), bool)
    for name in marks:
        found |= np.array([has_warning(warnings_from_cell(cell), "example") for cell in table.values(name)], bool)
    return found


def _check_comparable(ours: frozenset[Any], theirs: frozenset[Any]) -> None:
    if ours and theirs and {type(each) is str for each in ours}.isdisjoint(type(each) is str for each in theirs):
        raise SettingError(
            f"The labels are such as {min(ours, key=str)!r}, and the truth such as {min(theirs, key=str)!r}, "
            "so none could be right. Convert one to the other's type."
        )
