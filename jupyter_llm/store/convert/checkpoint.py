"""Reading safetensors files, a few rows at a time. The safetensors library cannot give bfloat16 to NumPy."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from jupyter_llm.errors import ModelError
from jupyter_llm.store.formats.filetypes import damaged, read_start

_STORED_AS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_LARGEST_HEADER = 100_000_000


@dataclass(frozen=True)
class _Entry:
    file: Path
    dtype: str
    shape: tuple[int, ...]
    offset: int


class Checkpoint:
    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        self.folder = folder
        self._entries: dict[str, _Entry] = {}
        for name in names:
            self._entries.update(_read_header(folder / name))
        self.shapes = {name: entry.shape for name, entry in self._entries.items()}

    def rows(self, name: str, start: int, stop: int) -> NDArray[np.float32]:
        entry = self._entries[name]
        if entry.dtype not in _STORED_AS:
            raise ModelError(
                f"{entry.file} stores {name} as {entry.dtype}, which cannot be converted. "
                "Use the model's unquantized checkpoint, or a GGUF copy."
            )
        dtype, width = np.dtype(_STORED_AS[entry.dtype]), math.prod(entry.shape[1:])
        offset = entry.offset + start * width * dtype.itemsize
        values = np.fromfile(entry.file, dtype, count=(stop - start) * width, offset=offset)
        if entry.dtype == "BF16":  # the upper half of a float32
            values = (values.astype(np.uint32) << 16).view(np.float32)
        return values.astype(np.float32, copy=False).reshape(stop - start, *entry.shape[1:])


def _read_header(file: Path) -> dict[str, _Entry]:
    length, size = int.from_bytes(read_start(file)[:8], "little"), file.stat().st_size
    if length > min(size - 8, _LARGEST_HEADER):
        raise damaged(file)
    with file.open("rb") as stream:
        stream.seek(8)
        text = stream.read(length)
    entries, needed = {}, 0
    try:
        for name, facts in json.loads(text).items():
            if name == "__metadata__":
                continue
            (start, stop), shape, dtype = facts["data_offsets"], tuple(facts["shape"]), str(facts["dtype"])
            if not all(type(number) is int and number >= 0 for number in (start, stop, *shape)):
                raise ValueError(name)
            if dtype in _STORED_AS and stop - start != math.prod(shape) * np.dtype(_STORED_AS[dtype]).itemsize:
                raise ValueError(name)
            entries[name] = _Entry(file, dtype, shape, 8 + length + start)
            needed = max(needed, 8 + length + stop)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise damaged(file) from error
    if needed > size:
        raise damaged(file, needed)
    return entries
