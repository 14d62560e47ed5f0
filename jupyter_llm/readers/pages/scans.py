"""A scan's words, by OCR."""

import math
from collections.abc import Iterable
from statistics import median
from typing import TYPE_CHECKING

from jupyter_llm.readers.pages.geometry import Word
from jupyter_llm.readers.pages.spans import Span, rows_of, spans_of

if TYPE_CHECKING:
    from PIL.Image import Image

    from jupyter_llm.engines.onnx.ocr import TextLine

MOST_PIXELS = 16_000_000
# A line's box is about this many times as high as its type, and the rest is a margin on every side.
_HEIGHT_IN_EMS = 1.3
_USUAL_SIZE = 10
_PLAINLY_LARGER = 1.45


def as_printed(image: "Image") -> "Image":
    """A fax's pixels are twice as high as they are wide, and a camera's are more than OCR needs."""
    across, down = image.info.get("dpi", (1, 1))
    stretch = float(across / down) if 0 < down < across <= 4 * down else 1
    scale = min(1, (MOST_PIXELS / (image.width * image.height * stretch)) ** 0.5)
    return image.resize((math.ceil(image.width * scale), math.ceil(image.height * scale * stretch)))


def recognised(image: "Image", pixels_per_point: float | None = None) -> list[Word]:
    """Each word is a whole line or cell. The page is levelled, so that those of one row share a baseline."""
    from jupyter_llm.engines.onnx.ocr import read_lines

    if not (lines := read_lines(image)):
        return []
    slant = median(line.slant for line in sorted(lines, key=lambda line: -line.width)[: len(lines) // 3 + 1])
    usual = median(line.height for line in lines)
    scale = pixels_per_point or usual / _HEIGHT_IN_EMS / _USUAL_SIZE
    return [_word(line, slant, usual, scale, image.size) for line in lines]


def even_out_sizes(words: list[Word]) -> None:
    """Another program's OCR gives each word a size of its own, which would pass for exponents and headings."""
    usual = median(word.size for word in words) if words else 0
    for word in words:
        word.size = word.size if word.size > _PLAINLY_LARGER * usual else usual


def in_rows(lines: list[Word], stamped: Iterable[Word] = ()) -> list[Word]:
    """A scan's lines, and any words that are stamped on it, in order from the top left."""
    spans = [*(Span([line]) for line in lines), *spans_of(stamped)]
    words = [word for row in rows_of(spans) for span in row for word in span.words]
    for order, word in enumerate(words):
        word.order = order
    return words


def _word(line: "TextLine", slant: float, usual_height: float, scale: float, page: tuple[int, int]) -> Word:
    x, y = line.x - page[0] / 2, line.y - page[1] / 2
    across = x * math.cos(slant) + y * math.sin(slant) + page[0] / 2
    down = y * math.cos(slant) - x * math.sin(slant) + page[1] / 2
    # Heights vary with the letters, so only a much higher line is taken to be in larger type.
    size = (line.height if line.height > _PLAINLY_LARGER * usual_height else usual_height) / _HEIGHT_IN_EMS
    reach = max(line.width - 0.4 * size, 1) / 2
    return Word(
        line.text, (across - reach) / scale, (across + reach) / scale, (down + 0.3 * size) / scale, size / scale
    )
