"""Scores for aspects that have a value, such as `wifi=neg`: is the aspect mentioned, and is its value right?"""

from dataclasses import asdict, astuple, dataclass
from typing import Any, NamedTuple

import numpy as np

from ..core.labels import Labels
from ._outcomes import label_scores

NOT_MENTIONED = "(not mentioned)"


@dataclass(frozen=True)
class AspectScore:
    """One aspect, or all together. Precision, recall and F1 ask only whether it is mentioned, with any value."""

    mentions: int  # the rows that mention it
    precision: float
    recall: float
    f1: float
    polarity_accuracy: float | None  # of the mentions that were found, the share with the right value; None without any


@dataclass(frozen=True)
class AspectScores:
    """How well a model finds aspects and their values."""

    overall: AspectScore
    per_aspect: dict[str, AspectScore]
    per_value: dict[str, float]  # the F1 of each value, and of "not mentioned", over all aspects together
    macro_f1: float  # the mean of `per_value`, which is IndoNLU's measure (Wilie et al. 2020)

    def rows(self) -> list[tuple[Any, ...]]:
        """A table: each aspect's name and the fields of its score, and last those of all aspects together."""
        return [(name, *astuple(score)) for name, score in [*self.per_aspect.items(), ("(all)", self.overall)]]

    def to_dict(self) -> dict[str, Any]:
        """Everything as plain JSON values."""
        return asdict(self)


class _Meaning(NamedTuple):
    aspect: int
    value: str


def score_aspects(
    truth: Labels, predicted: Labels, aspects: list[list[int]], annotated: np.ndarray | None
) -> AspectScores:
    """`aspects` and `annotated` go by the columns of `predicted`. `truth` may hold values that the model lacks.

    Where a row has several true values for an aspect, any of them is right.
    """
    names = [predicted.names[columns[0]].rpartition("=")[0] or f"aspect {at}" for at, columns in enumerate(aspects)]
    meanings = _meanings(truth.names, predicted.names, aspects, names)
    values = [NOT_MENTIONED, *sorted({meaning.value for meaning in meanings.values()})]
    given, true = np.zeros((2, len(truth), len(aspects)), np.int32)  # positions in `values`
    rows, aspect, value = _mentions(predicted, meanings, values)
    given[rows, aspect] = value
    rows, aspect, value = _mentions(truth, meanings, values)
    true[rows, aspect] = value
    agreed = given[rows, aspect] == value
    true[rows[agreed], aspect[agreed]] = value[agreed]

    known = np.ones(true.shape, bool)
    if annotated is not None:
        known = np.stack([annotated[:, columns].all(1) for columns in aspects], axis=1)
    per_aspect = {name: _score(true[known[:, at], at], given[known[:, at], at]) for at, name in enumerate(names)}
    true, given = true[known], given[known]
    hits = np.bincount(true[true == given], minlength=len(values))
    occurrences = np.bincount(np.r_[true, given], minlength=len(values))
    per_value = {values[at]: float(2 * hits[at] / occurrences[at]) for at in np.flatnonzero(occurrences)}
    return AspectScores(_score(true, given), per_aspect, per_value, sum(per_value.values()) / max(len(per_value), 1))


def _meanings(
    true_names: tuple[str, ...], model_names: tuple[str, ...], aspects: list[list[int]], aspect_names: list[str]
) -> dict[str, _Meaning]:
    """The aspect and value of each label that has them. Labels not named `aspect=value` go by their position."""
    meanings = {}
    for label in true_names:
        aspect_name, _, value = label.rpartition("=")
        if aspect_name in aspect_names:
            meanings[label] = _Meaning(aspect_names.index(aspect_name), value)
    for aspect, columns in enumerate(aspects):
        for position, column in enumerate(columns):
            _, named, value = model_names[column].rpartition("=")
            meanings[model_names[column]] = _Meaning(aspect, value if named else f"value {position}")
    return meanings


def _mentions(labels: Labels, meanings: dict[str, _Meaning], values: list[str]) -> tuple[np.ndarray, ...]:
    """The row, the aspect and the value of each entry of `labels` that belongs to an aspect."""
    of_label = [meanings.get(name, _Meaning(-1, NOT_MENTIONED)) for name in labels.names]
    aspect = np.array([meaning.aspect for meaning in of_label])[labels.indices]
    value = np.array([values.index(meaning.value) for meaning in of_label])[labels.indices]
    belongs = aspect >= 0
    return labels.rows[belongs], aspect[belongs], value[belongs]


def _score(true: np.ndarray, given: np.ndarray) -> AspectScore:
    mentioned, noticed = true > 0, given > 0
    found = mentioned & noticed
    scores = label_scores(*np.sum([found, noticed & ~found, mentioned & ~found], axis=1))
    polarity = float((true == given)[found].mean()) if found.any() else None
    precision, recall, f1 = map(float, scores.values())
    return AspectScore(int(mentioned.sum()), precision, recall, f1, polarity)
