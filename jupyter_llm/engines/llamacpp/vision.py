"""Pictures for a GGUF model that has an `mmproj` file. That is fetched and opened only when a picture comes."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
from numpy.typing import NDArray

from jupyter_llm.common.hashes import WeightFile
from jupyter_llm.engines.llamacpp.handles import Handles
from jupyter_llm.engines.llamacpp.projector import Chunk, Projector
from jupyter_llm.engines.vision import PictureToken, Tile, Vision
from jupyter_llm.engines.vocabulary import Vocabulary
from jupyter_llm.errors import PromptError
from jupyter_llm.pictures.picture import Picture
from jupyter_llm.settings.declared import LoadOptions

_USUAL_PLACEHOLDERS = ("<image>", "<|image_pad|>", "<|image|>", "<start_of_image>", "[IMG]")
# mtmd can scale the short side of a thinner picture to nothing, and then aborts.
_THINNEST = 100


class ProjectedTile(Tile):
    def __init__(self, key: str, encode: Callable[[], NDArray[np.float32]], projector: Projector, chunk: Chunk) -> None:
        super().__init__(key, encode)
        self.projector, self.chunk = projector, chunk


class ProjectedVision(Vision):
    def __init__(
        self,
        placeholder: str,
        vocabulary: Vocabulary,
        fetch: Callable[[], Path],
        handles: Handles,
        options: LoadOptions,
    ) -> None:
        super().__init__(placeholder, vocabulary)
        self._fetch, self._handles, self._options = fetch, handles, options
        self._cutter: _Cutter | None = None

    @property
    def is_open(self) -> bool:
        """Until then, no slot holds a picture."""
        return self._cutter is not None

    def _lay_out(self, picture: Picture) -> list[int]:
        self._cutter = cutter = self._cutter or _Cutter(self._fetch(), self._handles, self._options)
        self.weights = [cutter.weights]
        picture, tokens = picture.in_memory(), list[int]()
        for index, chunk in enumerate(cutter.chunks_of(picture)):
            if chunk.is_text:
                tokens += chunk.text_tokens()
                continue
            key, encode = f"{picture.digest} {cutter.identity} {index}", partial(cutter.encode, picture, index)
            tile = ProjectedTile(key, encode, cutter.projector, chunk.without_pixels())
            tokens += [PictureToken(self.placeholder_id, tile, row) for row in range(chunk.n_tokens)]
        return tokens


class _Cutter:
    """A picture's chunks take up to 50 MB, and many rows may wait, so only the last picture's are kept."""

    def __init__(self, file: Path, handles: Handles, options: LoadOptions) -> None:
        self.projector, self._edge = Projector(file, handles, options), options.picture_size
        self.weights = WeightFile(file)
        self.identity = f"{self.weights.samples} {self._edge}"
        self._last: tuple[str, list[Chunk]] = "", []

    def chunks_of(self, picture: Picture) -> list[Chunk]:
        digest, chunks = self._last
        if digest != picture.digest:
            image = picture.pixels()
            if max(image.size) > _THINNEST * min(image.size):
                raise PromptError(f"{picture.name} is over {_THINNEST} times as long as it is wide. Cut it in parts.")
            if self._edge:
                image.thumbnail((self._edge, self._edge))
            chunks = self.projector.cut(image, picture.name)
            self._last = picture.digest, chunks
        return chunks

    def encode(self, picture: Picture, index: int) -> NDArray[np.float32]:
        return self.projector.encode(self.chunks_of(picture)[index])


def placeholder_in(vocabulary: Vocabulary) -> str | None:
    """mtmd has no token for a picture. Any control token will do that no prompt holds for another reason."""
    controls = [text for text, is_control in vocabulary.added.items() if is_control]
    usual = (text for text in _USUAL_PLACEHOLDERS if text in controls)
    taken, template = {vocabulary.bos_id, *vocabulary.end_ids}, vocabulary.chat_template or ""
    spare = (text for text in controls if text not in template and vocabulary.encode(text)[-1] not in taken)
    return next(itertools.chain(usual, spare), None)


def tile_ended_by(token: int) -> ProjectedTile | None:
    """A tile's tokens may have to be prefilled in one step, so they all enter the cache with the last."""
    if not isinstance(token, PictureToken):
        return None
    tile = cast(ProjectedTile, token.tile)
    return tile if token.row == tile.chunk.n_tokens - 1 else None


def positions_after(tokens: Iterable[int]) -> Sequence[int]:
    """The cache's next position after none of the tokens, after one, and so on."""
    # This runs for each row of each step, so a text token costs no call of ours.
    steps = [_positions_in(token) if type(token) is PictureToken else 1 for token in tokens]
    return list(itertools.accumulate(steps, initial=0))


def _positions_in(token: PictureToken) -> int:
    return tile.chunk.n_positions if (tile := tile_ended_by(token)) else 0
