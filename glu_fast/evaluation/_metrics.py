"""How well scores and thresholds predict labels, overall and label by label."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from glu_serving.decisions import decide
from glu_serving.errors import GluError

from ..core.labels import Labels
from ._bootstrap import bootstrap, interval, metrics, outcomes
from ._scores import check_scores, rankings

REGIMES = ("high-confidence", "unstable", "non-functional")
SUMMARY = (
    *("macro_f1", "micro_f1", "macro_precision", "macro_recall", "micro_precision", "micro_recall"),
    *("subset_accuracy", "label_accuracy", "hamming_loss", "divergence"),
)
_AGREEMENT = 0.02  # macro-F1 and micro-F1 closer than this tell the same story


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The result of `evaluate`. Arrays have one value for each of `labels`."""

    macro_f1: float
    micro_f1: float
    macro_precision: float
    macro_recall: float
    micro_precision: float
    micro_recall: float
    subset_accuracy: float  # the share of rows with every label right
    label_accuracy: float  # the share of (row, label) decisions that are right
    hamming_loss: float
    divergence: float  # macro-F1 minus micro-F1
    precision: np.ndarray = field(repr=False)
    recall: np.ndarray = field(repr=False)
    f1: np.ndarray = field(repr=False)
    average_precision: np.ndarray = field(repr=False)
    thresholds: np.ndarray | None = field(repr=False)  # None for a single-label task
    confusion: np.ndarray | None = field(repr=False)  # true class x predicted class, for a single-label task
    regime_bounds: tuple[float, float] = field(repr=False)
    truth: Labels = field(repr=False)
    outcomes: Labels = field(repr=False)
    unknown_labels: tuple[str, ...] = field(default=(), repr=False)  # in the data, but not in the model

    @property
    def labels(self) -> tuple[str, ...]:
        """The label names."""
        return self.truth.names

    @property
    def rows(self) -> int:
        """How many rows were scored."""
        return len(self.truth)

    @property
    def support(self) -> np.ndarray:
        """How many rows have each label."""
        return self.truth.counts

    @property
    def macro_average_precision(self) -> float:
        """The mean area under the labels' precision-recall curves, which no threshold affects."""
        return float(self.average_precision.mean())

    @property
    def accuracy(self) -> float | None:
        """The share of rows given their class. None for a multilabel task, where the word has two meanings."""
        return None if self.confusion is None else self.subset_accuracy

    @property
    def regimes(self) -> list[str]:
        """Each label's regime, one of `REGIMES`; "untested" if no row has the label."""
        low, high = self.regime_bounds
        regimes = [REGIMES[0 if f1 >= high else 1 if f1 >= low else 2] for f1 in self.f1]
        return [regime if rows else "untested" for regime, rows in zip(regimes, self.support, strict=True)]

    @property
    def reading(self) -> str:
        """What the gap between macro-F1 and micro-F1 says about the model."""
        if abs(self.divergence) < _AGREEMENT:
            return "Macro-F1 and micro-F1 agree: frequent and rare labels do about equally well."
        if self.divergence < 0:
            return f"Macro-F1 is {-self.divergence:.3f} below micro-F1: frequent labels do better than rare ones."
        if self.micro_precision < min(self.micro_recall, self.macro_precision):
            cause = "some labels fire too often, and their false positives pull micro-F1 down"
        else:
            cause = "rare labels do better than frequent ones"
        return f"Macro-F1 is {self.divergence:.3f} above micro-F1: {cause}."

    def intervals(self, resamples: int = 1000, seed: int = 0) -> dict[str, np.ndarray]:
        """95% bootstrap intervals: (low, high) by metric, and labels x 2 under "precision", "recall" and "f1"."""
        return {name: interval(draws) for name, draws in bootstrap([self.outcomes], resamples, seed)[0].items()}

    def to_dict(self, *, intervals: bool = False) -> dict[str, Any]:
        """Everything as plain JSON values, with bootstrap intervals if they are asked for."""
        tp, fp, fn = np.split(self.outcomes.counts[:-1], 3)
        columns: dict[str, Any] = {"support": self.support, "precision": self.precision, "recall": self.recall}
        columns |= {"f1": self.f1, "average_precision": self.average_precision, "regime": np.array(self.regimes)}
        columns |= {"tp": tp, "fp": fp, "fn": fn, "tn": self.rows - tp - fp - fn}
        result = {"rows": self.rows, **{name: getattr(self, name) for name in SUMMARY}}
        result |= {"macro_average_precision": self.macro_average_precision, "reading": self.reading}
        if self.confusion is None:
            columns["threshold"] = self.thresholds
        else:
            result |= {"accuracy": self.accuracy, "confusion": self.confusion.tolist()}
        if intervals:
            ranges = self.intervals()
            result["intervals"] = {name: ranges[name].tolist() for name in SUMMARY}
            columns["f1_interval"] = ranges["f1"]
        members = {regime: np.flatnonzero(columns["regime"] == regime) for regime in REGIMES}
        return result | {
            "regime_bounds": list(self.regime_bounds),
            "regimes": {regime: [self.labels[at] for at in ats] for regime, ats in members.items()},
            "unknown_labels": list(self.unknown_labels),
            "per_label": {
                label: {name: values[at].tolist() for name, values in columns.items()}
                for at, label in enumerate(self.labels)
            },
        }


def evaluate(
    y_true: Any,
    scores: Any,
    thresholds: Any = 0.5,
    *,
    labels: Sequence[str] | None = None,
    single_label: bool = False,
    regime_bounds: tuple[float, float] = (0.25, 0.55),
) -> Evaluation:
    """Score predictions. A label fires when its score is at least its threshold; with `single_label`, the top one does.

    `scores` is rows x labels and `labels` names its columns. `y_true` is a 0/1 matrix, class ids or label names.
    `regime_bounds` are the F1 values at which a label becomes unstable and high-confidence.

    >>> result = evaluate([[1, 0], [1, 1], [0, 1]], [[0.9, 0.2], [0.4, 0.8], [0.1, 0.7]], labels=["price", "taste"])
    >>> round(result.macro_f1, 3), result.micro_precision
    (0.833, 1.0)
    """
    truth, scores = check_scores(y_true, scores, labels)
    if len(regime_bounds) != 2 or not 0 <= regime_bounds[0] <= regime_bounds[1] <= 1:
        raise GluError(f"The regime bounds must be two F1 values from 0 to 1, the lower first; got {regime_bounds}.")
    width = scores.shape[1]
    if single_label:
        if truth.levels.max() > 1:
            raise GluError(f"The task is single-label, but row {truth.levels.argmax()} has several labels.")
        predicted, thresholds = decide(scores, (), "single-label"), None
        pairs = truth.indices.astype(np.int64) * width + predicted.argmax(axis=1)[truth.rows]
        confusion = np.bincount(pairs, minlength=width**2).reshape(width, width)
    else:
        thresholds = _check_thresholds(thresholds, width)
        predicted, confusion = decide(scores, thresholds), None
    results = outcomes(truth, predicted)
    values: dict[str, Any] = metrics(results.counts, len(truth))
    return Evaluation(
        **{name: float(value) if name in SUMMARY else value for name, value in values.items()},  # type: ignore[arg-type]
        average_precision=np.array(
            [(hits / fired).sum() / max(len(hits), 1) for _, fired, hits in rankings(truth, scores)]
        ),
        thresholds=thresholds,
        confusion=confusion,
        regime_bounds=(float(regime_bounds[0]), float(regime_bounds[1])),
        truth=truth,
        outcomes=results,
    )


def _check_thresholds(thresholds: Any, width: int) -> np.ndarray:
    try:
        values = np.broadcast_to(np.asarray(thresholds, np.float64), width).copy()
    except (TypeError, ValueError):
        values = np.array([np.nan])
    if np.isnan(values).any():
        raise GluError(f"The thresholds must be one number, or one for each of the {width} labels.")
    return values
