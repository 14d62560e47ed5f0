"""Writing a vision tower as an ONNX graph, from one tile's pixels to its tokens' vectors."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

from jupyter_llm.store.convert.onnx_graph import CONTRIB, EncoderLayers, Graph
from jupyter_llm.store.convert.vision import VisionTower, read_preprocessing, tower_precision
from jupyter_llm.store.convert.weights import Weights
from jupyter_llm.store.formats.vision_graph import LONGEST_EDGE_KEY, VISION_GRAPH


def write_vision_onnx(weights: Weights, tower: VisionTower, precision: str, folder: Path) -> None:
    mean, deviation, longest_edge = read_preprocessing(weights.folder, tower)
    with (folder / f"{VISION_GRAPH}.data").open("wb") as data:
        graph = Graph(data)
        _Tower(graph, weights, tower, tower_precision(precision)).build(mean * 255, deviation * 255)
    pixels = helper.make_tensor_value_info("pixels", TensorProto.UINT8, [tower.side, tower.side, 3])
    shape = [(tower.patches_across // tower.merged) ** 2, tower.text_width]
    proto = graph.model("vision", [pixels], [helper.make_tensor_value_info("vectors", TensorProto.FLOAT, shape)])
    helper.set_model_props(proto, {LONGEST_EDGE_KEY: str(longest_edge)})
    (folder / VISION_GRAPH).write_bytes(proto.SerializeToString())


class _Tower(EncoderLayers):
    def __init__(self, graph: Graph, weights: Weights, tower: VisionTower, precision: str) -> None:
        super().__init__(graph, weights, precision, tower.norm_epsilon)
        self._tower = tower

    def build(self, mean: NDArray[np.float32], deviation: NDArray[np.float32]) -> None:
        graph, tower = self._graph, self._tower
        pixels = graph.add("Cast", "pixels", to=TensorProto.FLOAT)
        centred = graph.add("Sub", pixels, graph.constant(mean, np.float32))
        scaled = graph.add("Div", centred, graph.constant(deviation, np.float32))
        planes = graph.add("Unsqueeze", graph.add("Transpose", scaled, perm=[2, 0, 1]), graph.constant([0]))
        kernel, bias = self._tensor("v.patch_embd.weight"), self._tensor("v.patch_embd.bias")
        patches = graph.add("Conv", planes, kernel, bias, strides=[tower.patch, tower.patch])
        values = graph.add("Transpose", self._reshaped(patches, 1, tower.width, -1), perm=[0, 2, 1])
        values = graph.add("Add", values, self._tensor("v.position_embd.weight"))
        for block in (f"v.blk.{layer}" for layer in range(tower.layers)):
            values = graph.add("Add", values, self._attention(self._norm(values, f"{block}.ln1"), block))
            values = graph.add("Add", values, self._mlp(self._norm(values, f"{block}.ln2"), block))
        graph.project(self._merged(self._norm(values, "v.post_ln")), self._matrix("mm.fc"), out=["vectors"])

    def _attention(self, normed: str, block: str) -> str:
        parts = [self._linear(normed, f"{block}.attn_{part}") for part in "qkv"]
        attended = self._graph.add("MultiHeadAttention", *parts, domain=CONTRIB, num_heads=self._tower.heads)
        return self._linear(attended, f"{block}.attn_out")

    def _mlp(self, normed: str, block: str) -> str:
        activated = self._graph.add("FastGelu", self._linear(normed, f"{block}.ffn_up"), domain=CONTRIB)
        return self._linear(activated, f"{block}.ffn_down")

    def _merged(self, values: str) -> str:
        """Each square of neighbouring patches, side by side in one row."""
        merged = self._tower.merged
        across = self._tower.patches_across // merged
        squares = self._graph.add("Transpose", self._reshaped(values, across, merged, across, -1), perm=[0, 2, 1, 3])
        return self._reshaped(squares, across**2, -1)

    def _linear(self, values: str, name: str) -> str:
        return self._graph.add("Add", self._graph.project(values, self._matrix(name)), self._tensor(f"{name}.bias"))

    def _reshaped(self, values: str, *shape: int) -> str:
        return self._graph.add("Reshape", values, self._graph.constant(shape))
