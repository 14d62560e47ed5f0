"""The numbers of Word's lists and headings, which a file does not store: Word counts them as it draws the page."""

import re
from collections import defaultdict
from typing import NamedTuple

from jupyter_llm.readers.ooxml.elements import Element, is_on, value
from jupyter_llm.readers.ooxml.word_styles import Settings, Styles
from jupyter_llm.readers.typography import numeral

_NUMERALS = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I", "decimalZero": "01"}
_LEVELS = range(9)
_LONGEST_LABEL = 255


class _Level(NamedTuple):
    pattern: str
    """As in "%1.%2", where %1 stands for the outermost level's number."""
    format: str
    start: int
    restarts_below: int
    """An item of any level under this number makes this level start again."""
    is_legal: bool
    """Whether outer levels are written in digits here, so that 1.1 follows Article I."""
    style: str


class _List(NamedTuple):
    levels: dict[int, _Level]
    counts: dict[int, int]
    """The last number of each level. Lists of one definition share these, and so continue each other."""
    restarts: dict[int, int]
    """The number at which the list's first item of a level starts again."""


class Numbering:
    def __init__(self, numbering: Element, styles: Styles) -> None:
        definitions = {each.get("abstractNumId"): each for each in numbering.iterchildren("abstractNum")}
        levels = {key: _levels(definition.findall("lvl")) for key, definition in definitions.items()}
        keys = {each.get("numId"): value(each, "abstractNumId") for each in numbering.iterchildren("num")}
        counts: dict[str, dict[int, int]] = defaultdict(dict)
        self._lists = {}
        for each in numbering.iterchildren("num"):
            key = keys[each.get("numId")]
            if key in definitions and (style := value(definitions[key], "numStyleLink")):
                key = keys.get(styles.named(style).get("numId"), key)
            restarts = {
                int(override.get("ilvl", 0)): int(start)
                for override in each.iterchildren("lvlOverride")
                if (start := value(override, "startOverride"))
            }
            own_levels = levels.get(key, {}) | _levels(each.findall("lvlOverride/lvl"))
            self._lists[each.get("numId")] = _List(own_levels, counts[key], restarts)

    def count(self, paragraph: Settings) -> str:
        """Count the next paragraph, and give its indent and label, such as "  2.1 ", or "" if it is in no list."""
        levels, counts, restarts = self._lists.get(paragraph.get("numId"), _List({}, {}, {}))
        linked = (depth for depth, level in levels.items() if level.style and level.style == paragraph.get("pStyle"))
        depth = int(paragraph.get("ilvl", next(linked, 0)))
        if depth not in levels:
            return ""
        level = levels[depth]
        counts[depth] = restarts.pop(depth, counts.get(depth, level.start - 1) + 1)
        for other, each in levels.items():
            if other < depth:
                counts[other] = restarts.pop(other, counts.get(other, each.start))
            elif other > depth and depth < each.restarts_below:
                counts.pop(other, None)

        def number(place: re.Match[str]) -> str:
            if (shown := int(place[1]) - 1) > depth or shown not in levels:
                return ""
            kind = levels[shown].format
            return formatted(counts[shown], "decimal" if level.is_legal and kind != "decimalZero" else kind)

        label = "*" if level.format == "bullet" else re.sub(r"%([1-9])", number, level.pattern).strip()
        return f"{'  ' * depth}{label} " if label else ""


def formatted(number: int, kind: str) -> str:
    """A number in one of Word's formats. Those of other scripts, and numbers in words, become digits."""
    if kind in ("none", "bullet"):
        return ""
    if kind.endswith("Letter") and 26 < number <= 780:  # After z, Word goes on with aa, bb and cc.
        times, letter = divmod(number - 1, 26)
        return numeral(letter + 1, _NUMERALS[kind]) * (times + 1)
    return numeral(number, _NUMERALS.get(kind, "1"))


def _levels(elements: list[Element]) -> dict[int, _Level]:
    return {
        depth: _Level(
            value(level, "lvlText")[:_LONGEST_LABEL],
            value(level, ".//numFmt", "decimal"),
            int(value(level, "start", "0")),
            int(value(level, "lvlRestart", str(depth))),
            is_on(value(level, "isLgl")),
            value(level, "pStyle"),
        )
        for level in elements
        if (depth := int(level.get("ilvl", 0))) in _LEVELS
    }
