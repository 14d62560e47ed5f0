"""A PowerPoint file: each slide's title, shapes, speaker's notes and comments."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jupyter_llm.common.extras import check_extra
from jupyter_llm.readers import office
from jupyter_llm.readers.ooxml import drawings
from jupyter_llm.readers.ooxml.elements import Element, is_on, parse
from jupyter_llm.readers.part import Part
from jupyter_llm.readers.reading import READ_HIDDEN, Reading
from jupyter_llm.readers.titles import stated_title

_LARGEST_XML = 50_000_000
_TITLES = ("title", "ctrTitle")


def read(file: Path, reading: Reading) -> list[Part]:
    check_extra("documents", str(file), "pptx")
    import pptx

    with office.opened(file, ".pptx", _LARGEST_XML):
        presentation = pptx.Presentation(str(file))
    deck, parts = _Deck(presentation, reading), []
    for number, slide in enumerate(presentation.slides, 1):
        if reading.hidden or is_on(slide.element.get("show", "1")):
            parts.append(deck.part(slide, number))
        else:
            reading.leave_out("hidden slide", [str(number)], READ_HIDDEN)
    return parts


class _Deck:
    def __init__(self, presentation: Any, reading: Reading) -> None:
        self._reading = reading
        self._size = presentation.slide_width, presentation.slide_height
        # Asked for properties that it lacks, the library makes up a stock title, which is dropped here.
        self._title = stated_title(presentation.core_properties.title)
        self._backgrounds_read: set[str] = set()

    def part(self, slide: Any, number: int) -> Part:
        """After the title, shapes come in the order of PowerPoint's own Reading Order pane."""
        shapes = list(self._shapes(parse(slide.part.blob).find("cSld/spTree")))
        shapes.sort(key=lambda shape: _placeholder(shape) not in _TITLES)
        texts = [self._text(shape, slide.part) for shape in shapes]
        kind = _placeholder(shapes[0]) if shapes else None
        title = " ".join(texts[0].split()) if kind in _TITLES else ""
        if number == 1 and kind == "ctrTitle":
            self._title = title or self._title
        texts += [*self._background(slide), *_notes(slide), *_comments(slide)]
        headings = tuple(dict.fromkeys(filter(None, [self._title, title])))
        return Part("\n\n".join(filter(None, texts)), number, headings)

    def _shapes(self, group: Element) -> Iterator[Element]:
        for shape in group:
            if shape.tag in ("AlternateContent", "Choice", "Fallback"):
                yield from self._shapes(shape)
            elif (names := shape.find("*/cNvPr")) is None:
                continue
            elif not self._reading.hidden and (is_on(names.get("hidden")) or self._is_off_the_slide(shape)):
                self._reading.leave_out("hidden shape", advice=READ_HIDDEN)
            elif shape.tag == "grpSp":
                yield from self._shapes(shape)
            else:
                yield shape

    def _is_off_the_slide(self, shape: Element) -> bool:
        box = next((box for path in ("xfrm", "*/xfrm") for box in shape.iterfind(path)), None)
        # The shapes of a group are placed on the group's own scale, and a turned shape may reach in.
        if box is None or shape.getparent().tag != "spTree" or box.get("rot") or None in self._size:
            return False
        starts = [int(start) for corner in box.iterfind("off") for start in (corner.get("x"), corner.get("y"))]
        lengths = [int(length) for size in box.iterfind("ext") for length in (size.get("cx"), size.get("cy"))]
        return any(
            start > end or start + length < 0 for start, length, end in zip(starts, lengths, self._size, strict=False)
        )

    def _text(self, shape: Element, part: Any) -> str:
        if (data := shape.find("graphic/graphicData")) is not None:
            return drawings.graphic(data, lambda key: parse(part.related_part(key).blob), self._reading)
        if shape.tag == "pic":
            self._reading.leave_out("picture")
        return "" if _placeholder(shape) == "sldNum" else drawings.shape_text(shape)

    def _background(self, slide: Any) -> Iterator[str]:
        """Text that the layout or the master puts on its slides, such as "Confidential", is read with the first."""
        layout = slide.slide_layout
        for front, back in ((slide, layout), (layout, layout.slide_master)):
            if not is_on(front.element.get("showMasterSp", "1")):
                return
            if back.part.partname not in self._backgrounds_read:
                self._backgrounds_read.add(back.part.partname)
                for shape in self._shapes(parse(back.part.blob).find("cSld/spTree")):
                    if _placeholder(shape) is None:
                        yield drawings.shape_text(shape)


def _placeholder(shape: Element) -> str | None:
    """The kind of placeholder that a shape fills, if any."""
    found = shape.find("*/nvPr/ph")
    return None if found is None else str(found.get("type", "body"))


def _notes(slide: Any) -> Iterator[str]:
    if slide.has_notes_slide:
        shapes = parse(slide.notes_slide.part.blob).iter("sp")
        yield from (drawings.shape_text(shape) for shape in shapes if _placeholder(shape) in ("body", None))


def _comments(slide: Any) -> Iterator[str]:
    for link in slide.part.rels.values():
        if link.reltype.endswith("/comments"):
            # Older versions store a comment as `text`, and newer ones as `txBody`.
            for comment in parse(link.target_part.blob).iterfind("cm"):
                bodies = [*comment.iterchildren("text", "txBody"), *comment.iterfind("replyLst/reply/txBody")]
                yield from (f"Comment: {drawings.shape_text(body) or body.text or ''}" for body in bodies)
