"""The paragraphs and tables of a Word document as Markdown, with each note after the block that refers to it."""

from collections import Counter
from collections.abc import Iterator

from jupyter_llm.readers import spans
from jupyter_llm.readers.colours import Colour
from jupyter_llm.readers.ooxml import drawings
from jupyter_llm.readers.ooxml.elements import Element, Member, is_on, value
from jupyter_llm.readers.ooxml.word_numbering import Numbering, formatted
from jupyter_llm.readers.ooxml.word_runs import RunReader
from jupyter_llm.readers.ooxml.word_styles import Settings, Styles, heading_level
from jupyter_llm.readers.reading import READ_HIDDEN, Reading
from jupyter_llm.readers.typography import Run, escaped, joined, note_mark

_NOTE_FORMATS = {"footnote": "decimal", "endnote": "lowerRoman"}


class BodyReader:
    def __init__(self, document: Member, last_section: Element, paper: Colour | None, reading: Reading) -> None:
        self.title = ""
        """The first paragraph in the style Title."""
        self._document, self._section, self._reading = document, last_section, reading
        self._styles = Styles(document.by_kind("styles"))
        self._numbering = Numbering(document.by_kind("numbering"), self._styles)
        self._runs = RunReader(
            self._styles, paper, reading, self._mark_of, lambda drawing: self._drawings.append(drawing)
        )
        self._notes = {
            (kind, note.get("id")): note
            for kind in ("footnote", "endnote", "comment")
            for note in document.by_kind(f"{kind}s")
        }
        self._notes_counted: Counter[str] = Counter()
        self._notes_due: list[tuple[str, Element]] = []
        self._drawings: list[Element] = []

    def text(self, story: Element) -> str:
        """The text of the body, a header or a note."""
        blocks = []
        for block in self._blocks(story):
            notes, self._notes_due = self._notes_due, []
            blocks += [block, *(f"{label}: {self.text(note)}" for label, note in notes)]
        return "\n\n".join(filter(None, blocks))

    def _blocks(self, parent: Element) -> Iterator[str]:
        runs: list[Run] = []
        for block in _children(parent, "p", "tbl", "altChunk"):
            if block.tag == "p":
                style = self._styles.of_paragraph(block)
                runs += self._runs.runs(block, style)
                self._runs.end_paragraph()
                if self._is_ended(block, style):
                    yield from self._paragraph(runs, style)
                    runs = []
                continue
            yield from self._paragraph(runs, {})
            runs = []
            if block.tag == "tbl":
                yield self._table(block)
            else:
                self._reading.leave_out("embedded object")
        yield from self._paragraph(runs, {})

    def _is_ended(self, paragraph: Element, style: Settings) -> bool:
        """A paragraph whose mark is deleted or hidden runs on into the next, and takes no number."""
        mark = self._styles.of_run(paragraph.find("pPr/rPr"), style)
        is_deleted = not self._reading.hidden and ("del" in mark or "moveFrom" in mark)
        # Such a mark is a style separator, which ends a heading on the line of its text.
        return "specVanish" in mark or not (is_deleted or self._runs.is_hidden(mark))

    def _paragraph(self, runs: list[Run], style: Settings) -> Iterator[str]:
        anchored, self._drawings = self._drawings, []
        label, text = self._numbering.count(style), joined(runs).strip()
        is_title = style.get("name") == "title"
        if text and (level := 1 if is_title else heading_level(style)):
            text = " ".join((label + text).split())
            self.title = self.title or (text if is_title else "")
            yield f"{'#' * level} {text}"
        else:
            yield text and label + escaped(text)
        for drawing in anchored:
            yield from self._drawing(drawing)

    def _drawing(self, element: Element) -> Iterator[str]:
        if _is_hidden_drawing(element) and not self._reading.hidden:
            self._reading.leave_out("hidden shape", advice=READ_HIDDEN)
        elif element.tag == "txbxContent":
            yield from self._blocks(element)
        elif element.tag == "textpath":  # This is WordArt or a watermark.
            yield element.get("string", "")
        elif element.tag == "object":
            self._reading.leave_out("embedded object")
        elif element.tag == "pic" or (element.tag == "imagedata" and element.get("id")):
            self._reading.leave_out("picture")
        elif element.find("chart") is not None or element.find("relIds") is not None:
            yield drawings.graphic(element, self._document.by_id, self._reading)
        else:
            for child in element:
                yield from self._drawing(child)

    def _table(self, table: Element) -> str:
        rows: list[list[spans.Cell]] = []
        above: dict[int, tuple[list[spans.Cell], int]] = {}  # Where the last cell of each column is.
        for row in _children(table, "tr"):
            if not self._reading.hidden and (row.find("trPr/del") is not None or is_on(value(row, "trPr/hidden"))):
                self._reading.leave_out("hidden or deleted table row", advice=READ_HIDDEN)
                continue
            is_header, column = is_on(value(row, "trPr/tblHeader")), int(value(row, "trPr/gridBefore", "0"))
            cells = [spans.Cell("", 1, column)] if column else []
            for cell in _children(row, "tc"):
                width = int(value(cell, "tcPr/gridSpan", "1"))
                if _continues(cell, "vMerge") and column in above:
                    owner, place = above[column]
                    owner[place] = owner[place]._replace(rows=owner[place].rows + 1)
                elif _continues(cell, "hMerge") and cells:
                    cells[-1] = cells[-1]._replace(columns=cells[-1].columns + width)
                else:
                    above[column] = cells, len(cells)
                    cells.append(spans.Cell("\n\n".join(filter(None, self._blocks(cell))), 1, width, is_header))
                column += width
            rows.append(cells)
        return spans.table(rows)

    def _mark_of(self, reference: Element) -> str:
        kind = reference.tag.removesuffix("Reference")
        if (note := self._notes.pop((kind, reference.get("id")), None)) is None:
            return ""
        if kind == "comment":
            self._notes_due.append((" by ".join(filter(None, ["Comment", note.get("author")])), note))
            return ""
        if is_on(reference.get("customMarkFollows")):  # The author's own mark is in both texts.
            self._notes_due.append(("Note", note))
            return ""
        number = int(value(self._section, f"{kind}Pr/numStart", "1")) + self._notes_counted[kind]
        self._notes_counted[kind] += 1
        mark = note_mark(formatted(number, value(self._section, f"{kind}Pr/numFmt", _NOTE_FORMATS[kind])))
        self._notes_due.append((mark, note))
        return mark


def _children(parent: Element, *tags: str) -> Iterator[Element]:
    """Content controls and the like may be wrapped around a paragraph, a row or a cell."""
    for child in parent:
        if child.tag in tags:
            yield child
        elif not child.tag.endswith("Pr"):
            yield from _children(child, *tags)


def _continues(cell: Element, merge: str) -> bool:
    return value(cell, f"tcPr/{merge}", "restart") != "restart"


def _is_hidden_drawing(element: Element) -> bool:
    names = element.iterchildren("docPr", "cNvPr")
    return "visibility:hidden" in element.get("style", "") or any(is_on(name.get("hidden")) for name in names)
