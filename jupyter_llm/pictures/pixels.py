"""Decoding and encoding pictures, with Pillow."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from jupyter_llm.common.reporting import reporter
from jupyter_llm.errors import LLMError, PromptError, one_line

if TYPE_CHECKING:
    from PIL.Image import Image

MOST_PIXELS = 80_000_000
# Not all that Pillow knows, as for some it starts another program.
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP")


def check_size(width: int, height: int, name: str) -> None:
    if not 0 < width * height <= MOST_PIXELS:
        raise PromptError(f"{name} has {width:,} × {height:,} pixels, and the limit is {MOST_PIXELS:,}. Resize it.")


def media_type(data: bytes, name: str) -> str:
    with _opened(data, name) as image:
        kind, has_more = str(image.format).lower(), getattr(image, "is_animated", False)
    if kind == "mpo":  # A phone's JPEG, with a second, small copy.
        return "image/jpeg"
    if has_more:
        reporter().notice(f"{name} has several frames or pages, and only the first is read.")
    return f"image/{kind}"


def decode(data: bytes, name: str) -> "Image":
    with _opened(data, name) as image:
        return _as_seen(image)


def decode_pages(data: bytes, name: str) -> Iterator[tuple["Image", int]]:
    """Each page, with the number of pages. Only a TIFF has several: other kinds' frames are films or previews."""
    with _opened(data, name) as image:
        count = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
        for page in range(count):
            image.seek(page)
            check_size(*image.size, name)
            yield _as_seen(image), count


def as_png(image: "Image", name: str) -> bytes:
    check_size(*image.size, name)
    with _explaining(name):
        _as_seen(image).save(stream := io.BytesIO(), "PNG", compress_level=1)
    return stream.getvalue()


def from_array(array: Any, name: str) -> "Image":
    """As Matplotlib reads one: whole numbers run to 255, and fractions to 1."""
    from PIL import Image

    if array.ndim not in (2, 3) or array.shape[2:] not in ((), (1,), (3,), (4,)) or array.dtype.kind not in "buif":
        raise PromptError(
            f"{name} is an array of {array.dtype} in the shape {array.shape}. "
            "A picture's is of numbers, by height, width and then 1, 3 or 4 channels."
        )
    check_size(array.shape[1], array.shape[0], name)
    white = 65535 if array.dtype == "uint16" else 255 if array.dtype.kind in "ui" else 1
    if not (array.min() >= 0 and array.max() <= white):
        raise PromptError(f"{name} has values outside 0 to {white}. Scale them to that range.")
    scaled = array if white == 255 else (array.astype("float32") * (255 / white)).round()
    return Image.fromarray(scaled.astype("uint8").reshape(array.shape[:2] if array.shape[2:] == (1,) else array.shape))


def _as_seen(image: "Image") -> "Image":
    """Upright, with 8 bits, and on white where it is transparent."""
    import numpy as np
    from PIL import Image, ImageOps

    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Pillow would clip these to white. Few use their whole range.
        values = np.nan_to_num(np.asarray(image, np.float32)).clip(0)
        image = Image.fromarray((values * (255 / (values.max() or 1))).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


@contextmanager
def _opened(data: bytes, name: str) -> Iterator["Image"]:
    from PIL import Image

    with _explaining(name), Image.open(io.BytesIO(data), formats=_FORMATS) as image:
        check_size(*image.size, name)
        yield image


@contextmanager
def _explaining(name: str) -> Iterator[None]:
    from PIL import Image, UnidentifiedImageError

    try:
        with warnings.catch_warnings(action="ignore"):  # Of large sizes, and of faults in metadata.
            yield
    except LLMError:
        raise
    except Image.DecompressionBombError as error:
        raise PromptError(f"{name} has too many pixels, and the limit is {MOST_PIXELS:,}. Resize it.") from error
    except UnidentifiedImageError as error:
        raise PromptError(f"{name} is no picture of a kind that is read: {', '.join(_FORMATS)}. Convert it.") from error
    except Exception as error:  # A damaged file can make a decoder raise anything.
        raise PromptError(f"{name} is a damaged picture ({one_line(error, 100)}). Save it again.") from error
