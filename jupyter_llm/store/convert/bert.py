"""A checkpoint of BERT or one of its kin: its `config.json`, and its tensors under GGUF's names."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from jupyter_llm.store.convert.sizes import size_in
from jupyter_llm.store.formats.heads import Head, head_of_checkpoint
from jupyter_llm.store.formats.recipe import first_position

ENCODER_FAMILIES = ("bert", "roberta", "xlm-roberta", "camembert", "mpnet", "distilbert")
DISTANCE_BUCKETS = 32
"""MPNet sorts the distances between tokens into this many buckets, each with an attention bias."""
Place = tuple[str, tuple[int, ...]]
"""A tensor's name in the checkpoint, and its shape."""

# Each part of a layer, by our name, as BERT, MPNet and DistilBERT spell it.
_LAYER_PARTS = {
    "attn_q": ("attention.self.query", "attention.attn.q", "attention.q_lin"),
    "attn_k": ("attention.self.key", "attention.attn.k", "attention.k_lin"),
    "attn_v": ("attention.self.value", "attention.attn.v", "attention.v_lin"),
    "attn_output": ("attention.output.dense", "attention.attn.o", "attention.out_lin"),
    "attn_output_norm": ("attention.output.LayerNorm", "attention.LayerNorm", "sa_layer_norm"),
    "ffn_up": ("intermediate.dense", "intermediate.dense", "ffn.lin1"),
    "ffn_down": ("output.dense", "output.dense", "ffn.lin2"),
    "layer_output_norm": ("output.LayerNorm", "output.LayerNorm", "output_layer_norm"),
}
_DISTILBERT_KEYS = {
    "dim": "hidden_size",
    "hidden_dim": "intermediate_size",
    "n_layers": "num_hidden_layers",
    "n_heads": "num_attention_heads",
    "activation": "hidden_act",
}


@dataclass(frozen=True)
class Bert:
    family: str
    layers: int
    width: int
    mlp_width: int
    heads: int
    """The number of attention heads."""
    vocabulary: int
    positions: int
    """The rows of the position table. A text uses those from `first_position` on."""
    first_position: int
    token_types: int
    norm_epsilon: float
    head: Head

    @property
    def parameters(self) -> int:
        return sum(math.prod(shape) for _, shape in self.places(()).values())

    def places(self, stored: Collection[str]) -> dict[str, Place]:
        """The `stored` names show the spelling: some checkpoints have a prefix, and early ones say gamma and beta."""
        prefix = f"{self.family}." if self.family in ("bert", "mpnet", "distilbert") else "roberta."
        if not any(name.startswith(prefix) for name in stored):
            prefix = ""
        gain, shift = ("gamma", "beta") if any(name.endswith(".gamma") for name in stored) else ("weight", "bias")
        width, places = self.width, {}

        def add(ours: str, theirs: str, *shape: int) -> None:
            weight, bias = (gain, shift) if len(shape) == 1 else ("weight", "bias")
            places[f"{ours}.weight"] = f"{prefix}{theirs}.{weight}", shape
            if not theirs.endswith("_embeddings"):
                places[f"{ours}.bias"] = f"{prefix}{theirs}.{bias}", shape[:1]

        add("token_embd", "embeddings.word_embeddings", self.vocabulary, width)
        add("position_embd", "embeddings.position_embeddings", self.positions, width)
        if self.family == "mpnet":
            places["attn_rel_b.weight"] = (
                f"{prefix}encoder.relative_attention_bias.weight",
                (DISTANCE_BUCKETS, self.heads),
            )
        elif self.family != "distilbert":
            add("token_types", "embeddings.token_type_embeddings", self.token_types, width)
        add("token_embd_norm", "embeddings.LayerNorm", width)
        spelling = {"mpnet": 1, "distilbert": 2}.get(self.family, 0)
        stack = "transformer" if self.family == "distilbert" else "encoder"
        shapes = {"ffn_up": (self.mlp_width, width), "ffn_down": (width, self.mlp_width)}
        for layer in range(self.layers):
            for part, names in _LAYER_PARTS.items():
                shape = (width,) if part.endswith("_norm") else shapes.get(part, (width, width))
                add(f"blk.{layer}.{part}", f"{stack}.layer.{layer}.{names[spelling]}", *shape)
        inputs = width
        for dense in self.head.layers(self.family, width):
            theirs = dense.checkpoint_name if prefix else dense.checkpoint_name.removeprefix(f"{self.family}.")
            places[f"{dense.name}.weight"] = f"{theirs}.weight", (dense.size, inputs)
            places[f"{dense.name}.bias"] = f"{theirs}.bias", (dense.size,)
            inputs = dense.size
        return places


def read_bert(config: dict[str, Any]) -> Bert:
    if config["model_type"] == "distilbert":
        config = {_DISTILBERT_KEYS.get(key, key): value for key, value in config.items()}
    if config.get("hidden_act", "gelu") != "gelu":
        raise NotImplementedError(f"the {config['hidden_act']} activation")
    if config.get("position_embedding_type", "absolute") != "absolute":
        raise NotImplementedError(f"{config['position_embedding_type']} positions")
    for key in ("is_decoder", "quantization_config", "auto_map"):
        if config.get(key):
            raise NotImplementedError(key)
    if size_in(config, "hidden_size") % size_in(config, "num_attention_heads"):
        raise ValueError("the number of heads")
    if config.get("relative_attention_num_buckets", DISTANCE_BUCKETS) != DISTANCE_BUCKETS:
        raise NotImplementedError(f"{config['relative_attention_num_buckets']} buckets of distances")
    positions, first = size_in(config, "max_position_embeddings", 512), first_position(config)
    if not 0 <= first < positions:
        raise ValueError("pad_token_id")
    return Bert(
        family=config["model_type"],
        layers=size_in(config, "num_hidden_layers"),
        width=size_in(config, "hidden_size"),
        mlp_width=size_in(config, "intermediate_size"),
        heads=size_in(config, "num_attention_heads"),
        vocabulary=size_in(config, "vocab_size"),
        positions=positions,
        first_position=first,
        token_types=size_in(config, "type_vocab_size", 2),
        norm_epsilon=float(config.get("layer_norm_eps", 1e-12)),
        head=head_of_checkpoint(config).from_config(config),
    )
