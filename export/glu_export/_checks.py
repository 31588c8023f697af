"""What a bundle must show before it is written."""

from __future__ import annotations

import random
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from tokenizers import Tokenizer

from glu_fast.evaluation import score_model
from glu_serving.classifier import Classifier
from glu_serving.decisions import decide, probabilities
from glu_serving.errors import GluError
from glu_serving.inputs import Text
from glu_serving.windows import Windower

from ._source import Source

if TYPE_CHECKING:
    from glu_fast.tables import Dataset

TOLERANCE = {"fp32": 1e-4, "int8": 1e-4, "fp16": 1e-2}


@dataclass(frozen=True)
class Validation:
    """A lower precision against fp32, on the same rows with the same thresholds."""

    rows: int
    macro_f1_fp32: float
    macro_f1: float
    micro_f1_fp32: float
    micro_f1: float
    changed: float  # the share of texts whose labels differ


def probe_texts(source: Source) -> list[Text]:
    """Random words of the model's vocabulary, from none to more than a window, with some lengths repeated."""
    tokenizer = Tokenizer.from_str(source.tokenizer)
    ids, draw = range(tokenizer.get_vocab_size(with_added_tokens=False)), random.Random(0)
    window = source.manifest.window
    lengths = [0, *[1, 3] * 4, 2, 5, 8, 13, 21, 34, 55, (window.max_length if window else 512) + 8]
    texts = [tokenizer.decode(draw.choices(ids, k=length)) for length in lengths]
    return list(zip(texts, draw.sample(texts, len(texts)), strict=True)) if source.manifest.pair else [*texts]


def check_parity(source: Source, classifier: Classifier, texts: list[Text]) -> float:
    """The largest difference from PyTorch's probabilities, whether the texts go in together or one at a time."""
    windows = Windower(source.tokenizer, source.manifest)(texts)
    logits = [_plain_logits(source.model, windows.padded(np.array([row]))) for row in range(len(windows))]
    expected = probabilities(windows.pool(np.concatenate(logits)), source.manifest.task)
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


def validate(exact: Classifier, lowered: Classifier, valid: Dataset, max_f1_loss: float) -> Validation:
    """Compare the two on `valid`, and refuse a larger loss of macro-F1 than `max_f1_loss`."""
    first, second = _Witness(exact), _Witness(lowered)
    before, after = score_model(first, valid), score_model(second, valid)
    changed = float((first.decisions != second.decisions).any(axis=1).mean())
    if before.macro_f1 - after.macro_f1 > max_f1_loss:
        raise GluError(
            f"{lowered.precision} lowers validation macro-F1 from {before.macro_f1:.4f} to {after.macro_f1:.4f}, by "
            f"more than {max_f1_loss:g}, and changes the labels of {changed:.1%} of texts. Nothing was written; "
            "export in fp32, or allow more with --max-f1-loss."
        )
    return Validation(len(first.decisions), before.macro_f1, after.macro_f1, before.micro_f1, after.micro_f1, changed)


class _Witness:
    """A classifier that remembers what it decided while it was being scored."""

    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        self.manifest, self.labels, self.thresholds = classifier.manifest, classifier.labels, classifier.thresholds

    def predict_proba(self, texts: list[Text]) -> np.ndarray:
        scores = self._classifier.predict_proba(texts)
        self.decisions = decide(scores, self.thresholds, self.manifest.task, self.manifest.aspects)
        return scores


def _together_and_alone(classifier: Classifier, texts: list[Text]) -> np.ndarray:
    try:
        alone = np.concatenate([classifier.predict_proba([text]) for text in texts])
        return np.stack([classifier.predict_proba(texts), alone])
    except (GluError, MemoryError):
        raise
    except Exception as error:  # ONNX Runtime's errors have no narrower base class
        raise GluError(f"The ONNX graph of this model does not run: {' '.join(str(error).split())}") from error


@torch.no_grad()
def _plain_logits(model: Any, arrays: dict[str, np.ndarray]) -> np.ndarray:
    return model.plain_logits(**{name: torch.from_numpy(array) for name, array in arrays.items()}).numpy()
