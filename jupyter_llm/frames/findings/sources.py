"""What statistics need of a table, however large: totals over all its rows, and the few rows that were checked."""

import collections
from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from jupyter_llm.common.texts import is_null
from jupyter_llm.errors import SettingError
from jupyter_llm.frames.pipeline.inputs import RowReader, is_plain
from jupyter_llm.frames.pipeline.rows import texts_of
from jupyter_llm.frames.pipeline.tables import Table

Key = tuple[Any, ...]


class Totals(NamedTuple):
    """A cell is the rows that are equal in some columns. Each array has a value for each cell."""

    cells: Table
    rows: NDArray[np.float64]
    has_text: NDArray[np.bool_]
    sums: dict[Any, NDArray[np.float64]]
    squares: dict[Any, NDArray[np.float64]]
    """For each column of probabilities, the sum of its values and of their squares."""


class Matches(NamedTuple):
    """The rows that have certain texts. A row's key is its text, and then its values of some columns."""

    copies: Mapping[Key, int]
    take: Callable[[Mapping[Key, int], int], tuple[Table, list[Key]]]
    """So many rows of each key, drawn with a seed; and their keys."""


class Source(Protocol):
    frame: Any

    def totals(self, label: Any, keys: list[Any], numbers: list[Any], reader: RowReader | None) -> Totals:
        """For the cells of the `keys`, of which `label` is one. Only a row with no label can lack a text."""

    def rows_with_value(self, column: Any) -> Table: ...

    def matches(self, reader: RowReader, texts: Collection[str], by: list[Any]) -> Matches: ...

    def repeats(self, columns: list[Any]) -> tuple[int, float]:
        """The number of different rows, and the sum of the squares of their copies."""

    def count(self) -> int: ...


def keys_of(table: Table, columns: list[Any]) -> list[Key]:
    """Each row's values of these columns, with None for any null."""
    values = [[None if is_null(cell) else cell for cell in table.values(name)] for name in columns]
    for name, cells in zip(columns, values, strict=True):
        if not all(isinstance(cell, Hashable) for cell in cells):
            raise SettingError(f"{name} has lists or the like, and a group needs one plain value. Convert it.")
    return list(zip(*values, strict=True)) if columns else [()] * len(table.frame)


def keys_with_text(table: Table, reader: RowReader, by: list[Any]) -> list[Key]:
    return [(text, *key) for text, key in zip(texts_of(reader, table), keys_of(table, by), strict=True)]


def as_probabilities(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """A null counts as 0. Any prediction is valid, as long as the sample and the table are read alike."""
    is_clean = not len(numbers) or (numbers.min() >= 0 and numbers.max() <= 1)
    return numbers if is_clean else np.fmin(np.fmax(numbers, 0), 1)


class LocalSource:
    def __init__(self, table: Table) -> None:
        self.frame, self.table = table.frame, table

    def totals(self, label: Any, keys: list[Any], numbers: list[Any], reader: RowReader | None) -> Totals:
        cell_of = self.table.group_numbers(keys)
        cells = self._one_row_of_each(cell_of, keys)
        has_text, unlabelled = np.ones(len(cells.frame), bool), ~cells.is_filled(label)
        if reader and unlabelled.any():  # The rows with no text get cells of their own.
            rows = np.flatnonzero(unlabelled[cell_of])
            blank = rows[[text is None for text in texts_of(reader, self.table.taken(rows.tolist()))]]
            cell_of = cell_of.copy()
            cell_of[blank] += len(cells.frame)
            used = np.bincount(cell_of) > 0
            cell_of, has_text = (np.cumsum(used) - 1)[cell_of], np.flatnonzero(used) < len(cells.frame)
            cells = self._one_row_of_each(cell_of, keys)
        totals = Totals(cells, np.bincount(cell_of).astype(float), has_text, {}, {})
        for name in numbers:
            if (values := self.table.numbers(name)) is not None:
                values = as_probabilities(values)
                for found, terms in ((totals.sums, values), (totals.squares, values**2)):
                    found[name] = np.bincount(cell_of, terms).astype(float)
        return totals

    def rows_with_value(self, column: Any) -> Table:
        return self.table.taken(np.flatnonzero(self.table.is_filled(column)).tolist())

    def matches(self, reader: RowReader, texts: Collection[str], by: list[Any]) -> Matches:
        candidates = self.table
        if is_plain(reader):
            candidates = candidates.taken(np.flatnonzero(candidates.is_among(reader.columns[0], texts)).tolist())
        rows_with = collections.defaultdict(list)
        for row, key in enumerate(keys_with_text(candidates, reader, by)):
            if key[0] in texts:
                rows_with[key].append(row)

        def take(wanted: Mapping[Key, int], seed: int) -> tuple[Table, list[Key]]:
            # Equal texts may have different labels or groups, so the first ones would be no fair choice.
            random = np.random.default_rng(seed)
            keys = {int(row): key for key in wanted for row in random.permutation(rows_with[key])[: wanted[key]]}
            return candidates.taken(sorted(keys)), [keys[row] for row in sorted(keys)]

        return Matches({key: len(rows) for key, rows in rows_with.items()}, take)

    def repeats(self, columns: list[Any]) -> tuple[int, float]:
        copies = np.bincount(self.table.group_numbers(columns))
        return len(copies), float(copies @ copies)

    def count(self) -> int:
        return len(self.frame)

    def _one_row_of_each(self, cell_of: NDArray[np.intp], keys: list[Any]) -> Table:
        rows = np.zeros(cell_of.max(initial=-1) + 1, np.intp)
        rows[cell_of] = np.arange(len(cell_of))
        return self.table.keys_of(keys, rows.tolist())
