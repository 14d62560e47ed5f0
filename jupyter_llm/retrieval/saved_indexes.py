"""The file of a saved index: a zip of `index.json` and the vectors as little-endian float32."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter

from jupyter_llm.api.probes import Probes
from jupyter_llm.common.archives import ArchiveKind, is_plain
from jupyter_llm.common.reporting import reporter
from jupyter_llm.retrieval.contents import Contents
from jupyter_llm.retrieval.documents import File, Source
from jupyter_llm.retrieval.passages import Passage

_KIND = ArchiveKind("index", "index.json", format=4)
_VECTORS = "vectors.f32"
_ROWS_AT_ONCE = 4096
_COLUMNS = ("texts", "sources", "pages", "files", "contexts")


class SavedIndex(NamedTuple):
    model: str
    probes: Probes
    passage_tokens: int
    contents: Contents


def write(path: Path, index: SavedIndex) -> None:
    contents = index.contents
    record = {
        "model": index.model,
        "probes": index.probes,
        "passage_tokens": index.passage_tokens,
        "width": contents.vectors.shape[1],
        "documents": contents.documents,
        "next_position": contents.next_position,
        **{name: [passage[place] for passage in contents.passages] for place, name in enumerate(_COLUMNS)},
        "read_files": list(contents.files.values()),
        "folders": list(contents.folders.values()),
        "removed": sorted(contents.removed),
    }
    with _KIND.writing(path, record) as archive, archive.open(_VECTORS, "w", force_zip64=True) as stream:
        for start in range(0, len(contents.vectors), _ROWS_AT_ONCE):
            stream.write(contents.vectors[start : start + _ROWS_AT_ONCE].astype("<f4").tobytes())


def read(path: Path) -> SavedIndex:
    fields = {"model": str, "probes": dict, "passage_tokens": int, "documents": int, "texts": list, "sources": list}
    with _KIND.reading(path, width=int, **fields) as (record, archive):
        if record["format"] < 2:
            record |= _added_in_format_2(record, path)
        if record["format"] < 3:
            record |= _added_in_format_3(record)
        if record["format"] < 4:
            record |= _added_in_format_4(record)
        probes = np.array(list(record["probes"].values()), np.float32)
        if probes.shape[1:] != (record["width"],) or record["passage_tokens"] < 1 or not is_plain(archive, _VECTORS):
            raise ValueError("its parts do not agree")
        vectors = np.frombuffer(archive.read(_VECTORS), "<f4").reshape(len(record["texts"]), record["width"])
        contents = _contents(record, vectors.astype(np.float32, copy=False))
        return SavedIndex(record["model"], record["probes"], record["passage_tokens"], contents)


def _contents(record: dict[str, Any], vectors: np.ndarray) -> Contents:
    files, folders = (TypeAdapter(list[File]).validate_python(record[name]) for name in ("read_files", "folders"))
    places = {each.path: _place_now(each) for each in files + folders}
    passages = [
        Passage(text, source, page, file and places[file], context)
        for text, source, page, file, context in zip(*(record[name] for name in _COLUMNS), strict=True)
    ]
    kinds = (str, str | int, int | None, str | None, str)
    if not all(all(map(isinstance, each, kinds)) for each in passages) or not isinstance(record["next_position"], int):
        raise ValueError("its passages are wrong")
    removed = TypeAdapter(list[str]).validate_python(record["removed"])
    moved = [(each.path, places[each.path]) for each in folders]
    return Contents(
        vectors,
        passages,
        files={places[each.path]: each._replace(path=places[each.path]) for each in files},
        folders={places[each.path]: each._replace(path=places[each.path]) for each in folders},
        removed=frozenset(
            new + each.removeprefix(old) for each in removed for old, new in moved if Path(each).is_relative_to(old)
        ),
        texts=max(0, record["documents"] - len({each.file for each in passages} - {None})),
        next_position=record["next_position"],
    )


def _added_in_format_2(record: dict[str, Any], path: Path) -> dict[str, Any]:
    named = {source: _named(source) for source in set(record["sources"])}
    files = {source: place for source, place in named.items() if place and Path(place).is_file()}
    if files:
        reporter().notice(
            f"{path} is in an older format, which does not tell files from labels, so each source that names a file "
            "is taken for that file: adding it again replaces those passages. Save the index again to end this notice."
        )
    return {"files": [files.get(source) for source in record["sources"]], "next_position": record["documents"]}


def _added_in_format_3(record: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(record["files"], list):
        raise ValueError("its files are wrong")
    files = {path: source for path, source in zip(record["files"], record["sources"], strict=True) if path is not None}
    return {"pages": [None] * len(record["texts"]), "read_files": list(files.items()), "folders": [], "removed": []}


def _added_in_format_4(record: dict[str, Any]) -> dict[str, Any]:
    """Earlier readers gave other text. With no version, each file is read again at the first refresh."""
    files = TypeAdapter(list[File]).validate_python(record["read_files"])
    return {"contexts": [""] * len(record["texts"]), "read_files": [each._replace(version=None) for each in files]}


def _place_now(file: File) -> str:
    """A file that is gone may have moved with its project, and is then where its relative source points."""
    return _named(file.path) or _named(file.source) or file.path


def _named(source: Source) -> str | None:
    # A label can be any text, and pathlib raises on some, such as a very long one.
    name = os.path.expanduser(source) if isinstance(source, str) else ""  # noqa: PTH111
    return os.path.realpath(name) if os.path.exists(name) else None  # noqa: PTH110
