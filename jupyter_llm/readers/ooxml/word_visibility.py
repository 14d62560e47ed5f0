"""Letters in Word that nobody can see, as they are tiny or have the colour of what is behind them."""

from jupyter_llm.readers.colours import BLACK, WHITE, Colour, are_alike, from_hex
from jupyter_llm.readers.ooxml.elements import Element, value
from jupyter_llm.readers.ooxml.word_styles import Settings, Styles, settings

_TINY = ("0", "1", "2")  # Sizes are in half points.
_HIGHLIGHTS = {"black": BLACK, "white": WHITE}
_BACKDROPS = "background | .//anchor[@behindDoc='1' or @behindDoc='true'] | .//*[contains(@style, 'z-index:-')]"


def paper_colour(stories: list[Element]) -> Colour | None:
    """Not known if the body, a header or a footer puts anything behind the text."""
    return None if any(story.xpath(_BACKDROPS) for story in stories) else WHITE


def is_invisible(run: Element, style: Settings, styles: Styles, paper: Colour | None) -> bool:
    if style.get("sz") in _TINY:
        return True
    colour = from_hex(style.get("color", ""))
    if style.get("highlight", "none") != "none":  # Automatic text turns white on dark shading, but not on this.
        return are_alike(colour or BLACK, _HIGHLIGHTS.get(style["highlight"]))
    if colour is None or "textOutline" in style or "textFill" in style:
        return False
    return are_alike(colour, from_hex(style["fill"]) if "fill" in style else _ground(run, styles, paper))


def _ground(run: Element, styles: Styles, paper: Colour | None) -> Colour | None:
    for outer in run.iterancestors("tc", "tbl", "txbxContent"):
        own = settings(next(outer.iterchildren("tcPr", "tblPr"), None))
        if "fill" in own:
            return from_hex(own["fill"])
        if outer.tag == "txbxContent" or "shades_parts" in styles.named(value(outer, "tblPr/tblStyle")):
            return None
    return paper
