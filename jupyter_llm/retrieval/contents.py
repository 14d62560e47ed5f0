"""What an index holds. A change makes new contents, so an interrupt leaves the old ones whole."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from jupyter_llm.engines.encoder import Vectors
from jupyter_llm.retrieval.bm25 import KeywordIndex
from jupyter_llm.retrieval.documents import Document, File, Source
from jupyter_llm.retrieval.passages import Passage


@dataclass(frozen=True, eq=False)
class Contents:
    vectors: Vectors
    passages: Sequence[Passage] = ()
    files: Mapping[str, File] = field(default_factory=dict)
    """By path, those with no text too."""
    folders: Mapping[str, File] = field(default_factory=dict)
    removed: frozenset[str] = frozenset()
    """Paths that `refresh` must not bring back with their folder."""
    texts: int = 0
    """How many of the documents are not files."""
    next_position: int = 0

    @cached_property
    def keywords(self) -> KeywordIndex:
        return KeywordIndex([passage.searched for passage in self.passages])

    @cached_property
    def has_pages(self) -> bool:
        return any(passage.page for passage in self.passages)

    @cached_property
    def has_contexts(self) -> bool:
        return any(passage.context for passage in self.passages)

    @property
    def sources(self) -> list[Source]:
        return list(dict.fromkeys(passage.source for passage in self.passages))

    @property
    def documents(self) -> int:
        return self.texts + len({passage.file for passage in self.passages} - {None})

    def without(self, is_dropped: Callable[[Passage], bool]) -> "Contents":
        kept = [row for row, passage in enumerate(self.passages) if not is_dropped(passage)]
        if len(kept) == len(self.passages):  # Picking rows would copy them all.
            return self
        return replace(self, passages=[self.passages[row] for row in kept], vectors=self.vectors[kept])

    def without_files(self, paths: Collection[str]) -> "Contents":
        if not any(path in self.files for path in paths):
            return self
        files = {path: file for path, file in self.files.items() if path not in paths}
        return replace(self.without(lambda passage: passage.file in paths), files=files)

    def with_folders(self, folders: list[File]) -> "Contents":
        added = {folder.path: folder for folder in folders}
        removed = frozenset(path for path in self.removed if not any(map(Path(path).is_relative_to, added)))
        return replace(self, folders={**self.folders, **added}, removed=removed)

    def with_documents(
        self, documents: list[Document], passages: list[Passage], embed: Callable[[list[str]], Vectors]
    ) -> "Contents":
        """A file's new passages take the place of its old ones, and only those whose text is new are embedded."""
        files = {document.file.path: document.file for document in documents if document.file}
        old_rows = {passage.searched: row for row, passage in enumerate(self.passages) if passage.file in files}
        rows = np.array([old_rows.get(passage.searched, -1) for passage in passages], np.int64)
        fresh = embed([passages[place].searched for place in np.flatnonzero(rows < 0)])
        rest = self.without_files(files)
        added = fresh
        if len(fresh) < len(passages):
            added = self.vectors[rows]
            added[rows < 0] = fresh
        return replace(
            rest,
            vectors=np.concatenate([rest.vectors, added]) if rest.passages else added,
            passages=[*rest.passages, *passages],
            files={**rest.files, **files},
            removed=self.removed.difference(files),
            texts=self.texts + sum(not document.file and not document.is_blank for document in documents),
        )
