"""Text that is on the page and that nobody can see. Where there is a doubt, it counts as seen."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from tinycss2 import color3

from jupyter_llm.readers.colours import WHITE, Colour, are_alike
from jupyter_llm.readers.web.styles import SLOW_SELECTOR, Style

_ZERO = re.compile(r"0(\.0*)?([a-z]*|%)")
_TINY = re.compile(r"(0(\.0*)?([a-z]*|%)|(1|0?\.\d+)p[xt])(\s*/.*)?")
_FAR_OFF = re.compile(r"-\d{4,}px|-\d{3,}r?em")
_CLEAR = ("", "none", "transparent", "inherit", "initial")
_OWN_LOOKS = {"a", "button", "input", "mark", "select", "textarea", "svg"}
_OUTSIDE_STYLES = "//link[contains(@rel, 'stylesheet')] | //script[@src] | //meta[@name='color-scheme']"
_UNREAD_RULES = re.compile(rf"@(import|layer|supports|container)|&|[^-]color-scheme|{SLOW_SELECTOR.pattern}")


class Ink(NamedTuple):
    """How an element's own text is drawn."""

    colour: str = ""
    ground: Colour | None = None
    is_tiny: bool = False

    @property
    def is_invisible(self) -> bool:
        is_clear = self.colour == "transparent" and self.ground is not None  # A gradient may show through it.
        return self.is_tiny or is_clear or are_alike(_colour(self.colour), self.ground)


def invisible_elements(page: Any, styles: dict[Any, Style]) -> list[Any]:
    """Those whose own text is tiny, or has the colour of what is behind it. Their children may still show."""
    # Where some rules are not applied, only an element's own style is trusted.
    has_unread_rules = any(_UNREAD_RULES.search(sheet.text or "") for sheet in page.iter("style"))
    is_all_known = not (has_unread_rules or page.xpath(_OUTSIDE_STYLES))
    found, waiting = [], [(page, Ink(ground=WHITE))]
    while waiting:
        element, outer = waiting.pop()
        ink = _ink(element, styles.get(element, {}), outer if is_all_known else Ink())
        if ink.is_invisible:
            found.append(element)
        waiting += ((child, ink) for child in element)
    return found


def is_out_of_sight(style: Style, has_scripts: bool) -> bool:
    """Whether the whole box is clear, flat or far off the page, and nothing may bring it in."""
    if has_scripts or "animation" in style:
        return False
    is_flat = bool(_ZERO.fullmatch(style.get("max-height", ""))) and style.get("overflow") == "hidden"
    is_far = any(_FAR_OFF.fullmatch(style.get(name, "")) for name in ("left", "top"))
    is_clear = bool(_ZERO.fullmatch(style.get("opacity", "")))
    return is_clear or is_flat or (is_far and _is_placed(style))


def _ink(element: Any, style: Style, outer: Ink) -> Ink:
    if element.tag in _OWN_LOOKS:
        outer = Ink(ground=outer.ground if element.tag == "a" else None)
    background = style.get("background", element.get("bgcolor", "").lower())
    ground = outer.ground if background in _CLEAR else _colour(background)
    # A box that is placed by itself may lie on a picture.
    if _is_placed(style) or "background-image" in style or "text-shadow" in style or element.get("background"):
        ground = None
    if "font-size" in style:
        is_tiny = bool(_TINY.fullmatch(style["font-size"]))
    else:
        is_tiny = outer.is_tiny and element.tag not in ("font", "table")
    return Ink(style.get("color", element.get("color", "").lower() or outer.colour), ground, is_tiny)


def _is_placed(style: Style) -> bool:
    return style.get("position", "static") != "static"


@lru_cache(maxsize=1024)
def _colour(text: str) -> Colour | None:
    parsed = color3.parse_color(text)
    return tuple(round(255 * each) for each in parsed[:3]) if isinstance(parsed, tuple) and parsed[3] == 1 else None
