"""What an evaluation holds, and the tables and figures that follow from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._support.display import Displayed
from ..core.labels import Labels
from ._aspects import AspectScores
from ._bootstrap import bootstrap, interval
from ._outcomes import Outcomes
from ._reliability import Reliability

REGIMES = ("high-confidence", "unstable", "non-functional")
UNPROVEN = "unproven"  # a high F1 on too few rows
UNTESTED = "untested"  # no row has the label
ENOUGH_ROWS = 10  # for a label to count as high-confidence
SUMMARY = (
    *("macro_f1", "micro_f1", "macro_precision", "macro_recall", "micro_precision", "micro_recall"),
    *("subset_accuracy", "label_accuracy", "hamming_loss", "divergence"),
)
_AGREEMENT = 0.02  # macro-F1 and micro-F1 closer than this tell the same story
_MOST_CLASSES = 1000  # in a confusion matrix, whose size is their square


class Curve(NamedTuple):
    """A label's precision and recall with the threshold at each of its true rows, from the lowest score up."""

    fired: np.ndarray  # how many rows score at least as high as that one
    hits: np.ndarray  # how many of those have the label

    @property
    def precision(self) -> np.ndarray:
        return self.hits / self.fired

    @property
    def recall(self) -> np.ndarray:
        return self.hits / max(len(self.hits), 1)


class Confusion(NamedTuple):
    """In `rows` rows, the model missed the label `true` and wrongly gave the label `predicted`."""

    true: str
    predicted: str
    rows: int


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Displayed):
    """The result of `evaluate`. Arrays have one value for each of `labels`, unless they say otherwise."""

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
    precision: np.ndarray
    recall: np.ndarray
    f1: np.ndarray
    curves: list[Curve]
    thresholds: np.ndarray | None  # None for a single-label task
    regime_bounds: tuple[float, float]
    truth: Labels
    outcomes: Outcomes
    mistake_confidence: np.ndarray  # for each row, how sure the model was of its worst mistake
    reliability: Reliability | None  # None if the scores are not between 0 and 1
    aspects: AspectScores | None  # None if the labels are not the values of aspects
    unknown_labels: tuple[str, ...] = ()  # in the data, but not in the model
    seen_rows: dict[str, int] | None = None  # how many rows the model met before; None if that is not known

    @property
    def labels(self) -> tuple[str, ...]:
        """The label names."""
        return self.truth.names

    @property
    def rows(self) -> int:
        """How many rows were scored."""
        return len(self.truth)

    @property
    def single_label(self) -> bool:
        """Whether each row gets exactly one label, its class."""
        return self.thresholds is None

    @cached_property
    def support(self) -> np.ndarray:
        """How many rows have each label."""
        return self.truth.counts

    @cached_property
    def average_precision(self) -> np.ndarray:
        """The area under each label's precision-recall curve, which no threshold affects."""
        return np.array([curve.precision.sum() for curve in self.curves]) / np.maximum(self.support, 1)

    @property
    def macro_average_precision(self) -> float:
        """The mean of `average_precision`."""
        return float(self.average_precision[self.outcomes.annotated_rows > 0].mean())

    @property
    def accuracy(self) -> float | None:
        """The share of rows given their class. None for a multilabel task, where the word has two meanings."""
        return self.subset_accuracy if self.single_label else None

    @property
    def calibration_error(self) -> float | None:
        """How far a score lies, on average, from the share of such scores whose label applies."""
        return None if self.reliability is None else self.reliability.error()

    @property
    def calibration_error_above_tenth(self) -> float | None:
        """The same over the scores of 0.1 or more, which the many scores near 0 would otherwise drown."""
        return None if self.reliability is None else self.reliability.error(first_bin=1)

    @property
    def brier_score(self) -> float | None:
        """The mean squared difference between a score and the truth, 0 or 1."""
        return None if self.reliability is None else self.reliability.brier_score

    @cached_property
    def regimes(self) -> list[str]:
        """Each label's regime: one of `REGIMES`, "unproven" for a high F1 on under ten rows, or "untested" for none."""
        low, high = self.regime_bounds
        regimes = np.array([*REGIMES, UNPROVEN, UNTESTED])[(self.f1 < high) * 1 + (self.f1 < low)]
        regimes[(self.f1 >= high) & (self.support < ENOUGH_ROWS)] = UNPROVEN
        regimes[self.support == 0] = UNTESTED
        return regimes.tolist()

    def labels_by_regime(self) -> dict[str, list[str]]:
        """The labels of each regime, with the highest F1 first."""
        members: dict[str, list[str]] = {regime: [] for regime in (REGIMES[0], UNPROVEN, *REGIMES[1:], UNTESTED)}
        regimes, labels = self.regimes, self.labels
        for column in np.argsort(-self.f1, kind="stable").tolist():
            members[regimes[column]].append(labels[column])
        return members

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

    @property
    def confusion(self) -> np.ndarray | None:
        """True class x predicted class, for a single-label task of up to 1,000 classes; otherwise None."""
        if not self.single_label or len(self.labels) > _MOST_CLASSES:
            return None
        matrix, swaps = np.diag(self.outcomes.counts.tp), self.outcomes.swaps()
        matrix[swaps.missed, swaps.spurious] = swaps.rows
        return matrix

    def confusions(self, most: int = 20) -> list[Confusion]:
        """The labels that are most often taken for one another."""
        swaps, labels = self.outcomes.swaps(), self.labels
        commonest = np.array(swaps).T[np.argsort(-swaps.rows, kind="stable")[:most]]
        return [Confusion(labels[missed], labels[spurious], rows) for missed, spurious, rows in commonest.tolist()]

    def wrong_rows(self) -> np.ndarray:
        """The positions of the rows with a missed or a wrongly given label, with the most confident mistake first."""
        rows = np.flatnonzero(self.outcomes.wrong)
        return rows[np.argsort(-self.mistake_confidence[rows], kind="stable")]

    def intervals(self, resamples: int = 1000, seed: int = 0) -> dict[str, np.ndarray]:
        """95% bootstrap intervals: (low, high) by metric, and labels x 2 under "precision", "recall" and "f1"."""
        [draws] = bootstrap([self.outcomes], resamples, seed, per_label=("precision", "recall", "f1"))
        return {name: interval(values) for name, values in draws.items()}

    def headline(self) -> str:
        scores = f"macro-F1 {self.macro_f1:.3f}, micro-F1 {self.micro_f1:.3f}"
        return f"{scores} on {self.rows:,} rows and {len(self.labels):,} labels"

    def records(self) -> list[dict[str, Any]]:
        tp, fp, fn, _ = self.outcomes.counts
        arrays = {"support": self.support, "precision": self.precision, "recall": self.recall, "f1": self.f1}
        arrays |= {"average_precision": self.average_precision, "regime": np.array(self.regimes)}
        arrays |= {"tp": tp, "fp": fp, "fn": fn, "tn": self.outcomes.annotated_rows - tp - fp - fn}
        if self.thresholds is not None:
            arrays["threshold"] = self.thresholds
        columns = {"label": self.labels} | {name: values.tolist() for name, values in arrays.items()}
        return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]

    def to_dict(self, *, intervals: bool = False) -> dict[str, Any]:
        """Everything as plain JSON values, with bootstrap intervals if they are asked for."""
        figures = ["rows", *SUMMARY, "macro_average_precision", "reading"]
        figures += ["calibration_error", "calibration_error_above_tenth", "brier_score"]
        result = {name: getattr(self, name) for name in figures}
        per_label = {record.pop("label"): record for record in self.records()}
        if self.single_label:
            confusion = self.confusion
            result |= {"accuracy": self.accuracy, "confusion": None if confusion is None else confusion.tolist()}
        if intervals:
            ranges = self.intervals()
            result["intervals"] = {name: ranges[name].tolist() for name in SUMMARY}
            for record, bounds in zip(per_label.values(), ranges["f1"].tolist(), strict=True):
                record["f1_interval"] = bounds
        return result | {
            "reliability": self.reliability and self.reliability.records(),
            "aspects": self.aspects and self.aspects.to_dict(),
            "confusions": [confusion._asdict() for confusion in self.confusions()],
            "regime_bounds": list(self.regime_bounds),
            "regimes": self.labels_by_regime(),
            "unknown_labels": list(self.unknown_labels),
            "seen_rows": self.seen_rows,
            "per_label": per_label,
        }
