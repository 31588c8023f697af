"""What a bundle holds for programs that are not glu-fast."""

import json
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from glu_serving.bundle import Bundle
from glu_serving.classifier import Classifier
from glu_serving.inputs import Text
from glu_serving.windows import Windower
from glu_training.models.encoder import PROBLEM_TYPES

TRANSFORMERS_JS_FILES = ("config.json", "tokenizer_config.json")
_PROBES = ("", "It wasn't BAD, 10/10!", "Kamarnya  bersih…\n😀", "Café Vie\u0323\u0302t ΟΔΟΣ привет", "房间很干净 कमरा")
_MOST_PROBED_LABELS = 16


def probes(bundle: Bundle, classifier: Classifier) -> list[dict[str, Any]]:
    """A few fixed texts with their ids and first scores, by which another implementation can check itself."""
    texts: list[Text] = [*zip(_PROBES, _PROBES[::-1], strict=True)] if bundle.manifest.pair else [*_PROBES]
    windows = Windower(bundle.tokenizer, bundle.manifest)(texts)
    scores = classifier.predict_proba(texts)[:, :_MOST_PROBED_LABELS].astype(float).round(6)
    return [
        {"text": text, "ids": windows.ids[windows.offsets[first] : windows.offsets[end]].tolist(), "scores": row}
        for text, first, end, row in zip(texts, windows.firsts, windows.firsts[1:], scores.tolist(), strict=False)
        if end - first == 1
    ]


def write_for_transformers_js(bundle: Bundle, folder: Path) -> None:
    """Write the two files that its pipeline looks for, unless it would score this bundle wrongly.

    It cleans no text and reads no pairs, and it has no tokenizer of whole words, which a BiLSTM uses.
    """
    manifest = bundle.manifest
    if manifest.cleaning is not None or manifest.pair or bundle.kind == "bilstm":
        return
    config = {
        "model_type": "bert",  # to the pipeline, any graph from token arrays to logits
        "problem_type": PROBLEM_TYPES[manifest.task],
        "id2label": dict(enumerate(manifest.labels)),
        "transformers.js_config": {"dtype": "fp32"},  # which only means that the graph's file is model.onnx
    }
    tokenizer_config = {
        "tokenizer_class": "PreTrainedTokenizer",
        "pad_token": Tokenizer.from_str(bundle.tokenizer).id_to_token(manifest.pad_id),
        "model_max_length": manifest.window.max_length if manifest.window else 2**31,
    }
    for name, content in zip(TRANSFORMERS_JS_FILES, (config, tokenizer_config), strict=True):
        (folder / name).write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
