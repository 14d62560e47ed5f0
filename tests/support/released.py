"""The names of release 0.1.0, written out so that they cannot follow a change in the package.

A test that fails on one of them shows a change that breaks somebody's notebook: fix the package, and leave the name."""

import numpy as np
from safetensors.numpy import save_file

from support import tiny

ENGINES = ("onnx", "llamacpp")
NAMES = [
    *("AnswerError", "LLMError", "LLMWarning", "ModelError", "PromptError", "SettingError"),
    *("Chat", "Index", "Model", "Response", "Stream", "convert", "download", "load", "quantize"),
]
DEFAULTS = {
    **dict.fromkeys(["system", "context", "prefix", "suffix", "think", "top_k", "top_p", "min_p", "typical_p"]),
    **dict.fromkeys(["tfs_z", "repeat_penalty", "frequency_penalty", "presence_penalty", "mirostat", "logit_bias"]),
    **dict.fromkeys(["choices", "regex", "schema", "grammar", "logprobs", "tools"]),
    **{"raw": False, "max_tokens": 1024, "stop": [], "overflow": "drop", "keep": 0, "temperature": 0.6},
    **{"repeat_last_n": 64, "mirostat_tau": 5.0, "mirostat_eta": 0.1, "cache": False, "draft": True, "tool_rounds": 5},
}
# Flags, and the keywords that mean the same. Only logprobs and the tools are missing, as the command lacks them.
SETTINGS = {
    "--system 'Be brief.'": {"system": "Be brief."},
    "--raw": {"raw": True},
    r"--context Talk. --prefix '\nQ:' --suffix '\tA:'": {"context": "Talk.", "prefix": "\nQ:", "suffix": "\tA:"},
    "--think": {"think": True},
    "--no-think": {"think": False},
    "--max-tokens 3": {"max_tokens": 3},
    r"--stop e --stop '\n'": {"stop": ["e", "\n"]},
    "--overflow shift --keep 2": {"overflow": "shift", "keep": 2},
    "--overflow error": {"overflow": "error"},
    "--temperature 1.5": {"temperature": 1.5},
    "--seed 7": {"seed": 7},
    "--top-k 3": {"top_k": 3},
    "--top-p 0.3": {"top_p": 0.3},
    "--min-p 0.4": {"min_p": 0.4},
    "--typical-p 0.2": {"typical_p": 0.2},
    "--tfs-z 0.5": {"tfs_z": 0.5},
    "--repeat-penalty 3 --repeat-last-n -1": {"repeat_penalty": 3, "repeat_last_n": -1},
    "--frequency-penalty -2": {"frequency_penalty": -2},
    "--presence-penalty -3": {"presence_penalty": -3},
    "--mirostat 2 --mirostat-tau 2 --mirostat-eta 0.5": {"mirostat": 2, "mirostat_tau": 2, "mirostat_eta": 0.5},
    "--logit-bias 70=6,4=-inf": {"logit_bias": {70: 6, 4: float("-inf")}},
    "--choices red,green --choices blue": {"choices": ["red", "green", "blue"]},
    "--regex '[0-9][a-f]'": {"regex": "[0-9][a-f]"},
    "--schema 'ok bool'": {"schema": "ok bool"},
    """--grammar 'start: "up" | "down" | "left"'""": {"grammar": 'start: "up" | "down" | "left"'},
    "--cache": {"cache": True},
    "--no-draft": {"draft": False},
}
# Flags that only llama.cpp takes, and their keywords.
LLAMACPP_OPTIONS = {
    "--gpu-layers 0": {"gpu_layers": 0},
    "--kv-type f32": {"kv_type": "f32"},
    "--flash-attention": {"flash_attention": True},
    "--no-flash-attention": {"flash_attention": False},
    "--mlock": {"mlock": True},
    "--no-mmap": {"mmap": False},
}
ALIASES = {
    "phi-3-medium": "microsoft/Phi-3-medium-4k-instruct-onnx-cpu",
    "phi-3-medium-128k": "microsoft/Phi-3-medium-128k-instruct-onnx-cpu",
    "qwen3.5-4b": "unsloth/Qwen3.5-4B-GGUF",
    "qwen3-4b": "Qwen/Qwen3-4B-GGUF",
    "gemma-3-4b": "ggml-org/gemma-3-4b-it-GGUF",
    "phi-4-mini": "microsoft/Phi-4-mini-instruct-onnx",
    "phi-3.5-mini": "microsoft/Phi-3.5-mini-instruct-onnx",
    "phi-3-mini": "microsoft/Phi-3-mini-4k-instruct-onnx",
    "phi-3-mini-128k": "microsoft/Phi-3-mini-128k-instruct-onnx",
    "llama-3.2-3b": "bartowski/Llama-3.2-3B-Instruct-GGUF",
    "gemma-4-e2b": "unsloth/gemma-4-E2B-it-GGUF",
    "qwen3.5-2b": "unsloth/Qwen3.5-2B-GGUF",
    "qwen3-1.7b": "ggml-org/Qwen3-1.7B-GGUF",
    "smollm2-1.7b": "HuggingFaceTB/SmolLM2-1.7B-Instruct-GGUF",
    "llama-3.2-1b": "bartowski/Llama-3.2-1B-Instruct-GGUF",
    "gemma-3-1b": "ggml-org/gemma-3-1b-it-GGUF",
    "qwen3-0.6b": "Qwen/Qwen3-0.6B-GGUF",
    "smollm2-360m": "HuggingFaceTB/SmolLM2-360M-Instruct",
    "smollm2-135m": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "minilm-multilingual": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "e5-small": "intfloat/e5-small-v2",
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
}


def short_and_seeded(flags, settings):
    """An entry of SETTINGS, with a length and a seed unless it has its own."""
    added = {name: value for name, value in {"max_tokens": 24, "seed": 1}.items() if name not in settings}
    return " ".join([flags, *(f"--{name.replace('_', '-')} {added[name]}" for name in added)]), settings | added


def thinker(folder):
    """A tiny checkpoint that thinks when it is asked to, and has room for a long prompt."""
    template = tiny.CHATML + "{% if enable_thinking %}<think>\n{% endif %}"
    return tiny.checkpoint(folder, template=template, max_position_embeddings=2048)


def adapter(folder):
    """A PEFT adapter for a tiny checkpoint, strong enough to change its answers."""
    random, name = np.random.default_rng(0), "base_model.model.model.layers.1.mlp.down_proj"
    shapes = {f"{name}.lora_A.weight": (4, 96), f"{name}.lora_B.weight": (64, 4)}
    folder.mkdir()
    tensors = {key: random.normal(0, 0.5, shape).astype(np.float32) for key, shape in shapes.items()}
    save_file(tensors, folder / "adapter_model.safetensors")
    (folder / "adapter_config.json").write_text('{"r": 4, "lora_alpha": 8}')
    return folder
