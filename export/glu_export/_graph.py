"""From a torch module to an ONNX graph, and from the graph to a bundle's two files."""

import copy
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from glu_serving.bundle import WEIGHTS, Bundle
from glu_serving.errors import GluError
from glu_serving.inputs import Text
from glu_serving.runtime import cpu_session
from glu_serving.windows import Windower
from glu_training.models.encoder import Encoder, quiet

from ._packed import Packed, can_pack

OPSET = 20  # the first with Gelu as one operator
_ALIGNMENT = 64
_SMALL = 1024  # bytes; shape inference needs small constants inside the graph


def trace(model: torch.nn.Module, scratch: Path, drop_padding: bool = True) -> onnx.ModelProto:
    """The graph from token arrays to logits: through Optimum, or torch.onnx for a model that it does not know."""
    names = ["input_ids", "attention_mask", *["token_type_ids"] * getattr(model, "takes_types", False)]
    axes = {name: {0: "batch_size", 1: "sequence_length"} for name in names}
    with tempfile.TemporaryDirectory(dir=scratch) as folder, quiet(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # tracing warns of what might go wrong; the parity check finds what did
        path = Path(folder) / "traced.onnx"
        try:
            if not (isinstance(model, Encoder) and _trace_with_optimum(model.transformer, axes, path, drop_padding)):
                torch.onnx.export(
                    model,
                    tuple(torch.tensor([[1, 1, 1], [1, 1, 0]]) for _ in names),
                    str(path),
                    input_names=names,
                    output_names=["logits"],
                    dynamic_axes=axes | {"logits": {0: "batch_size"}},
                    opset_version=OPSET,
                    dynamo=False,
                )
        except (RuntimeError, TypeError, ValueError) as error:
            raise GluError(f"This model cannot be exported to ONNX: {str(error).strip().splitlines()[0]}") from error
        return onnx.load(path)


def _trace_with_optimum(transformer: Any, axes: dict[str, dict[int, str]], path: Path, drop_padding: bool) -> bool:
    import optimum.exporters.onnx.model_configs  # noqa: F401  (registers the architectures)
    from optimum.exporters.onnx import export
    from optimum.exporters.tasks import TasksManager

    try:
        constructor = TasksManager.get_exporter_config_constructor(
            "onnx", transformer, task="text-classification", library_name="transformers"
        )
    except KeyError, ValueError:
        return False
    # Optimum's description of the architecture, but with the inputs that the model was trained on.
    config = type("Config", (constructor.func,), {"inputs": axes})(transformer.config, **constructor.keywords)
    module = Packed(transformer, drop_padding) if can_pack(transformer) else transformer
    export(module, config, path, opset=OPSET, disable_dynamic_axes_fix=True)
    return True


def split_weights(model: onnx.ModelProto) -> tuple[bytes, np.ndarray]:
    """The graph without its large tensors, and those end to end.

    Kept apart, weights load without being parsed or copied, and may exceed protobuf's 2 GB.
    """
    model = copy.deepcopy(model)
    large = [(tensor, len(tensor.raw_data)) for tensor in model.graph.initializer if tensor.ByteSize() >= _SMALL]
    starts = np.cumsum([0, *(size + -size % _ALIGNMENT for _, size in large)]).tolist()
    weights = np.zeros(starts[-1] + _ALIGNMENT, np.uint8)  # never empty
    for (tensor, size), start in zip(large, starts, strict=False):
        weights[start : start + size] = np.frombuffer(tensor.raw_data, np.uint8)
        onnx.external_data_helper.set_external_data(tensor, WEIGHTS, start, size)
        tensor.ClearField("raw_data")
    return model.SerializeToString(), weights


def run_graph(model: onnx.ModelProto, like: Bundle, texts: list[Text]) -> list[np.ndarray]:
    """All the outputs of `model` for these texts, read as the bundle `like` reads them."""
    graph, weights = split_weights(model)
    session = cpu_session(replace(like, graph=graph, weights=weights), 1)
    windows = Windower(like.tokenizer, like.manifest)(texts)
    arrays = windows.padded(np.arange(len(windows)))
    return session.run(None, {entry.name: arrays[entry.name] for entry in session.get_inputs()})
