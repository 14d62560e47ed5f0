"""Plain text, such as a log or source code."""

import re
from pathlib import Path

from jupyter_llm.common.textfiles import read_text
from jupyter_llm.errors import PromptError
from jupyter_llm.readers.part import Part
from jupyter_llm.readers.reading import Reading

# All but those that a terminal's log holds: bell, backspace, escape and white space.
_CONTROLS = re.compile(r"[\0-\x06\x0e-\x19\x1c-\x1f]")


def read(file: Path, reading: Reading) -> list[Part]:
    """One section, as a line that begins with # is a comment here."""
    return [Part(plain_text(file, reading.encoding))]


def plain_text(file: Path, encoding: str | None, largest: int | None = None) -> str:
    text = read_text(file, encoding, largest)
    start = text[:8000]
    # These decode without an error, and still are not text to search.
    if start.startswith(("%PDF-", "{\\rtf")) or len(_CONTROLS.findall(start)) > 1 + len(start) // 100:
        raise PromptError(f"{file} is not plain text. Save it as PDF, .docx or text first.")
    return text
