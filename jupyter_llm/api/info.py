"""What is known about a loaded model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True, kw_only=True)
class ModelInfo:
    source: str
    kind: str
    """"chat", "embedding", "reranker", "nli", "qa", "classifier" or "tagger"; "vocabulary" if it has no weights."""
    multi_label: bool
    """Whether it is a classifier that gives each label a probability of its own."""
    engine: str
    device: str
    quant: str | None
    n_ctx: int
    n_vocab: int
    n_embd: int
    bos_id: int | None
    eos_ids: list[int]
    threads: int
    memory: int
    """Bytes of weights and KV cache."""
    runtime: str
    """The engine's version, and the CPU features that it uses."""
    path: Path | None
    """The file or folder that the engine opened."""
    variant: str | None
    """The subfolder or file that was chosen from the source."""
    revision: str | None
    """The commit of the Hub repository that it was fetched or converted from."""
    recommended: Mapping[str, Any]
    """The settings that came with the model."""
    load_options: Mapping[str, Any]
    """Those that were given, with the engine, precision and revision that were settled on."""
    chat_template: str | None = field(repr=False)
