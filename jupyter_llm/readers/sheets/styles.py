"""How a cell of an Excel workbook looks."""

import re
from typing import NamedTuple

from jupyter_llm.readers.colours import Colour, are_alike
from jupyter_llm.readers.reading import Reading
from jupyter_llm.readers.sheets.number_formats import format_number, format_text
from jupyter_llm.readers.sheets.sheet import is_read
from jupyter_llm.readers.typography import Run, joined

_COLOUR_IN_CODE = re.compile(r"\[[a-z]{3}", re.IGNORECASE)


class Font(NamedTuple):
    is_bold: bool = False
    shift: int = 0
    is_struck: bool = False

    def run(self, text: str) -> Run:
        return Run(text, self.shift, self.is_struck)


def blends_in(colour: Colour | None, fill: Colour | None, code: str) -> bool:
    """A number format may give a colour of its own, as in [Red]0."""
    return are_alike(colour, fill) and not _COLOUR_IN_CODE.search(code)


class Style(NamedTuple):
    code: str = "General"
    font: Font = Font()
    is_from_1904: bool = False
    is_invisible: bool = False
    """Whether the font has the colour of the fill."""

    def shown(self, value: str | float, reading: Reading) -> str:
        """A format such as ;;; hides a value."""
        if isinstance(value, str):
            text = format_text(value, self.code)
        else:
            text = format_number(value, self.code, self.is_from_1904)
        if value and not text and is_read(True, "hidden cell", reading):
            return Style().shown(value, reading)
        return joined([self.font.run(text)]) if self.font.is_struck and "~~" not in text else text
