"""What every reader gives."""

from typing import NamedTuple


class Part(NamedTuple):
    """A section, page, slide or row. No passage spans two."""

    text: str
    page: int | None = None
    """The number of its page, slide, row or message, from 1."""
    headings: tuple[str, ...] = ()
    """The document's title, and then the headings that the part stands under, from the outermost."""
