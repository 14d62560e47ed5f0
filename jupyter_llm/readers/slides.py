"""A PowerPoint file: each slide's texts, tables and speaker's notes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jupyter_llm.readers import office
from jupyter_llm.readers.part import Part
from jupyter_llm.readers.reading import Reading

_LARGEST_XML = 50_000_000


def read(file: Path, _reading: Reading) -> list[Part]:
    office.check(file, "pptx", _LARGEST_XML)
    import pptx

    return [Part(_text(slide), number) for number, slide in enumerate(pptx.Presentation(str(file)).slides, 1)]


def _text(slide: Any) -> str:
    texts = list(_texts_in(slide.shapes))
    if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame) is not None:
        texts.append(notes.text)
    return "\n\n".join(filter(str.strip, texts)).replace("\v", "\n")


def _texts_in(shapes: Any) -> Iterator[str]:
    for shape in shapes:
        if hasattr(shape, "shapes"):
            yield from _texts_in(shape.shapes)
        elif shape.has_text_frame:
            yield shape.text_frame.text
        elif getattr(shape, "has_table", False):
            yield "\n".join(" | ".join(cell.text for cell in row.cells) for row in shape.table.rows)
