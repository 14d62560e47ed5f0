"""`conversion.json`, which says what a converted folder was made from, by which writer, and what it holds."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from jupyter_llm.common import disk, hashes
from jupyter_llm.errors import ModelError
from jupyter_llm.store.formats.gguf_header import read_header

NAME = "conversion.json"
GGUF_REVISION = "jupyter_llm.source_revision"
"""The key that has it in a GGUF file which is converted with no folder around it."""
_FORMAT = 1


@dataclass(frozen=True)
class Checksum:
    size: int
    sha256: str
    samples: str
    """The file's `hash_samples`."""


def write(folder: Path, source: str, revision: str | None, engine: str, quant: str, version: int) -> None:
    content = {"source": source, "revision": revision, "engine": engine, "quant": quant, "converter_version": version}
    files = {
        file.name: asdict(Checksum(file.stat().st_size, hashes.compute_sha256(file), hashes.hash_samples(file)))
        for file in sorted(folder.iterdir())
        if file.is_file()
    }
    # Still format 1, as a release that knows nothing of "files" can use the folder all the same.
    disk.write_json(folder / NAME, {"format": _FORMAT, **content, "files": files})


def is_json(folder: Path) -> bool:
    """Whether there is a whole record, in any format."""
    try:
        return isinstance(json.loads((folder / NAME).read_bytes()), dict)
    except (FileNotFoundError, ValueError, RecursionError):
        return False


def is_ours(folder: Path) -> bool:
    """Whether there is a record that we can read. In a user's folder, another tool's file may have that name."""
    with suppress(ModelError):
        content = disk.read_json(folder / NAME)
        return content.get("format") == _FORMAT and content.keys() >= {"source", "engine", "quant"}
    return False


def checksums(folder: Path) -> dict[str, Checksum]:
    """By each file's name. The first release recorded none."""
    file = folder / NAME
    content = disk.read_json(file)
    disk.check_format(content, _FORMAT, file)
    try:
        return {
            Path(name).name: Checksum(int(each["size"]), str(each["sha256"]), str(each["samples"]))
            for name, each in content.get("files", {}).items()
        }
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError) as error:
        raise ModelError(f"{file} is damaged: its checksums cannot be read. Delete it, and load again.") from error


def precision_of(folder: Path) -> str | None:
    """None for a folder that we did not convert."""
    return str(disk.read_json(folder / NAME)["quant"]) if is_ours(folder) else None


def revision_of(model: Path) -> str | None:
    """The commit that a converted folder or GGUF file was made from, if it was recorded."""
    if is_ours(folder := model if model.is_dir() else model.parent):
        revision = disk.read_json(folder / NAME).get("revision")
    else:
        revision = read_header(model).metadata.get(GGUF_REVISION) if model.suffix.lower() == ".gguf" else None
    return revision if isinstance(revision, str) else None


def converter_version(folder: Path) -> int:
    """It raises if the record is damaged, or in a later release's format."""
    file = folder / NAME
    content = disk.read_json(file)
    disk.check_format(content, _FORMAT, file)
    version = content.get("converter_version", 1)  # The first release recorded none.
    if not isinstance(version, int) or version < 1:
        raise ModelError(f"{file} is damaged: its converter_version is {version!r}. Delete its folder, and load again.")
    return version


def converted_folders() -> list[Path]:
    """All that our home folder has."""
    return [file.parent for file in disk.home().glob(f"converted/*/[!.]*/{NAME}")]


def source_of(folder: Path) -> str:
    """A damaged record must not stand in the way of removing its model, so the folder's name can tell too."""
    with suppress(ModelError, KeyError):
        return str(disk.read_json(folder / NAME)["source"])
    return folder.parent.name.rpartition("--")[0].replace("--", "/", 1)
