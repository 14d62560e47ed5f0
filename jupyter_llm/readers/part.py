"""What every reader gives."""

from itertools import groupby
from typing import NamedTuple


class Part(NamedTuple):
    """A section, page, slide or row. No passage spans two."""

    text: str
    page: int | None = None
    """The number of its page, slide, row or message, from 1."""
    headings: tuple[str, ...] = ()
    """The document's title, and then the headings that the part stands under, from the outermost."""


def joined_by_page(parts: list[Part]) -> list[Part]:
    """One part for each page that has text, or for the whole of a document that has no pages."""
    pages = groupby((part for part in parts if part.text.strip()), lambda part: part.page)
    return [Part("\n\n".join(part.text for part in same), page) for page, same in pages]
