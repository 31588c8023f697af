"""Minority and majority labels, as Charte, Rivera, del Jesus and Herrera (2015) define them."""

from typing import NamedTuple

import numpy as np

from ..core.labels import Labels


class LabelSplit(NamedTuple):
    """A label's imbalance ratio is the commonest label's row count over its own. Labels without rows have none."""

    mean_ratio: float
    minority: np.ndarray  # the labels whose ratio is above the mean
    majority: np.ndarray  # the others


def split_labels(counts: np.ndarray) -> LabelSplit:
    """Split the labels that have these row counts at their mean imbalance ratio."""
    present = np.flatnonzero(counts)
    ratios = counts.max(initial=0) / counts[present]
    mean_ratio = float(ratios.mean()) if len(present) else 1.0
    return LabelSplit(mean_ratio, present[ratios > mean_ratio], present[ratios <= mean_ratio])


def has_any(labels: Labels, wanted: np.ndarray) -> np.ndarray:
    """Whether each row has one of the `wanted` labels."""
    found = np.zeros(len(labels), bool)
    found[labels.rows[np.isin(labels.indices, wanted)]] = True
    return found
