"""Gathering the texts and files that an index is given, each with where it came from."""

import numbers
import os
import re
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Any, NamedTuple

from jupyter_llm.common.paths import stamp, user_path
from jupyter_llm.common.reporting import Advance, BufferedReporter, Reporter, listed, reporter, reporting_to
from jupyter_llm.common.texts import as_list, check_text
from jupyter_llm.errors import PromptError
from jupyter_llm.readers import markdown
from jupyter_llm.readers.files import FileReader
from jupyter_llm.readers.kinds import OTHER_TEXT, kind_of
from jupyter_llm.readers.part import Part
from jupyter_llm.readers.reading import Header, Reading

Source = str | int
"""A file's path, a Series' label, or a text's position."""

_MOST_NOTICES = 10
_OFFICE_LOCK = "~$"
_FILE_NAME = re.compile(r"\S{1,255}\.\w+")
_GLOB = re.compile(r"(?:.{0,255}[/\\])?[\w*.-]{0,99}\*[\w-]{0,99}\.[\w*]+|.{1,255}[/\\]\*+")


class File(NamedTuple):
    """A file or a folder."""

    path: str
    """Resolved, so that it is the same for every spelling."""
    source: str
    """As the user spelt it."""
    encoding: str | None = None
    version: tuple[int, int] | None = None
    """Its size and time of change, just before it was read."""
    header: Header = None
    hidden: bool = False

    @classmethod
    def at(cls, place: Path, source: str, reading: Reading) -> "File":
        facts = stamp(place)
        version = facts and facts[1:]
        return cls(os.path.realpath(place), source, reading.encoding, version, reading.header, reading.hidden)

    def reading(self) -> Reading:
        return Reading(self.encoding, self.header, self.hidden)

    def as_it_is_now(self) -> "File":
        return File.at(Path(self.path), self.source, self.reading())


class Document(NamedTuple):
    parts: list[Part]
    source: Source
    file: File | None = None

    @property
    def is_blank(self) -> bool:
        return not any(part.text.strip() for part in self.parts)


class Gathered(NamedTuple):
    documents: list[Document]
    """With each file once."""
    folders: list[File]
    next_position: int


class _NoticesKeptBack(BufferedReporter):
    """A long scan in a folder still shows its own bar."""

    def __init__(self, outer: Reporter) -> None:
        super().__init__()
        self._outer = outer

    def progress(self, label: str, total: int | None, unit: str) -> AbstractContextManager[Advance]:
        return self._outer.progress(label, total, unit)


def gather(given: Any, first_position: int, reading: Reading) -> Gathered:
    """A `Path` is a file or folder, and a `str` is text. Only a file inside a folder may be skipped."""
    items = [given] if isinstance(given, str | os.PathLike) else as_list(given, "texts or paths")
    is_labelled = hasattr(getattr(given, "index", None), "tolist")
    labels = given.index.tolist() if is_labelled else range(first_position, first_position + len(items))
    found: list[Document] = []
    folders: list[File] = []
    with closing(FileReader()) as reader:
        for position, (item, label) in enumerate(zip(items, labels, strict=True)):
            if not isinstance(item, os.PathLike):
                check_text(item, position)
                source = int(label) if isinstance(label, numbers.Integral) else str(label)
                found.append(Document(markdown.parts(item), source))
            elif (place := user_path(item)).is_dir():
                folders.append(File.at(place, str(Path(item)), reading))
                if not (files := list(files_in(folders[-1]))):
                    reporter().notice(f"{item} has no files, other than hidden ones. Check the path.")
                found += read_what_can_be(files, reader)
            else:
                found.append(_read(File.at(place, str(Path(item)), reading), reader))
    if items and isinstance(items[0], str):
        _report_if_a_path(items[0])
    distinct = {document.file.path if document.file else place: document for place, document in enumerate(found)}
    return Gathered(list(distinct.values()), folders, first_position + max(len(found), len(items)))


def files_in(folder: File) -> Iterator[File]:
    passed: list[str] = []
    for parent, subfolders, names in os.walk(folder.path, onerror=lambda error: passed.append(str(error.filename))):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(".") and name != "__pycache__")
        # `Path.is_symlink` raises in a folder that can be listed but not entered.
        passed.extend(name for name in subfolders if os.path.islink(Path(parent, name)))  # noqa: PTH114
        for file in (Path(parent, name) for name in sorted(names) if not name.startswith((".", _OFFICE_LOCK))):
            yield File.at(file, str(folder.source / file.relative_to(folder.path)), folder.reading())
    if passed:
        reporter().notice(f"Skipped linked or unreadable folders in {folder.source}: {listed(passed)}.")


def read_what_can_be(files: Collection[File], reader: FileReader) -> list[Document]:
    found, skipped, kept_back = [], [], _NoticesKeptBack(reporter())
    problems: list[str] = []
    with reporter().progress("Reading", len(files), "file") as advance, reporting_to(kept_back):
        for file in files:
            try:
                found.append(_read(file, reader))
            except PromptError as error:
                skipped.append(file.source)
                problems.append(f"Skipped: {error}")
            advance(1)
    for notice in problems[:_MOST_NOTICES] + kept_back.notices[:_MOST_NOTICES]:
        reporter().notice(notice)
    if more := skipped[_MOST_NOTICES:]:
        reporter().notice(f"Skipped {len(more):,} more: {listed(more)}. Give one by itself to see why.")
    if more := kept_back.notices[_MOST_NOTICES:]:
        reporter().notice(f"{len(more):,} more notices about files that were read are not shown.")
    return found


def _report_if_a_path(text: str) -> None:
    name = os.path.expanduser(text)  # noqa: PTH111
    if _GLOB.fullmatch(text):
        reporter().notice(
            f"{text!r} was taken as text. For the files that it matches, give map(Path, glob.glob({text!r}))."
        )
    elif os.path.exists(name) or (_FILE_NAME.fullmatch(text) and kind_of(text) is not OTHER_TEXT):  # noqa: PTH110
        reporter().notice(f"{text!r} was taken as text. For the file or folder of that name, give Path({text!r}).")


def _read(file: File, reader: FileReader) -> Document:
    return Document(reader.read(Path(file.path), file.reading(), file.source), file.source, file)
