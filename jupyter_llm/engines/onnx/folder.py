"""What a GenAI folder holds, checked before the runtime opens it."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from jupyter_llm.common.disk import home, read_json, scratch_beside
from jupyter_llm.common.hashes import WeightFile
from jupyter_llm.engines.onnx.graph import GraphFile
from jupyter_llm.errors import ModelError, one_line
from jupyter_llm.store.convert import record
from jupyter_llm.store.formats.filetypes import read_start
from jupyter_llm.store.formats.precision import onnx_precision_in


@dataclass(frozen=True)
class GenaiFolder:
    path: Path
    graph: GraphFile
    family: str
    vocabulary: int
    context: int
    width: int
    layers: int
    kv_heads: int
    head_size: int
    eos_ids: object
    search: dict[str, Any]

    @property
    def weight_files(self) -> list[Path]:
        return [file for file in self.path.iterdir() if re.search(r"\.onnx(?!_adapter)|\.data$", file.name)]

    @cached_property
    def weights(self) -> dict[Path, WeightFile]:
        return self.graph.weights(self.weight_files)

    @property
    def weight_bytes(self) -> int:
        return sum(file.stat().st_size for file in self.weight_files)

    @property
    def kv_per_token(self) -> int:
        return self.layers * 2 * self.kv_heads * self.head_size * (2 if self.graph.summary.has_half_cache else 4)

    @property
    def is_built_for_cpu(self) -> bool:
        return "GroupQueryAttention" in self.graph.summary.operators and not self.graph.summary.has_half_cache

    @property
    def has_integer_products(self) -> bool:
        return "MatMulIntegerToFloat" in self.graph.summary.operators

    @property
    def has_hidden_states(self) -> bool:
        return "hidden_states" in self.graph.summary.outputs

    @property
    def rope_switch(self) -> int:
        """The length past which a LongRoPE graph turns to its long factors; for any other, the whole context."""
        if not self.family.startswith(("phi3", "phimoe")):
            return self.context
        config = read_json(self.path / "config.json", missing_ok=True)
        stated = (config.get("rope_parameters") or {}) | config
        return int(stated.get("original_max_position_embeddings") or (8192 if self.family == "phi3small" else 4096))

    @contextmanager
    def without_symlinks(self) -> Iterator[Path]:
        """ONNX Runtime refuses weights that resolve outside the folder, as those in the Hub's own cache do.

        Hard links get round that, and can go as soon as the model has loaded.
        """
        files = [file for file in self.path.iterdir() if file.is_file()]
        with ExitStack() as stack:
            path = self.path
            if any(file.is_symlink() for file in files):
                for each in self.weights.values():
                    stack.callback(each.ignore_new_links)
                with suppress(OSError):  # On another disk, the runtime's refusal stands.
                    home().mkdir(parents=True, exist_ok=True)
                    mirror = stack.enter_context(scratch_beside(home() / "links"))
                    for file in files:
                        (mirror / file.name).hardlink_to(file.resolve())
                    path = mirror
            yield path

    def precision(self) -> str | None:
        """From the graph's quantized operators, or else from our conversion's record, or else from the names."""
        if bits := self.graph.summary.bits:
            return f"int{bits}"
        return record.precision_of(self.path) or onnx_precision_in(f"{self.path.name}/{self.graph.path.name}")


def read_folder(path: Path) -> GenaiFolder:
    file = path / "genai_config.json"
    config = read_json(file)
    if _names_a_library(config):
        raise ModelError(f"{file} asks to load a native library, and a model's code is never run. Use another build.")
    try:
        model, decoder = config["model"], config["model"]["decoder"]
        graph = path / (decoder.get("filename") or next(iter(decoder["pipeline"][0].values()))["filename"])
        folder = GenaiFolder(
            path=path,
            graph=GraphFile(graph),
            family=str(model["type"]),
            vocabulary=int(model["vocab_size"]),
            context=int(model["context_length"]),
            width=int(decoder["hidden_size"]),
            layers=int(decoder["num_hidden_layers"]),
            kv_heads=int(decoder["num_key_value_heads"]),
            head_size=int(decoder["head_size"]),
            eos_ids=model.get("eos_token_id"),
            search=dict(config.get("search", {})),
        )
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise ModelError(
            f"{file} does not describe a text decoder ({one_line(error)} is missing or wrong). Build it again."
        ) from error
    for part in {graph, *path.glob("*.onnx*data")}:
        if not part.exists():
            raise ModelError(f"{path} lacks {part.name}. Copy the whole folder.")
        if part == graph or part.stat().st_size < 1024:  # Weights can begin with any bytes.
            read_start(part)
    return folder


def _names_a_library(value: object) -> bool:
    if isinstance(value, dict):
        return any(
            (bool(item) and ("library" in key or key == "backend_path")) or _names_a_library(item)
            for key, item in value.items()
        )
    return isinstance(value, list) and any(map(_names_a_library, value))
