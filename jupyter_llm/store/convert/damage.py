"""Noticing that a converted folder is no longer as it was written, without reading gigabytes at each load.

Each load compares sizes and samples. A large file is read whole only if its time of change is new to us.
"""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from jupyter_llm.common import disk, hashes
from jupyter_llm.common.reporting import reporter
from jupyter_llm.errors import ModelError
from jupyter_llm.store.convert import record
from jupyter_llm.store.formats.gguf_header import read_header

_WEIGHTS = (".gguf", ".data")


def fault_in(folder: Path, engine: str, verify: bool) -> str | None:
    """What is wrong with a conversion in our home folder, as a clause."""
    try:
        if not record.is_json(folder):
            return f"{record.NAME} is lost or cut short"
        if not record.is_ours(folder):  # It may be a later release's, which is not ours to judge.
            return None
        checksums = record.checksums(folder)
        if not checksums:
            return _fault_in_structure(folder, engine, verify)
        faults = (_fault_in_file(folder / name, checksum, verify) for name, checksum in checksums.items())
        return next(filter(None, faults), None)
    except PermissionError as error:
        raise ModelError(f"Cannot read {error.filename}: {error.strerror}. Check its permissions.") from error
    except OSError as error:
        return f"it cannot be read ({error.strerror})"


def check_users_copy(model: Path, verify: bool) -> None:
    """Of what `convert` wrote. Its owner may edit or replace files, so only weights of the same size must match.

    The engines themselves refuse a file that is cut short.
    """
    folder = model if model.is_dir() else model.parent
    checksums = record.checksums(folder) if record.is_ours(folder) else {}
    if model != folder and model.name not in checksums:  # It only lies beside a conversion.
        checksums = {}
    for name, checksum in checksums.items():
        file = folder / name
        try:
            is_comparable = file.suffix in _WEIGHTS and file.exists() and file.stat().st_size == checksum.size
            fault = _fault_in_file(file, checksum, verify) if verify or is_comparable else None
        except OSError as error:
            raise ModelError(f"Cannot read {file}: {error.strerror}. Copy or convert the model again.") from error
        if fault:
            raise ModelError(
                f"{folder} is damaged: {fault}. Copy it again, or delete it and convert again. "
                f"If you changed the file on purpose, delete {record.NAME}."
            )
    if verify and not checksums:
        reporter().notice(f"{model} has no checksums, so --verify compared nothing. Only converted folders have them.")


def trust(folder: Path) -> None:
    """For a conversion whose checksums have just been computed."""
    for name, checksum in record.checksums(folder).items():
        if checksum.size > hashes.SMALL_FILE:
            _leave(_mark_of([folder / name], checksum.sha256))


def _fault_in_file(file: Path, checksum: record.Checksum, verify: bool) -> str | None:
    if not file.is_file():
        return f"{file.name} is missing"
    if (size := file.stat().st_size) != checksum.size:
        return f"{file.name} has {size:,} bytes, and was written with {checksum.size:,}"
    changed = f"{file.name} does not match its checksum"
    if size <= hashes.SMALL_FILE:
        return None if hashes.compute_sha256(file) == checksum.sha256 else changed
    if hashes.hash_samples(file) != checksum.samples:
        return changed
    mark = _mark_of([file], checksum.sha256)
    if verify or _is_due(mark):
        with suppress(OSError):
            mark.unlink()  # Whatever this finds, the next load must not pass over.
        if hashes.compute_sha256(file) != checksum.sha256:
            return changed
        _leave(mark)
    return None


def _fault_in_structure(folder: Path, engine: str, verify: bool) -> str | None:
    """The first release recorded no checksums, but a file's own structure shows whether it was cut short."""
    model = folder / ("model.onnx" if engine == "onnx" else "model.gguf")
    if not model.is_file():
        return f"{model.name} is missing"
    files = sorted(file for file in folder.iterdir() if file.is_file() and not file.name.startswith("."))
    mark = _mark_of(files, "structure")
    if verify or _is_due(mark):
        if cut := next((file for file in files if _is_cut_short(file)), None):
            return f"{cut.name} is cut short or lacks its weights"
        _leave(mark)
    if verify:
        reporter().notice(
            f"{folder} was converted with no checksums, so --verify saw only that no file is cut short. "
            "To have them, delete that folder and load again."
        )
    return None


def _is_cut_short(file: Path) -> bool:
    file.open("rb").close()  # A lack of permission is no damage.
    try:
        if file.suffix == ".json":
            json.loads(file.read_bytes())
        elif file.suffix == ".gguf":
            read_header(file)
    except (ValueError, ModelError):
        return True
    return file.suffix == ".onnx" and not _is_whole_graph(file)


def _is_whole_graph(file: Path) -> bool:
    import onnx

    try:
        model = onnx.load(file, format="protobuf", load_external_data=False)
    except Exception:  # protobuf's own
        return False
    for tensor in model.graph.initializer:
        if place := {entry.key: entry.value for entry in tensor.external_data}:
            weights, end = file.parent / place["location"], int(place.get("offset", 0)) + int(place.get("length", 0))
            if not weights.is_file() or weights.stat().st_size < end:
                return False
    return bool(model.opset_import)  # It follows the graph.


def _mark_of(files: list[Path], check: str) -> Path:
    """An empty file, which says that these passed the check and have not been written to since."""
    states = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return disk.home() / "checked" / hashlib.sha256(ascii((check, states)).encode()).hexdigest()[:32]


def _is_due(mark: Path) -> bool:
    """Never in a home that cannot be written in, where every load would repeat the check."""
    try:
        if mark.exists():
            return False
        mark.parent.mkdir(parents=True, exist_ok=True)
        with disk.scratch_beside(mark):
            return True
    except OSError:
        return False


def _leave(mark: Path) -> None:
    with suppress(OSError):
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()
