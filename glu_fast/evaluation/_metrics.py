"""How well scores and thresholds predict labels, overall and label by label."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from glu_serving.decisions import Aspects, decide
from glu_serving.errors import GluError

from ..core.labels import Labels
from ._aspects import score_aspects
from ._outcomes import Judged, judge
from ._ranking import rankings
from ._reliability import ReliabilityTally
from ._result import SUMMARY, Curve, Evaluation
from ._scores import Scored, check_aspects, check_one_label_a_row, check_scores, check_thresholds

REGIME_BOUNDS = (0.25, 0.55)


def evaluate(
    y_true: Any,
    scores: Any,
    thresholds: Any = 0.5,
    *,
    labels: Sequence[str] | None = None,
    single_label: bool = False,
    annotated: Any = None,
    aspects: Aspects = (),
    regime_bounds: tuple[float, float] = REGIME_BOUNDS,
) -> Evaluation:
    """Score predictions. A label fires when its score is at least its threshold; with `single_label`, the top one does.

    Args:
        y_true: A 0/1 matrix, class ids or label names.
        scores: Rows x labels.
        thresholds: One for all labels, or one for each. A label whose threshold is 1 never fires.
        labels: The names of the scores' columns.
        annotated: Boolean, rows x labels. A cell that is False counts in no metric.
        aspects: The columns of each aspect's values, which are named `aspect=value`. A row gets one of them at most.
        regime_bounds: The F1 values at which a label becomes unstable and high-confidence.

    >>> result = evaluate([[1, 0], [1, 1], [0, 1]], [[0.9, 0.2], [0.4, 0.8], [0.1, 0.7]], labels=["price", "taste"])
    >>> round(result.macro_f1, 3), result.micro_precision
    (0.833, 1.0)
    """
    scored = check_scores(y_true, scores, labels, annotated)
    width = len(scored.truth.names)
    return evaluate_checked(
        scored,
        None if single_label else check_thresholds(thresholds, width),
        aspects=check_aspects(aspects, width),
        regime_bounds=check_regime_bounds(regime_bounds),
    )


def check_regime_bounds(bounds: tuple[float, float]) -> tuple[float, float]:
    """The bounds as two floats."""
    if len(bounds) != 2 or not 0 <= bounds[0] <= bounds[1] <= 1:
        raise GluError(f"The regime bounds must be two F1 values from 0 to 1, the lower first; got {bounds}.")
    return float(bounds[0]), float(bounds[1])


def evaluate_checked(
    scored: Scored,
    thresholds: np.ndarray | None,
    *,
    aspects: list[list[int]],
    regime_bounds: tuple[float, float] = REGIME_BOUNDS,
    whole_truth: Labels | None = None,
) -> Evaluation:
    """`evaluate`, single-label if `thresholds` is None. `whole_truth` also has the labels that the model lacks."""
    if thresholds is None:
        check_one_label_a_row(scored.truth)
        judged = judge(scored, lambda scores: decide(scores, (), "single-label"))
    else:
        judged = judge(scored, lambda scores: decide(scores, thresholds, "multilabel", aspects))

    curves, tally = [], ReliabilityTally(scored.scores.shape[1], scored.scores.dtype)
    for label, ranking in enumerate(rankings(scored)):
        curves.append(Curve(ranking.fired, ranking.hits))
        tally.add(label, ranking.scores)

    aspect_scores = None
    if aspects:
        truth = scored.truth if whole_truth is None else whole_truth
        aspect_scores = score_aspects(truth, judged.outcomes.predicted, aspects, scored.annotated)
    metrics = judged.outcomes.metrics()
    figures: dict[str, Any] = {name: float(value) if name in SUMMARY else value for name, value in metrics.items()}
    return Evaluation(
        **figures,
        curves=curves,
        thresholds=thresholds,
        regime_bounds=regime_bounds,
        truth=scored.truth,
        outcomes=judged.outcomes,
        mistake_confidence=_mistake_confidence(judged, single_label=thresholds is None),
        reliability=tally.finish(judged.true_scores, judged.outcomes.annotated_rows),
        aspects=aspect_scores,
    )


def _mistake_confidence(judged: Judged, *, single_label: bool) -> np.ndarray:
    """The highest score of a label that was wrongly given, or 1 minus the lowest of one that was missed."""
    outcomes = judged.outcomes
    confidence = np.zeros(len(outcomes.found), judged.true_scores.dtype)
    np.maximum.at(confidence, outcomes.spurious.rows, judged.spurious_scores)
    if not single_label:
        np.maximum.at(confidence, outcomes.missed.rows, 1 - judged.missed_scores)
    return confidence
