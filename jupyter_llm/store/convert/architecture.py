"""A checkpoint's `config.json`, reduced to what both writers need."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from jupyter_llm.errors import ModelError, one_line
from jupyter_llm.store.convert.bert import ENCODER_FAMILIES, Bert, read_bert
from jupyter_llm.store.convert.gemma import Gemma, read_gemma, text_config
from jupyter_llm.store.convert.rope import Rope, read_rope
from jupyter_llm.store.convert.sizes import size_in
from jupyter_llm.store.convert.vision import VISION_FAMILIES, VisionTower, read_vision_tower
from jupyter_llm.store.formats.heads import Embedding, head_of_checkpoint

FAMILIES = ("llama", "mistral", "qwen2", "qwen3", "phi3", "gemma3", "smollm3")
# Our ONNX graph has one kind of layer, and llama.cpp has no MPNet.
_ONLY_ENGINE = {
    "gemma3": "llamacpp",
    "gemma3_text": "llamacpp",
    "smollm3": "llamacpp",
    "mpnet": "onnx",
    "distilbert": "onnx",
}
_SMOLLM3_DEFAULTS = {"tie_word_embeddings": True, "rope_theta": 2_000_000, "no_rope_layer_interval": 4}


@dataclass(frozen=True)
class Architecture:
    family: str
    layers: int
    width: int
    mlp_width: int
    heads: int
    kv_heads: int
    head_size: int
    vocabulary: int
    context: int
    norm_epsilon: float
    rope: Rope
    window: int | None
    """How far back attention reaches, where that is less than the context."""
    tied: bool
    """Whether the output matrix is the embedding matrix."""
    eos_ids: object
    gemma: Gemma | None = None
    vision: VisionTower | None = None

    @property
    def has_qkv_bias(self) -> bool:
        return self.family == "qwen2"

    @property
    def has_qk_norm(self) -> bool:
        return self.family in ("qwen3", "gemma3")

    @property
    def parameters(self) -> int:
        attention = 2 * (self.heads + self.kv_heads) * self.head_size
        layer = (attention + 3 * self.mlp_width + 2) * self.width
        if self.has_qkv_bias:
            layer += (self.heads + 2 * self.kv_heads) * self.head_size
        if self.has_qk_norm:
            layer += 2 * self.head_size
        if self.gemma:
            layer += 2 * self.width
        tower = self.vision.parameters if self.vision else 0
        return tower + self.layers * layer + (self.vocabulary * (1 if self.tied else 2) + 1) * self.width

    def stored_name(self, tensor: str, stored: Collection[str]) -> str:
        """What a checkpoint calls a tensor, if it keeps the text model beside a vision one."""
        if self.vision:
            return tensor.replace("model.", "model.text_model.", 1)
        spellings = (f"language_model.{tensor}", tensor.replace("model.", "model.language_model.", 1))
        return next((name for name in spellings if self.gemma and name in stored), tensor)


def only_engine(config: dict[str, Any]) -> str | None:
    """None if the checkpoint converts for both engines, or for neither."""
    if config.get("model_type") in ENCODER_FAMILIES and head_of_checkpoint(config) is not Embedding:
        return "onnx"
    return _ONLY_ENGINE.get(str(config.get("model_type")))


def read_architecture(config: dict[str, Any], name: str) -> Architecture | Bert:
    """Refuses whatever a writer would get wrong, before any weights are fetched."""
    try:
        if config.get("model_type") in ENCODER_FAMILIES:
            return read_bert(config)
        if config.get("model_type") in VISION_FAMILIES:
            is_tied = config.get("tie_word_embeddings", False)
            text = _architecture({"model_type": "llama", **config["text_config"], "tie_word_embeddings": is_tied})
            return replace(text, vision=read_vision_tower(config, text.width))
        if config.get("model_type") in ("gemma3", "gemma3_text"):
            return _architecture(text_config(config))
        return _architecture(_smollm3_config(config) if config.get("model_type") == "smollm3" else config)
    except NotImplementedError as error:
        raise ModelError(
            f"{name} has {error}, which cannot be converted. Load a GGUF copy of the model instead."
        ) from error
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise ModelError(
            f"The config.json of {name} has a missing or wrong value ({one_line(error)}). Fetch it again."
        ) from error


def _smollm3_config(config: dict[str, Any]) -> dict[str, Any]:
    """llama.cpp leaves RoPE out of every fourth layer, whatever a file says."""
    config = _SMOLLM3_DEFAULTS | config
    layers = range(1, size_in(config, "num_hidden_layers") + 1)
    has_rope = config.get("no_rope_layers") or [layer % config["no_rope_layer_interval"] for layer in layers]
    if any(bool(has_rope[layer - 1]) != bool(layer % 4) for layer in layers):
        raise NotImplementedError("no_rope_layers other than every fourth")
    if "sliding_attention" in (config.get("layer_types") or ()):
        raise NotImplementedError("sliding layers")
    return config


def _architecture(config: dict[str, Any]) -> Architecture:
    size = partial(size_in, config)
    family = config.get("model_type")
    if family not in FAMILIES:
        known = ", ".join((*FAMILIES, *ENCODER_FAMILIES, *VISION_FAMILIES))
        raise NotImplementedError(f"the {family} architecture (not {known})")
    for key in ("attention_bias", "mlp_bias", "quantization_config", "use_sliding_window"):
        if config.get(key):
            raise NotImplementedError(key)
    if family != "gemma3" and config.get("hidden_act", "silu") != "silu":
        raise NotImplementedError(f"the {config['hidden_act']} activation")
    heads = size("num_attention_heads")
    head_size = size("head_dim", size("hidden_size") // heads)
    context = size("max_position_embeddings", 2048)
    window = size("sliding_window", context) if family in ("mistral", "phi3") else context
    if heads % size("num_key_value_heads", heads) or head_size % 2:
        raise ValueError("the numbers and size of heads")
    return Architecture(
        family=family,
        layers=size("num_hidden_layers"),
        width=size("hidden_size"),
        mlp_width=size("intermediate_size"),
        heads=heads,
        kv_heads=size("num_key_value_heads", heads),
        head_size=head_size,
        vocabulary=size("vocab_size"),
        context=context,
        norm_epsilon=float(config.get("rms_norm_eps", 1e-6)),
        rope=read_rope(config, head_size, context),
        window=window if window < context else None,
        tied=bool(config.get("tie_word_embeddings", False)),
        eos_ids=config.get("eos_token_id"),
        gemma=read_gemma(config) if family == "gemma3" else None,
    )
