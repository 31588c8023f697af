"""What is measured on labelled rows: the F1 that a bundle loses, and thresholds for a least precision."""

import math
from typing import NamedTuple

import numpy as np

from glu_fast.evaluation import ENOUGH_ROWS, Evaluation, PrecisionThresholds, precision_thresholds, score_model
from glu_fast.tables import Dataset
from glu_serving.classifier import Classifier
from glu_serving.decisions import decide
from glu_serving.errors import GluError
from glu_serving.inputs import check_pair
from glu_serving.manifest import Manifest

from ._record import Validation

_MOST_SCORES = 2**27  # rows times labels; 512 MiB


def usable_rows(data: Dataset, manifest: Manifest, most: float = math.inf) -> Dataset:
    """The rows that are not synthetic, or an even sample of them if their scores would not fit in memory."""
    check_pair(manifest.pair, data.pair_texts is not None)
    rows = np.flatnonzero(~data.synthetic)
    if not len(rows):
        raise GluError("There are no validation rows; synthetic rows do not count.")
    step = math.ceil(len(rows) / min(most, max(1, _MOST_SCORES // len(manifest.labels))))
    return data.take(rows[::step])


class Scored(NamedTuple):
    """A classifier's answers on validation rows."""

    scores: np.ndarray
    evaluation: Evaluation


def score(classifier: Classifier, valid: Dataset) -> Scored:
    """The scores of these rows, and how good they are."""
    scores = classifier.predict_proba(valid.model_inputs())
    return Scored(scores, score_model(classifier, valid, scores=scores))


def compare(exact: Scored, lowered: Scored, manifest: Manifest) -> Validation:
    """How far a bundle's answers are from those of the whole model in fp32."""
    first, second = (
        decide(scored.scores, manifest.thresholds, manifest.task, manifest.aspects) for scored in (exact, lowered)
    )
    changed = float((first != second).any(axis=1).mean())
    before, after = exact.evaluation, lowered.evaluation
    return Validation(len(first), before.macro_f1, after.macro_f1, before.micro_f1, after.micro_f1, changed)


def loss_beyond_luck(exact: Scored, lowered: Scored) -> float:
    """The fall in the mean F1 of the labels that have enough rows, or of all labels if none has.

    One changed answer can halve the F1 of a label with a few rows, and so move macro-F1 by more than a bundle may lose.
    """
    before, after = exact.evaluation, lowered.evaluation
    enough = before.support >= ENOUGH_ROWS
    return float((before.f1 - after.f1)[enough].mean()) if enough.any() else before.macro_f1 - after.macro_f1


def raise_thresholds(scored: Scored, valid: Dataset, manifest: Manifest, least: float) -> PrecisionThresholds:
    """Thresholds at which each label's precision is at least `least`, with a margin for the luck of these rows."""
    raised = precision_thresholds(
        scored.evaluation.truth,
        scored.scores,
        least,
        thresholds=manifest.thresholds,
        annotated=None if valid.unannotated is None else ~valid.unannotated.align(manifest.labels).to_dense(),
        aspects=manifest.aspects,
    )
    if len(raised.unreachable) == len(manifest.labels):
        raise GluError(
            f"No label can be shown to reach a precision of {least:g} on {len(valid):,} validation rows, so the bundle "
            "would never give one. Lower --min-precision, or name more rows with --valid."
        )
    return raised
