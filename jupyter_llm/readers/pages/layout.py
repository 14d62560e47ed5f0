"""A page's words as lines and tables, in the order to read them."""

from bisect import bisect
from typing import NamedTuple

from jupyter_llm.readers.pages.aligned import aligned_tables
from jupyter_llm.readers.pages.columns import flows_of
from jupyter_llm.readers.pages.geometry import Box, Word
from jupyter_llm.readers.pages.ruled import ruled_tables
from jupyter_llm.readers.pages.spans import Span, are_level, rows_of, spans_of
from jupyter_llm.readers.pages.table import Table

# A page's footer and the next one's header may stand within a table.
_LINES_AT_A_BREAK = 5
_HIGHEST_STRIKE = 8


class Line(NamedTuple):
    text: str
    size: float
    """That of its longest word."""
    is_bold: bool
    can_be_heading: bool


Block = Line | Table


def lay_out(words: list[Word], rules: list[Box], page_before: list[Block]) -> list[Block]:
    _mark_struck(words, rules)
    ruled, words = ruled_tables(words, rules)
    spans = spans_of(words)
    candidates = [(table, list[Span](), True) for table in ruled]
    for flow in flows_of(spans):
        candidates += aligned_tables(flow)
        _move_values_to_labels(flow)
    tables: list[Table] = []
    before = next((block for block in page_before[: -_LINES_AT_A_BREAK - 2 : -1] if isinstance(block, Table)), None)
    for table, taken, is_table in sorted(candidates, key=lambda candidate: candidate[0].order):
        lines_above = sum(span.order < table.order for span in spans)
        runs_on = before and not tables and lines_above <= 2 * _LINES_AT_A_BREAK and table.run_on_from(before)
        if runs_on or is_table:
            if tables and not table.header_rows:
                table.run_on_from(tables[-1])
            table.order = min((span.order for span in taken), default=table.order)
            tables.append(table)
            spans = list(set(spans).difference(taken))
    items: list[Span | Table] = [*spans, *tables]
    return _blocks(sorted(items, key=lambda item: item.order))


def _mark_struck(words: list[Word], rules: list[Box]) -> None:
    """A rule that strikes words out runs through their middle, and ends where they do."""
    by_baseline = sorted(words, key=lambda word: word.baseline) if rules else []
    for rule in (rule for rule in rules if rule.width > rule.height):
        first = bisect(by_baseline, y := (rule.top + rule.bottom) / 2, key=lambda word: word.baseline)
        last = bisect(by_baseline, y + _HIGHEST_STRIKE, key=lambda word: word.baseline)
        level = [word for word in by_baseline[first:last] if 0.15 * word.size < word.baseline - y < 0.45 * word.size]
        crossed = [word for word in level if rule.left < word.middle[0] < rule.right]
        if crossed and rule.width > (em := crossed[0].size):
            left, right = min(word.left for word in crossed), max(word.right for word in crossed)
            for word in crossed if max(abs(rule.left - left), abs(rule.right - right)) < 0.4 * em else ():
                word.is_struck = not word.is_turned


def _move_values_to_labels(flow: list[Span]) -> None:
    """A form that was filled in and then printed draws all of its labels first."""
    for row in rows_of(flow):
        label = None
        for place, span in enumerate(row):
            if span.text.endswith((":", "_")) and span.text.count(" ") < 8:
                label = span
            elif label:
                span.order = label.order + place / 1000


def _blocks(items: list[Span | Table]) -> list[Block]:
    groups: list[list[Span] | Table] = []
    for item in items:
        if isinstance(item, Table):
            groups.append(item)
        elif groups and isinstance(line := groups[-1], list) and are_level(line[-1], item):
            line.append(item)
        else:
            groups.append([item])
    return [group if isinstance(group, Table) else _line(group) for group in groups]


def _line(spans: list[Span]) -> Line:
    longest = max((word for span in spans for word in span.words), key=lambda word: len(word.text))
    is_whole = len(spans) == 1 or (len(spans) == 2 and len(spans[0].text) < 6 and not spans[0].text.isalpha())
    text = " ".join(span.text for span in spans)
    return Line(text, round(longest.size, 1), longest.is_bold, is_whole and not longest.is_turned)
