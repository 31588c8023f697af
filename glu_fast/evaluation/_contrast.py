"""Whether one model is better than another: on the same rows, or over repeated runs."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from glu_serving.errors import GluError, listing

from ._bootstrap import bootstrap, interval
from ._result import Evaluation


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
    per_label: dict[str, Gap]  # in F1, of the labels that both models have
    only_in_first: tuple[str, ...] = ()  # labels that are left out of every gap
    only_in_second: tuple[str, ...] = ()

    def scope(self, first: str, second: str) -> str | None:
        """Which labels were left out of the comparison, given the models' names. None if they have the same labels."""
        sides = {first: self.only_in_first, second: self.only_in_second}
        left_out = [f"Left out, because only {name} has them: {listing(own)}." for name, own in sides.items() if own]
        if not left_out:
            return None
        return " ".join(
            [f"The models are compared on the labels that they share ({len(self.per_label):,}).", *left_out]
        )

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
    """Whether two evaluations share a label, and were made on rows with the same shared labels."""
    shared = _shared_labels(a, b)
    first, second = a.truth.align(shared), b.truth.align(shared)
    return (
        bool(shared) and np.array_equal(first.indptr, second.indptr) and np.array_equal(first.indices, second.indices)
    )


def side_by_side(a: Evaluation, b: Evaluation, *, resamples: int = 1000, seed: int = 0) -> SideBySide:
    """How far `a` is ahead of `b` on the labels that both have, by a paired bootstrap over their rows."""
    if not comparable(a, b):
        raise GluError(
            "Two models can be set side by side only if they share a label and were scored on the same rows."
        )
    shared = _shared_labels(a, b)
    outcomes = [a.outcomes.only(shared), b.outcomes.only(shared)]
    first, second = (own.metrics() for own in outcomes)
    first_draws, second_draws = bootstrap(outcomes, resamples, seed, per_label=["f1"])

    def gaps(metric: str) -> list[Gap]:
        differences = np.atleast_1d(first[metric] - second[metric])
        draws = first_draws[metric] - second_draws[metric]
        return _gaps(differences, draws.reshape(len(draws), -1))

    per_label = dict(zip(shared, gaps("f1"), strict=True))
    only_in_a, only_in_b = _without(a.labels, b.labels), _without(b.labels, a.labels)
    return SideBySide(gaps("macro_f1")[0], gaps("micro_f1")[0], per_label, only_in_a, only_in_b)


def _shared_labels(a: Evaluation, b: Evaluation) -> tuple[str, ...]:
    """The labels of both models that some row is annotated for."""
    in_b = set(b.labels)
    return tuple(
        label for label, rows in zip(a.labels, a.outcomes.annotated_rows, strict=True) if rows and label in in_b
    )


def _without(labels: Sequence[str], others: Sequence[str]) -> tuple[str, ...]:
    left_out = set(others)
    return tuple(label for label in labels if label not in left_out)


def _gaps(differences: np.ndarray, draws: np.ndarray) -> list[Gap]:
    """A gap for each column of `draws`."""
    smaller_tail = (np.minimum((draws <= 0).sum(0), (draws >= 0).sum(0)) + 1) / (len(draws) + 1)
    return [Gap(*values) for values in np.c_[differences, interval(draws), np.minimum(1, 2 * smaller_tail)].tolist()]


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
    if error:
        difference = float(a.mean() - b.mean())
        t = difference / error
    else:  # every run differs by the same amount, which means would blur with rounding
        difference = float(a[0] - b[0])
        t = math.copysign(math.inf, difference) if difference else 0.0
    return TTest(difference, t, freedom, float(2 * stdtr(freedom, -abs(t))))
