"""A page of texts with their spans marked. Every text of the user's is escaped here."""

import datetime
import html
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from jupyter_llm.common import html_tables
from jupyter_llm.common.terminal import printable
from jupyter_llm.common.texts import is_null, shortened
from jupyter_llm.extraction.fields import Kind
from jupyter_llm.extraction.passage import Passage, Span, overlap

# They are drawn translucent, so that the theme's own text is readable on them, whether it is light or dark.
_COLOURS = ("#1e88e5", "#fb8c00", "#43a047", "#d81b60", "#8e24dc", "#00bcd4", "#cdc800", "#a16e5a")
_CELL = "text-align: left; vertical-align: top; line-height: 1.8; white-space: pre-wrap; overflow-wrap: anywhere"
_LONGEST_VALUE = 300
_KINDS_OF_TEXT: tuple[Kind, ...] = ("text", "datetime", "time", "number", "duration")


class Mark(NamedTuple):
    start: int
    end: int
    name: str


class Row(NamedTuple):
    label: str
    text: str
    marks: list[Mark]
    values: list[tuple[str, str]]
    """Each field with a value that the marked words do not spell out."""
    note: str


@dataclass(frozen=True, repr=False)
class Highlights:
    """One page of rows. A notebook shows it in colour, and `print` with brackets."""

    rows: list[Row]
    names: list[str]
    """The fields and kinds. A name's place gives its colour."""
    caption: str

    def __repr__(self) -> str:
        lines = []
        for row in self.rows:
            text = "".join(f"[{words}]({', '.join(names)})" if names else words for words, names in _runs(row))
            remarks = filter(None, [*(f"{name} = {value}" for name, value in row.values), row.note])
            lines.append(" | ".join([f"{row.label}: {text}", *remarks]))
        return printable("\n".join([*lines, self.caption]))

    def _repr_html_(self) -> str:
        legend = " ".join(self._marked(name, [name], is_labelled=False) for name in self.names)
        heading = f'<p style="line-height: 2">{legend} <small>{_escaped(self.caption)}</small></p>'
        return html_tables.page(heading, html_tables.table(map(self._cells, self.rows)))

    def _cells(self, row: Row) -> list[str]:
        text = "".join(self._marked(words, names) if names else _escaped(words) for words, names in _runs(row))
        text = f'<div dir="auto" style="max-height: 16em; overflow: auto">{text}</div>'
        values = " ".join(self._marked(value, [name]) for name, value in row.values)
        note = row.note and f' <em style="opacity: 0.75">{_escaped(row.note)}</em>'
        return [
            html_tables.cell(row.label, "th", "vertical-align: top; line-height: 1.8"),
            f'<td style="{_CELL}; max-width: 60em">{text}</td>',
            f'<td style="{_CELL}; max-width: 28em">{values}{note}</td>',
        ]

    def _marked(self, words: str, names: list[str], is_labelled: bool = True) -> str:
        """The name is written beside the words, so that nobody has to tell colours apart."""
        colour = _COLOURS[self.names.index(names[0]) % len(_COLOURS)]
        style = f"background-color: {colour}55; color: inherit; border-radius: 3px; padding: 1px 3px"
        label = f'<small style="opacity: 0.8; font-weight: bold"> {_escaped(", ".join(names))}</small>'
        return f'<mark style="{style}">{_escaped(words)}{label * is_labelled}</mark>'


def locate(text: str, values: Mapping[str, Any], quotes: Mapping[str, Any]) -> tuple[list[Mark], list[tuple[str, str]]]:
    """The marks of a row's extracted values, and the values that those do not spell out.

    A frame stores no positions, so a value that stands twice is marked at its first free place.
    """
    passage, marks, unspelt = Passage(text), list[Mark](), []
    for name, value in values.items():
        quoted = [] if is_null(quotes.get(name)) else passage.places(quotes[name], "text")
        for leaf in _leaves(value):
            places = [each for each in _places(passage, leaf) if not quoted or any(overlap(each, q) for q in quoted)]
            free = [each for each in places if not any(overlap(each, mark[:2]) for mark in marks)]
            span = next(iter(free or places or quoted), None)
            marks += [Mark(*span, name)] if span else []
            shown = f"{leaf:.15g}" if isinstance(leaf, float) else str(leaf)
            if span is None or text[slice(*span)] != shown:
                unspelt.append((name, shortened(shown, _LONGEST_VALUE)))
    return marks, unspelt


def _leaves(value: Any) -> Iterator[Any]:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _leaves(each)
    elif not is_null(value):
        yield value.date() if isinstance(value, datetime.datetime) else value


def _places(passage: Passage, value: Any) -> list[Span]:
    if isinstance(value, bool):
        return []
    if isinstance(value, int | float | datetime.date):
        return passage.places(value, "date" if isinstance(value, datetime.date) else "number")
    # A time, a duration or a Decimal is text in its column, and so is a date that has been through a CSV file.
    kinds = _KINDS_OF_TEXT if str(value).lstrip("-PT")[:1].isdigit() else _KINDS_OF_TEXT[:1]
    return next(filter(None, (passage.places(value, kind) for kind in kinds)), [])


def _runs(row: Row) -> Iterator[tuple[str, list[str]]]:
    """Each stretch of the text, with the names that mark it."""
    cuts = sorted({0, len(row.text), *(at for mark in row.marks for at in mark[:2])})
    waiting, open_marks = sorted(row.marks, reverse=True), list[Mark]()
    for start, end in pairwise(cuts):
        while waiting and waiting[-1].start <= start:
            open_marks.append(waiting.pop())
        open_marks = [mark for mark in open_marks if mark.end > start]
        yield row.text[start:end], list(dict.fromkeys(mark.name for mark in open_marks))


def _escaped(text: str) -> str:
    return html.escape(printable(text))
