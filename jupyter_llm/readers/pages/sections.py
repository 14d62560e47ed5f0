"""Dividing a document's pages at its headings, which its outline names or its larger type shows."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import regex

from jupyter_llm.readers.grids import as_table
from jupyter_llm.readers.pages.layout import Block, Line
from jupyter_llm.readers.pages.spans import joined_lines
from jupyter_llm.readers.part import Part
from jupyter_llm.readers.titles import stated_title

_LARGER, _LARGER_IN_BOLD = 1.15, 1.07
_LONGEST_HEADING = 150
_WORD = regex.compile(r"\p{L}{3}|\p{Lo}{2}")


class Bookmark(NamedTuple):
    page: int
    level: int
    title: str


class _Heading(NamedTuple):
    start: int
    stop: int
    """Its lines on its page. There are none if only the outline has it."""
    level: float
    text: str


def parts_of(pages: list[list[Block]], title: str = "", outline: list[Bookmark] | None = None) -> Iterator[Part]:
    """A heading with no text of its own stays with the section after it."""
    by_size = _by_size(pages)
    title = stated_title(title)
    headings = _by_outline(pages, outline) if outline else by_size
    if outline and not title and by_size[0]:
        title = min(by_size[0], key=lambda heading: heading.level).text
    above: list[_Heading] = []

    def part(blocks: list[Block], page: int) -> Part:
        return Part(_text(blocks), page, tuple(dict.fromkeys(filter(None, [title, *(each.text for each in above)]))))

    for number, (blocks, found) in enumerate(zip(pages, headings, strict=True), 1):
        start = after_heading = 0
        for heading in found:
            if heading.start > after_heading:
                yield part(blocks[start : heading.start], number)
                start = heading.start
            above = [*(each for each in above if each.level < heading.level), heading]
            after_heading = heading.stop
        yield part(blocks[start:], number)


def _by_size(pages: list[list[Block]]) -> list[list[_Heading]]:
    sizes: Counter[float] = Counter()
    for blocks in pages:
        for block in blocks:
            if isinstance(block, Line):
                sizes[block.size] += len(block.text)
    usual = max(sizes, key=sizes.__getitem__, default=0)
    found = [list(_large_lines(blocks, usual)) for blocks in pages]
    # A running head would end each section at the next page.
    counts = Counter(heading.text for headings in found for heading in headings)
    running = {text for text, count in counts.items() if count > max(2, len(pages) / 2)}
    return [[each for each in headings if not at or each.text not in running] for at, headings in enumerate(found)]


def _large_lines(blocks: list[Block], usual: float) -> Iterator[_Heading]:
    def size_if_large(block: Block) -> float:
        if not isinstance(block, Line) or not block.can_be_heading:
            return 0
        return block.size if block.size >= usual * (_LARGER_IN_BOLD if block.is_bold else _LARGER) else 0

    start = 0
    for size, group in groupby(blocks, size_if_large):
        lines = list(group)
        if size and len(lines) <= 3:
            text = _text(lines).replace("\n", " ")
            if len(text) <= _LONGEST_HEADING and _WORD.search(text) and not text.endswith((".", ",")):
                yield _Heading(start, start + len(lines), -size, text)
        start += len(lines)


def _by_outline(pages: list[list[Block]], outline: list[Bookmark]) -> list[list[_Heading]]:
    bookmarks = defaultdict(list)
    for bookmark in outline:
        bookmarks[bookmark.page].append(bookmark)
    return [list(_located(bookmarks[page], blocks)) for page, blocks in enumerate(pages)]


def _located(bookmarks: list[Bookmark], blocks: list[Block]) -> Iterator[_Heading]:
    """A bookmark whose words are on no line starts where the heading before it ends."""
    lines = [_letters(block.text) if isinstance(block, Line) else "" for block in blocks] if bookmarks else []
    stop = 0
    for _, level, title in bookmarks:
        wanted = _letters(title)
        same = [at for at in range(stop, len(lines)) if wanted and lines[at] == wanted]
        alike = [at for at in range(stop, len(lines)) if _are_alike(lines[at], wanted)]
        start = (same or alike or [stop])[0]
        stop = start + bool(same or alike)
        yield _Heading(start, stop, level, title[:_LONGEST_HEADING])


def _are_alike(line: str, title: str) -> bool:
    """The title may wrap, begin a paragraph, or follow a word such as "Chapter"."""
    is_at_end = line.endswith(title) and len(line) < len(title) + 10
    return bool(title) and (line.startswith(title) or is_at_end or (len(line) > 12 and title.startswith(line)))


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text.casefold()))


def _text(blocks: list[Block]) -> str:
    texts = []
    for _, group in groupby(blocks, type):
        run = list(group)
        texts += [joined_lines(block.text for block in run if isinstance(block, Line))]
        texts += [as_table(block.rows, block.header_rows) for block in run if not isinstance(block, Line)]
    return "\n\n".join(filter(None, texts))
