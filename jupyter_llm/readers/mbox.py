"""A mailbox in one file, as Gmail, Thunderbird and Apple Mail export it: one part for each message."""

import re
from collections.abc import Iterable, Iterator
from email import message_from_bytes
from email.message import Message
from pathlib import Path

from jupyter_llm.errors import PromptError
from jupyter_llm.readers.mail import MessageReader
from jupyter_llm.readers.part import Part
from jupyter_llm.readers.reading import READ_HIDDEN, Reading

# Python's `mailbox` starts a message at any line that begins with "From ", which not all programs escape.
# A true separator has only an address, or a full time.
_SEPARATOR = re.compile(r"From ((\S{1,99}@\S{1,99}|-)?\s*$|.{0,200} \d\d:\d\d(:\d\d| .{0,9}\d{4}$))")
_ESCAPED = re.compile(r">+From ")
_EXPUNGED = re.compile(r"[0-9a-f]{3}[89a-f]", re.IGNORECASE)


def read(file: Path, reading: Reading) -> list[Part]:
    reader, parts = MessageReader(str(file), reading), []
    with file.open(encoding="latin-1") as lines:  # This keeps every byte, and takes any kind of line end.
        for number, source in enumerate(_messages(lines, file), 1):
            try:
                message = message_from_bytes(source.encode("latin-1"))
                if reading.hidden or not _is_deleted(message):
                    parts.append(reader.part(message, number))
                else:
                    reading.leave_out("deleted message", advice=READ_HIDDEN)
            except Exception:  # Whatever a damaged message raises, the others are still read.
                reading.leave_out("damaged message", [str(number)])
    return parts


def _messages(lines: Iterable[str], file: Path) -> Iterator[str]:
    message: list[str] | None = None
    for line in lines:
        if message is None:
            line = line.removeprefix("\xef\xbb\xbf")
            if line.startswith("From "):
                message = []
            elif line.strip():
                raise PromptError(f'{file} is no mailbox, as it does not begin with "From ". Export it as mbox again.')
        elif _SEPARATOR.match(line):
            yield "".join(message)
            message.clear()
        else:
            message.append(line[1:] if _ESCAPED.match(line) else line)
    if message:
        yield "".join(message)


def _is_deleted(message: Message) -> bool:
    """Thunderbird and others only flag a message, until the folder is compacted."""
    return bool(_EXPUNGED.match(str(message["X-Mozilla-Status"]))) or "D" in str(message.get("X-Status", ""))
