"""Train the quick model on some rows and score it on held-out rows."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from glu_serving.decisions import probabilities

from ..core.arrow import from_numpy
from ..core.labels import Labels
from ..core.vectors import Tfidf
from ..evaluation import evaluate, tune_thresholds
from ..linear import fit_predict


class LabelledTexts(NamedTuple):
    """Texts with their labels."""

    texts: pa.Array
    labels: Labels

    def take(self, rows: np.ndarray) -> LabelledTexts:
        """The rows at these positions."""
        return LabelledTexts(self.texts.take(from_numpy(rows)), self.labels.take(rows))


class Trial(NamedTuple):
    """One subset on one split."""

    rows: int
    label_sets: int
    macro_f1: float
    micro_f1: float


def quick_scores(train: LabelledTexts, texts: pa.Array) -> np.ndarray:
    """The quick model's probabilities for `texts`. Its vocabulary, too, comes from `train` alone."""
    tfidf = Tfidf(n_jobs=1)
    return probabilities(fit_predict(tfidf.fit_transform(train.texts), train.labels, tfidf.transform(texts)))


def run_trial(
    train: LabelledTexts, held_out: LabelledTexts, halves: tuple[np.ndarray, ...], single_label: bool
) -> Trial:
    """Each of the two `halves` of the held-out rows is scored with thresholds that were tuned on the other."""
    scores = quick_scores(train, held_out.texts)
    if not single_label:
        thresholds = [tune_thresholds(held_out.labels.take(half), scores[half]) for half in halves]
        for half, from_other in zip(halves, reversed(thresholds), strict=True):
            scores[half] = scores[half] >= from_other
    result = evaluate(held_out.labels, scores, single_label=single_label)
    return Trial(len(train.labels), len(train.labels.label_sets()[0]), result.macro_f1, result.micro_f1)


def blind_macro_f1(held_out: Labels, single_label: bool) -> float:
    """The best macro-F1 that can be expected from the labels' shares alone, without reading a text.

    For classes that is guessing each as often as it occurs. For labels it is giving every row every label.
    """
    shares = held_out.counts[held_out.counts > 0] / len(held_out)
    scores = shares if single_label else 2 * shares / (1 + shares)
    return float(scores.mean()) if len(scores) else 0.0
