"""Rewriting the elements whose meaning is in their attributes or their style: forms, lists, tabs and note marks."""

import re
from typing import Any

from jupyter_llm.readers.equations import web_equation
from jupyter_llm.readers.reading import READ_HIDDEN, Reading
from jupyter_llm.readers.typography import check_box, note_mark, numeral
from jupyter_llm.readers.web.styles import Style

_BLOCKS = {"address", "aside", "center", "details", "dialog", "fieldset", "figure", "footer", "form", "header"}
_BLOCKS |= {"button", "legend", "main", "nav", "summary", "textarea"}
_INLINE = {"a", "b", "em", "font", "i", "label", "small", "span", "strong", "u"}
_NUMERALS = {"decimal": "1", "decimal-leading-zero": "01", "lower-roman": "i", "upper-roman": "I"}
_NUMERALS |= {"lower-alpha": "a", "lower-latin": "a", "upper-alpha": "A", "upper-latin": "A"}
_NOTE_CLASS = re.compile(r"footnote|noteref|reference|\bfn", re.IGNORECASE)
_NOTE_LABEL = re.compile(r"\[?(\w{1,4})\]?")
_INTEGER = re.compile(r"\s*-?[0-9]{1,9}")


def rewrite(page: Any, styles: dict[Any, Style], reading: Reading) -> None:
    from lxml import etree

    _put_tabs_above_their_panels(page)
    for items in page.iter("ol"):
        _number(items, styles.get(items, {}))
    for element in list(page.iter()):
        style = styles.get(element, {})
        if (text := _shown_text(element, style, reading)) is not None:
            element.clear(keep_tail=True)
            element.tag, element.text = "span", text
        else:
            element.tag = _tag_by_looks(element, style, styles.get(element.getparent(), {}))
        if "line-through" in style.get("text-decoration", "") and element.tag not in ("s", "del"):
            element.set("data-struck", "")
            element.tag = "s" if element.tag in _INLINE else element.tag
    etree.strip_tags(page, *_INLINE)  # Old pages leave hundreds of these open, one inside the other.


def integer(text: str | None, default: int) -> int:
    """An attribute's number, as browsers read it."""
    return int(found[0]) if (found := _INTEGER.match(text or "")) else default


def _tag_by_looks(element: Any, style: Style, outer: Style) -> str:
    tag: str = element.tag
    if tag == "button" and element.getparent().tag == "p" and (element.tail or "").strip():
        return "span"  # It is a word in a sentence.
    is_block = style.get("display") in ("block", "flex", "grid") or outer.get("display") in ("flex", "grid")
    if tag in _BLOCKS or (tag in _INLINE and is_block):
        return "div"
    if tag in _INLINE:
        return {"super": "sup", "sub": "sub"}.get(style.get("vertical-align", ""), tag)
    return "s" if tag == "strike" else tag


def _shown_text(element: Any, style: Style, reading: Reading) -> str | None:
    """The text that takes the place of an element and all that is in it, if any does."""
    match element.tag:
        case "input":
            return f" {_input_value(element, reading)} "
        case "select":
            options = list(element.iter("option"))
            chosen = [option for option in options if option.get("selected") is not None]
            default = options[:1] if element.get("multiple") is None else []
            return f" {', '.join(map(_words, chosen or default))} "
        case "math":
            return web_equation(element)
        case "svg":
            return f" {' '.join(map(_words, element.iter('text')))} "
        case "img":
            return _picture(element, reading)
        case "sup" | "a" if _is_note_mark(element, style) and (label := _NOTE_LABEL.fullmatch(_words(element))):
            return note_mark(label[1])
    return None


def _input_value(field: Any, reading: Reading) -> str:
    kind = field.get("type", "").lower()
    if kind in ("checkbox", "radio"):
        return check_box(field.get("checked") is not None)
    if kind in ("password", "hidden") and not reading.hidden:
        reading.leave_out("hidden form value", int(bool(field.get("value"))), READ_HIDDEN)
        return ""
    return str(field.get("value", ""))


def _picture(picture: Any, reading: Reading) -> str:
    """A symbol, or a table's value such as a tick, is read by its `alt`."""
    alt, parent = picture.get("alt", "").strip(), picture.getparent()
    is_alone = picture.getprevious() is None and picture.getnext() is None
    is_value = is_alone and parent.tag in ("td", "th") and not _words(parent)
    if alt and (is_value or not any(map(str.isalnum, alt))):
        return str(alt)
    is_decoration = picture.get("alt") == "" or integer(picture.get("width"), 2) < 2
    is_attached = picture.get("src", "").startswith("cid:")  # A mail counts these with its attachments.
    reading.leave_out("picture", int(not is_decoration and not is_attached))
    return ""


def _is_note_mark(element: Any, style: Style) -> bool:
    """A raised link to a place in the page is no exponent."""
    is_raised = element.tag == "sup" or style.get("vertical-align") == "super" or element.find("sup") is not None
    is_link = any("#" in link.get("href", "") for link in element.iter("a"))
    is_named = bool(_NOTE_CLASS.search(element.get("class", "") + element.get("role", "")))
    return (is_raised and (is_link or is_named)) or element.get("role") == "doc-noteref"


def _number(items: Any, style: Style) -> None:
    """Give each item of an `ol` its label, in `data-label`."""
    if style.get("list-style") == "none":
        return
    styled = (_NUMERALS[word] for word in style.get("list-style", "").split() if word in _NUMERALS)
    kind = next(styled, items.get("type") if items.get("type") in _NUMERALS.values() else "1")
    children = items.findall("li")
    step = 1 if items.get("reversed") is None else -1
    number = integer(items.get("start"), 1 if step == 1 else len(children))
    for item in children:
        number = integer(item.get("value"), number)
        item.set("data-label", f"{numeral(number, kind)}.")
        number += step


def _put_tabs_above_their_panels(page: Any) -> None:
    """Their labels are all in one row, where none would tell what a panel is about."""
    tabs = page.xpath("//*[@role='tab'][not(.//*[@role='tab' or @role='tabpanel'])]")
    panels: dict[str, Any] = {}
    for panel in page.xpath("//*[@role='tabpanel']") if tabs else ():
        panels |= {f"#{panel.get('id')}": panel, panel.get("aria-labelledby", "#"): panel}
    for tab in tabs:
        keys = [f"#{tab.get('aria-controls', '')}", tab.get("id"), tab.get("href"), tab.get("data-bs-target")]
        if (panel := next((panels[key] for key in keys if key != "#" and key in panels), None)) is not None:
            label = page.makeelement("p")
            label.text, label.tail, panel.text = _words(tab), panel.text, None
            tab.clear(keep_tail=True)
            panel.insert(0, label)


def _words(element: Any) -> str:
    return " ".join("".join(element.itertext()).split())
