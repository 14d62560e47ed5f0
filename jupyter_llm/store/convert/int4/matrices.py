"""A chat model's four-bit matrices, made in the order of its layers as a writer asks for them."""

from collections.abc import Iterator
from functools import cached_property
from importlib import resources

import numpy as np

from jupyter_llm.common import interrupts
from jupyter_llm.store.convert.architecture import Architecture
from jupyter_llm.store.convert.int4.activations import ForwardPass, Inputs
from jupyter_llm.store.convert.int4.rounding import Rounded, round_matrix
from jupyter_llm.store.convert.weights import Weights, precision_of
from jupyter_llm.store.formats.tokenizer_files import TokenizerFiles

# An update of so many typical states is one of the massive ones by which a first token draws attention.
_MASSIVE = 5
# This keeps the file within a tenth of its size with none.
_MOST_SPARED = 1 / 8
_PROBE_TOKENS = 4
_LONGEST_PASSAGE = 384


class Int4Matrices:
    """It rounds nothing until a matrix is asked for, and keeps each only until it is taken."""

    def __init__(self, weights: Weights, model: Architecture) -> None:
        self._weights, self._model = weights, model
        self._ready: dict[str, Rounded] = {}

    def precision_of(self, name: str, precision: str) -> str:
        """That of one tensor in a model of the given precision."""
        usual = precision_of(name, self._weights.shapes[name], precision)
        return "int8" if usual == "int4" and name.startswith(self._spared) else usual

    def take(self, name: str, rows: range | None = None) -> Rounded:
        while name not in self._ready:
            self._ready |= self._round(next(self._inputs))
        part = slice(rows.start, rows.stop) if rows else slice(None)
        rounded = Rounded(self._ready[name].codes[part], self._ready[name].scales[part])
        if rows is None or rows.stop == len(self._ready[name].codes):
            del self._ready[name]
        self._weights.advance(rounded.codes.size)
        return rounded

    @cached_property
    def _passages(self) -> list[list[int]]:
        """Token ids of the short text on which activations are measured: prose, chat, code, tables and languages."""
        files, model = TokenizerFiles(self._weights.folder), self._model
        text = resources.files(__package__).joinpath("calibration.txt").read_text(encoding="utf-8")
        # No passage outgrows the model's window, so plain causal attention is right for all.
        longest = min(_LONGEST_PASSAGE, model.gemma.window if model.gemma else model.window or model.context)
        start, end = files.named_id("bos_token"), files.named_id("eos_token")
        passages = []
        for index, passage in enumerate(text.split("\n---\n")):
            # A chat may have a start token where plain text has none, and a first token's activations are unusual.
            first = start if files.adds_bos or index % 2 else None
            ids = [first, *files.tokenizer.encode(passage, add_special_tokens=False).ids, end]
            passages.append([id_ for id_ in ids if id_ is not None and id_ < model.vocabulary][:longest])
        return passages

    @cached_property
    def _spared(self) -> tuple[str, ...]:
        """The feed-forward networks that write or erase massive values. In SmolLM2-1.7B two cause most of the loss."""
        probe = ForwardPass(self._weights, self._model, [passage[:_PROBE_TOKENS] for passage in self._passages])
        for _ in probe.inputs():
            interrupts.check()
        blocks = [f"blk.{layer}.ffn_" for layer in range(self._model.layers)]
        sizes = {block: probe.largest_updates[f"{block}down.weight"] for block in blocks}
        massive = sorted((block for block in blocks if sizes[block] > _MASSIVE), key=sizes.__getitem__, reverse=True)
        return tuple(massive[: int(_MOST_SPARED * len(blocks))])

    @cached_property
    def _inputs(self) -> Iterator[Inputs]:
        return ForwardPass(self._weights, self._model, self._passages).inputs()

    def _round(self, inputs: Inputs) -> dict[str, Rounded]:
        shapes = self._weights.shapes
        names = [name for name in inputs.matrices if self.precision_of(name, "int4") == "int4"]
        if not names:
            return {}
        codes, scales = round_matrix(np.concatenate([self._weights.read(name) for name in names]), inputs.values)
        starts = np.cumsum([shapes[name][0] for name in names])[:-1]
        return dict(zip(names, map(Rounded, np.split(codes, starts), np.split(scales, starts)), strict=True))
