"""How Word sets a paragraph or a run: its own settings, over those of its style and of the styles behind that."""

import re

from jupyter_llm.readers.ooxml.elements import Element, value

Settings = dict[str, str]
"""Values by the names of their tags, such as {"vertAlign": "superscript"}."""

_HEADING = re.compile(r"heading ?([1-9])", re.IGNORECASE)
_BODY_TEXT = 9


class Styles:
    def __init__(self, styles: Element) -> None:
        self._styles = {style.get("styleId"): style for style in styles.iterchildren("style")}
        self._resolved: dict[str, Settings] = {}

    def of_paragraph(self, paragraph: Element) -> Settings:
        own = settings(paragraph.find("pPr"))
        return self.named(own.get("pStyle", "")) | own

    def of_run(self, properties: Element | None, paragraph: Settings) -> Settings:
        own = settings(properties)
        return paragraph | self.named(own.get("rStyle", "")) | own

    def named(self, style_id: str) -> Settings:
        """A style's settings. Its name, which unlike its id is the same in every language, is under "name"."""
        if style_id not in self._resolved:
            self._resolved[style_id] = {}  # This ends a circle of styles that are based on each other.
            if (style := self._styles.get(style_id)) is not None:
                name = value(style, "name").lower()
                implied = {"outlineLvl": str(int(found[1]) - 1)} if (found := _HEADING.fullmatch(name)) else {}
                own = settings(style.find("pPr")) | settings(style.find("rPr"))
                if style.xpath("(tblPr | tcPr | tblStylePr)//shd"):
                    own["shades_parts"] = "1"
                self._resolved[style_id] = self.named(value(style, "basedOn")) | implied | own | {"name": name}
        return self._resolved[style_id]


def settings(properties: Element | None) -> Settings:
    found: Settings = {}
    for setting in () if properties is None else properties:
        if setting.tag == "numPr":
            found |= settings(setting)
        elif setting.tag == "shd":
            is_plain = setting.get("val") in ("clear", "nil")
            if not is_plain or setting.get("fill", "auto") != "auto":
                found["fill"] = setting.get("fill") if is_plain else "pattern"
        elif setting.tag != "rFonts":
            found[setting.tag] = setting.get("val", "1")
        elif font := setting.get("ascii") or setting.get("asciiTheme"):
            found["font"] = font
    return found


def heading_level(paragraph: Settings) -> int:
    """From 1 to 6, as in Markdown, or 0 for body text."""
    level = int(paragraph.get("outlineLvl", _BODY_TEXT))
    return 0 if level >= _BODY_TEXT else min(level + 1, 6)
