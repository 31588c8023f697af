"""Thresholds for an application that would rather miss a label than give a wrong one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from glu_serving.decisions import Aspects
from glu_serving.errors import GluError

from .._support.display import Displayed
from ._metrics import evaluate_checked
from ._ranking import Ranking, rankings
from ._result import Evaluation
from ._scores import check_aspects, check_probabilities, check_scores, check_thresholds
from ._thresholds import HIGHEST, QUIET, tune_thresholds


@dataclass(frozen=True, eq=False, repr=False)
class PrecisionThresholds(Displayed):
    """The result of `precision_thresholds`. Every figure is measured on the rows that it was given."""

    min_precision: float
    thresholds: np.ndarray
    before: Evaluation  # with the thresholds that it started from
    after: Evaluation

    @property
    def recall_before(self) -> float:
        """The share of all true labels that the earlier thresholds found. `before.recall` has each label's."""
        return self.before.micro_recall

    @property
    def recall_after(self) -> float:
        """The share of all true labels that the new thresholds find. `after.recall` has each label's."""
        return self.after.micro_recall

    @property
    def unreachable(self) -> tuple[str, ...]:
        """The labels that cannot be shown to reach the precision. Their threshold is 1, so they never fire."""
        return tuple(self.after.labels[column] for column in np.flatnonzero(self.thresholds == QUIET))

    def headline(self) -> str:
        reached = len(self.thresholds) - len(self.unreachable)
        return (
            f"{reached:,} of {len(self.thresholds):,} labels reach a precision of {self.min_precision:g}; "
            f"recall goes from {self.recall_before:.3f} to {self.recall_after:.3f}"
        )

    def records(self) -> list[dict[str, Any]]:
        columns = {"label": self.after.labels, "rows": self.after.support.tolist()}
        columns |= {"threshold": self.thresholds.tolist(), "precision": self.after.precision.tolist()}
        columns |= {"recall_before": self.before.recall.tolist(), "recall_after": self.after.recall.tolist()}
        return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]

    def to_dict(self) -> dict[str, Any]:
        """Everything as plain JSON values."""
        return {
            "min_precision": self.min_precision,
            "recall_before": self.recall_before,
            "recall_after": self.recall_after,
            "unreachable": list(self.unreachable),
            "per_label": {record.pop("label"): record for record in self.records()},
        }


def precision_thresholds(
    y_true: Any,
    scores: Any,
    min_precision: float,
    *,
    thresholds: Any = None,
    confidence: float = 0.95,
    labels: Sequence[str] | None = None,
    annotated: Any = None,
    aspects: Aspects = (),
) -> PrecisionThresholds:
    """Raise each label's threshold until its precision on these validation rows is clearly at least `min_precision`.

    "Clearly" is a one-sided binomial test at `confidence`: a few lucky rows are not enough, and the test is stricter
    where few of many labels pass it. `thresholds` are the model's own, and are never lowered; they are tuned here if
    left out. The other arguments are as for `evaluate`.
    """
    if not 0 < min_precision < 1:
        raise GluError(f"The least precision must be above 0 and below 1, such as 0.9; got {min_precision}.")
    if not 0 < confidence < 1:
        raise GluError(f"The confidence must be above 0 and below 1; got {confidence}.")
    scored = check_scores(y_true, scores, labels, annotated)
    check_probabilities(scored.scores)
    aspects = check_aspects(aspects, len(scored.truth.names))
    if thresholds is None:
        thresholds = tune_thresholds(scored.truth, scored.scores, annotated=annotated)
    floors = check_thresholds(thresholds, len(scored.truth.names))
    cuts = [_cuts(ranking, floor, min_precision) for ranking, floor in zip(rankings(scored), floors, strict=True)]
    level = _level_for(cuts, scored.truth.counts, min_precision, 1 - confidence)
    raised = np.array([own.lowest_safe(level) for own in cuts])
    before, after = (evaluate_checked(scored, limits, aspects=aspects) for limits in (floors, raised))
    return PrecisionThresholds(float(min_precision), raised, before, after)


class _Cuts(NamedTuple):
    """The thresholds that one label could have, from the lowest."""

    thresholds: np.ndarray
    by_luck: np.ndarray  # for each, the chance of its hits or more, if the precision were just the least one

    def lowest_safe(self, level: float) -> float:
        safe = self.thresholds[self.by_luck <= level]
        return min(float(safe[0]), HIGHEST) if len(safe) else QUIET


def _cuts(ranking: Ranking, floor: float, min_precision: float) -> _Cuts:
    from scipy.special import bdtrc

    if floor >= QUIET:
        return _Cuts(np.zeros(0), np.zeros(0))
    positive_scores = ranking.scores[len(ranking.scores) - ranking.fired].astype(np.float64)
    thresholds = np.r_[floor, positive_scores[positive_scores > floor]]
    fired, hits = ranking.counts_at(thresholds)
    return _Cuts(thresholds, bdtrc(hits - 1, fired, min_precision))


def _level_for(cuts: list[_Cuts], positives: np.ndarray, min_precision: float, risk: float) -> float:
    """How unlikely a label's hits must be as luck, where many labels try (Benjamini and Hochberg, 1995).

    A label with too few rows to pass even without a mistake does not count as trying.
    """
    best = np.sort(np.array([own.by_luck.min(initial=1) for own in cuts])[min_precision**positives <= risk])
    levels = risk * np.arange(1, len(best) + 1) / len(best)
    return float(levels[best <= levels].max(initial=0))
