"""A program that reads the PDFs and scans that `PdfReader` asks for, with a line of JSON for each message.

A small file can make PDFium fill the memory or crash, so it does not run in the kernel.
"""

import json
import os
import sys
import threading
import time
from typing import Any

import psutil
import pypdfium2

from jupyter_llm.errors import LLMError, one_line
from jupyter_llm.readers.pages.document import Document
from jupyter_llm.readers.reading import Reading

_ENCRYPTED = (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)


class _RemoteReading(Reading):
    def leave_out(self, noun: str, which: Any = 1, advice: str = "") -> None:
        if which:
            _send("leave_out", [noun, which, advice])


def _answer(path: str, is_picture: bool, hidden: bool, has_ocr: bool) -> None:
    document = Document(path, _RemoteReading(hidden=hidden), has_ocr, _send)
    try:
        _send("done", [document.read_picture() if is_picture else document.read_pdf(), document.unread_scans])
    except pypdfium2.PdfiumError as error:
        if error.err_code in _ENCRYPTED:
            _send("error", f"{path} is encrypted. Save a copy with no password.")
        else:
            _send("error", f"{path} is damaged, or is no PDF. Open it in a viewer, and save it anew.")
    except LLMError as error:
        _send("error", str(error))
    except Exception as error:  # Nobody sees this process's traceback.
        _send("error", f"{path} cannot be read ({one_line(error, 200)}). Open it in a viewer, and save it anew.")


def _send(kind: str, content: object) -> None:
    print(json.dumps([kind, content]), flush=True)


def _leave_past(most_bytes: int) -> None:
    process = psutil.Process()
    while process.memory_info().rss < most_bytes:
        time.sleep(0.02)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_leave_past, args=[int(sys.argv[1])], daemon=True).start()
    for line in sys.stdin:
        _answer(**json.loads(line))
