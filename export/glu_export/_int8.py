"""int8 dense layers in which every token has its own scale.

ONNX Runtime's dynamic quantisation takes one scale for a whole batch, so a text's labels depend on its batch mates.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

_CONTRIB = "com.microsoft"
_WEIGHT_STEPS = 63  # not 127: without VNNI, x86 adds two products of 255 x weight in 16 bits, and would saturate
_OUTLIER = 6  # times the median channel's peak
_GELU_LOWEST = -0.17
_GELU_ZERO = 16  # GELU is hardly ever negative, so nearly all 256 steps go to its positive side


def quantise(model: onnx.ModelProto, run: Callable[[onnx.ModelProto], list[np.ndarray]]) -> None:
    """Rewrite, in place, the embedding tables and the dense layers. `run` gives a graph's outputs on any few texts."""
    graph = model.graph
    rewriter = _Rewriter(graph)
    # What follows the last norm is the classifier's head, which is small and sensitive.
    norms = [at for at, node in enumerate(graph.node) if node.op_type == "LayerNormalization"]
    dense = [(at, node) for at, node in enumerate(graph.node) if rewriter.dense_weight(node) is not None][:-1]
    sources = {node.output[0]: node.input[0] for at, node in dense if not norms or at < norms[-1]}
    watched = sorted(set(sources.values()) - rewriter.from_gelu)
    graph.output.extend(map(helper.make_empty_tensor_value_info, watched))
    for name, values in zip(watched, run(model)[1:], strict=True):
        rewriter.observe(name, values)
    del graph.output[1:]
    for node in graph.node:
        if node.output[0] in sources:
            rewriter.dense(node)
        elif node.op_type == "Gather" and rewriter.matrix(node.input[0]) and not _attributes(node).get("axis"):
            rewriter.embedding(node)
        else:
            rewriter.nodes.append(node)
    used = {name for node in rewriter.nodes for name in node.input}
    for position in reversed(range(len(graph.initializer))):
        if graph.initializer[position].name in rewriter.replaced - used:
            del graph.initializer[position]
    graph.ClearField("node")
    graph.node.extend(rewriter.nodes)
    graph.initializer.extend(rewriter.constants)
    model.opset_import.append(helper.make_opsetid(_CONTRIB, 1))


class _Rewriter:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.replaced: set[str] = set()
        self._tensors = {tensor.name: tensor for tensor in graph.initializer}
        self.from_gelu = {node.output[0] for node in graph.node if node.op_type == "Gelu"}
        self._activations: dict[str, tuple[str, str, np.float32, np.uint8]] = {}
        self._damping: dict[str, np.ndarray] = {}

    def observe(self, source: str, values: np.ndarray) -> None:
        """A few channels are huge whatever the text, and would leave the others only a few steps.

        So they are divided by the square root of their excess, and their weights multiplied (SmoothQuant, 2022).
        """
        peaks = np.abs(values).reshape(-1, values.shape[-1]).max(axis=0)
        excess = np.maximum(peaks / (np.median(peaks) or np.inf), 1)
        if excess.max() > _OUTLIER:
            self._damping[source] = np.sqrt(excess, dtype=np.float32)

    def matrix(self, name: str) -> onnx.TensorProto | None:
        tensor = self._tensors.get(name)
        return tensor if tensor and len(tensor.dims) == 2 and tensor.data_type == onnx.TensorProto.FLOAT else None

    def dense_weight(self, node: onnx.NodeProto) -> onnx.TensorProto | None:
        settings = {"alpha": 1, "beta": 1, "transA": 0} | _attributes(node)
        plain = (settings["alpha"], settings["beta"], settings["transA"]) == (1, 1, 0)
        return self.matrix(node.input[1]) if node.op_type in ("Gemm", "MatMul") and plain else None

    def dense(self, node: onnx.NodeProto) -> None:
        source, weight = node.input[0], self._take(node.input[1])
        weight = weight.T if _attributes(node).get("transB") else weight
        if source in self._damping:
            weight = weight * self._damping[source][:, None]
        steps, scales = _round(weight, 0, _WEIGHT_STEPS)
        if source not in self._activations:  # the query, key and value layers share theirs
            self._activations[source] = self._activation(source)
        tokens, peaks, step, zero = self._activations[source]
        self._add(
            "Mul", self._add("MatMulIntegerToFloat", tokens, steps, step, scales[0], zero, domain=_CONTRIB), peaks
        )
        if len(node.input) > 2:
            self._add("Add", self.nodes[-1].output[0], node.input[2])
        self.nodes[-1].output[0] = node.output[0]

    def embedding(self, node: onnx.NodeProto) -> None:
        steps, scales = _round(self._take(node.input[0]), 1, 127)
        rows = self._add("Cast", self._add("Gather", steps, node.input[1]), to=onnx.TensorProto.FLOAT)
        self._add("Mul", rows, self._add("Gather", scales, node.input[1]))
        self.nodes[-1].output[0] = node.output[0]

    def _activation(self, source: str) -> tuple[str, str, np.float32, np.uint8]:
        """`source` as uint8, each row's peak, the size of a step as a share of the peak, and the zero point."""
        zero = _GELU_ZERO if source in self.from_gelu else 128
        step, last_axis = np.float32(1 / (255 - zero)), np.array([-1])
        if source in self.from_gelu:
            least = np.float32(-_GELU_LOWEST / (zero * step))  # so that the steps below zero reach GELU's lowest
            peaks = self._add("Max", self._add("ReduceMax", source, last_axis), least)
        else:
            if source in self._damping:
                source = self._add("Mul", source, 1 / self._damping[source])
            # A row of zeros rounds to nonsense, which its peak of 0 cancels.
            peaks = self._add("ReduceMax", self._add("Abs", source), last_axis)
        shares = self._add("Mul", source, self._add("Reciprocal", peaks))  # Div is several times slower
        return self._add("QuantizeLinear", shares, step, np.uint8(zero)), peaks, step, np.uint8(zero)

    def _take(self, name: str) -> np.ndarray:
        self.replaced.add(name)
        return numpy_helper.to_array(self._tensors[name])

    def _add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, names, [f"int8/{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def _constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"int8/constant{len(self.constants)}"))
        return self.constants[-1].name


def _round(matrix: np.ndarray, axis: int, steps: int) -> tuple[np.ndarray, np.ndarray]:
    scales = np.maximum(np.abs(matrix).max(axis, keepdims=True) / np.float32(steps), np.float32(1e-12))
    return np.rint(matrix / scales).astype(np.int8), scales


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
