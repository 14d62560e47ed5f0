"""`sources=`: the passages that a search is held to."""

import glob
import os
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

import numpy as np

from jupyter_llm.common.paths import PathLike
from jupyter_llm.common.texts import as_list
from jupyter_llm.errors import SettingError, did_you_mean
from jupyter_llm.retrieval.contents import Contents
from jupyter_llm.retrieval.documents import Source

Scope = PathLike | int | list[PathLike | int] | None


def rows_within(contents: Contents, sources: Scope) -> np.ndarray:
    given = [sources] if isinstance(sources, str | os.PathLike | int) else as_list(sources, "paths or globs")
    if not given:
        raise SettingError("sources is empty. Name a file, a folder or a glob, or leave it out.")
    origins = dict.fromkeys((passage.source, passage.file) for passage in contents.passages)
    chosen: set[tuple[Source, str | None]] = set()
    for wanted in given:
        found = {each for each in origins if each[0] == wanted}
        if not found and isinstance(wanted, str | os.PathLike) and os.fspath(wanted):
            found = _files_matching(Path(wanted), [(str(source), file) for source, file in origins if file])
        if not found:
            raise unknown_source(wanted, contents)
        chosen |= found
    return np.flatnonzero([(passage.source, passage.file) in chosen for passage in contents.passages])


def unknown_source(source: object, contents: Contents) -> SettingError:
    hint = did_you_mean(str(source), map(str, contents.sources[:1000]), "index.sources lists what it has.")
    return SettingError(f"The index has nothing from {source!r}. {hint}")


def _files_matching(wanted: Path, files: list[tuple[str, str]]) -> set[tuple[Source, str | None]]:
    """A path that leads to indexed files means just those. Otherwise it is a glob, which matches from the right."""
    place = os.path.realpath(os.path.expanduser(wanted))  # noqa: PTH111
    if exact := {(source, file) for source, file in files if PurePath(file).is_relative_to(place)}:
        return {*exact}
    # A name may hold brackets, which a glob would take for a set of letters.
    for pattern in (PurePath(glob.escape(str(wanted))), PurePath(place), wanted):
        if found := {each for each in files if any(_ends_with(PurePath(path).parts, pattern.parts) for path in each)}:
            return {*found}
    return set()


def _ends_with(path: tuple[str, ...], pattern: tuple[str, ...]) -> bool:
    """`**` stands for any number of folders, which `PurePath.match` does not know."""
    if pattern[-1:] == ("**",):
        return any(_ends_with(path[:length], pattern[:-1]) for length in range(len(path) + 1))
    return not pattern or (bool(path) and fnmatchcase(path[-1], pattern[-1]) and _ends_with(path[:-1], pattern[:-1]))
