"""Writing a BERT, RoBERTa or MPNet encoder as an ONNX graph. It takes rows of one length, so it needs no mask."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

from jupyter_llm.store.convert.bert import DISTANCE_BUCKETS, Bert
from jupyter_llm.store.convert.integer_products import IntegerProducts
from jupyter_llm.store.convert.onnx_graph import CONTRIB, EncoderLayers, Graph
from jupyter_llm.store.convert.weights import Weights
from jupyter_llm.store.formats.recipe import RECIPE_KEY, Recipe
from jupyter_llm.store.formats.tokenizer_files import copy_description, write_tokenizer

# The block size of the rotation that spreads outliers before each int8 product. Larger blocks would only take time.
_ROTATION_BLOCKS = {"attn_q": 32, "attn_k": 32, "attn_output": 1, "ffn_up": 32, "ffn_down": 8}


def write_bert_onnx(weights: Weights, model: Bert, recipe: Recipe, precision: str, folder: Path) -> None:
    with (folder / "model.onnx.data").open("wb") as data:
        graph = Graph(data)
        _Encoder(graph, weights, model, precision).build()
    names = ["input_ids", "token_type_ids"] if _has_types(model) else ["input_ids"]
    inputs = [helper.make_tensor_value_info(name, TensorProto.INT64, ["texts", "length"]) for name in names]
    width = [model.width, *(dense.size for dense in model.head.layers(model.family, model.width))][-1]
    shape: list[str | int] = ["texts", "length" if model.head.per_token else 1, width]
    proto = graph.model("bert", inputs, [helper.make_tensor_value_info(model.head.output, TensorProto.FLOAT, shape)])
    helper.set_model_props(proto, {RECIPE_KEY: recipe.to_json(), "quant": precision, **model.head.to_metadata()})
    (folder / "model.onnx").write_bytes(proto.SerializeToString())
    copy_description(weights.folder, folder)
    if not (folder / "tokenizer.json").exists():
        write_tokenizer(weights.folder, model.family, folder / "tokenizer.json")


def _has_types(model: Bert) -> bool:
    """Whether the graph is told which text of a pair each token is from."""
    return model.head.reads_pairs and model.family == "bert" and model.token_types > 1


def _bucket(distance: int) -> int:
    """Half are for keys after the query. Each distance below 8 has its own, and then there are two for a doubling."""
    half, size = DISTANCE_BUCKETS // 2, abs(distance)
    bucket = size if size < 8 else min((size * size).bit_length() + 1, half - 1)
    return bucket + half if distance > 0 else bucket


class _Encoder(EncoderLayers):
    """Its values have one row for each token of the batch, except inside attention."""

    def __init__(self, graph: Graph, weights: Weights, model: Bert, precision: str) -> None:
        super().__init__(graph, weights, precision, model.norm_epsilon)
        self._model = model
        self._by_text = graph.add("Concat", graph.add("Shape", "input_ids"), graph.constant([-1]), axis=0)
        self._by_token = graph.constant([-1, model.width])
        self._integers = IntegerProducts(graph, rank=2)

    def build(self) -> None:
        graph = self._graph
        positions = self._whole("position_embd.weight")[self._model.first_position :]
        if "token_types.weight" in self._weights.shapes and not _has_types(self._model):
            positions = positions + self._whole("token_types.weight")[0]
        length = graph.add("Shape", "input_ids", start=1)
        used = graph.add("Slice", graph.store("position_embd", [positions]), graph.constant([0]), length)
        summed = graph.add("Add", graph.look_up("input_ids", self._matrix("token_embd")), used)
        if _has_types(self._model):
            types = graph.store("token_types", [self._whole("token_types.weight")])
            summed = graph.add("Add", summed, graph.add("Gather", types, "token_type_ids"))
        values = self._norm(graph.add("Reshape", summed, self._by_token), "token_embd_norm")
        bias = self._distance_bias(length) if self._model.family == "mpnet" else None
        head = self._model.head
        for layer in range(self._model.layers):
            block = f"blk.{layer}"
            if head.per_token or layer < self._model.layers - 1:
                attended = self._attention(self._projections(values, block, "qkv"), block, bias)
            else:  # The head reads only the first token, so the others give only their keys and values.
                keys_and_values, values = self._projections(values, block, "kv"), self._first_tokens(values)
                query = graph.add("Unsqueeze", self._product(values, f"{block}.attn_q"), graph.constant([1]))
                first_bias = bias and graph.add("Gather", bias, graph.constant([0]), axis=2)
                attended = self._attention([query, *keys_and_values], block, first_bias)
            attended = self._product(attended, f"{block}.attn_output")
            values = self._add_and_norm(values, attended, f"{block}.attn_output", f"{block}.attn_output_norm")
            widened = self._product(values, f"{block}.ffn_up")
            activated = graph.add("BiasGelu", widened, self._tensor(f"{block}.ffn_up.bias"), domain=CONTRIB)
            narrowed = self._product(activated, f"{block}.ffn_down")
            values = self._add_and_norm(values, narrowed, f"{block}.ffn_down", f"{block}.layer_output_norm")
        if head.per_token:
            graph.add("Reshape", self._head_layers(values), self._by_text, out=[head.output])
        else:
            results = graph.add("Unsqueeze", self._head_layers(values), graph.constant([1]))
            graph.add(head.activation, results, out=[head.output])

    def _first_tokens(self, values: str) -> str:
        graph = self._graph
        return graph.add("Gather", graph.add("Reshape", values, self._by_text), graph.constant(0), axis=1)

    def _head_layers(self, values: str) -> str:
        """A head has so few weights that they stay in float32 at any precision."""
        graph, model = self._graph, self._model
        for dense in model.head.layers(model.family, model.width):
            weight = graph.store(f"{dense.name}.weight", [self._whole(f"{dense.name}.weight").T])
            values = graph.add("Add", graph.add("MatMul", values, weight), self._tensor(f"{dense.name}.bias"))
            values = graph.add(dense.activation, values) if dense.activation else values
        return values

    def _distance_bias(self, length: str) -> str:
        """What every layer adds to its scores, by head, query and key."""
        graph, farthest = self._graph, self._model.positions
        buckets = [_bucket(distance) for distance in range(-farthest, farthest + 1)]
        table = graph.store("attn_rel_b", [self._whole("attn_rel_b.weight")[buckets].T[None]])
        keys = graph.add("Range", graph.constant(0), graph.add("Squeeze", length), graph.constant(1))
        distances = graph.add("Sub", keys, graph.add("Unsqueeze", keys, graph.constant([1])))
        return graph.add("Gather", table, graph.add("Add", distances, graph.constant(farthest)), axis=2)

    def _projections(self, values: str, block: str, parts: str) -> list[str]:
        """Some of the queries, keys and values, by text, from one product."""
        graph, names = self._graph, [f"{block}.attn_{part}" for part in parts]
        packed = graph.add("Reshape", self._product(values, *names), self._by_text)
        graph.add("Split", packed, out=names, axis=2, num_outputs=len(names))
        return names

    def _attention(self, projections: list[str], block: str, bias: str | None) -> str:
        graph = self._graph
        biases = graph.store(f"{block}.attn_qkv.bias", (self._whole(f"{block}.attn_{part}.bias") for part in "qkv"))
        inputs = [*projections, biases, *([] if bias is None else ["", bias])]  # The gap is the mask's place.
        attended = graph.add("MultiHeadAttention", *inputs, domain=CONTRIB, num_heads=self._model.heads)
        return graph.add("Reshape", attended, self._by_token)

    def _product(self, values: str, *names: str) -> str:
        if self._precision != "int8":
            return self._graph.project(values, self._matrix(*names))
        slabs = self._weights.stacked(f"{name}.weight" for name in names)
        return self._integers.project(
            values, f"{names[0]}.weight", slabs, _ROTATION_BLOCKS[names[0].rpartition(".")[2]]
        )

    def _add_and_norm(self, residual: str, update: str, biased: str, norm: str) -> str:
        graph = self._graph
        return self._norm(graph.add("Add", graph.add("Add", update, self._tensor(f"{biased}.bias")), residual), norm)

    def _whole(self, name: str) -> NDArray[np.float32]:
        return np.concatenate(list(self._weights.slabs(name)))
