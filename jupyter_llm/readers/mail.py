"""An e-mail as a mail program shows it: its main headers, and then its texts and forwarded messages in order."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from email import message_from_bytes
from email.message import Message
from pathlib import Path
from typing import Any

from jupyter_llm.readers.charsets import decoded
from jupyter_llm.readers.mail_text import header_text, unflowed
from jupyter_llm.readers.markup import as_markdown
from jupyter_llm.readers.part import Part
from jupyter_llm.readers.reading import Reading

_HEADERS = ("Subject", "From", "To", "Cc", "Bcc", "Date")
_TEXTS = ("text/plain", "text/html")
_SEALED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")
_PGP_MESSAGE = "-----BEGIN PGP MESSAGE-----"
_SAVE_ATTACHMENTS = "Save an attachment as a file to add it."
_SAVE_SEALED = "Open a sealed message in your mail program, and save its text."
_BEFORE_HEADERS = re.compile(rb"\A(\xef\xbb\xbf)?\s*")


def read(file: Path, reading: Reading) -> list[Part]:
    message = message_from_bytes(_BEFORE_HEADERS.sub(b"", file.read_bytes()))
    return [MessageReader(str(file), reading).part(message)]


class MessageReader:
    def __init__(self, name: str, reading: Reading) -> None:
        self._name, self._reading = name, reading

    def part(self, message: Message, number: int | None = None) -> Part:
        subject = self._header(message, "Subject")
        return Part(self._message(message), number, (subject,) if subject else ())

    def _message(self, message: Message) -> str:
        headers = "\n".join(f"{name}: {text}" for name in _HEADERS if (text := self._header(message, name)))
        return "\n\n".join(filter(None, [headers, *self._texts(message)]))

    def _header(self, message: Message, name: str) -> str:
        values = (text for key, text in message.raw_items() if key.lower() == name.lower())
        return ", ".join(header_text(text, message, self._name, self._reading.encoding) for text in values)

    def _texts(self, part: Message) -> Iterator[str]:
        kind = part.get_content_type()
        children: Any = part.get_payload() if part.is_multipart() else []
        if kind in _SEALED:
            self._leave_out_sealed()
        elif kind == "message/rfc822":
            yield from (f"Forwarded message:\n{self._message(_unpacked(child, part))}" for child in children)
        elif kind == "multipart/alternative" and children:
            yield from self._best_alternative(children)
        elif kind.startswith("multipart/") and children:
            # The second part of a signed message is its signature.
            for child in children[:1] if kind == "multipart/signed" else children:
                yield from self._texts(child)
        elif kind.startswith("multipart/") or (kind in _TEXTS and part.get_content_disposition() != "attachment"):
            yield self._text(part)  # A multipart whose boundary is missing is shown as it is.
        else:
            self._leave_out(part)

    def _leave_out(self, attachment: Message) -> None:
        name = header_text(attachment.get_filename(""), attachment, self._name, self._reading.encoding)
        self._reading.leave_out("attachment", [name or attachment.get_content_type()], _SAVE_ATTACHMENTS)

    def _leave_out_sealed(self) -> None:
        self._reading.leave_out("encrypted or sealed message", advice=_SAVE_SEALED)

    def _best_alternative(self, versions: list[Message]) -> list[str]:
        """Mail programs show HTML if there is any, and the plain version may be only a stub that says so."""
        readable = []
        for version in reversed(versions):
            if version.is_multipart() or version.get_content_type() in _TEXTS:
                readable.append(version)
            else:
                self._leave_out(version)
        readable.sort(key=lambda each: each.get_content_type() == "text/plain")
        for version in readable[:-1]:
            with suppress(RecursionError):  # Each reply in a long thread nests its HTML deeper.
                if any(texts := list(self._texts(version))):
                    return texts
        return list(self._texts(readable[-1])) if readable else []

    def _text(self, part: Message) -> str:
        data: Any = part.get_payload(decode=True) or b""
        text = decoded(data, part.get_content_charset(), self._name, self._reading.encoding)
        if text.lstrip().startswith(_PGP_MESSAGE):
            self._leave_out_sealed()
            return ""
        if part.get_content_type() == "text/html":
            return as_markdown(text, self._reading)
        if str(part.get_param("format")).lower() == "flowed":
            text = unflowed(text, delete_space=str(part.get_param("delsp")).lower() == "yes")
        return text.strip()


def _unpacked(message: Message, wrapper: Message) -> Message:
    """Some programs encode a forwarded message, which the standard forbids and Python does not undo."""
    if str(wrapper["Content-Transfer-Encoding"]).strip().lower() == "base64" and not message.keys():
        return message_from_bytes(base64.b64decode(str(message.get_payload())))
    return message
