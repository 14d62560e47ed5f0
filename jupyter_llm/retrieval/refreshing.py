"""Keeping an index in step with the disk: what has changed there, and what the user has taken out."""

import collections
import os
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from jupyter_llm.common.paths import PathLike, user_path
from jupyter_llm.common.reporting import listed
from jupyter_llm.errors import PromptError
from jupyter_llm.readers.files import FileReader
from jupyter_llm.retrieval.contents import Contents
from jupyter_llm.retrieval.documents import Document, Source, files_in, read_what_can_be
from jupyter_llm.retrieval.passages import Passage


class Refreshed(NamedTuple):
    """Counts of files."""

    added: int
    changed: int
    deleted: int
    unchanged: int


def changes_on_disk(contents: Contents, drop_missing: bool) -> tuple[list[Document], set[str]]:
    """The files that are new or were touched, read; and the paths of those that are gone."""
    # `Path.is_dir` raises on a share that has gone stale.
    folders = [folder for folder in contents.folders.values() if os.path.isdir(folder.path)]  # noqa: PTH112
    now = {file.path: file for folder in folders for file in files_in(folder) if not _is_removed(file.path, contents)}
    now |= {path: file.as_it_is_now() for path, file in contents.files.items()}
    deleted = {path for path in contents.files if now[path].version is None}
    if not drop_missing and (problems := sorted(set(_out_of_reach(deleted, contents)))):
        raise PromptError(
            f"The index was left as it is, since {listed(problems)}. Mount the share, or check the path and your "
            "access to it. If those files were deleted, call refresh(drop_missing=True)."
        )
    touched = [file for path, file in now.items() if path not in deleted and file != contents.files.get(path)]
    with closing(FileReader()) as reader:
        return read_what_can_be(touched, reader), deleted


def counts(before: Contents, after: Contents) -> Refreshed:
    old, new = _by_file(before), _by_file(after)
    both = before.files.keys() & after.files.keys()
    changed = sum(old[path] != new[path] for path in both)
    return Refreshed(len(after.files) - len(both), changed, len(before.files) - len(both), len(both) - changed)


def without_source(contents: Contents, source: Source | PathLike) -> Contents | None:
    """None if nothing came from it."""
    spelt = os.fspath(source) if isinstance(source, os.PathLike) else source
    paths = {path for path, file in contents.files.items() if file.source == spelt}
    smaller = contents
    if not isinstance(source, os.PathLike):
        smaller = contents.without(lambda passage: passage.file is None and passage.source == source)
    if smaller is not contents:
        smaller = replace(smaller, texts=max(0, contents.texts - 1))
    elif not paths and isinstance(spelt, str) and spelt:
        paths = {os.path.realpath(user_path(spelt))}
    files = {path for path in contents.files if any(map(Path(path).is_relative_to, paths))}
    folders = {path: each for path, each in contents.folders.items() if not any(map(Path(path).is_relative_to, paths))}
    if smaller is contents and not files and len(folders) == len(contents.folders):
        return None
    return replace(smaller.without_files(files), folders=folders, removed=contents.removed | paths)


def _out_of_reach(missing: set[str], contents: Contents) -> Iterator[str]:
    """Why some of the missing files may still exist. A share that is not mounted is a missing or an empty folder."""
    roots = set(map(Path, contents.folders))
    occupied = {folder for path in contents.files.keys() - missing for folder in Path(path).parents}
    for file in map(Path, missing):
        root = next((folder for folder in file.parents if folder in roots), file.parent)
        if problem := _problem_above(file, root):
            yield problem
        elif root in roots and root not in occupied:  # A mount point may have files of its own.
            yield f"{root} has none of its indexed files"


def _problem_above(file: Path, root: Path) -> str | None:
    """A file counts as deleted if the nearest folder that is left, up to `root`, can be read and is not empty."""
    for folder in file.parents[: file.parents.index(root) + 1]:
        try:
            with os.scandir(folder) as entries:
                is_empty = all(entry.name.startswith(".") for entry in entries)
            with suppress(FileNotFoundError, NotADirectoryError):
                file.stat()
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            return f"{folder} cannot be read ({error.strerror})"
        return f"{folder} is empty" if is_empty else None
    return f"{root} is missing"


def _is_removed(path: str, contents: Contents) -> bool:
    return bool(contents.removed) and any(str(each) in contents.removed for each in (path, *Path(path).parents))


def _by_file(contents: Contents) -> dict[str | None, list[Passage]]:
    found = collections.defaultdict(list)
    for passage in contents.passages:
        found[passage.file].append(passage)
    return found
