"""A PDF page's words, from the characters that PDFium finds."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from ctypes import c_double, c_uint, create_string_buffer
from itertools import groupby
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium

from jupyter_llm.readers.pages.geometry import Box, Frame, Word

_WORD = re.compile(r"[^ \t\r\n\xa0\0\ufffe]+\ufffe?")
_BOLD = re.compile(rb"bold|black|heavy|demi|-medi\b|cmbx|sfbx", re.IGNORECASE)
_UNPAINTED = (pdfium.FPDF_TEXTRENDERMODE_INVISIBLE, pdfium.FPDF_TEXTRENDERMODE_CLIP)
# PDFium gives a hyphen at a line's end as U+FFFE in a text, and as U+0002 by itself.
_HYPHEN = "\ufffe"


class Style(NamedTuple):
    """What the characters of one text object share."""

    key: bytes
    size: float
    is_bold: bool
    is_turned: bool
    is_painted: bool
    colour: tuple[int, ...]


def quarter_turns(text_page: Any) -> int | None:
    """The clockwise turns after which most of the text reads from left to right, if there is any."""
    count, matrix = text_page.count_chars(), pdfium.FS_MATRIX()
    votes = Counter(
        round(math.atan2(matrix.b, matrix.a) / (math.pi / 2)) % 4
        for index in range(0, count, count // 25 + 1)
        if not pdfium.FPDFText_IsGenerated(text_page, index) and pdfium.FPDFText_GetMatrix(text_page, index, matrix)
    )
    return votes.most_common(1)[0][0] if votes else None


def words_of(text_page: Any, frame: Frame) -> Iterator[tuple[Word, Style]]:
    """A word is divided where its style changes. Most cost only a look at their first and last characters."""
    characters = _Characters(text_page.raw, frame)
    text = text_page.get_text_range()
    if len(text) != (count := text_page.count_chars()):
        codes = (pdfium.FPDFText_GetUnicode(text_page, index) for index in range(count))
        text = "".join(chr(code) if code < 0x110000 else "\0" for code in codes).replace("\2", _HYPHEN)
    for found in _WORD.finditer(text):
        before = None
        for start, stop, style, box in characters.runs(*found.span()):
            baseline = (box.top + box.bottom) / 2 if style.is_turned else characters.baseline(start)
            word = Word(text[start:stop].replace(_HYPHEN, "-"), box.left, box.right, baseline, style.size, start)
            word.is_bold, word.is_turned = style.is_bold, style.is_turned
            word.is_attached = before is not None and box.left - before.right < style.size
            before = box
            yield word, style


class _Characters:
    def __init__(self, text_page: Any, frame: Frame) -> None:
        self._page, self._frame = text_page, frame
        self._styles: dict[bytes, Style] = {}
        self._first, self._last, self._x, self._y = pdfium.FS_RECTF(), pdfium.FS_RECTF(), c_double(), c_double()

    def runs(self, start: int, stop: int) -> Iterator[tuple[int, int, Style, Box]]:
        styles = [self._style(start), self._style(stop - 1)]
        lengths = [(styles[0], stop - start)]
        if styles[0] is not styles[1]:
            lengths = [(style, len(list(run))) for style, run in groupby(map(self._style, range(start, stop)))]
        for style, length in lengths:
            box = self.box(start, start + length - 1)
            # Some programs write a row of short cells as one word, with wide spacing.
            if length > 1 and box.width > 1.1 * length * style.size and not style.is_turned:
                yield from ((at, at + 1, style, self.box(at, at)) for at in range(start, start + length))
            else:
                yield start, start + length, style, box
            start += length

    def box(self, first_index: int, last_index: int) -> Box:
        first, last = self._first, self._last
        pdfium.FPDFText_GetLooseCharBox(self._page, first_index, first)
        pdfium.FPDFText_GetLooseCharBox(self._page, last_index, last)
        left, right = min(first.left, last.left), max(first.right, last.right)
        return self._frame.box(left, min(first.bottom, last.bottom), right, max(first.top, last.top))

    def baseline(self, index: int) -> float:
        pdfium.FPDFText_GetCharOrigin(self._page, index, self._x, self._y)
        return self._frame.point(self._x.value, self._y.value)[1]

    def _style(self, index: int) -> Style:
        text_object = pdfium.FPDFText_GetTextObject(self._page, index)
        if (key := bytes(text_object)) not in self._styles:
            self._styles[key] = self._new_style(text_object, index)
        return self._styles[key]

    def _new_style(self, text_object: Any, index: int) -> Style:
        matrix, name, colour = pdfium.FS_MATRIX(), create_string_buffer(128), [c_uint(), c_uint(), c_uint(), c_uint(1)]
        pdfium.FPDFText_GetMatrix(self._page, index, matrix)
        pdfium.FPDFText_GetFontInfo(self._page, index, name, len(name), None)
        mode = pdfium.FPDFTextObj_GetTextRenderMode(text_object)
        is_stroked = mode == pdfium.FPDF_TEXTRENDERMODE_STROKE
        (pdfium.FPDFText_GetStrokeColor if is_stroked else pdfium.FPDFText_GetFillColor)(self._page, index, *colour)
        slant = math.atan2(matrix.b, matrix.a) - self._frame.turns * math.pi / 2
        is_turned = math.cos(slant) < 0.98
        size = abs(pdfium.FPDFText_GetFontSize(self._page, index)) * math.hypot(matrix.c, matrix.d)
        # A Type 3 font has a scale of its own, so that its stated size can be anything.
        if (size < 3 or not name.value) and (height := self.box(index, index).height) > 3 * size:
            size = height
        is_bold = mode == pdfium.FPDF_TEXTRENDERMODE_FILL_STROKE or bool(_BOLD.search(name.value))
        *rgb, alpha = (each.value for each in colour)
        return Style(bytes(text_object), size, is_bold, is_turned, mode not in _UNPAINTED and alpha > 0, tuple(rgb))
