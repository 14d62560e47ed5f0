"""An e-mail: its main headers, and its body."""

from email import message_from_bytes, policy
from email.message import EmailMessage
from pathlib import Path

from jupyter_llm.common.reporting import reporter
from jupyter_llm.common.textfiles import decode_text
from jupyter_llm.readers.markup import as_markdown
from jupyter_llm.readers.part import Part
from jupyter_llm.readers.reading import Reading

_HEADERS = ("Subject", "From", "To", "Cc", "Date")


def read(file: Path, reading: Reading) -> list[Part]:
    message = message_from_bytes(file.read_bytes().removeprefix(b"\xef\xbb\xbf"), policy=policy.default)
    headers = "\n".join(f"{name}: {message[name]}" for name in _HEADERS if message[name])
    plain, html = (_body(message, kind, file, reading.encoding) for kind in ("plain", "html"))
    if names := [each.get_filename() or each.get_content_type() for each in message.iter_attachments()]:
        reporter().notice(
            f"The attachments of {file} are not read: {', '.join(names)}. Save them as files to add them."
        )
    return [Part(f"{headers}\n\n{plain or as_markdown(html)}".strip())]


def _body(message: EmailMessage, kind: str, file: Path, encoding: str | None) -> str:
    body = message.get_body((kind,))
    data = body and body.get_payload(decode=True)
    if body is None or not isinstance(data, bytes):
        return ""
    if body.get_content_charset("us-ascii") != "us-ascii":
        return str(body.get_content()).replace("\r\n", "\n").strip()
    return decode_text(data, str(file), encoding).strip()
