"""What a PDF page draws besides text: rules, filled shapes and pictures."""

import math
from collections.abc import Iterator
from ctypes import c_float, c_int, c_uint
from itertools import pairwise
from typing import Any, NamedTuple

import pypdfium2
import pypdfium2.raw as pdfium

from jupyter_llm.readers.pages.geometry import Box, Frame, around

_THICKEST_RULE = 3
_SHORTEST_RULE = 4
# A longer path is a map or a plot.
_MOST_SEGMENTS = 5000


class Shape(NamedTuple):
    box: Box
    order: int
    colour: tuple[int, ...] | None
    """None for a picture."""


class Drawing:
    def __init__(self, page: Any, frame: Frame) -> None:
        self.rules: list[Box] = []
        self.shapes: list[Shape] = []
        self.curves = 0
        self.text_orders: dict[bytes, int] = {}
        """When each text object is drawn, by its key."""
        self.maskable: set[bytes] = set()
        """The text objects that may be in a layer that is off, or in a cropped figure."""
        self._frame, self._order = frame, 0
        for index in range(pdfium.FPDFPage_CountObjects(page)):
            self._add(pdfium.FPDFPage_GetObject(page.raw, index), pypdfium2.PdfMatrix(), is_nested=False)

    @property
    def pictures(self) -> list[Box]:
        return [shape.box.within(self._frame.page) for shape in self.shapes if shape.colour is None]

    def _add(self, item: Any, outer: Any, is_nested: bool) -> None:
        self._order += 1
        kind = pdfium.FPDFPageObj_GetType(item)
        if kind == pdfium.FPDF_PAGEOBJ_TEXT:
            self.text_orders[bytes(item)] = self._order
            # A tagged file's marks have identifiers, and a layer's have none.
            marks = pdfium.FPDFPageObj_CountMarks(item)
            if is_nested or (marks and marks > (pdfium.FPDFPageObj_GetMarkedContentID(item) >= 0)):
                self.maskable.add(bytes(item))
            return
        pdfium.FPDFPageObj_GetMatrix(item, own := pdfium.FS_MATRIX())
        matrix = pypdfium2.PdfMatrix.from_raw(own).multiply(outer)
        if kind == pdfium.FPDF_PAGEOBJ_FORM:
            for index in range(pdfium.FPDFFormObj_CountObjects(item)):
                self._add(pdfium.FPDFFormObj_GetObject(item, index), matrix, is_nested=True)
        elif kind == pdfium.FPDF_PAGEOBJ_IMAGE:
            box = self._frame.box(*matrix.on_rect(0, 0, 1, 1))
            self._add_area(box, None)
        elif kind == pdfium.FPDF_PAGEOBJ_PATH and pdfium.FPDFPath_CountSegments(item) <= _MOST_SEGMENTS:
            self._add_path(item, matrix)

    def _add_path(self, path: Any, matrix: Any) -> None:
        is_filled, is_stroked, colour = c_int(), c_int(), [c_uint() for _ in range(4)]
        pdfium.FPDFPath_GetDrawMode(path, is_filled, is_stroked)
        pdfium.FPDFPageObj_GetFillColor(path, *colour)
        pdfium.FPDFPageObj_GetStrokeWidth(path, width := c_float())
        is_thin = width.value * math.hypot(matrix.a, matrix.b) <= _THICKEST_RULE
        for points, is_curved in self._outlines(path, matrix):
            self.curves += is_curved
            if is_filled:
                self._add_area(around(points), tuple(each.value for each in colour[:3]), is_curved)
            if is_stroked and is_thin:
                sides = map(around, pairwise(points))
                self.rules += [side for side in sides if min(side.width, side.height) < 0.5 and _is_rule(side)]

    def _add_area(self, box: Box, colour: tuple[int, ...] | None, is_curved: bool = False) -> None:
        if min(box.width, box.height) > _THICKEST_RULE:
            self.shapes.append(Shape(box, self._order, colour))
        elif _is_rule(box) and not is_curved:
            self.rules.append(box)

    def _outlines(self, path: Any, matrix: Any) -> Iterator[tuple[list[tuple[float, float]], bool]]:
        """The points of each part of a path, and whether it has a curve."""
        points: list[tuple[float, float]] = []
        x, y, is_curved = c_float(), c_float(), False
        for index in range(pdfium.FPDFPath_CountSegments(path)):
            segment = pdfium.FPDFPath_GetPathSegment(path, index)
            kind = pdfium.FPDFPathSegment_GetType(segment)
            if kind == pdfium.FPDF_SEGMENT_MOVETO and points:
                yield points, is_curved
                points, is_curved = [], False
            pdfium.FPDFPathSegment_GetPoint(segment, x, y)
            points.append(self._frame.point(*matrix.on_point(x.value, y.value)))
            is_curved |= kind == pdfium.FPDF_SEGMENT_BEZIERTO
        if points:
            yield points, is_curved


def _is_rule(box: Box) -> bool:
    return max(box.width, box.height) >= _SHORTEST_RULE
