"""What a graph must show on made-up texts before its bundle is written."""

import random
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer

from glu_serving.bundle import Bundle
from glu_serving.classifier import Classifier
from glu_serving.decisions import probabilities
from glu_serving.errors import GluError
from glu_serving.inputs import Text
from glu_serving.windows import Windower

TOLERANCE = {"fp32": 1e-4, "int8": 1e-4, "fp16": 1e-2}


def probe_texts(bundle: Bundle) -> list[Text]:
    """Random words of the model's vocabulary, from none to more than a window, with some lengths repeated."""
    tokenizer = Tokenizer.from_str(bundle.tokenizer)
    ids, draw = range(tokenizer.get_vocab_size(with_added_tokens=False)), random.Random(0)
    window = bundle.manifest.window
    lengths = [0, *[1, 3] * 4, 2, 5, 8, 13, 21, 34, 55, (window.max_length if window else 512) + 8]
    texts = [tokenizer.decode(draw.choices(ids, k=length)) for length in lengths]
    return list(zip(texts, draw.sample(texts, len(texts)), strict=True)) if bundle.manifest.pair else [*texts]


def check_parity(
    model: Any, bundle: Bundle, classifier: Classifier, texts: list[Text], kept_ids: np.ndarray | None = None
) -> float:
    """The largest difference from PyTorch's probabilities, whether the texts go in together or one at a time.

    If the bundle's vocabulary is trimmed, `kept_ids` gives the model's id for each of the bundle's.
    """
    windows = Windower(bundle.tokenizer, bundle.manifest)(texts)
    if kept_ids is not None:
        windows = replace(windows, ids=kept_ids[windows.ids])
    logits = [_plain_logits(model, windows.padded(np.array([row]))) for row in range(len(windows))]
    expected = probabilities(windows.pool(np.concatenate(logits)), bundle.manifest.task)
    found = _together_and_alone(classifier, texts)
    difference = float(np.abs(found - expected).max())
    # A trained model gives random words scores near 0, where a fault shows only in the ratio.
    if difference <= TOLERANCE["fp32"] and not np.allclose(found, expected, rtol=0.01, atol=1e-12):
        raise GluError("The ONNX graph's small probabilities differ from PyTorch's by over 1%. Nothing was written.")
    if not difference <= TOLERANCE["fp32"]:
        raise GluError(
            f"The ONNX graph's probabilities differ from PyTorch's by {difference:.2g}, "
            f"and the limit is {TOLERANCE['fp32']:g}. Nothing was written."
        )
    return difference


def check_independence(classifier: Classifier, texts: list[Text]) -> None:
    """Refuse a graph in which a text's scores depend on its batch mates."""
    difference = np.ptp(_together_and_alone(classifier, texts), axis=0).max()
    if not difference <= TOLERANCE[classifier.precision]:
        raise GluError(
            f"In {classifier.precision}, this model's scores for a text change by {difference:.2g} with the other "
            "texts of its batch. Nothing was written; export it in fp32."
        )


def _together_and_alone(classifier: Classifier, texts: list[Text]) -> np.ndarray:
    try:
        alone = np.concatenate([classifier.predict_proba([text]) for text in texts])
        return np.stack([classifier.predict_proba(texts), alone])
    except GluError, MemoryError:
        raise
    except Exception as error:  # ONNX Runtime's errors have no narrower base class
        raise GluError(f"The ONNX graph of this model does not run: {' '.join(str(error).split())}") from error


@torch.no_grad()
def _plain_logits(model: Any, arrays: dict[str, np.ndarray]) -> np.ndarray:
    return model.plain_logits(**{name: torch.from_numpy(array) for name, array in arrays.items()}).numpy()
