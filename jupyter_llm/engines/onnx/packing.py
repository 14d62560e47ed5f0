"""Rewriting a GenAI graph so that the tokens of many sequences pass through it as one row.

`GroupQueryAttention` appends several tokens only in a batch of one. Given each token's position, and a bias
that hides the other sequences' cells, that one row serves them all. The weights' file is not touched.
"""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from jupyter_llm.store import disk

POSITIONS, BIAS, WANTED = "position_ids", "attention_bias", "wanted_rows"
WINDOW_KEY = "jupyter_llm.window"
_REWRITE = b"1"
_PRODUCTS = ("MatMul", "MatMulNBits", "FusedMatMul")
_POSITIONS_INPUT = 9


def packed_graph(graph: Path) -> bytes | None:
    """None if the graph is not of a kind that can be packed. The result is kept, as importing `onnx` is slow."""
    source = graph.read_bytes()
    kept = disk.home() / "graphs" / hashlib.sha256(_REWRITE + source).hexdigest()[:32]
    with suppress(OSError):
        content = kept.read_bytes()
        if hashlib.sha256(content[32:]).digest() == content[:32]:
            return content[32:] or None
    packed = _rewrite(source)
    with suppress(OSError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        with disk.replacing(kept) as draft:
            draft.write_bytes(hashlib.sha256(packed).digest() + packed)
    return packed or None


def _rewrite(source: bytes) -> bytes:
    import onnx
    from onnx import TensorProto, helper

    try:
        model = onnx.load_model_from_string(source)
    except Exception:  # protobuf's own; the runtime will say what is wrong with the file.
        return b""
    graph = model.graph
    attentions = [node for node in graph.node if node.op_type == "GroupQueryAttention"]
    windows = {_attribute(node, "local_window_size", -1) for node in attentions}
    head = _head(graph)
    if head is None or len(windows) != 1 or not _has_plain_attention(graph, attentions):
        return b""
    for node in attentions:
        positions = POSITIONS if _attribute(node, "do_rotary", 0) else ""
        node.input.extend([""] * (_POSITIONS_INPUT + 2 - len(node.input)))
        node.input[_POSITIONS_INPUT], node.input[_POSITIONS_INPUT + 1] = positions, BIAS
        for attribute in node.attribute:
            if attribute.name == "local_window_size":  # It would count cells, so the bias does its work.
                attribute.i = -1
    product, states = head
    graph.node.append(helper.make_node("Gather", [states, WANTED], ["wanted_states"], axis=1))
    product.input[0] = "wanted_states"
    added: dict[str, tuple[int, list[int | str]]] = {
        POSITIONS: (TensorProto.INT64, [1, "tokens"]),
        BIAS: (TensorProto.FLOAT, [1, 1, "tokens", "cells"]),
        WANTED: (TensorProto.INT64, ["wanted"]),
    }
    present = {each.name for each in graph.input}
    graph.input.extend(
        helper.make_tensor_value_info(name, *kind) for name, kind in added.items() if name not in present
    )
    next(each for each in graph.output if each.name == "logits").type.tensor_type.ClearField("shape")
    kept = [each for each in graph.value_info if each.name != "logits"]
    del graph.value_info[:]
    graph.value_info.extend(kept)
    model.metadata_props.add(key=WINDOW_KEY, value=str(windows.pop()))
    return bytes(model.SerializeToString())


def _has_plain_attention(graph: Any, attentions: list[Any]) -> bool:
    """Whether the cache is float32 and is these nodes' alone, and whether we can set each token's position."""
    inputs = {each.name: each.type.tensor_type.elem_type for each in graph.input}
    cache = {name for node in attentions for name in node.input[3:5]}
    outputs = {each.name for each in graph.output}
    return (
        set(inputs) - {POSITIONS} == {"input_ids", "attention_mask", *cache}
        and all(kind == (1 if name in cache else 7) for name, kind in inputs.items())  # float32 and int64
        and all(name.replace("past_key_values", "present") in outputs - cache for name in cache)
        and len(cache) == 2 * len(attentions)
        and not any(name for node in attentions for name in node.input[_POSITIONS_INPUT : _POSITIONS_INPUT + 2])
        and (POSITIONS in inputs or all(_attribute(node, "do_rotary", 0) for node in attentions))
    )


def _head(graph: Any) -> tuple[Any, str] | None:
    """The product that gives the logits, and every token's final state."""
    makers = {name: node for node in graph.node for name in node.output}
    product = makers.get("logits")
    before = makers.get(product.input[0]) if product is not None and product.op_type in _PRODUCTS else None
    if product is None or before is None:
        return None
    if before.op_type == "Gather" and _attribute(before, "axis", 0) == 1:  # Our own graphs take the last token.
        return product, before.input[0]
    return (product, product.input[0]) if "Norm" in before.op_type or before.op_type == "Identity" else None


def _attribute(node: Any, name: str, default: int) -> int:
    return next((attribute.i for attribute in node.attribute if attribute.name == name), default)
