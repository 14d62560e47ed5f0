"""A document's passages, each with the line that says where it stands."""

import collections
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from jupyter_llm.common.reporting import reporter
from jupyter_llm.common.texts import shortened
from jupyter_llm.readers.kinds import kind_of
from jupyter_llm.retrieval.chunking import split, split_record
from jupyter_llm.retrieval.documents import Document, File, Source


class Passage(NamedTuple):
    text: str
    source: Source
    page: int | None
    file: str | None
    """The resolved path, if it came from a file."""
    context: str = ""
    """Its file's name, its document's title and its headings, on one line."""

    @property
    def searched(self) -> str:
        return f"{self.context}\n{self.text}" if self.context else self.text


def passages_of(
    documents: list[Document], known: Collection[File], count: Callable[[str], int], limit: int, window: int
) -> Iterator[Passage]:
    """A passage has at most `limit` tokens, and with its context at most `window`."""
    names = _short_names([*known, *(document.file for document in documents if document.file)])

    @lru_cache(1)  # All rows of a table have the same.
    def context_of(*headings: str) -> tuple[str, int]:
        line = " › ".join(shortened(each) for each in headings if each.strip())
        line = split(line, count, window // 3)[0] if line else ""
        return line, min(limit, window - count(f"{line}\n")) if line else limit

    with reporter().progress("Splitting", sum(len(each.parts) for each in documents), "section") as advance:
        for parts, source, file in documents:
            cut = split_record if file and kind_of(file.source).page_noun == "row" else split
            for text, page, headings in parts:
                context, room = context_of(names[file.path] if file else "", *headings)
                yield from (Passage(each, source, page, file and file.path, context) for each in cut(text, count, room))
                advance(1)


def _short_names(files: list[File]) -> dict[str, str]:
    """Files of one name, such as 2023/policy.md and 2024/policy.md, keep the folders that tell them apart."""
    namesakes = collections.defaultdict(set)
    for file in {each.path: each for each in files}.values():
        namesakes[Path(file.source).name].add(file.path)
    names: dict[str, str] = {}
    for name, paths in namesakes.items():
        folders = {path: Path(path).parent.parts for path in paths}
        shared = sum(1 for _ in takewhile(lambda level: len(set(level)) == 1, zip(*folders.values(), strict=False)))
        names |= {path: "/".join([*parts[shared:], name]) for path, parts in folders.items()}
    return names
