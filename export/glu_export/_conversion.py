"""From a source to a bundle in memory, one checked step at a time."""

import logging
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import onnx

from glu_serving.bundle import Bundle, Precision
from glu_serving.classifier import Classifier

from ._checks import check_independence, check_parity, probe_texts
from ._graph import run_graph, split_weights, trace
from ._int8 import quantise
from ._source import Source
from ._trimming import Trimming

_log = logging.getLogger(__name__)
_SHORT_TEXT = 400  # characters


class Converted(NamedTuple):
    """A bundle that agrees with PyTorch. Its F1 is yet to be checked."""

    bundle: Bundle
    classifier: Classifier  # of `bundle`
    exact: Classifier  # of the whole model in fp32; the same object if `bundle` is that
    parity: float


def convert(source: Source, precision: Precision, trimming: Trimming | None, scratch: Path) -> Converted:
    """Trace the model, cut its vocabulary, and lower its precision. `scratch` is a folder for temporary files."""
    _log.info("Exporting the graph and checking it against PyTorch.")
    graph = _graph(source, "fp32", scratch, drop_padding=precision != "int8")  # int8 batches have none
    bundle = Bundle(source.manifest, "fp32", *split_weights(graph), source.tokenizer, kind=source.kind)
    exact = classifier = Classifier(bundle, device="cpu")
    texts = probe_texts(bundle)
    parity = check_parity(source.model, bundle, exact, texts)

    if trimming:
        trimming.apply(graph, source.model.embedding)
        bundle = replace(_with_graph(bundle, graph), manifest=trimming.manifest, tokenizer=trimming.tokenizer)
        classifier = Classifier(bundle, device="cpu")
        texts = probe_texts(bundle)
        parity = max(parity, check_parity(source.model, bundle, classifier, texts, trimming.kept_ids))

    if precision != "fp32":
        _log.info("Converting it to %s.", precision)
        if precision == "int8" and source.kind != "compact":
            short = [text for text in texts if len(str(text)) < _SHORT_TEXT]
            quantise(graph, partial(run_graph, like=bundle, texts=short))
        else:
            graph = _graph(source, precision, scratch)
            if trimming:
                trimming.apply(graph, source.model.embedding)
        bundle = replace(_with_graph(bundle, graph), precision=precision)
        classifier = Classifier(bundle)  # fp16 is checked on a GPU, where there is one
        check_independence(classifier, texts)
    return Converted(bundle, classifier, exact, parity)


def _graph(source: Source, precision: Precision, scratch: Path, drop_padding: bool = True) -> onnx.ModelProto:
    if source.kind == "compact":
        from ._compact import compact_graph

        return compact_graph(source.model, precision)
    return trace(source.model.half() if precision == "fp16" else source.model, scratch, drop_padding)


def _with_graph(bundle: Bundle, model: onnx.ModelProto) -> Bundle:
    graph, weights = split_weights(model)
    return replace(bundle, graph=graph, weights=weights)
