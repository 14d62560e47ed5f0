"""Reading an ONNX graph. What is learnt is kept in the home folder, as `onnx` is slow to import."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from jupyter_llm.common import disk, hashes, machine
from jupyter_llm.common.reporting import format_bytes
from jupyter_llm.errors import ModelError, one_line

if TYPE_CHECKING:
    from onnx import ModelProto, NodeProto

# It is part of the key, so raise it whenever `_summarize` changes.
_SUMMARY = "summary 2"
_LARGEST_SMALL_GRAPH = 64_000_000


@dataclass(frozen=True)
class GraphSummary:
    operators: list[str]
    outputs: list[str]
    bits: int | None
    """The fewest that any weights are quantized to."""
    has_half_cache: bool
    data_files: list[str]
    """The files that hold its external weights, which may have any name."""


class GraphFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._parsed: ModelProto | None = None

    @property
    def is_small(self) -> bool:
        """A larger one holds its weights inline, so no copy of it is kept in memory or on disk."""
        return self.path.stat().st_size < _LARGEST_SMALL_GRAPH

    @cached_property
    def summary(self) -> GraphSummary:
        return GraphSummary(**json.loads(self.derive(_SUMMARY, _summarize)))

    def weights(self, beside: Iterable[Path]) -> dict[Path, hashes.WeightFile]:
        """The graph, its external weights, and the files `beside` it that may belong to the model too."""
        files = {self.path, *beside, *(self.path.parent / name for name in self.summary.data_files)}
        return {file: hashes.WeightFile(file) for file in sorted(files) if file.is_file()}

    def derive(self, name: str, make: "Callable[[ModelProto], bytes]") -> bytes:
        """What `make` gives for this graph, which it must not change. It is called only if no result is kept."""
        key = f"{name} {self._identity}"
        kept = disk.home() / "graphs" / hashlib.sha256(key.encode()).hexdigest()[:32]
        with suppress(OSError):
            content = kept.read_bytes()
            if hashlib.sha256(content[32:]).digest() == content[:32]:
                return content[32:]
        model = self._parsed or _parse(self.path)
        if self.is_small:
            self._parsed = model
        result = make(model)
        with suppress(OSError):  # The next load is then a little slower.
            kept.parent.mkdir(parents=True, exist_ok=True)
            with disk.replacing(kept) as draft:
                draft.write_bytes(hashlib.sha256(result).digest() + result)
        return result

    @cached_property
    def _identity(self) -> str:
        return hashes.sha256_of(self.path)


def _parse(path: Path) -> "ModelProto":
    import onnx

    if path.suffix == ".ort":  # ONNX Runtime's own format, which only it can read.
        return onnx.ModelProto()
    # The file's bytes, and the parsed copy.
    needed, free = 2 * path.stat().st_size, machine.available_memory()
    if needed > free:
        raise ModelError(
            f"Reading {path} takes about {format_bytes(needed)}, and {format_bytes(free)} are free. "
            "Unload another model, or use a smaller build."
        )
    try:
        return onnx.load(path, format="protobuf", load_external_data=False)
    except Exception as error:  # protobuf's own
        raise ModelError(f"ONNX cannot load {path}: {one_line(error)}. Copy or fetch it again.") from error


def _summarize(model: "ModelProto") -> bytes:
    from onnx import TensorProto

    nodes = [node for body in (model.graph, *model.functions) for node in _with_nested(body.node)]
    bits = [attribute.i for node in nodes for attribute in node.attribute if attribute.name == "bits"]
    # protobuf gives a name that is not UTF-8 as bytes.
    inputs = {str(each.name): each.type.tensor_type.elem_type for each in model.graph.input}
    keys = {kind for name, kind in inputs.items() if name.startswith("past_key_values.") and name.endswith(".key")}
    tensors = [*model.graph.initializer, *(attribute.t for node in nodes for attribute in node.attribute)]
    places = (entry for tensor in tensors for entry in tensor.external_data)
    summary = GraphSummary(
        operators=sorted({str(node.op_type) for node in nodes}),
        outputs=[str(each.name) for each in model.graph.output],
        bits=min(bits, default=None),
        has_half_cache=bool(keys & {TensorProto.FLOAT16, TensorProto.BFLOAT16}),
        data_files=sorted({str(entry.value) for entry in places if entry.key == "location"}),
    )
    return json.dumps(asdict(summary)).encode()


def _with_nested(nodes: "Iterable[NodeProto]") -> "Iterator[NodeProto]":
    """`If` and `Loop` hold graphs of their own."""
    for node in nodes:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _with_nested(attribute.g.node)
