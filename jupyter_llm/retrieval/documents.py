"""Gathering the texts and files that an index is given, each with where it came from."""

import numbers
import os
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from jupyter_llm.common.paths import stamp, user_path
from jupyter_llm.common.reporting import BufferedReporter, listed, reporter, reporting_to
from jupyter_llm.common.texts import as_list, check_text
from jupyter_llm.errors import PromptError
from jupyter_llm.readers import markdown
from jupyter_llm.readers.files import FileReader
from jupyter_llm.readers.part import Part
from jupyter_llm.readers.reading import Header, Reading

Source = str | int
"""A file's path, a Series' label, or a text's position."""

_MOST_NOTICES = 10
_OFFICE_LOCK = "~$"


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
    if items and isinstance(first := items[0], str) and os.path.exists(first):  # noqa: PTH110
        reporter().notice(f"{first!r} was taken as text. For the file or folder of that name, give Path({first!r}).")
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
    found, skipped, kept_back = [], [], BufferedReporter()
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


def _read(file: File, reader: FileReader) -> Document:
    return Document(reader.read(Path(file.path), file.reading(), file.source), file.source, file)
