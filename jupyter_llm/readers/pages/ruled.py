"""Tables whose cells are drawn with rules."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from jupyter_llm.common.intervals import merged
from jupyter_llm.readers.pages.geometry import Box, Interval, Word
from jupyter_llm.readers.pages.spans import Span, rows_of, spans_of
from jupyter_llm.readers.pages.table import Cells, Table, is_number, is_year, text_of
from jupyter_llm.readers.pages.wrapping import rows_from_lines

Place = tuple[int, int]

_SLACK = 3
_LONGEST_NAME = 50
# More rules than this are a drawing's.
_MOST_CROSSINGS = 250_000


class _Rule(NamedTuple):
    at: float
    start: float
    stop: float

    def reaches(self, point: float) -> bool:
        return self.start - _SLACK <= point <= self.stop + _SLACK


def ruled_tables(words: list[Word], rules: list[Box]) -> tuple[list[Table], list[Word]]:
    """The tables, and the words that are in none."""
    across = _joined(
        [_Rule((box.top + box.bottom) / 2, box.left, box.right) for box in rules if box.width > box.height]
    )
    down = _joined([_Rule((box.left + box.right) / 2, box.top, box.bottom) for box in rules if box.width <= box.height])
    tables = []
    grids = [_Grid(*each) for each in _networks(across, down)] if len(across) * len(down) < _MOST_CROSSINGS else []
    for grid in sorted(grids, key=lambda grid: grid.box.area):
        if len(grid.xs) > 2 and (found := grid.table([word for word in words if grid.box.holds(*word.middle)])):
            table, taken = found
            tables.append(table)
            words = [word for word in words if word not in taken]
    return tables, words


def _joined(pieces: list[_Rule]) -> list[_Rule]:
    """Programs draw a rule cell by cell, and sometimes double."""
    levels = [start for start, _ in merged([(piece.at, piece.at) for piece in pieces], _SLACK)]
    return [
        _Rule(levels[level - 1], *extent)
        for level, group in groupby(sorted(pieces), lambda piece: bisect(levels, piece.at))
        for extent in merged([piece[1:] for piece in group], _SLACK)
    ]


def _networks(across: list[_Rule], down: list[_Rule]) -> list[tuple[list[_Rule], list[_Rule]]]:
    """The sets of rules that touch."""
    networks: list[tuple[set[_Rule], list[_Rule]]] = []
    for rule in down:
        if len(crossed := {other for other in across if other.reaches(rule.at) and rule.reaches(other.at)}) > 1:
            touched = [network for network in networks if not crossed.isdisjoint(network[0])]
            networks = [network for network in networks if crossed.isdisjoint(network[0])]
            others = [other for _, each in touched for other in each]
            networks.append((crossed.union(*(each for each, _ in touched)), [rule, *others]))
    return [(list(crossed), rules) for crossed, rules in networks]


class _Grid:
    def __init__(self, across: list[_Rule], down: list[_Rule]) -> None:
        self.xs, self.ys = _edges(down, across), _edges(across, down)
        self.box = Box(self.xs[0], self.ys[0], self.xs[-1], self.ys[-1])
        self._across, self._down = across, down

    def table(self, words: list[Word]) -> tuple[Table, set[Word]] | None:
        """The table and its words. None for a chart, a frame, a form of boxes in all sizes, or a header alone."""
        if len(words) < 2 or len(words) < 0.15 * (len(self.xs) - 1) * (len(self.ys) - 1):
            return None
        owners = self._owners()
        inside: dict[Place, list[Word]] = defaultdict(list)
        for word in words:
            x, y = word.middle
            inside[owners[bisect(self.ys[1:-1], y)][bisect(self.xs[1:-1], x)]].append(word)
        cells = {place: spans_of(each) for place, each in inside.items()}
        kept = sorted({column for _, column in cells})
        places = [[owners[row][column] for column in kept] for row in sorted({row for row, _ in cells})]
        # A title or a note may stand inside the frame.
        divided = [at for at, row in enumerate(places) if len(set(row)) > 1] or [0]
        places = places[divided[0] : divided[-1] + 1]
        full_rows = [row for row in places if len(set(row)) > len(kept) / 2]
        if len(kept) < 2 or 2 * len(full_rows) < len(places) or _are_undivided(list(cells.values())):
            return None
        if (header_rows := _header_rows(places, cells)) == len(places):
            return None
        grid = [_cells_of(row, cells) for row in places]
        grid[header_rows:] = [each for row in grid[header_rows:] for each in _unstacked(row, len(places))]
        columns: list[Interval] = [(self.xs[column], self.xs[column + 1]) for column in kept]
        return Table.of(grid, columns, header_rows), {word for row in places for at in row for word in inside[at]}

    def _owners(self) -> list[list[Place]]:
        """For each place in the grid, the top left place of the cell that covers it."""
        down = [[rule for rule in self._down if abs(rule.at - x) <= 2 * _SLACK] for x in self.xs]
        owners: list[list[Place]] = []
        for row, (top, bottom) in enumerate(pairwise(self.ys)):
            across = [rule for rule in self._across if abs(rule.at - top) <= 2 * _SLACK]
            owners.append([])
            for column, (left, right) in enumerate(pairwise(self.xs)):
                if column and not any(rule.start < (top + bottom) / 2 < rule.stop for rule in down[column]):
                    owners[row].append(owners[row][-1])
                elif row and not any(rule.start < (left + right) / 2 < rule.stop for rule in across):
                    owners[row].append(owners[row - 1][column])
                else:
                    owners[row].append((row, column))
        return owners


def _edges(rules: list[_Rule], crossing: list[_Rule]) -> list[float]:
    """A table without a frame ends where its crossing rules do."""
    ends = [min(rule.start for rule in crossing), max(rule.stop for rule in crossing)]
    return [sum(each) / 2 for each in merged([(at, at) for at in [*ends, *(rule.at for rule in rules)]], 1.5 * _SLACK)]


def _are_undivided(cells: list[list[Span]]) -> bool:
    """Whether the cells hold columns of their own, which alignment must find."""
    lines = [row for cell in cells for row in rows_of(cell)]
    return sum(sum(any(map(str.isalnum, span.text)) for span in row) > 1 for row in lines) > 0.2 * len(lines)


def _header_rows(places: list[list[Place]], cells: dict[Place, list[Span]]) -> int:
    """A heading that spans columns has another row of headings below it."""
    count = 1
    while count < min(4, len(places)) and len(set(places[count - 1])) < len(set(places[count])):
        texts = [text_of(cells.get(place, [])) for place in places[count] if place not in places[count - 1]]
        if any(len(text) > _LONGEST_NAME or (is_number(text) and not is_year(text)) for text in texts):
            break
        count += 1
    return count


def _cells_of(row: list[Place], cells: dict[Place, list[Span]]) -> Cells:
    """A merged cell stands in each place that it covers, but a title or a note across the table stands once."""
    is_across = len(set(row)) == 1
    return [[] if is_across and column else cells.get(place, []) for column, place in enumerate(row)]


def _unstacked(row: Cells, count_of_rows: int) -> Iterator[Cells]:
    """Statements often have rules between their columns, and none between their rows."""
    lines = rows_of({span: None for cell in row for span in cell})
    stacks = sum(sum(is_number(span.text) for span in cell) > 1 and len(rows_of(cell)) > 1 for cell in row)
    numbered = [line for line in lines if len(line) > 1 and any(is_number(span.text) for span in line)]
    has_stacked_numbers = len(numbered) > 1 and (stacks > 1 or count_of_rows <= 3 or (stacks and len(numbered) > 3))
    full = [line for line in lines if len(line) == len(row) and not any(span.text[0].islower() for span in line)]
    if has_stacked_numbers or (count_of_rows == 2 and len(full) > 1):
        columns = [set(cell) for cell in row]
        yield from rows_from_lines([[[span for span in line if span in each] for each in columns] for line in lines])
    else:
        yield row
