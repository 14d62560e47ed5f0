"""Tables without rules, whose cells only line up."""

from collections.abc import Container, Iterator
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import regex

from jupyter_llm.common.intervals import merged
from jupyter_llm.readers.pages.geometry import Interval, overlap
from jupyter_llm.readers.pages.headers import group_headings, header_lines
from jupyter_llm.readers.pages.spans import Row, Span, pitch, rows_of
from jupyter_llm.readers.pages.table import Cells, Table, are_numbers, is_number, text_of
from jupyter_llm.readers.pages.wrapping import rows_from_lines, stacked

_WIDEST_PITCH = 3.6
_NARROWEST_GUTTER = 0.4
_MOST_LOOSE_LINES = 8
_MARKER = regex.compile(r"\(?(\d{1,2}(\.\d+)*|[a-zA-Z]|[ivx]+)[.)]|\d*(\.\d+)+|\[\w+\]")
_BULLET = regex.compile(r"[^\w#%]|[a-z]")
_OPERATOR = regex.compile(r"[=∑∫∈⊆→·]")
_CURRENCY = regex.compile(r"\p{Sc}")


class Candidate(NamedTuple):
    table: Table
    spans: list[Span]
    is_table: bool
    """Otherwise it reads as well line by line, unless it runs on from another table."""


def aligned_tables(spans: list[Span]) -> Iterator[Candidate]:
    """Each grows from a row with many cells, up and down, for as long as the gaps between its columns stay open."""
    originals = rows_of(span for span in spans if not span.is_turned)
    rows = [_with_signs_joined(row) for row in originals]
    free = set(range(len(rows)))
    starts: dict[int, int] = {}  # The first line of each header, and its number of lines.
    for seed in sorted(free, key=lambda at: -len(rows[at])):
        if seed not in free or len(rows[seed]) < 2:
            continue
        starts |= header_lines(_grown(rows, seed, free, starts))
        block = _grown(rows, seed, free, starts)
        start, stop, lines = min(block), max(block) + 1, list(block.values())
        names = starts[start] if starts.get(start, len(lines)) < len(lines) else 0
        if len(columns := _columns(lines, names or 1)) < 2:
            continue
        cells = [_cells(line, columns) for line in lines]
        grid = [stacked(cells[:names]), *rows_from_lines(cells[names:])] if names else rows_from_lines(cells)
        is_table = (_are_aligned(lines, columns) or _are_aligned(lines[names:], columns)) and not _is_list(grid)
        header_rows = 1
        if len(grid) > 1 and start - 1 in free and (groups := group_headings(rows[start - 1], grid[0], columns)):
            grid, start, header_rows = [groups, *grid], start - 1, 2
        table = Table.of(grid, columns, header_rows)
        free -= set(range(start, stop)) if len(grid) > 1 else {seed}
        taken = [span for row in originals[start:stop] for span in row]
        yield Candidate(table, taken, is_table and _gains_by_columns(table, lines))


def _with_signs_joined(row: Row) -> Row:
    """A bullet is no cell. Nor is a currency's sign, which accounts set far from its number."""
    found: Row = []
    for span in row:
        is_item = span is not row[0] and found == row[:1] and span.left - row[0].right < 2.5 * span.size
        is_amount = found and _CURRENCY.fullmatch(found[-1].text) and is_number(span.text)
        if is_amount or (is_item and _BULLET.fullmatch(row[0].text)):
            found[-1] = Span([*found[-1].words, *span.words])
        else:
            found.append(span)
    return found


def _grown(rows: list[Row], seed: int, free: set[int], starts: Container[int]) -> dict[int, Row]:
    """A header, which begins at one of the `starts`, is the top of its table."""
    block, columns = {seed: rows[seed]}, merged(span.extent for span in rows[seed])
    for step in (1, -1):
        loose: dict[int, Row] = {}
        at, reach = seed, columns
        while at + step in free and max(at, at + step) not in starts and len(loose) <= _MOST_LOOSE_LINES:
            distance = abs(pitch(rows[at], rows[at + step]))
            row = _divided(rows[at := at + step], reach)
            wider = merged([*reach, *(span.extent for span in row)], _NARROWEST_GUTTER * row[0].size)
            if distance > _WIDEST_PITCH or _joins_cells(wider, reach, [*block.values(), *loose.values()]):
                break
            # A line of one cell belongs only if another row follows, or if it ends a cell's text.
            loose[at], reach = row, wider
            is_close = step > 0 and len(loose) == 1 and distance < 1.5 and len(wider) == len(columns)
            is_wrapped = is_close and (row[0].left > columns[0][1] or row[0].text[0].islower())
            if len(row) > 1 or at in starts or is_wrapped:
                block, columns, loose = block | loose, reach, {}
    return dict(sorted(block.items()))


def _joins_cells(wider: list[Interval], columns: list[Interval], lines: list[Row]) -> bool:
    """Columns may grow together if no line has both, as when a centred heading stands beside short cells."""
    groups = ([column for column in columns if overlap(new, column) > 0] for new in wider)
    return any(sum(map(bool, _cells(line, group))) > 1 for group in groups if len(group) > 1 for line in lines)


def _divided(row: Row, columns: list[Interval]) -> Row:
    """Full cells can be so close that they seem to be one span."""
    if len(row) < 2:
        return row

    found = []
    for span in row:
        words = span.words
        is_bridge = sum(overlap(span.extent, column) > 0 for column in columns) > 1
        gaps = [after.left - word.right for word, after in pairwise(words)] if is_bridge else []
        cuts = [at for at, gap in enumerate(gaps, 1) if gap > _NARROWEST_GUTTER * span.size]
        found += [Span(words[start:stop]) for start, stop in pairwise([0, *cuts, None])] if cuts else [span]
    return found


def _columns(lines: list[Row], names: int) -> list[Interval]:
    """The first lines have the names. One may stand beside its cells, as when they are set to the right."""
    columns = merged(span.extent for line in lines for span in line)
    named, filled = (
        [bool(cell) for cell in _cells([span for line in some for span in line], columns)]
        for some in (lines[:names], lines[names:])
    )
    at = len(columns) - 1
    while at > 0:
        if {(named[each], filled[each]) for each in (at - 1, at)} == {(True, False), (False, True)}:
            columns[at - 1 : at + 1] = [(columns[at - 1][0], columns[at][1])]
            at -= 1
        at -= 1
    return columns


def _cells(line: Row, columns: list[Interval]) -> Cells:
    return [[span for span in line if left <= span.left <= right] for left, right in columns]


def _are_aligned(lines: list[Row], columns: list[Interval]) -> bool:
    """The words of a formula or a chart leave gaps too, but share no edges."""
    spans = [span for line in lines for span in line]
    if sum(bool(_OPERATOR.search(span.text)) for span in spans) > 0.3 * len(spans):
        return False
    aligned = sum(_most_aligned(column) for column in _cells(spans, columns) if len(column) > 1)
    return aligned >= 0.6 * len(spans) and len(spans) >= 0.4 * len(columns) * sum(len(line) > 1 for line in lines)


def _most_aligned(column: list[Span]) -> int:
    """How many share their left, their right or their middle."""
    counts = []
    for edges in zip(*((*span.extent, sum(span.extent) / 2) for span in column), strict=True):
        usual = median(edges)
        counts.append(sum(abs(edge - usual) < 0.4 * column[0].size for edge in edges))
    return max(counts)


def _is_list(grid: list[Cells]) -> bool:
    firsts = [text_of(row[0]) for row in grid if row[0] and any(row[1:])]
    markers = sum(bool(_MARKER.fullmatch(text)) for text in firsts)
    labels = sum(": " in f"{text} " for text in firsts)
    return markers == len(firsts) or 2 * (labels + markers * (len(grid[0]) == 2)) > len(firsts)


def _gains_by_columns(table: Table, lines: list[Row]) -> bool:
    """Rows without a header do not, nor do blocks that only stand side by side, such as two addresses."""
    rows, width = table.rows, len(table.columns)
    full_rows = sum(sum(map(bool, row)) > 1 for row in rows)
    drawn = sorted((span for line in lines for span in line), key=lambda span: span.order)
    returns = sum(after.right < span.left for span, after in pairwise(drawn))
    has_numbers = any(are_numbers(row[at] for row in rows[1:]) for at in range(width))
    if not table.header_rows or (2 * returns < full_rows - 1 and not (has_numbers and full_rows > 2)):
        return False
    unnamed = sum(not any(row[at] for row in rows[: table.header_rows]) for at in range(1, width))
    if not table.is_header_plain:
        return full_rows > 2 and width > 2 and not unnamed
    if width == 2:
        return full_rows > max(2, len(lines) / 4) and not unnamed
    return full_rows > 1 and 2 * unnamed < width - 1
