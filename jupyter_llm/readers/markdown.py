"""Markdown, in sections that each begin at a heading."""

import re
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

from jupyter_llm.readers.markup import as_markdown
from jupyter_llm.readers.part import Part
from jupyter_llm.readers.reading import Reading
from jupyter_llm.readers.text import plain_text

Span = tuple[int, int]

# Only the blocks that decide whether a line with # is a heading.
_BLOCKS = ["heading", "fence", "code", "list"]
_PARSER = MarkdownIt("zero").enable(_BLOCKS).disable("inline")
_PARSER_OF_HTML = MarkdownIt("zero", {"html": True}).enable([*_BLOCKS, "html_block"]).disable("inline")
# Markdown takes a line such as <YOUR NAME> for HTML too, and that is prose.
_MARKUP = re.compile(r"\s*(<!--|</?(script|style|svg|div|table|p|img|details|picture|iframe|h[1-6])[\s>])", re.I)
_EMBEDDED_DATA = re.compile(r"data:[\w/+.=;-]{1,100};base64,[A-Za-z0-9+/=]+")


def read(file: Path, reading: Reading) -> list[Part]:
    return parts(prose(plain_text(file, reading.encoding)))


def read_note(file: Path, reading: Reading) -> list[Part]:
    """Plain text that may have headings."""
    return parts(plain_text(file, reading.encoding))


def read_html(file: Path, reading: Reading) -> list[Part]:
    """A web page, without its menus and scripts."""
    return parts(as_markdown(plain_text(file, reading.encoding)))


def parts(text: str) -> list[Part]:
    return [Part(section) for section in cut_at(headings(text), text)]


def prose(text: str) -> str:
    """Without embedded pictures, and with blocks of HTML as the text that they show."""
    text = _EMBEDDED_DATA.sub("", text)
    pieces, done = [], 0
    for start, stop in _blocks(_PARSER_OF_HTML, "html_block", text) if "<" in text else ():
        if _MARKUP.match(text, start):
            pieces += [text[done:start], as_markdown(text[start:stop]), "\n"]
            done = stop
    return "".join([*pieces, text[done:]])


def headings(text: str) -> list[Span]:
    """Where each heading's line starts and stops."""
    return _blocks(_PARSER, "heading_open", text) if "#" in text else []


def cut_at(headings: Iterable[Span], text: str) -> list[str]:
    """A heading with no text of its own stays with the section after it."""
    cuts, after_heading = [], 0
    for start, stop in headings:
        if text[after_heading:start].strip():
            cuts.append(start)
        after_heading = stop
    if not cuts:
        return [text]
    return [text[start:stop].strip() for start, stop in pairwise([0, *cuts, len(text)])]


def _blocks(parser: MarkdownIt, kind: str, text: str) -> list[Span]:
    starts = [0, *(line_end.end() for line_end in re.finditer(r"\r\n?|\n", text)), len(text)]
    lines = (token.map for token in parser.parse(text) if token.type == kind and token.map)
    return [(starts[first], starts[last]) for first, last in lines]
