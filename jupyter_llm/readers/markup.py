"""HTML as Markdown, with the text that a browser shows. Scripts are not run, and nothing is fetched."""

import re
from typing import Any

from jupyter_llm.readers.reading import Reading

# Browsers read on after these tags, and lxml does not.
_END_OF_PAGE = re.compile(r"</(body|html)\s*>", re.IGNORECASE)
_BODY = re.compile(r"<body\b", re.IGNORECASE)
# lxml refuses to store control characters, whether they are written as such or by number.
_CONTROLS = re.compile(
    r"[\0-\x08\x0b\x0c\x0e-\x1f]|&#0*([0-8]|1[124-9]|2[0-9]|3[01]);|&#x0*([0-8bcef]|1[0-9a-f]);", re.I
)


def as_markdown(html: str, reading: Reading | None = None) -> str:
    """For a mail, or a piece of HTML in another file."""
    return page_as_markdown(parse(html), reading or Reading(), is_website=False)


def parse(html: str) -> Any:
    from lxml import etree

    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    html = _END_OF_PAGE.sub("", _CONTROLS.sub(" ", html))
    # Without this tag, lxml leaves the first of HTML5's elements in the head.
    html = html if _BODY.search(html) else f"<body>{html}"
    page = etree.fromstring(html.encode(errors="replace"), parser)
    if any("depth" in error.message for error in parser.error_log.filter_from_fatals()):
        raise RecursionError  # The parser has dropped the rest of the page.
    return etree.Element("html") if page is None else page


def page_as_markdown(page: Any, reading: Reading, *, is_website: bool) -> str:
    from bs4 import BeautifulSoup
    from lxml import etree

    from jupyter_llm.readers.web import converter, elements, hidden, styles

    looks = styles.styles(page)
    hidden.prune(page, looks, reading, is_website=is_website)
    elements.rewrite(page, looks, reading)
    soup = BeautifulSoup(etree.tostring(page, method="html", encoding="unicode"), "lxml")
    return str(converter.Converter().convert_soup(soup)).strip()
