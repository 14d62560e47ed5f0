"""PDFs and scans, which `pages/` reads in a process of its own."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jupyter_llm.common import interrupts
from jupyter_llm.common.extras import check_extra, command_that_adds
from jupyter_llm.common.reporting import format_bytes, reporter
from jupyter_llm.errors import PromptError
from jupyter_llm.readers.part import Part
from jupyter_llm.readers.reading import Reading

MOST_MEMORY = 1_500_000_000


class PdfReader:
    """Its process starts with the first file, and serves the rest."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def read(self, file: Path, reading: Reading) -> list[Part]:
        check_extra("documents", str(file), "pypdfium2")
        return self._read(file, reading, is_picture=False)

    def read_picture(self, file: Path, reading: Reading) -> list[Part]:
        check_extra("ocr", f"{file} is not text but a picture, and reading it", "rapidocr", "pypdfium2")
        parts = self._read(file, reading, is_picture=True)
        return parts if parts[-1].page != 1 else [part._replace(page=None) for part in parts]

    def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with suppress(OSError), process:
                process.kill()

    def _read(self, file: Path, reading: Reading, is_picture: bool) -> list[Part]:
        try:
            found, scans = self._ask(file, reading, is_picture)
        except KeyboardInterrupt:
            self.close()
            raise
        parts = [Part(text, page, tuple(headings)) for text, page, headings in found]
        advice = f"To read scans, add the ocr extra: {command_that_adds('ocr')}" if scans else ""
        if not any(part.text for part in parts):
            cause = f"{file} has no text, as it is a scan. {advice}" if scans else ""
            raise PromptError(cause or f"{file} has no text to be seen. {reading.omissions('it') or 'Check the file.'}")
        blank = {part.page for part in parts} - {part.page for part in parts if part.text} - set(scans)
        reading.leave_out("empty page", [f"page {part.page}" for part in parts if part.page in blank])
        reading.leave_out("scanned page", [f"page {page}" for page in scans], advice)
        return parts

    def _ask(self, file: Path, reading: Reading, is_picture: bool) -> Any:
        request = {"path": str(file), "is_picture": is_picture, "hidden": reading.hidden}
        advance = None
        with ExitStack() as bar:
            for kind, content in self._messages(request | {"has_ocr": find_spec("rapidocr") is not None}):
                if kind == "done":
                    return content
                if kind == "error":
                    raise PromptError(content)
                if kind == "leave_out":
                    reading.leave_out(*content)
                elif kind == "ocr_begins":
                    advance = bar.enter_context(reporter().progress(f"Reading {file.name} by OCR", content, "page"))
                elif advance:
                    advance(1)
                interrupts.check()
        self.close()
        raise PromptError(
            f"{file} crashed its reader, or needs over {format_bytes(MOST_MEMORY)} of memory. "
            "Open it in a viewer, and save it anew or in parts."
        )

    def _messages(self, request: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        """They end only if the process does."""
        process = self._process = self._process or _start()
        assert process.stdin and process.stdout  # noqa: PT018
        with suppress(OSError, ValueError):
            process.stdin.write(json.dumps(request).encode() + b"\n")
            process.stdin.flush()
            yield from map(json.loads, process.stdout)


def _start() -> "subprocess.Popen[bytes]":
    # With -P, the worker's neighbours hide no modules of the same name. A notebook's %pip may have added to the path.
    package = Path(__file__).parents[1]
    command = [sys.executable, "-P", str(package / "readers" / "pages" / "worker.py"), str(MOST_MEMORY)]
    paths = [*filter(None, sys.path), str(package.parent)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment)
