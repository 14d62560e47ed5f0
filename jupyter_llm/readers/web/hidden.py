"""Taking out of a page what is no part of its text: scripts, menus and what is hidden."""

import re
from typing import Any

from jupyter_llm.readers.reading import READ_HIDDEN, Reading
from jupyter_llm.readers.web.invisible import invisible_elements, is_out_of_sight
from jupyter_llm.readers.web.styles import Style

_NEVER_SHOWN = {"title", "script", "style", "template", "noscript", "noframes", "datalist", "desc", "xml"}
_EMBEDDED = {"iframe", "frame", "object", "video", "audio", "canvas"}
_MENU_ROLES = {"navigation", "menu", "menubar", "search"}
_PANEL_CLASS = re.compile(r"accordion|collaps|tab[-_]?(pane|content)|faq[-_]*answer", re.IGNORECASE)
_OPENER_CLASS = re.compile(r"accordion|collaps|faq[-_]*question", re.IGNORECASE)
_TARGETS = "//@aria-controls | //@data-target | //@data-bs-target | //*[@data-toggle or @data-bs-toggle]/@href"


def prune(page: Any, styles: dict[Any, Style], reading: Reading, *, is_website: bool) -> None:
    """Only a website has menus and a footer that are the same on each of its pages."""
    opened = {name.removeprefix("#") for names in page.xpath(_TARGETS) for name in names.split()}
    has_scripts = page.find(".//script") is not None
    invisible = set(() if reading.hidden else invisible_elements(page, styles))
    waiting = list(page)
    while waiting:
        element = waiting.pop()
        style = styles.get(element, {})
        if element.tag in _NEVER_SHOWN or "katex-html" in element.get("class", ""):  # KaTeX also gives MathML.
            _remove(element)
        elif is_website and (noun := _furniture(element)):
            reading.leave_out(noun, int(_has_text(element)))
            _remove(element)
        elif not reading.hidden and _is_hidden(element, style, has_scripts) and not _is_within_reach(element, opened):
            reading.leave_out("hidden element", int(_has_text(element)), READ_HIDDEN)
            if "visibility" in style and element.tag in ("td", "th"):  # It keeps its place in the row.
                element.text, element[:] = None, []
            else:
                _remove(element)
        elif element.tag in _EMBEDDED:
            reading.leave_out("embedded object")
            _remove(element)
        else:
            if element in invisible:
                reading.leave_out("hidden element", int(_erase_own_text(element)), READ_HIDDEN)
            waiting += reversed(element)


def _furniture(element: Any) -> str:
    role = element.get("role")
    if role != "tablist" and (element.tag in ("nav", "menu") or role in _MENU_ROLES):
        return "" if element.xpath("(.//*[@role='tab'])[1]") else "menu"
    if role == "contentinfo" or element.tag == "footer":
        return "" if list(element.iterancestors("article", "main", "blockquote", "section")) else "page footer"
    return ""


def _is_hidden(element: Any, style: Style, has_scripts: bool) -> bool:
    if element.tag in ("head", "body"):  # Some pages hide their body until a script has run.
        return False
    if element.tag != "input" and is_out_of_sight(style, has_scripts):  # A page may draw its own check boxes.
        return True
    is_closed = element.tag == "dialog" and element.get("open") is None
    display = style.get("display", "none" if is_closed or element.get("hidden") not in (None, "until-found") else "")
    return display == "none" or style.get("visibility") in ("hidden", "collapse")


def _is_within_reach(element: Any, opened: set[str]) -> bool:
    """Whether a click on a tab or a question shows it, or it is the source of an equation that is shown."""
    if element.get("role") == "tabpanel" or element.get("id") in opened:
        return element.get("role") != "dialog" and "modal" not in element.get("class", "")
    if _PANEL_CLASS.search(element.get("class", "")) or (len(element) == 1 and element[0].tag == "math"):
        return True
    before = element.getprevious()
    return before is not None and _is_opener(before)


def _is_opener(element: Any) -> bool:
    """Whether it is the question of an accordion, or the heading around one."""
    if element.xpath("descendant::*[self::div or self::p][1]"):  # It holds an answer of its own.
        return False
    if element.get("aria-expanded") or _OPENER_CLASS.search(element.get("class", "")):
        return True
    if len(element) == 1 and element[0].tag in ("a", "button"):
        return _is_opener(element[0])
    return element.tag == "button" and "".join(element.itertext()).strip().endswith("?")


def _has_text(element: Any) -> bool:
    return any(text.strip() for text in element.itertext())


def _erase_own_text(element: Any) -> bool:
    """Gives whether there was any."""
    had_text = any(text.strip() for text in element.xpath("text()"))
    element.text = element.text and " "
    for child in element:
        child.tail = child.tail and " "
    return had_text


def _remove(element: Any) -> None:
    """An empty element stays behind, as it holds the text that follows it."""
    element.clear(keep_tail=True)
    element.tag = "span"
