"""How a cell of an Excel workbook looks."""

from typing import NamedTuple

from jupyter_llm.readers.reading import Reading
from jupyter_llm.readers.sheets.number_formats import format_number, format_text
from jupyter_llm.readers.sheets.sheet import is_read
from jupyter_llm.readers.typography import Run, joined


class Font(NamedTuple):
    is_bold: bool = False
    shift: int = 0
    is_struck: bool = False

    def run(self, text: str) -> Run:
        return Run(text, self.shift, self.is_struck)


class Style(NamedTuple):
    code: str = "General"
    font: Font = Font()
    is_from_1904: bool = False

    def shown(self, value: str | float, reading: Reading) -> str:
        """A format such as ;;; hides a value."""
        if isinstance(value, str):
            text = format_text(value, self.code)
        else:
            text = format_number(value, self.code, self.is_from_1904)
        if value and not text and is_read(True, "hidden cell", reading):
            return Style().shown(value, reading)
        return joined([self.font.run(text)]) if self.font.is_struck and "~~" not in text else text
