"""Lining the truth up with a table's rows, in whatever form it comes."""

import collections
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from jupyter_llm.common.reporting import reporter
from jupyter_llm.common.texts import as_list, in_order_of
from jupyter_llm.errors import PromptError, SettingError
from jupyter_llm.frames.pipeline.inputs import check_is_column, reader_of
from jupyter_llm.frames.pipeline.rows import texts_of
from jupyter_llm.frames.pipeline.tables import Table, table_of
from jupyter_llm.labelling.reviews.review import COLUMN_NOTE, Review

# A text that is expected this often in a sample stands there just once in fewer than 1 of 1,000 samples.
_MANY_DRAWS = 10


class Truths(NamedTuple):
    values: list[Any]
    """One for each row of the table, or None."""
    shared_by: Mapping[int, float] = {}
    """For a row whose verdict also stands for other rows: how many rows that is."""


def read_truths(table: Table, truth: Any) -> Truths:
    """From a column's name, a Series or list, a review, or a frame of `text` and `label`."""
    if isinstance(truth, Review):
        return _by_text(table, _sample_of(truth), truth.copies)
    if labelled := table_of(truth):
        return _by_text(table, labelled, None)
    if not hasattr(truth, "__len__") or isinstance(truth, str) or (isinstance(truth, tuple) and truth in table.columns):
        check_is_column(truth, table.columns)
        return Truths(table.values(truth))
    values = as_list(in_order_of(truth, table.frame, "truth"), "a column's name or values")
    if len(values) != len(table.frame):
        raise SettingError(f"truth has {len(values):,} values for {len(table.frame):,} rows. Give one for each row.")
    return Truths(values)


def _sample_of(review: Review) -> Table:
    sample = table_of(review.sample)
    if sample is None or not len(sample.frame):
        raise PromptError('Only a random sample can measure, and this review has none yet. Use pick="random".')
    if (gaps := review.gaps) > max(1, len(sample.frame) // 10):
        reporter().notice(
            f"The table has changed, and {gaps:,} rows of its sample have no verdict yet. "
            "Until you label them, the figures are about the older rows."
        )
    return sample


def _is_sample_of_rows(verdicts: Mapping[str, list[Any]], rows_with: Mapping[str, list[int]], rows: int) -> bool:
    """In a sample of rows each verdict stands for one row. In a list of texts it stands for all rows with its text.

    A sample repeats the common texts. So it has some repeat, and no text just once that it should have many times.
    """
    share = sum(len(verdicts[text]) for text in rows_with) / max(1, rows)
    once = [len(found) for text, found in rows_with.items() if len(verdicts[text]) == 1]
    return len(once) < len(rows_with) and share * max(once, default=0) < _MANY_DRAWS


def _by_text(table: Table, labelled: Table, copies_when_drawn: Mapping[str, int] | None) -> Truths:
    if not {"text", "label"} <= set(labelled.columns):
        raise SettingError("As a DataFrame, truth needs the columns text and label.")
    verdicts, rows_with = collections.defaultdict(list), collections.defaultdict(list)
    for text, label in zip(labelled.values("text"), labelled.values("label"), strict=True):
        verdicts[text].append(label)
    for row, text in enumerate(texts_of(reader_of(table.frame, labelled.notes.get(COLUMN_NOTE, "text")), table)):
        if text is not None and text in verdicts:
            rows_with[text].append(row)

    is_sample = COLUMN_NOTE in labelled.notes or _is_sample_of_rows(verdicts, rows_with, len(table.frame))
    values, shared_by, random = [None] * len(table.frame), {}, np.random.default_rng(0)
    for text, rows in rows_with.items():
        count = draws = len(verdicts[text])
        if copies_when_drawn is not None:  # The review may have been of another table, such as one with no repeats.
            count = round(draws * len(rows) / copies_when_drawn[text])
        elif not is_sample:
            count = len(rows)
        count = min(max(count, 1), len(rows))
        # Equal texts may have different labels, so the first ones would be no fair choice.
        for number, row in enumerate(rows if count == len(rows) else random.choice(rows, count, replace=False)):
            values[row], shared_by[row] = verdicts[text][number % draws], max(1, count / draws)
    return Truths(values, shared_by)
