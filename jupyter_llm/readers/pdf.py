"""A PDF's text, page by page."""

import json
import os
import subprocess
import sys
import unicodedata
from contextlib import suppress
from pathlib import Path

import regex

from jupyter_llm.common.extras import check_extra
from jupyter_llm.common.reporting import format_bytes, listed, reporter
from jupyter_llm.errors import PromptError
from jupyter_llm.readers.part import Part
from jupyter_llm.readers.reading import Reading

MOST_MEMORY = 1_500_000_000
_NEEDS_PASSWORD, _UNKNOWN_CIPHER = 4, 5
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
# U+FFFE is PDFium's mark for a hyphen at a line's end.
_KEPT_HYPHEN = regex.compile(r"(?<!\p{Ll})\ufffe|\ufffe(?!\p{Ll})")
# TeX sets an accent as a character of its own, before its letter. Before a consonant, an acute is an apostrophe.
_LOOSE_ACCENT = regex.compile(r"([¨ˆ˜ˇ˚¸]|´(?=[aeiouıAEIOU]))(\p{Latin})")
_COMBINING = dict(zip("¨ˆ˜ˇ˚¸´", "\u0308\u0302\u0303\u030c\u030a\u0327\u0301", strict=True))
_AS_TYPED = {0xFFFE: "", ord("\r"): "", **_LIGATURES}


class PdfReader:
    """Its process starts with the first file, and serves the rest."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def read(self, file: Path, _reading: Reading) -> list[Part]:
        check_extra("documents", str(file), "pypdfium2")
        pages = self._ask(file)
        if pages in (_NEEDS_PASSWORD, _UNKNOWN_CIPHER):
            raise PromptError(f"{file} is encrypted. Save a copy with no password.")
        if isinstance(pages, int):
            raise PromptError(f"{file} is damaged, or is no PDF. Open it in a viewer, and save it anew.")
        parts = [Part(_as_typed(text), number) for number, text in enumerate(pages, 1)]
        blank = [str(part.page) for part in parts if not part.text]
        if len(blank) == len(parts):
            raise PromptError(f"{file} has no text, so it may be a scan. Give it a text layer with an OCR program.")
        if blank:
            reporter().notice(
                f"{file} has no text on page{'s' if len(blank) > 1 else ''} {listed(blank)}. "
                "If that is a scan, give it a text layer with an OCR program."
            )
        return parts

    def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with suppress(OSError), process:
                process.kill()

    def _ask(self, file: Path) -> list[str] | int:
        process = self._process = self._process or _start()
        assert process.stdin and process.stdout  # noqa: PT018
        with suppress(OSError, ValueError):
            process.stdin.write(json.dumps(str(file)).encode() + b"\n")
            process.stdin.flush()
            answer: list[str] | int = json.loads(process.stdout.readline())
            return answer
        self.close()
        raise PromptError(
            f"{file} crashed its reader, or needs over {format_bytes(MOST_MEMORY)} of memory. "
            "Open it in a viewer, and save it anew or in parts."
        )


def _start() -> "subprocess.Popen[bytes]":
    # With -P, this folder's modules hide none of the same name. A notebook's %pip may have added to the path.
    command = [sys.executable, "-P", str(Path(__file__).with_name("pdf_worker.py")), str(MOST_MEMORY)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(each for each in sys.path if each)}
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment)


def _as_typed(text: str) -> str:
    """A hyphen at a line's end divides a word of small letters. Anywhere else, as in INV-2024, it belongs."""
    return _LOOSE_ACCENT.sub(_accented, _KEPT_HYPHEN.sub("-", text).translate(_AS_TYPED)).strip()


def _accented(found: regex.Match[str]) -> str:
    letter = unicodedata.normalize("NFC", found[2].replace("ı", "i") + _COMBINING[found[1]])
    return letter if len(letter) == 1 else found[0]
