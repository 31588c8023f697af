"""The compact model's ONNX graph, written node by node. A traced one would not multiply bytes."""

from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper

from glu_serving.bundle import Precision
from glu_training.models.compact import SPAN, VECTOR_STEP, Compact

from ._graph import OPSET

_IR_VERSION = 9  # the one that came with OPSET
_END = 2**62  # of any axis
_SILENCE = -1e30  # as the bias of padding, it leaves zeros, and spares a pass to mask them
_ZERO = np.uint8(128)  # of the token vectors, which are unsigned bytes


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
        return self.node("Cast", value, to=TensorProto.FLOAT)

    def dense(self, value: str, layer: torch.nn.Linear, name: str | None = None) -> str:
        return self.node(
            "Gemm", value, self.stored(layer.weight.numpy(force=True).T), layer.bias.numpy(force=True), name=name
        )

    def stored(self, weights: np.ndarray) -> str:
        """Weights that are kept in the bundle's precision. ONNX Runtime makes them float32 as it loads."""
        if self.precision == "fp32":
            return self.constant(weights)
        if self.precision == "fp16":
            return self.floats(weights.astype(np.float16))
        steps = np.abs(weights).max(axis=0).clip(min=1e-12) / np.float32(127)
        return self.node("Mul", self.floats(np.round(weights / steps).astype(np.int8)), steps)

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

    The token vectors and the convolution are bytes in any case. `precision` is how the other layers are stored.
    """
    graph = _Builder(precision)
    table = (model.eval().embedding.table().numpy() / VECTOR_STEP + _ZERO).astype(np.uint8)
    ids = graph.node("Mul", "input_ids", "attention_mask")  # the padding's id is 0, and so is its vector
    vectors = graph.node("Gather", table, graph.node("Pad", ids, [0, SPAN // 2, 0, SPAN // 2]))
    key_words = graph.peaks(graph.node("DequantizeLinear", vectors, np.float32(VECTOR_STEP), _ZERO))

    # On a CPU, ONNX Runtime makes these three nodes one product of bytes. On a GPU they run as they stand.
    whole_numbers, steps = (tensor.numpy() for tensor in model.convolution.rounded())
    spans = graph.node("DequantizeLinear", graph.spans(vectors, model.shape.context), np.float32(VECTOR_STEP), _ZERO)
    weights = graph.node(
        "DequantizeLinear", whole_numbers.T.astype(np.int8), steps, np.zeros_like(steps, np.int8), axis=1
    )
    products = graph.node("MatMul", spans, weights)

    bias = model.convolution.bias.numpy(force=True)
    biases = graph.node("Gather", np.stack([np.full_like(bias, _SILENCE), bias]), "attention_mask")
    phrases = graph.node("Relu", graph.node("Add", products, biases))
    lengths = graph.node("ReduceSum", graph.floats("attention_mask"), [1])
    divisors = graph.node("Sqrt", graph.node("Mul", lengths, np.float32(4)))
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
