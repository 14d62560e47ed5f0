"""A picture, from any of the forms that users hold one in."""

import base64
import hashlib
import os
import secrets
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jupyter_llm.common.objects import is_a
from jupyter_llm.common.paths import user_path
from jupyter_llm.common.textfiles import check_file
from jupyter_llm.errors import PromptError
from jupyter_llm.pictures import figures, pixels

if TYPE_CHECKING:
    from PIL.Image import Image

_SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".gif", ".bmp", ".tif", ".tiff", ".webp"}
_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*")
_SMALLEST_ARRAY = 16


@dataclass(frozen=True, eq=False)
class Picture:
    name: str
    digest: str
    media_type: str
    content: bytes | Path = field(repr=False)
    """A file is read again when it is needed, so that a table of scans does not fill the memory."""
    id: str = field(default_factory=lambda: secrets.token_hex(16))

    def pixels(self) -> "Image":
        """Upright, and in RGB."""
        return pixels.decode(self._data(), self.name)

    def in_memory(self) -> "Picture":
        return replace(self, content=self._data())

    def as_data_url(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self._data()).decode()}"

    def _data(self) -> bytes:
        if isinstance(self.content, bytes):
            return self.content
        if _digest(data := _read(self.content)) != self.digest:
            raise PromptError(f"{self.content} was changed while it was in use. Run this again.")
        return data


def names_a_picture(text: str) -> bool:
    """Whether a text is nothing but a picture's path or address, and not a sentence that ends in one."""
    text = text.strip()
    if not text.lower().endswith(tuple(_SUFFIXES)) or "\n" in text:
        return False
    first = text.partition(" ")[0]
    # Path.is_file would raise for a name that is too long.
    return first == text or "/" in first or "\\" in first or os.path.isfile(text)  # noqa: PTH113


def is_picture(value: object) -> bool:
    """For a field or a cell, which may hold anything. Most arrays are numbers to be read, so few count."""
    if isinstance(value, Path):
        return value.suffix.lower() in _SUFFIXES
    if isinstance(value, bytes | bytearray):
        return value.startswith(_SIGNATURES) or (value[:4], value[8:12]) == (b"RIFF", b"WEBP")
    if figures.figure_of(value) is not None:
        return True
    if is_a(value, "numpy", "ndarray"):
        array: Any = value
        return bool(
            array.dtype == "uint8" and array.shape[2:] in ((3,), (4,)) and min(array.shape[:2]) >= _SMALLEST_ARRAY
        )
    return is_a(value, "PIL.Image", "Image") or is_a(value, "IPython.core.display", "Image")


def picture_of(value: Any, name: str, is_lazy: bool = False) -> Picture:
    """Only the header is checked. `name` is what the user called the value."""
    if isinstance(value, Path):
        data, name = _read(file := user_path(value)), str(value)
        return Picture(name, _digest(data), pixels.media_type(data, name), file if is_lazy else data)
    if isinstance(value, bytes | bytearray):
        data = bytes(value)
    elif is_a(value, "PIL.Image", "Image"):
        data = pixels.as_png(value, name)
    elif is_a(value, "IPython.core.display", "Image"):
        data = _data_of(value, name)
    elif (figure := figures.figure_of(value)) is not None:
        data = figures.as_png(figure, name)
    elif is_a(value, "numpy", "ndarray"):
        data = pixels.as_png(pixels.from_array(value, name), name)
    else:
        advice = "A string is always text, so for a file give Path(…)." if isinstance(value, str) else "Convert it."
        raise PromptError(
            f"{name} is a {type(value).__name__}, and a picture is a Path, bytes, a PIL or IPython image, "
            f"an array or a Matplotlib figure. {advice}"
        )
    return Picture(name, _digest(data), pixels.media_type(data, name), data)


def pictures_of(given: Any, name: str) -> list[Picture]:
    """Of a list, or of a single one."""
    is_several = isinstance(given, list | tuple) or is_a(given, "pandas", "Series")
    if is_several and figures.figure_of(given) is None:
        return [picture_of(each, f"{name}[{position}]") for position, each in enumerate(given)]
    return [picture_of(given, name)]


def from_data_url(url: object, name: str) -> Picture:
    header, _, encoded = url.partition(",") if isinstance(url, str) else ("", "", "")
    if not header.startswith("data:") or not header.endswith(";base64"):
        raise PromptError(f"{name} is no data: URL, and we never fetch an address. Pass the picture in images=.")
    try:
        return picture_of(base64.b64decode(encoded), name)
    except ValueError as error:
        raise PromptError(f"{name} is not in base64. Encode it again.") from error


def _data_of(image: Any, name: str) -> bytes:
    """Of an `IPython.display.Image`."""
    if image.data is None:
        raise PromptError(
            f"{name} holds only an address, and we never fetch one. Download the picture, and give a Path."
        )
    return base64.b64decode(image.data) if isinstance(image.data, str) else bytes(image.data)


def _read(file: Path) -> bytes:
    check_file(file)
    return file.read_bytes()


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
