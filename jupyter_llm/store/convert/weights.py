"""A checkpoint's tensors under one set of names (GGUF's), checked against its architecture."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from jupyter_llm.common.reporting import Advance
from jupyter_llm.errors import ModelError
from jupyter_llm.store.convert.architecture import Architecture
from jupyter_llm.store.convert.bert import ENCODER_FAMILIES, Bert, Place
from jupyter_llm.store.convert.checkpoint import Checkpoint
from jupyter_llm.store.convert.peft import PeftAdapter

BLOCK = 32
"""Weights that share a scale, in both formats."""
# Small slabs bound the memory, and keep an interrupt from waiting on one large tensor.
_SLAB = 1 << 20
# Constants that are computed again, a tied output matrix, and Gemma's vision model.
_UNNEEDED = re.compile(
    r"\.inv_freq$|\.position_ids$|lm_head\.weight$|^(model\.)?(vision_tower|multi_modal_projector)\."
)
_TRAINING_HEADS = re.compile(r"^(\w+\.)?pooler\.|^cls\.|^lm_head\.|^vocab_(transform|layer_norm|projector)\.")


class Weights:
    def __init__(
        self, checkpoint: Checkpoint, architecture: Architecture | Bert, advance: Advance, peft: PeftAdapter | None
    ) -> None:
        self.folder = checkpoint.folder
        self._checkpoint = checkpoint
        self.advance = advance
        if isinstance(architecture, Bert):
            self._places = architecture.places(checkpoint.shapes)
        else:
            self._places = {
                name: (architecture.stored_name(tensor, checkpoint.shapes), shape)
                for name, (tensor, shape) in _places(architecture).items()
            }
            if architecture.vision:
                self._places |= architecture.vision.places()
        self._peft = peft
        self._check(checkpoint.shapes, architecture.family)
        if peft is not None:
            peft.check(dict(self._places.values()))
        self.shapes = {name: shape for name, (_, shape) in self._places.items()}

    def slabs(self, name: str, multiple: int = 1, rows: range | None = None) -> Iterator[NDArray[np.float32]]:
        """A tensor, or some of its rows, in slabs whose numbers of rows `multiple` divides."""
        shape = self.shapes[name]
        rows = rows or range(shape[0])
        step = len(rows) if len(shape) == 1 else max(1, _SLAB // shape[1] // multiple) * multiple
        for start in rows[::step]:
            slab = self.read(name, range(start, min(start + step, rows.stop)))
            yield slab
            self.advance(slab.size)

    def stacked(self, names: Iterable[str], rows: range | None = None) -> Iterator[NDArray[np.float32]]:
        """The slabs of several tensors, one tensor after another."""
        for name in names:
            yield from self.slabs(name, rows=rows)

    def read(self, name: str, rows: range | None = None) -> NDArray[np.float32]:
        """A tensor, or some of its rows, at once. It does not count as progress."""
        tensor, shape = self._places[name]
        rows = rows or range(shape[0])
        values = self._checkpoint.rows(tensor, rows.start, rows.stop)
        change = self._peft.change(tensor, rows.start, rows.stop) if self._peft else None
        return values if change is None else values + change

    def _check(self, stored: dict[str, tuple[int, ...]], family: str) -> None:
        for tensor, shape in self._places.values():
            if stored.get(tensor) != shape:
                found = f"has the shape {stored[tensor]}" if tensor in stored else "is missing"
                raise ModelError(
                    f"In {self.folder}, {tensor} {found}, but config.json asks for {shape}. "
                    "Copy or fetch the whole checkpoint again."
                )
        used = {tensor for tensor, _ in self._places.values()}
        if family in ENCODER_FAMILIES:
            used.update(filter(_TRAINING_HEADS.search, stored))
        if unknown := [name for name in stored if name not in used and not _UNNEEDED.search(name)]:
            raise ModelError(
                f"{self.folder} has {unknown[0]}, which the {family} architecture does not use. "
                "Load a GGUF copy of the model instead."
            )


def _places(model: Architecture) -> dict[str, Place]:
    width, queries, keys = model.width, model.heads * model.head_size, model.kv_heads * model.head_size
    in_layer: dict[str, Place] = {
        "attn_norm.weight": ("input_layernorm.weight", (width,)),
        "attn_q.weight": ("self_attn.q_proj.weight", (queries, width)),
        "attn_k.weight": ("self_attn.k_proj.weight", (keys, width)),
        "attn_v.weight": ("self_attn.v_proj.weight", (keys, width)),
        "attn_output.weight": ("self_attn.o_proj.weight", (width, queries)),
        "ffn_norm.weight": ("post_attention_layernorm.weight", (width,)),
        "ffn_gate.weight": ("mlp.gate_proj.weight", (model.mlp_width, width)),
        "ffn_up.weight": ("mlp.up_proj.weight", (model.mlp_width, width)),
        "ffn_down.weight": ("mlp.down_proj.weight", (width, model.mlp_width)),
    }
    if model.family == "phi3":  # It stores these stacked, and so does GGUF.
        for name in ("attn_q", "attn_k", "attn_v", "ffn_gate"):
            del in_layer[f"{name}.weight"]
        in_layer["attn_qkv.weight"] = "self_attn.qkv_proj.weight", (queries + 2 * keys, width)
        in_layer["ffn_up.weight"] = "mlp.gate_up_proj.weight", (2 * model.mlp_width, width)
    if model.gemma:  # It has a norm on each side of attention, and of the feed-forward network.
        in_layer["post_attention_norm.weight"] = in_layer["ffn_norm.weight"]
        in_layer["ffn_norm.weight"] = "pre_feedforward_layernorm.weight", (width,)
        in_layer["post_ffw_norm.weight"] = "post_feedforward_layernorm.weight", (width,)
    for part, rows in {"q": queries, "k": keys, "v": keys}.items():
        if model.has_qkv_bias:
            in_layer[f"attn_{part}.bias"] = f"self_attn.{part}_proj.bias", (rows,)
        if model.has_qk_norm and part != "v":
            in_layer[f"attn_{part}_norm.weight"] = f"self_attn.{part}_norm.weight", (model.head_size,)
    places: dict[str, Place] = {"token_embd.weight": ("model.embed_tokens.weight", (model.vocabulary, width))}
    for layer in range(model.layers):
        for name, (tensor, shape) in in_layer.items():
            places[f"blk.{layer}.{name}"] = f"model.layers.{layer}.{tensor}", shape
    places["output_norm.weight"] = "model.norm.weight", (width,)
    if not model.tied:
        places["output.weight"] = "lm_head.weight", (model.vocabulary, width)
    return places


def precision_of(name: str, shape: tuple[int, ...], precision: str) -> str:
    """The precision of one tensor in a model of the given precision."""
    if len(shape) == 1:
        return "f32"
    if precision in ("int4", "int8") and shape[1] % BLOCK:
        return "f16"
    # The vocabulary's matrices lose the most at four bits.
    return "int8" if precision == "int4" and name in ("token_embd.weight", "output.weight") else precision
