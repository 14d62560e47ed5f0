"""Reading text files as people save them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jupyter_llm.common.reporting import format_bytes, reporter
from jupyter_llm.errors import PromptError, SettingError

LARGEST_FILE = 100_000_000


def read_text(path: Path, encoding: str | None = None, largest: int | None = None) -> str:
    """A file's text, with `\\n` for every line end."""
    check_file(path, largest)
    with _explaining(path):
        return decode_text(path.read_bytes(), str(path), encoding)


def check_file(path: Path, largest: int | None = None) -> None:
    limit = largest or LARGEST_FILE
    with _explaining(path):
        if not path.is_file():
            raise PromptError(f"{path} is not a file. Check the path.")
        if (size := path.stat().st_size) > limit:
            raise PromptError(f"{path} holds {format_bytes(size)}, and the limit is {format_bytes(limit)}. Split it.")
        path.open("rb").close()


def check_encoding(encoding: str | None) -> str | None:
    try:
        if encoding is not None:
            "a".encode(encoding)
    except (LookupError, TypeError, ValueError):
        raise SettingError(f'{encoding!r} is no encoding. Give one such as "cp1251", or leave it out.') from None
    return encoding


def decode_text(data: bytes, name: str, encoding: str | None = None) -> str:
    try:
        text = data.decode(encoding).removeprefix("\ufeff") if encoding else _in_detected_encoding(data, name)
    except UnicodeError as error:
        raise PromptError(f"{name} is not text in {encoding}. Give another encoding, or leave it out.") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PromptError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error


def _in_detected_encoding(data: bytes, name: str) -> str:
    import chardet

    # With older encodings among the candidates, short texts in Windows-1252 are often taken for one of them.
    guess = chardet.detect(data, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(data) + 1)
    # It names none for what has many control characters, as a coloured log does.
    encoding = guess["encoding"] or "utf-8"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if guess["encoding"] is None:
            raise PromptError(f"{name} is not text in any known encoding. Save it as UTF-8 text.") from error
        text = data.decode(encoding, errors="replace")
        reporter().notice(
            f"{name} is cut off or damaged at byte {error.start:,}. What is not {encoding} became \ufffd."
        )
    if not text.isascii() and not encoding.lower().startswith("utf"):
        reporter().notice(f"{name} is not UTF-8, so it was read as {encoding}. If letters are wrong, save it as UTF-8.")
    return text
