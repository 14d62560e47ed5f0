"""Which words of a PDF page a person can see. Where there is a doubt, the page is drawn and its pixels decide."""

from collections import defaultdict
from functools import cached_property
from typing import TYPE_CHECKING, Any

from jupyter_llm.readers.colours import LEAST_CONTRAST, WHITE, are_alike
from jupyter_llm.readers.pages.drawing import Drawing, Shape
from jupyter_llm.readers.pages.geometry import Box, Frame, Word
from jupyter_llm.readers.pages.words import Style

if TYPE_CHECKING:
    from PIL.Image import Image

_SMALLEST_TYPE = 0.9
_BAND = 20
_WORDS_TRUSTED = 50
_MOST_PIXELS = 4_000_000


class View:
    def __init__(self, page: Any, frame: Frame, drawing: Drawing) -> None:
        self._page, self._edges, self._drawing = page, frame.page, drawing
        self._pictures = drawing.pictures
        self.has_text_layer = False
        self._scale = min(1.25, (_MOST_PIXELS / (frame.page.area or 1)) ** 0.5)
        self._band = max(_BAND, frame.page.height / 100)
        self._shapes_by_band: dict[int, list[Shape]] = defaultdict(list)
        for shape in drawing.shapes:
            box = shape.box.within(frame.page)
            for band in range(int(box.top // self._band), int(box.bottom // self._band) + 1):
                self._shapes_by_band[band].append(shape)

    def unseen(self, styled: list[tuple[Word, Style]]) -> set[Word]:
        unpainted = [word for word, style in styled if not style.is_painted or self._is_behind_picture(word, style)]
        layer = self._text_layer(unpainted, len(styled))
        unseen, self.has_text_layer = set(unpainted) - layer, bool(layer)
        judged, is_masked = set(unpainted), False
        for word, style in styled:
            if not self._is_on_page(word) or word.size < _SMALLEST_TYPE:
                unseen.add(word)
            elif word not in judged:
                # Punctuation has too little ink to judge by, so it shares the fate of the word before.
                if any(map(str.isalnum, word.text)):
                    is_masked = self._is_masked(word, style)
                if is_masked:
                    unseen.add(word)
        return unseen

    def is_paper(self, box: Box, words: list[Word]) -> bool:
        """Whether a picture is mostly of one light shade, with more ink than the words on it account for."""
        counts = self._pixels_of(box).convert("L").histogram()
        paper = max(range(128, 256), key=counts.__getitem__)
        typed = sum((word.right - word.left) * word.size for word in words if box.holds(*word.middle))
        has_ink = sum(counts[: paper - 40]) / self._scale**2 > 0.4 * typed
        return has_ink and sum(counts[paper - 30 : paper + 30]) > 0.55 * sum(counts)

    def _text_layer(self, unpainted: list[Word], total: int) -> set[Word]:
        """OCR programs put unseen words where a scan shows them. Others lie on blank paper."""
        is_nearly_all = len(unpainted) > 0.8 * total
        is_on_curves = is_nearly_all and self._drawing.curves > len(unpainted)
        layer = [word for word in unpainted if is_on_curves or any(box.holds(*word.middle) for box in self._pictures)]
        # Drawing a scan takes long, so a page of such words is taken on trust.
        is_trusted = is_nearly_all and len(layer) > _WORDS_TRUSTED
        return set(layer) if is_trusted or 2 * sum(map(self._is_blank, layer)) <= len(layer) else set()

    def _is_behind_picture(self, word: Word, style: Style) -> bool:
        shapes = self._shapes_at(word) if self._pictures else []
        return any(shape.colour is None and self._covers(shape, style) for shape in shapes)

    def _is_masked(self, word: Word, style: Style) -> bool:
        shapes = self._shapes_at(word)
        ground = shapes[-1].colour if shapes else WHITE
        if (shapes and self._covers(shapes[-1], style)) or are_alike(ground, style.colour):
            return self._is_blank(word)
        # Other scripts come out blank on a machine that lacks their fonts.
        is_doubtful = style.key in self._drawing.maskable or (ground is None and style.colour == WHITE)
        return is_doubtful and word.text.isascii() and self._is_blank(word)

    def _is_on_page(self, word: Word) -> bool:
        edges = self._edges
        return word.right > 0 and word.left < edges.right and 0 < word.baseline < edges.bottom + word.size / 2

    def _shapes_at(self, word: Word) -> list[Shape]:
        if not self._shapes_by_band:
            return []
        x, y = word.middle
        return [shape for shape in self._shapes_by_band.get(int(y // self._band), ()) if shape.box.holds(x, y)]

    def _covers(self, shape: Shape, style: Style) -> bool:
        return shape.order > self._drawing.text_orders.get(style.key, 0)

    def _is_blank(self, word: Word) -> bool:
        inset = min(0.15 * word.size, (word.right - word.left) / 8)
        box = Box(word.left + inset, word.baseline - 0.6 * word.size, word.right - inset, word.baseline)
        if (pixels := self._pixels_of(box)).width * pixels.height < 6:
            return False
        extremes: Any = pixels.getextrema()
        return all(lightest - darkest < LEAST_CONTRAST for darkest, lightest in extremes)

    def _pixels_of(self, box: Box) -> "Image":
        left, top, right, bottom = (round(edge * self._scale) for edge in box.within(self._edges))
        return self._image.crop((left, top, max(left, right), max(top, bottom)))

    @cached_property
    def _image(self) -> "Image":
        image: Image = self._page.render(self._scale, may_draw_forms=False, draw_annots=False).to_pil()
        return image
