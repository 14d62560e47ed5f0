"""Columns of running text. Most files draw one after the other, but some draw across them, as OCR reads."""

from collections.abc import Iterator
from itertools import pairwise
from statistics import mean

from jupyter_llm.readers.pages.geometry import Interval, overlap
from jupyter_llm.readers.pages.spans import Row, Span, pitch, rows_of

_LINES_OF_A_COLUMN = 6
_WIDEST_PITCH = 3.2
_SENTENCE_ENDS = (".", "!", "?", "。")


def flows_of(spans: list[Span]) -> Iterator[list[Span]]:
    """The stretches of a page that each run from top to bottom. Their spans' `order` is that of reading."""
    for flow in _drawn_flows(spans):
        yield from _untangled(flow)


def _drawn_flows(spans: list[Span]) -> list[list[Span]]:
    """A flow ends where the drawing goes back up, to pass a column of text or to begin one."""
    starts = [place for place in range(1, len(spans)) if _goes_up(spans[place - 1], spans[place])]
    descents = [spans[start:stop] for start, stop in pairwise([0, *starts, len(spans)]) if start < stop]
    flows = [list(descent) for descent in descents[:1]]
    for before, descent in pairwise(descents):
        passed = [span for span in before if span.baseline > descent[0].baseline - span.size]
        beside = [span for span in descent if span.baseline < before[-1].baseline + span.size]
        is_aside = before[0].baseline < descent[-1].baseline
        if is_aside and any(sum(map(_is_long, side)) >= _LINES_OF_A_COLUMN for side in (passed, beside)):
            flows.append([])
        flows[-1] += descent
    return flows


def _goes_up(before: Span, span: Span) -> bool:
    return span.baseline < before.baseline - 2 * max(before.size, span.size)


def _is_long(span: Span) -> bool:
    return span.is_phrase and span.right - span.left > 11 * span.size


def _untangled(spans: list[Span]) -> Iterator[list[Span]]:
    rows, done, tried = rows_of(spans), 0, 0
    for seed, row in enumerate(rows):
        # The lines of one column need not be level with those of the next.
        near = [span for below in rows[seed + 1 : seed + 2] if pitch(row, below) < 0.9 for span in below]
        pairs = pairwise(sorted([*row, *near], key=lambda span: span.left))
        gaps = [(one.right, other.left) for one, other in pairs if one.is_phrase and other.is_phrase]
        for gap in [gap for gap in gaps if gap[0] < gap[1] and seed >= tried]:
            start, stop, gutter = _reach(rows, seed, gap, done)
            tried = max(tried, stop)
            block = [span for each in rows[start:stop] for span in each]
            left, right = [s for s in block if s.left < gutter], [s for s in block if s.left >= gutter]
            if _is_prose(left) and _is_prose(right):
                _reorder(left, right)
                yield [span for each in rows[done:start] for span in each]
                yield from _untangled(left)
                yield from _untangled(right)
                done = stop
                break
    yield [span for row in rows[done:] for span in row]


def _reach(rows: list[Row], seed: int, gap: Interval, first: int) -> tuple[int, int, float]:
    """The rows above and below through which a gap stays open, and its middle."""
    ends = []
    for step in (-1, 1):
        at = seed
        while first <= at + step < len(rows) and abs(pitch(rows[at], rows[at + step])) < _WIDEST_PITCH:
            if not (narrower := _left_open(gap, rows[at + step])):
                break
            gap, at = narrower, at + step
        ends.append(at)
    return ends[0], ends[1] + 1, sum(gap) / 2


def _left_open(gap: Interval, row: Row) -> Interval | None:
    for span in row:
        if overlap(gap, span.extent) > 0:
            if span.left > gap[0] and span.right < gap[1]:
                return None
            gap = (span.right, gap[1]) if span.left <= gap[0] else (gap[0], span.left)
    return gap if gap[1] - gap[0] > 0.6 * row[0].size else None


def _is_prose(spans: list[Span]) -> bool:
    """Its sentences run on from one full line to the next, or it is all sentences with no header."""
    rows = rows_of(spans)
    if len(rows) < 2 or mean(span.is_phrase for span in spans) < 0.6:
        return False
    left, right = min(span.left for span in spans), max(span.right for span in spans)
    lines = [" ".join(span.text for span in row) for row in rows]
    if len(lines) > 2 and all(line.endswith(".") for line in lines):
        return True
    are_full = [row[-1].right - left > 0.65 * (right - left) for row in rows]
    run_on = [
        is_full and not line.endswith((*_SENTENCE_ENDS, ":")) and after[0].isalpha() and not after[0].isupper()
        for (line, after), is_full in zip(pairwise(lines), are_full, strict=False)
    ]
    has_sentences = any(end in line for line in lines for end in _SENTENCE_ENDS)
    is_wide = mean(map(_is_long, spans)) > 0.6
    return mean(run_on) >= (0.2 if is_wide else 0.4) and (has_sentences or is_wide)


def _reorder(left: list[Span], right: list[Span]) -> None:
    """Only if lines are drawn across the gutter. A table that is drawn cell by cell is in order already."""
    drawn, on_left = sorted([*left, *right], key=lambda span: span.order), set(left)
    crossings = sum((one in on_left) != (other in on_left) for one, other in pairwise(drawn))
    if crossings >= max(3, min(len(rows_of(left)), len(rows_of(right)))):
        for span, order in zip([*left, *right], [span.order for span in drawn], strict=True):
            span.order = order
