"""Markdown, in sections that each begin at a heading."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from jupyter_llm.readers.markup import as_markdown
from jupyter_llm.readers.part import Part
from jupyter_llm.readers.reading import Reading
from jupyter_llm.readers.text import plain_text

# Only the blocks that decide whether a line with # is a heading.
_BLOCKS = ["heading", "lheading", "fence", "code", "list"]
_PARSER = MarkdownIt("zero").enable(_BLOCKS).disable("inline")
_PARSER_OF_HTML = MarkdownIt("zero", {"html": True}).enable([*_BLOCKS, "html_block"]).disable("inline")
# Markdown takes a line such as <YOUR NAME> for HTML too, and that is prose.
_MARKUP = re.compile(r"\s*(<!--|</?(script|style|svg|div|table|p|img|details|picture|iframe|h[1-6])[\s>])", re.I)
_EMBEDDED_DATA = re.compile(r"data:[\w/+.=;-]{1,100};base64,[A-Za-z0-9+/=]+")
_FRONT_MATTER = re.compile(r"\A---\n(\w+:.*\n(?:.*\n){0,100}?)---$", re.MULTILINE)
_TITLE_FIELD = re.compile(r"^title: *[\"']?(.+?)[\"']?$", re.MULTILINE)
# A short first line that stands alone, and is no sentence, row or item.
_OPENING_TITLE = re.compile(r"\s*+(\w.{0,99}(?<![.,:;!?]))\r?\n\s*\n")


class Heading(NamedTuple):
    start: int
    stop: int
    level: int
    words: str


def read(file: Path, reading: Reading) -> list[Part]:
    text = plain_text(file, reading.encoding)
    settings = _FRONT_MATTER.match(text)
    title = settings and _TITLE_FIELD.search(settings[1])
    return parts(prose(text, reading), title[1] if title else "")


def read_note(file: Path, reading: Reading) -> list[Part]:
    """Plain text that may have headings."""
    return parts(plain_text(file, reading.encoding))


def parts(text: str, title: str = "") -> list[Part]:
    return sections(text, headings(text), title)


def prose(text: str, reading: Reading) -> str:
    """Without embedded pictures, and with blocks of HTML as the text that they show."""
    text = _EMBEDDED_DATA.sub("", text)
    pieces, done = [], 0
    for start, stop, *_ in _blocks(_PARSER_OF_HTML, "html_block", text) if "<" in text else ():
        if _MARKUP.match(text, start):
            pieces += [text[done:start], as_markdown(text[start:stop], reading), "\n"]
            done = stop
    return "".join([*pieces, text[done:]])


def headings(text: str) -> list[Heading]:
    """Those that begin with #, and single lines that are underlined."""
    found = _blocks(_PARSER, "heading_open", text) if "#" in text or "==" in text or "--" in text else ()
    after_settings = settings.end() if (settings := _FRONT_MATTER.match(text)) else 0
    return [
        Heading(start, stop, int(token.tag[1]), inner.content)
        for start, stop, token, inner in found
        if start >= after_settings and "\n" not in inner.content
    ]


def sections(text: str, headings: Iterable[Heading], title: str = "") -> list[Part]:
    """A heading with no text of its own stays with the section after it. At the very start, it is the title."""
    if not title and (opening := _OPENING_TITLE.match(text)):
        title = opening[1]
    above: list[Heading] = []
    paths: dict[int, list[str]] = {0: []}
    start = after_heading = 0
    for heading in headings:
        if text[after_heading : heading.start].strip():
            start = heading.start
        elif start == 0 and above:
            title = title or above[0].words
        above = [*(each for each in above if each.level < heading.level), heading]
        paths[start], after_heading = [each.words for each in above], heading.stop
    texts = [text[start:stop].strip() for start, stop in pairwise([*paths, len(text)])] if len(paths) > 1 else [text]
    return [
        Part(section, headings=tuple(dict.fromkeys(filter(None, [title, *path]))))
        for section, path in zip(texts, paths.values(), strict=True)
    ]


def _blocks(parser: MarkdownIt, kind: str, text: str) -> Iterator[tuple[int, int, Token, Token]]:
    """Where each block of that kind starts and stops, with its token and the next."""
    starts = [0, *(line_end.end() for line_end in re.finditer(r"\r\n?|\n", text)), len(text)]
    tokens = parser.parse(text)
    for token, following in pairwise(tokens + tokens[-1:]):
        if token.type == kind and token.map:
            yield starts[token.map[0]], starts[token.map[1]], token, following
