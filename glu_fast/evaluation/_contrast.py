"""Whether one model is better than another: on the same rows, or over repeated runs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from glu_serving.errors import GluError

from ..core.labels import Labels
from ._bootstrap import bootstrap, interval
from ._metrics import Evaluation


@dataclass(frozen=True)
class Gap:
    """The first model's score minus the second's, with its 95% interval and two-sided p-value."""

    difference: float
    low: float
    high: float
    p_value: float


@dataclass(frozen=True)
class SideBySide:
    """The result of `side_by_side`."""

    macro_f1: Gap
    micro_f1: Gap
    per_label: dict[str, Gap]  # in F1

    def to_dict(self) -> dict[str, Any]:
        """Everything as plain JSON values."""
        return asdict(self)


@dataclass(frozen=True)
class TTest:
    """The result of `t_test`. `difference` is the first mean minus the second; the p-value is two-sided."""

    difference: float
    t: float
    degrees_of_freedom: int
    p_value: float

    def to_dict(self) -> dict[str, Any]:
        """Everything as plain JSON values."""
        return asdict(self)


def comparable(a: Evaluation, b: Evaluation) -> bool:
    """Whether two evaluations have the same labels, in any order, on the same rows."""
    truth = b.truth.align(a.labels)
    same_rows = np.array_equal(a.truth.indptr, truth.indptr) and np.array_equal(a.truth.indices, truth.indices)
    return same_rows and set(a.labels) == set(b.labels)


def side_by_side(a: Evaluation, b: Evaluation, *, resamples: int = 1000, seed: int = 0) -> SideBySide:
    """How far `a` is ahead of `b`, overall and label by label, by a paired bootstrap over their rows."""
    if not comparable(a, b):
        raise GluError("Two models can be set side by side only if they were scored on the same rows and labels.")
    width = len(a.labels)
    position = {label: at for at, label in enumerate(a.labels)}
    moved = np.array([position[label] for label in b.labels])
    columns = np.r_[moved, moved + width, moved + 2 * width, 3 * width][b.outcomes.indices]
    aligned = Labels.from_pairs(b.outcomes.rows, columns, b.rows, b.outcomes.names)
    first, second = bootstrap([a.outcomes, aligned], resamples, seed)
    differences, draws = a.f1 - b.f1[np.argsort(moved)], first["f1"] - second["f1"]
    return SideBySide(
        _gap(a.macro_f1 - b.macro_f1, first["macro_f1"] - second["macro_f1"]),
        _gap(a.micro_f1 - b.micro_f1, first["micro_f1"] - second["micro_f1"]),
        {label: _gap(differences[at], draws[:, at]) for label, at in position.items()},
    )


def _gap(difference: float, draws: np.ndarray) -> Gap:
    tail = (min((draws <= 0).sum(), (draws >= 0).sum()) + 1) / (len(draws) + 1)
    low, high = interval(draws).tolist()
    return Gap(float(difference), low, high, min(1.0, 2 * float(tail)))


def t_test(runs_a: Sequence[float], runs_b: Sequence[float], *, paired: bool = False) -> TTest:
    """Student's t-test on one score of each run, or the paired test where run i of both had the same split and seed.

    >>> round(t_test([0.51, 0.52, 0.50], [0.47, 0.48, 0.46]).p_value, 3)
    0.008
    """
    from scipy.special import stdtr

    a, b = np.asarray(runs_a, np.float64), np.asarray(runs_b, np.float64)
    if any(runs.ndim != 1 or len(runs) < 2 or not np.isfinite(runs).all() for runs in (a, b)):
        raise GluError("A t-test needs at least two finite scores on each side.")
    if paired and len(a) != len(b):
        raise GluError(f"A paired t-test needs as many runs on each side; got {len(a)} and {len(b)}.")
    samples = [a - b] if paired else [a, b]
    freedom = sum(len(runs) - 1 for runs in samples)
    variance = sum(len(runs) * (runs - runs[0]).var() for runs in samples) / freedom
    error = math.sqrt(variance * sum(1 / len(runs) for runs in samples))
    difference = float(a.mean() - b.mean() if error else a[0] - b[0])
    t = difference / error if error else math.copysign(math.inf, difference) if difference else 0.0
    return TTest(difference, t, freedom, float(2 * stdtr(freedom, -abs(t))))
