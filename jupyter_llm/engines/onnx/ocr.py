"""Finding and reading the lines of text in a picture, with the models in RapidOCR's wheel."""

import math
from functools import cache
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import numpy as np
import rapidocr
from numpy.typing import NDArray
from PIL import Image

from jupyter_llm.common.machine import usable_cores
from jupyter_llm.engines.onnx import sessions  # noqa: F401  It turns ONNX Runtime's telemetry off.

Corners = NDArray[np.float32]
"""Of a line, clockwise from its top left."""

# Lines are found in a smaller copy, and read from the picture itself.
_PIXELS_SEARCHED = 1_500_000
_LONGEST_SIDE = 6000
_MARGIN = 32
_FAINTEST_INK = 25
_LEAST_CONFIDENCE = 0.5
_SURELY_UPRIGHT = 0.95


class TextLine(NamedTuple):
    text: str
    x: float
    y: float
    """Its middle, in pixels, once the picture is upright."""
    width: float
    height: float
    slant: float
    """In radians, clockwise."""


def read_lines(image: Image.Image) -> list[TextLine]:
    """The picture may lie on its side, or upside down."""
    boxes = _find(image)
    if sum(height - width for width, height in map(_size, boxes)) > 0:
        boxes = _find(image := image.transpose(Image.Transpose.ROTATE_90))
    if boxes and _is_upside_down(image, boxes):
        boxes = _find(image := image.transpose(Image.Transpose.ROTATE_180))
    lines = []
    for box in boxes:
        text, confidence = _read(_cut_out(image, box))
        if text and confidence >= _LEAST_CONFIDENCE:
            (x, y), (across, down) = box.mean(axis=0).tolist(), box[1] - box[0]
            lines.append(TextLine(text, x, y, *_size(box), math.atan2(down, across)))
    return lines


@cache
def _engine() -> Any:
    """RapidOCR downloads any model that it is not given the path of."""
    models = Path(rapidocr.__file__).with_name("models")
    settings = {
        "Det.model_path": str(models / "PP-OCRv6_det_small.onnx"),
        "Rec.model_path": str(models / "PP-OCRv6_rec_small.onnx"),
        "Det.limit_side_len": 32,
        "Det.max_candidates": 5000,
        "Global.use_cls": False,
        "Global.max_side_len": _LONGEST_SIDE,
        "Global.log_level": "critical",
        "EngineConfig.onnxruntime.intra_op_num_threads": usable_cores(),
    }
    return rapidocr.RapidOCR(params=settings)


def _find(image: Image.Image) -> list[Corners]:
    """Blank bands are cut out first, as the model overlooks a small line on a page that is mostly empty."""
    scale = min(2, (_PIXELS_SEARCHED / image.width / image.height) ** 0.5, _LONGEST_SIDE / max(image.size))
    width, height = (max(_MARGIN, round(side * scale)) for side in image.size)
    pixels = np.asarray(image.resize((width, height)))
    has_ink = np.ptp(pixels, axis=1).max(axis=1) > _FAINTEST_INK
    rows = np.flatnonzero(np.convolve(has_ink, np.ones(2 * _MARGIN + 1))[_MARGIN:-_MARGIN])
    boxes = _engine()(Image.fromarray(pixels[rows]), use_det=True, use_rec=False).boxes if rows.size else None
    if boxes is None:
        return []
    middles = boxes[:, :, 1].mean(axis=1).astype(int).clip(0, rows.size - 1)
    boxes[:, :, 1] += (rows[middles] - middles)[:, None]
    return list((boxes * np.divide(image.size, (width, height))).astype(np.float32))


def _is_upside_down(image: Image.Image, boxes: list[Corners]) -> bool:
    longest = [_cut_out(image, box) for box in sorted(boxes, key=lambda box: -_size(box)[0])[:3]]
    confidence = mean(_read(line)[1] for line in longest)
    return confidence < _SURELY_UPRIGHT and confidence < mean(_read(line.rotate(180))[1] for line in longest)


def _size(box: Corners) -> tuple[float, float]:
    return math.dist(box[0], box[1]), math.dist(box[0], box[3])


def _cut_out(image: Image.Image, box: Corners) -> Image.Image:
    width, height = (max(1, round(side)) for side in _size(box))
    corners = box[[0, 3, 2, 1]].ravel().tolist()
    line = image.transform((width, height), Image.Transform.QUAD, corners, Image.Resampling.BICUBIC, fillcolor="white")
    return line.transpose(Image.Transpose.ROTATE_270) if height > 3 * width else line


def _read(line: Image.Image) -> tuple[str, float]:
    found = _engine().recognize_txt([np.asarray(line)[:, :, ::-1]])
    return found.txts[0].strip(), float(found.scores[0])
