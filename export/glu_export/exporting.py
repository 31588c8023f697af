"""From a run, or any Hugging Face sequence classifier, to a checked bundle."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from glu_fast._support.output import PathLike, whole_output
from glu_serving.bundle import Bundle, Precision
from glu_serving.errors import GluError, require
from glu_training.run import Run

if TYPE_CHECKING:
    from glu_fast.tables import Dataset, ReadOptions

    from ._checks import Validation
    from ._source import Source

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Export:
    """A bundle that was written, and what its checks measured."""

    folder: Path
    precision: Precision
    size: int  # bytes of weights
    parity: float  # the largest difference between the fp32 graph's probabilities and PyTorch's
    validation: Validation | None  # for int8 and fp16

    def to_dict(self) -> dict[str, Any]:
        """The record as JSON values."""
        return asdict(self) | {"folder": str(self.folder)}


def export(
    model: Run | PathLike,
    output: PathLike,
    *,
    precision: Precision = "fp32",
    valid: Dataset | PathLike | Sequence[PathLike] | None = None,
    options: ReadOptions | None = None,
    max_f1_loss: float = 0.01,
    pair: bool = False,
    trust_remote_code: bool = False,
    force: bool = False,
) -> Export:
    """Write a bundle to the folder `output`, or nothing if a check fails.

    Args:
        model: A run or its folder, or a Hugging Face sequence classifier's folder or name.
        precision: "fp32", "int8" for CPUs, or "fp16" for GPUs.
        valid: Labelled rows that check int8 or fp16; by default the run's validation rows.
        options: How to read `valid`, if it names files.
        max_f1_loss: How much macro-F1 int8 or fp16 may lose on `valid`.
        pair: Whether a Hugging Face model reads pairs of texts. A run knows.
    """
    if precision not in get_args(Precision):
        raise GluError(f"The precision must be fp32, int8 or fp16; got {precision!r}.")
    if not max_f1_loss >= 0:
        raise GluError(f"The macro-F1 loss to allow must be 0 or more; got {max_f1_loss}.")
    if valid is not None and precision == "fp32":
        raise GluError("Validation data checks --int8 and --fp16. An fp32 bundle is checked against PyTorch.")
    require("export", "torch", "transformers", "optimum", "onnx", "onnxruntime")
    rows = None if valid is None else _read(valid, options)
    inputs = [model.folder if isinstance(model, Run) else model, *(rows.files if rows else ())]
    with whole_output(output, inputs=inputs, force=force) as draft:
        from ._source import open_source

        source = open_source(model, pair, trust_remote_code)
        if rows is None and precision != "fp32":
            if source.run is None:
                raise GluError(f"{precision} is checked on labelled rows. Name some with --valid.")
            rows = source.run.validation_data()
        bundle, parity, validation = _convert(source, precision, rows, max_f1_loss, draft.parent)
        replace(bundle, checks={"parity": parity, "validation": validation and asdict(validation)}).write(draft)
    return Export(Path(output), precision, len(bundle.weights), parity, validation)


def _read(valid: Any, options: ReadOptions | None) -> Dataset:
    from glu_fast.tables import Dataset, ReadOptions, read_dataset

    return valid if isinstance(valid, Dataset) else read_dataset(valid, options or ReadOptions())


def _convert(
    source: Source, precision: Precision, valid: Dataset | None, max_f1_loss: float, scratch: Path
) -> tuple[Bundle, float, Validation | None]:
    from glu_serving.classifier import Classifier

    from . import _checks
    from ._graph import run_graph, split_weights, trace
    from ._int8 import quantise

    _log.info("Exporting the graph and checking it against PyTorch.")
    graph = trace(source.model, scratch, drop_padding=precision != "int8")  # int8 batches have none
    bundle = Bundle(source.manifest, "fp32", *split_weights(graph), source.tokenizer, kind=source.kind)
    exact, texts = Classifier(bundle, device="cpu"), _checks.probe_texts(source)
    parity = _checks.check_parity(source, exact, texts)
    if valid is None:
        return bundle, parity, None

    _log.info("Converting to %s and checking it on %s validation rows.", precision, f"{len(valid):,}")
    if precision == "int8":
        short = [text for text in texts if len(str(text)) < 400]
        quantise(graph, partial(run_graph, like=bundle, texts=short))
    else:
        graph = trace(source.model.half(), scratch)
    bundle = Bundle(source.manifest, precision, *split_weights(graph), source.tokenizer, kind=source.kind)
    lowered = Classifier(bundle)  # fp16 is checked on a GPU, where there is one
    _checks.check_independence(lowered, texts)
    return bundle, parity, _checks.validate(exact, lowered, valid, max_f1_loss)
