"""The compact model's ONNX graph, written node by node. A traced one would sum each token's parts on every call."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper

from glu_serving.bundle import Precision
from glu_training.models.compact import SPAN, Compact

from ._graph import OPSET

_IR_VERSION = 9  # the one that came with OPSET
_END = 2**62  # of any axis
_ZERO = 128  # in unsigned bytes
_LARGEST_WEIGHT = 63  # without VNNI, a CPU adds two byte products in 16 bits, which larger weights would overflow


class _Builder:
    """Collects nodes and constants. Each method returns the name of the value that it adds."""

    def __init__(self, precision: Precision) -> None:
        self.precision = precision
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def node(self, operator: str, *inputs: Any, name: str | None = None, **attributes: Any) -> str:
        """An input is a value's name, an array, or whole numbers."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        name = name or f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def constant(self, value: Any) -> str:
        array = value if isinstance(value, np.ndarray | np.generic) else np.array(value, np.int64)
        self.constants.append(numpy_helper.from_array(np.asarray(array), f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def floats(self, value: Any) -> str:
        """The value as float32. ONNX Runtime converts a constant once, as it loads."""
        return self.node("Cast", value, to=TensorProto.FLOAT)

    def dense(self, value: str, layer: torch.nn.Linear, name: str | None = None) -> str:
        weights = layer.weight.numpy(force=True).T
        stored = weights if self.precision == "fp32" else self.floats(weights.astype(np.float16))
        return self.node("Add", self.node("MatMul", value, stored), layer.bias.numpy(force=True), name=name)

    def spans(self, vectors: str, columns: int) -> str:
        """For each token, the first `columns` of its own vector and of its neighbours', side by side."""
        ends = [start - SPAN + 1 or _END for start in range(SPAN)]
        slices = [self.node("Slice", vectors, [start, 0], [end, columns], [1, 2]) for start, end in enumerate(ends)]
        return self.node("Concat", *slices, axis=2)

    def peaks(self, value: str) -> str:
        return self.node("ReduceMax", value, [1], keepdims=0)


@torch.no_grad()
def compact_graph(model: Compact, precision: Precision) -> onnx.ModelProto:
    """The graph from `input_ids` and `attention_mask` to `logits`, which computes what `model.eval()` does.

    "fp16" stores every weight in 16 bits, and "int8" also stores the token vectors and convolves them in 8.
    """
    graph = _Builder(precision)
    table = model.eval().embedding(torch.arange(model.shape.tokens)).numpy()
    ids = graph.node("Mul", "input_ids", "attention_mask")  # the padding's id is 0, and so is its vector
    ids = graph.node("Pad", ids, [0, SPAN // 2, 0, SPAN // 2])
    read = _read_in_bytes if precision == "int8" else _read_in_floats
    key_words, convolved = read(graph, model, table, ids)

    real = graph.floats("attention_mask")
    phrases = graph.node("Mul", graph.node("Relu", convolved), graph.node("Unsqueeze", real, [2]))
    divisors = graph.node("Sqrt", graph.node("Mul", graph.node("ReduceSum", real, [1]), np.float32(4)))
    scaled_sums = graph.node("Div", graph.node("ReduceSum", phrases, [1], keepdims=0), divisors)
    pooled = graph.node("Concat", key_words, graph.peaks(phrases), scaled_sums, axis=1)
    hidden = graph.node("Relu", graph.dense(pooled, model.hidden))
    graph.dense(graph.node("Concat", pooled, hidden, axis=1), model.output, name="logits")

    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT64, ["batch_size", "sequence_length"])
        for name in ("input_ids", "attention_mask")
    ]
    logits = helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch_size", model.output.out_features])
    body = helper.make_graph(graph.nodes, "compact", inputs, [logits], graph.constants)
    return helper.make_model(body, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=_IR_VERSION)


def _read_in_floats(graph: _Builder, model: Compact, table: np.ndarray, ids: str) -> tuple[str, str]:
    """The peaks of the tokens' vectors, and their convolution."""
    vectors = graph.node("Gather", graph.floats(table.astype(np.float16)), ids)
    return graph.peaks(vectors), graph.dense(graph.spans(vectors, model.shape.context), model.convolution)


def _read_in_bytes(graph: _Builder, model: Compact, table: np.ndarray, ids: str) -> tuple[str, str]:
    """The same from 8-bit numbers. Every step is fixed here, so a text's scores do not depend on its batch."""
    steps = _steps(table, 127)
    vectors = graph.node("Gather", (np.round(table / steps) + _ZERO).astype(np.uint8), ids)
    key_words = graph.node("Mul", graph.node("Sub", graph.floats(graph.peaks(vectors)), np.float32(_ZERO)), steps)

    context, layer = model.shape.context, model.convolution
    weights = layer.weight.numpy(force=True).T * np.tile(steps[:context], SPAN)[:, None]
    weight_steps = _steps(weights, _LARGEST_WEIGHT)
    rounded = np.round(weights / weight_steps).astype(np.int8)
    products = graph.floats(graph.node("MatMulInteger", graph.spans(vectors, context), rounded, np.uint8(_ZERO)))
    return key_words, graph.node("Add", graph.node("Mul", products, weight_steps), layer.bias.numpy(force=True))


def _steps(values: np.ndarray, largest: int) -> np.ndarray:
    """For each column, the step that makes its largest magnitude `largest` steps."""
    return (np.abs(values).max(axis=0).clip(min=1e-12) / largest).astype(np.float32)
