"""A server's key, and a way to hand it to another program that does not pass through a notebook's output."""

import os
import re
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jupyter_llm.errors import SettingError

_VARIABLE = "JUPYTER_LLM_API_KEY"


class _Key(str):
    """A cell that ends in it, or a traceback that lists it, shows no key."""

    def __repr__(self) -> str:
        return "<the server's key, hidden>"


def new_key() -> str:
    key = os.environ.get(_VARIABLE) or f"sk-{secrets.token_urlsafe(32)}"
    if not re.fullmatch("[!-~]{16,}", key):
        raise SettingError(f"{_VARIABLE} must be 16 or more ASCII characters, with no space. Change it, or unset it.")
    return _Key(key)


@contextmanager
def key_file(key: str) -> Iterator[Path]:
    """In a folder that only this user can open."""
    with tempfile.TemporaryDirectory(prefix="jupyter-llm-") as folder:
        file = Path(folder, "key")
        file.write_text(key, encoding="ascii")
        yield file
