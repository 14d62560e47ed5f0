"""Paths as users give them, and noticing when what they name has changed."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from jupyter_llm.errors import SettingError

PathLike = str | os.PathLike[str]
Stamp = tuple[int, int, int]
"""A file's inode, size and time of change."""


class FullStamp(NamedTuple):
    """Unlike mtime, ctime cannot be set back, as by `cp -p`. It also changes with permissions and hard links."""

    inode: int
    size: int
    mtime: int
    ctime: int


def path_text(value: object) -> str:
    text = os.fspath(value) if isinstance(value, str | os.PathLike) else None
    if not isinstance(text, str) or "\0" in text:
        raise SettingError(f"A source or a file is given by its name or path, not by {value!r}.")
    return text


def user_path(value: object) -> Path:
    # `Path.expanduser` raises on a name such as ~talk.llm.
    return Path(os.path.expanduser(path_text(value))).absolute()  # noqa: PTH111


def full_stamp(file: Path) -> FullStamp | None:
    try:
        facts = file.stat()
    except OSError:
        return None
    return FullStamp(facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)


def stamp(file: Path) -> Stamp | None:
    found = full_stamp(file)
    return found and found[:3]


def all_predate(inputs: Iterable[Path], outputs: Iterable[Path]) -> bool:
    """Whether there are outputs, and no input has changed since the first of them was written."""
    written = min((each.mtime for each in map(full_stamp, outputs) if each), default=0)
    return all(each and each.ctime < written for each in map(full_stamp, inputs))


def stamps(path: Path) -> dict[Path, FullStamp]:
    """The stamp of a file, or those of the files at the top of a folder. A missing path has none."""
    try:
        files = [file for file in (path.iterdir() if path.is_dir() else [path]) if file.is_file()]
    except OSError:
        return {}
    return {file: found for file in files if (found := full_stamp(file))}
