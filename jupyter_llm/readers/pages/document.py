"""Reading a PDF or a file of scans, page by page."""

import unicodedata
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from jupyter_llm.pictures import pixels
from jupyter_llm.readers.pages import scans
from jupyter_llm.readers.pages.annotations import with_annotations
from jupyter_llm.readers.pages.drawing import Drawing
from jupyter_llm.readers.pages.geometry import Box, Frame, Word
from jupyter_llm.readers.pages.layout import Block, lay_out
from jupyter_llm.readers.pages.sections import Bookmark, parts_of
from jupyter_llm.readers.pages.visibility import View
from jupyter_llm.readers.pages.words import quarter_turns, words_of
from jupyter_llm.readers.part import Part
from jupyter_llm.readers.reading import READ_HIDDEN, Reading

_SCAN_DPI = 200
_WORDS_OF_A_STAMP = 40
_LARGE_PICTURE = 0.1


class Document:
    """`tell` gets "ocr_begins" with the number of pages left at the first scan, and "page" after each page."""

    def __init__(self, path: str, reading: Reading, has_ocr: bool, tell: Callable[[str, int], object]) -> None:
        self._path, self._reading, self._has_ocr, self._tell = path, reading, has_ocr, tell
        self._has_begun_ocr = False
        self.unread_scans: list[int] = []

    def read_picture(self) -> list[Part]:
        pages: list[list[Block]] = []
        for image, count in pixels.decode_pages(Path(self._path).read_bytes(), self._path):
            self._begin_ocr(count - len(pages))
            words = scans.in_rows(scans.recognised(scans.as_printed(image)))
            pages.append(lay_out(words, [], pages[-1] if pages else []))
            self._tell("page", len(pages))
        return list(parts_of(pages))

    def read_pdf(self) -> list[Part]:
        pages: list[list[Block]] = []
        with pypdfium2.PdfDocument(self._path) as pdf:
            if pdf.get_formtype() == pdfium.FORMTYPE_XFA_FULL:
                self._reading.leave_out("XFA form", advice="Print an XFA form to PDF from Adobe Reader.")
            self._reading.leave_out("attachment", pdf.count_attachments())
            pdf.init_forms()
            for index in range(len(pdf)):
                with closing(pdf[index]) as page:
                    words, rules = self._read_page(page, index + 1, len(pdf))
                pages.append(lay_out(words, rules, pages[-1] if pages else []))
                self._tell("page", len(pages))
            return list(parts_of(pages, _title(pdf), list(_outline(pdf))))

    def _begin_ocr(self, pages_left: int) -> None:
        if not self._has_begun_ocr:
            self._has_begun_ocr = True
            self._tell("ocr_begins", pages_left)

    def _read_page(self, page: Any, number: int, count: int) -> tuple[list[Word], list[Box]]:
        text_page = page.get_textpage()
        turns = quarter_turns(text_page)
        if turns is not None and turns * 90 != page.get_rotation():
            page.set_rotation(turns * 90)
            text_page = page.get_textpage()
        frame = Frame(page.get_bbox(), page.get_rotation() // 90)
        drawing, styled = Drawing(page, frame), list(words_of(text_page, frame))
        view = View(page, frame, drawing)
        unseen = view.unseen(styled)
        words = [word for word, _ in styled if word not in unseen]
        # PDFium drops most of a text layer whose font this machine lacks.
        is_layer_lost = view.has_text_layer and len({style.key for _, style in styled}) < 0.4 * len(drawing.text_orders)
        is_garbled = is_layer_lost or _are_garbled(words)
        is_scan = is_garbled or _is_scan(words, frame.page, drawing, view)
        if view.has_text_layer:
            scans.even_out_sizes(words)
        if self._reading.hidden:
            words = [word for word, _ in styled]
        else:
            self._reading.leave_out("hidden word", sum(not word.is_attached for word in unseen), READ_HIDDEN)
        if is_scan and self._has_ocr:
            self._begin_ocr(count - number + 1)
            words = [] if is_garbled else words
            lines = _recognised(page, frame.page, has_words=bool(words))
            self._reading.leave_out("picture", int(bool(words) and not lines))
            words = scans.in_rows(lines, words)
        elif is_scan:
            self.unread_scans.append(number)
        else:
            self._reading.leave_out("picture", _large_pictures(words, frame.page, drawing))
        return with_annotations(words, page, frame, self._reading), [] if is_scan else drawing.rules


def _is_scan(words: list[Word], page: Box, drawing: Drawing, view: View) -> bool:
    """Or a page that OCR must read all the same, as its letters are drawn as curves."""
    body = [word for word in words if 0.1 < word.baseline / page.height < 0.9 and not word.is_turned]
    if len(body) > _WORDS_OF_A_STAMP or view.has_text_layer:
        return False
    pictures = drawing.pictures
    if not words:
        return bool(pictures) or drawing.curves > 20
    if sum(box.area for box in pictures) < 0.3 * page.area:
        return not body and drawing.curves > 200
    return not body or view.is_paper(max(pictures, key=lambda box: box.area), words)


def _are_garbled(words: list[Word]) -> bool:
    sample = "".join(word.text for word in words[:: len(words) // 50 + 1])
    return sum(unicodedata.category(each) in ("Cc", "Co") for each in sample) > max(20, 0.4 * len(sample))


def _large_pictures(words: list[Word], page: Box, drawing: Drawing) -> int:
    """Logos are not counted, nor the backgrounds of more than a few words."""
    large = [box for box in drawing.pictures if box.area > _LARGE_PICTURE * page.area]
    return sum(sum(box.holds(*word.middle) for word in words) < 8 for box in large)


def _recognised(page: Any, edges: Box, has_words: bool) -> list[Word]:
    """The words that the page has as text are exact, so OCR is not shown them."""
    for text in page.get_objects([pdfium.FPDF_PAGEOBJ_TEXT]) if has_words else ():
        pdfium.FPDFPageObj_SetIsActive(text, False)
    scale = min(_SCAN_DPI / 72, (scans.MOST_PIXELS / edges.area) ** 0.5)
    image = page.render(scale, may_draw_forms=False, draw_annots=False).to_pil()
    return scans.recognised(image, scale)


def _title(pdf: Any) -> str:
    try:
        return " ".join(pdf.get_metadata_value("Title").split())
    except UnicodeError:
        return ""


def _outline(pdf: Any) -> Iterator[Bookmark]:
    for bookmark in pdf.get_toc():
        if (target := bookmark.get_dest()) and (page := target.get_index()) is not None:
            yield Bookmark(page, bookmark.level, " ".join(bookmark.get_title().split()))
