"""The CSS that changes what a page says, from its own style sheets and `style` attributes."""

import re
from collections.abc import Iterator
from typing import Any

import cssselect2
import tinycss2

Style = dict[str, str]
_Declaration = tuple[bool, str, str]
"""Whether it is important, its name and its value."""

_PROPERTIES = {
    **{name: name for name in ("display", "visibility", "vertical-align", "opacity", "color", "background-image")},
    **{name: name for name in ("position", "left", "top", "max-height", "overflow", "text-shadow")},
    **dict.fromkeys(["background", "background-color"], "background"),
    **dict.fromkeys(["font", "font-size"], "font-size"),
    **dict.fromkeys(["animation", "animation-name", "transition", "transition-property"], "animation"),
    **dict.fromkeys(["text-decoration", "text-decoration-line"], "text-decoration"),
    **dict.fromkeys(["list-style", "list-style-type"], "list-style"),
}
_SCREEN_WIDTH = 1280
_WIDTH = re.compile(r"\((min|max)-(?:device-)?width: *(\d+(?:\.\d+)?)(px|r?em) *\)")
# Matching these takes time that grows with the square of a page's size.
SLOW_SELECTOR = re.compile(r"~(?!=)|:has|-of-type|:nth-.* of ")


def styles(page: Any) -> dict[Any, Style]:
    """The style of each element that has any, on a desktop's screen."""
    found: dict[Any, list[_Declaration]] = {}
    matcher = cssselect2.Matcher()
    names = {f".{name}" for names in page.xpath("//@class") for name in names.split()}
    names |= {f"#{name}" for name in page.xpath("//@id")}
    for sheet in page.iter("style"):
        if _is_for_screen(sheet.get("media", "")):
            for text, declarations in _rules(sheet.text or ""):
                for selector in _selectors(text, names):
                    matcher.add_selector(selector, declarations)
    for wrapper in cssselect2.ElementWrapper.from_html_root(page).iter_subtree() if matcher.order else ():
        if matches := [
            each for *_, pseudo, declarations in matcher.match(wrapper) if not pseudo for each in declarations
        ]:
            found[wrapper.etree_element] = matches
    inline = {text: _declarations(text) for text in set(page.xpath("//@style", smart_strings=False))}
    for element in page.xpath("//*[@style]"):
        found.setdefault(element, []).extend(inline[element.get("style")])
    return {
        element: {name: value for _, name, value in sorted(declarations, key=lambda each: each[0])}
        for element, declarations in found.items()
    }


def _rules(sheet: Any) -> Iterator[tuple[str, list[_Declaration]]]:
    for rule in tinycss2.parse_stylesheet(sheet, skip_comments=True, skip_whitespace=True):
        if rule.type == "at-rule" and rule.lower_at_keyword == "media":
            if rule.content and _is_for_screen(tinycss2.serialize(rule.prelude)):
                yield from _rules(rule.content)
        elif rule.type == "qualified-rule" and (declarations := _declarations(rule.content)):
            yield tinycss2.serialize(rule.prelude), declarations


def _selectors(text: str, names: set[str]) -> list[Any]:
    """Most of a site's rules name a class or an id that this page lacks, and need not be tried on each element."""
    if not re.search(r"[(\[\\]", text):
        text = ",".join(each for each in text.split(",") if names.issuperset(re.findall(r"[.#][\w-]+", each)))
    try:
        return [] if SLOW_SELECTOR.search(text) else list(cssselect2.compile_selector_list(text))
    except cssselect2.SelectorError:  # A browser also skips a rule that it does not understand.
        return []


def _declarations(block: Any) -> list[_Declaration]:
    return [
        (each.important, _PROPERTIES[each.lower_name], tinycss2.serialize(each.value).strip().lower())
        for each in tinycss2.parse_blocks_contents(block)
        if each.type == "declaration" and each.lower_name in _PROPERTIES
    ]


def _is_for_screen(media: str) -> bool:
    def holds(width: re.Match[str]) -> str:
        pixels = float(width[2]) * (1 if width[3] == "px" else 16)
        return "" if (pixels <= _SCREEN_WIDTH if width[1] == "min" else pixels >= _SCREEN_WIDTH) else "never"

    queries = _WIDTH.sub(holds, media.lower()).split(",")
    return any(set(query.split()) <= {"only", "screen", "all", "and"} for query in queries)
