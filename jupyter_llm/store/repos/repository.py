"""A place that holds a model's files: a folder here, or a repository on the Hub."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from jupyter_llm.common import disk
from jupyter_llm.common.hashes import sha256_of
from jupyter_llm.common.paths import all_predate

_DEEPEST_SEARCH = 3


class Repository(ABC):
    name: str
    commit: str | None = None
    files: dict[str, int]
    """Each file's path, with forward slashes, and its size (0 if unknown)."""

    @abstractmethod
    def fetch(self, names: Sequence[str]) -> Path:
        """Make sure that these files are on disk, and return the folder that their paths start from."""

    @abstractmethod
    def is_fetched(self, names: Sequence[str]) -> bool: ...

    @abstractmethod
    def identity(self, names: Sequence[str]) -> str:
        """A folder name that changes whenever one of these files does."""

    def config(self) -> dict[str, Any]:
        return disk.read_json(self.fetch(["config.json"]) / "config.json")


class LocalFolder(Repository):
    def __init__(self, folder: Path) -> None:
        self.name = str(folder)
        self._folder = folder

    @cached_property
    def files(self) -> dict[str, int]:  # type: ignore[override]  # mypy takes it for read-only.
        sizes: dict[str, int] = {}
        for parent, subfolders, names in os.walk(self._folder, followlinks=True):
            within = Path(parent).relative_to(self._folder)
            deep = len(within.parts) >= _DEEPEST_SEARCH
            subfolders[:] = [] if deep else [name for name in subfolders if not name.startswith(".")]
            files = (Path(parent, name) for name in names if not name.startswith("."))
            sizes |= {(within / file.name).as_posix(): file.stat().st_size for file in files if file.is_file()}
        return sizes

    def fetch(self, names: Sequence[str]) -> Path:
        return self._folder

    def is_fetched(self, names: Sequence[str]) -> bool:
        return True

    def identity(self, names: Sequence[str]) -> str:
        files = {name: self._folder / name for name in sorted(names)}
        # Releases before 0.3 named a conversion by sizes and mtimes. It is still right if no file has changed since.
        old = self._name_for([(name, self.files[name], file.stat().st_mtime_ns) for name, file in files.items()])
        if all_predate(files.values(), (disk.home() / "converted" / old).glob("[!.]*/conversion.json")):
            return old
        return self._name_for([(name, sha256_of(file)) for name, file in files.items()])

    def _name_for(self, facts: object) -> str:
        return "local--" + hashlib.sha256(ascii((str(self._folder.resolve()), facts)).encode()).hexdigest()[:16]
