"""A Word document as its pages show it, with tracked changes accepted."""

import re
from collections.abc import Iterator
from pathlib import Path

from jupyter_llm.common.extras import check_extra
from jupyter_llm.readers import markdown, office
from jupyter_llm.readers.ooxml.elements import Element, Member, is_on, parse, value
from jupyter_llm.readers.ooxml.word_body import BodyReader
from jupyter_llm.readers.ooxml.word_visibility import paper_colour
from jupyter_llm.readers.part import Part
from jupyter_llm.readers.reading import Reading
from jupyter_llm.readers.titles import stated_title

_LARGEST_XML = 30_000_000
_PAGE_NUMBER = re.compile(r"\W*(page )?\d{1,4}(\s*(of|/)\s*\d{1,4})?\W*", re.IGNORECASE)
_FIELDS = ".//fldSimple | .//fldChar"


def read(file: Path, reading: Reading) -> list[Part]:
    check_extra("documents", str(file), "mammoth")
    with office.opened(file, ".docx", _LARGEST_XML) as package:
        document = Member(package, package.main)
        (body,) = parse(package.read(package.main)).iterchildren("body")
        sections = body.xpath("sectPr | .//pPr/sectPr")
        headers, footers = (
            [document.by_id(key) for key in dict.fromkeys(_shown_margins(kind, sections, document))]
            for kind in ("header", "footer")
        )
        paper = paper_colour([body.getparent(), *headers, *footers])
        reader = BodyReader(document, sections[-1] if sections else body.makeelement("sectPr"), paper, reading)
        text = reader.text(body)
        title = reader.title or stated_title(Member(package).by_kind("core-properties").findtext("title"))
        blocks = [*_texts_of(headers, reader), text, *_texts_of(footers, reader)]
    return markdown.parts("\n\n".join(filter(None, blocks)), title)


def _texts_of(margins: list[Element], reader: BodyReader) -> list[str]:
    """The text of each different header or footer, unless it is only a page number."""
    texts = {reader.text(margin): margin for margin in margins}
    return [text for text, margin in texts.items() if not (_PAGE_NUMBER.fullmatch(text) and margin.xpath(_FIELDS))]


def _shown_margins(kind: str, sections: list[Element], document: Member) -> Iterator[str]:
    """A file keeps those for the first page and for even pages after they are switched off."""
    has_even = is_on(value(document.by_kind("settings"), "evenAndOddHeaders"))
    keys: dict[str, str] = {}  # A section without its own has those of the section before it.
    for section in sections:
        keys |= {link.get("type"): link.get("id") for link in section.iterchildren(f"{kind}Reference")}
        shown = {"first": is_on(value(section, "titlePg")), "default": True, "even": has_even}
        yield from (keys[pages] for pages, is_shown in shown.items() if is_shown and pages in keys)
