"""Which lines of a table make one row, where no rules divide the rows and a cell's text may wrap."""

import math
from itertools import pairwise
from statistics import median

from jupyter_llm.readers.pages.spans import Row
from jupyter_llm.readers.pages.table import Cells, is_number, text_of


def rows_from_lines(lines: list[Cells]) -> list[Cells]:
    blocks = _drawn_together(lines)
    distances = [_distance(upper, lower) for upper, lower in pairwise(blocks)]
    fullest = max(sum(map(bool, block)) for block in blocks)
    starts = [each for each, block in zip(distances, blocks[1:], strict=True) if block[0] and any(block[1:])]
    usual = median(starts or distances or [0])
    rows = blocks[:1]
    for block, distance in zip(blocks[1:], distances, strict=True):
        if _carries_on(rows[-1], block, distance, usual, fullest):
            rows[-1] = stacked([rows[-1], block])
        else:
            rows.append(block)
    return rows


def stacked(lines: list[Cells]) -> Cells:
    return [[span for cell in column for span in cell] for column in zip(*lines, strict=True)]


def _drawn_together(lines: list[Cells]) -> list[Cells]:
    """Most programs finish one cell before the next. A tall cell may also start above the rest of its row."""
    firsts = [span.order for line in lines for span in line[0]]
    others = [span.order for line in lines for span in _spans(line[1:])]
    is_by_columns = max(firsts, default=0) < min(others, default=0) and sum(bool(line[0]) for line in lines) > 1
    distances = [math.inf, *(_distance(upper, lower) for upper, lower in pairwise(lines))]
    blocks = lines[:1]
    for line, (to_above, distance) in zip(lines[1:], pairwise(distances), strict=True):
        block = blocks[-1]
        is_amid = max(span.order for span in _spans(block)) > min(span.order for span in _spans(line))
        is_early_start = line[0] and not block[0] and sum(map(bool, block)) == 1 and distance < 0.8 * to_above
        if ((is_amid and not is_by_columns) or is_early_start) and not _stack_numbers(block, line):
            blocks[-1] = stacked([block, line])
        else:
            blocks.append(line)
    return blocks


def _carries_on(row: Cells, line: Cells, distance: float, usual: float, fullest: int) -> bool:
    if distance > 1.7 or _stack_numbers(row, line):
        return False
    if distance < 0.85:
        return True
    pairs = [(text_of(cell[:1]), text_of(more)) for cell, more in zip(row, line, strict=True) if more]
    if len(pairs) == fullest or not all(above for above, _ in pairs):
        return False
    is_lower_case = all(text[0].islower() and not above[0].islower() for above, text in pairs)
    return distance < 0.88 * usual or is_lower_case or (not line[0] and 2 * len(pairs) <= fullest)


def _stack_numbers(row: Cells, line: Cells) -> bool:
    return any(is_number(text_of(one[-1:])) and is_number(text_of(more)) for one, more in zip(row, line, strict=True))


def _distance(upper: Cells, lower: Cells) -> float:
    """From the last line of one to the first of the other, in ems."""
    last = max(_spans(upper), key=lambda span: span.baseline)
    return (min(span.baseline for span in _spans(lower)) - last.baseline) / max(last.size, 1)


def _spans(cells: Cells) -> Row:
    return [span for cell in cells for span in cell]
