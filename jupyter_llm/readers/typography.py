"""Plain text for what a document says by how it sets its letters: exponents, strike-through and list numbers."""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

SHIFTS = {"superscript": 1, "subscript": -1}
"""For `Run.shift`, by Office's names."""
_PLAIN = "0123456789+-−–=()"
_RAISED = dict(zip(_PLAIN + "ni", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ⁿⁱ", strict=True))
_LOWERED = dict(zip(_PLAIN, "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎", strict=True))
# These mean the same on the line: the ending of 1st or 1er, a trade mark, a dagger, and a mark in brackets.
_NO_EXPONENT = re.compile(r"st|nd|rd|th|er|re|ère|ème|[ºª°®™©℠*†‡§′″',]+|\[.*\]")
_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
_LARGEST_ROMAN = 3999
_MARKDOWN_BLOCK = re.compile(r"^( {0,3})(#{1,6}[ \t]+\S|```|~~~)", re.MULTILINE)


class Run(NamedTuple):
    """Some letters that are all set in one way."""

    text: str
    shift: int = 0
    """Positive if they are raised, and negative if they are lowered."""
    struck: bool = False


def joined(runs: Iterable[Run]) -> str:
    """Editors cut a word into runs anywhere, so neighbours that look alike are converted together."""
    pieces = []
    for is_struck, stretch in groupby((run for run in runs if run.text), lambda run: run.struck):
        shifts = groupby(stretch, lambda run: run.shift)
        text = "".join(_shifted("".join(run.text for run in alike), shift) for shift, alike in shifts)
        pieces.append(struck(text) if is_struck else text)
    return "".join(pieces)


def superscript(text: str) -> str:
    """As in 10⁶, or in e^(2x) where Unicode lacks a raised letter."""
    return text if _NO_EXPONENT.fullmatch(text.strip()) else _in_script(text, _RAISED, "^")


def subscript(text: str) -> str:
    """As in H₂O, or in V_(max) where Unicode lacks a lowered letter."""
    return _in_script(text, _LOWERED, "_")


def struck(text: str) -> str:
    return text.replace(core, f"~~{core}~~", 1) if (core := text.strip()) else text


def note_mark(label: str) -> str:
    """A footnote's mark as Markdown writes it, which cannot be taken for an exponent."""
    return f"[^{label}]"


def check_box(is_checked: bool) -> str:
    return "☒" if is_checked else "☐"


def numeral(number: int, kind: str) -> str:
    """The `kind` is how the list writes its first number: "1", "01", "a", "A", "i" or "I"."""
    if kind not in ("a", "A", "i", "I") or not 0 < number <= _LARGEST_ROMAN:
        return str(number).zfill(len(kind))
    text = ""
    if kind in "iI":
        for letters, value in _ROMAN.items():
            times, number = divmod(number, value)
            text += letters * times
    while number:
        number, letter = divmod(number - 1, 26)
        text = chr(ord("a") + letter) + text
    return text.upper() if kind.isupper() else text


def escaped(text: str) -> str:
    """So that a line such as "# of units" is not taken for a heading."""
    return _MARKDOWN_BLOCK.sub(r"\1\\\2", text)


def _shifted(text: str, shift: int) -> str:
    return superscript(text) if shift > 0 else subscript(text) if shift else text


def _in_script(text: str, letters: dict[str, str], sign: str) -> str:
    core = text.strip()
    if all(letter in letters or letter in " ," for letter in core):
        return text.translate(str.maketrans(letters))
    return text.replace(core, f"{sign}({core})", 1)
