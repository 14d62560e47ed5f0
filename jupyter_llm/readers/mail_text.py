"""The ways in which a mail's text is packed: encoded words in headers, and flowed lines."""

import re
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message

from jupyter_llm.readers.charsets import decoded

# One letter's bytes may be divided between two words, so neighbours are decoded together.
_WORD = r"=\?[\w*:.-]+\?[bq]\?[ ->@-~]*\?="
_ENCODED_WORDS = re.compile(rf"{_WORD}(?: ?{_WORD}){{0,99}}(?: (?={_WORD}))?", re.IGNORECASE | re.ASCII)


def header_text(raw: str, message: Message, name: str, encoding: str | None) -> str:
    """`email.policy.default` is not used for this, as it is slower, loses 8-bit letters, and fails on some headers."""

    def words(found: re.Match[str]) -> str:
        try:
            pieces = decode_header(found[0].strip())
        except HeaderParseError:
            return found[0]
        return "".join(decoded(data, charset, name, encoding) for data, charset in pieces)

    if re.search("[\udc80-\udcff]", raw):  # This is how the parser keeps bytes that are not ASCII.
        raw = decoded(raw.encode(errors="surrogateescape"), message.get_content_charset(), name, encoding)
    return " ".join(_ENCODED_WORDS.sub(words, " ".join(raw.split())).split())


def unflowed(text: str, *, delete_space: bool) -> str:
    """Join the lines that end in a space, which the sender's program broke (RFC 3676)."""
    pieces: list[str] = []
    open_depth = None
    for line in text.split("\n"):
        depth = len(line) - len(line.lstrip(">"))
        words = line[depth:].removeprefix(" ")
        if depth != open_depth or words == "-- ":
            pieces.append("\n" + (">" * depth + " " if depth else ""))
        open_depth = depth if words.endswith(" ") and words != "-- " else None
        pieces.append(words[:-1] if delete_space and open_depth is not None else words)
    return "".join(pieces)[1:]
