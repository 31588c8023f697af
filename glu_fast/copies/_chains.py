"""The rule that keeps form letters and templated texts from becoming one group that no split can place."""

import numpy as np

from .._kernels.stratify import gather_units
from ..core.labels import Labels

_LONG_CHAIN = 20, 200  # different texts; between the two, a hundredth of the rows
_LUMP = 0.1  # of the data or of a label
_ROOM = 0.85  # of the largest part; the rest is needed to even out the other labels


def stricter_bounds(bound: float) -> list[float]:
    """The bounds at which a chain is tried in turn. At the last, 0, only equal texts stay together."""
    return [bound + (1 - bound) * step for step in (0.25, 0.5, 0.75) if bound < 1] + [0]


def unwieldy_rows(leaders: np.ndarray, equals: np.ndarray, labels: Labels | None, largest_part: float) -> np.ndarray:
    """Which rows are in chains that would spoil a split.

    `leaders` has each row's group, and `equals` its group of equal texts. A chain is a group of many different texts.
    One that holds over a tenth of the data, or of a label, can only go to the largest part. That does no harm while
    all such chains fit there.
    """
    n_rows = len(leaders)
    joined = np.flatnonzero(leaders != equals)
    groups, other_texts = np.unique(leaders[joined[equals[joined] == joined]], return_counts=True)
    chains = groups[other_texts >= np.clip(n_rows // 100, *_LONG_CHAIN)]
    if not len(chains):
        return np.zeros(n_rows, bool)

    rest = len(chains)  # all other rows count as one more unit
    unit_of_leader = np.full(n_rows, rest, np.int32)
    unit_of_leader[chains] = np.arange(rest)
    unit_of_row = unit_of_leader[leaders]
    if labels is None:
        labels = Labels(np.zeros(n_rows + 1, np.int64), np.zeros(0, np.int32), ())
    starts, label, rows = gather_units(labels.indptr, labels.indices, len(labels.names), unit_of_row, rest + 1)
    unit = np.repeat(np.arange(rest + 1), np.diff(starts))

    totals = np.bincount(label, rows)  # the last label is one that every row has
    is_lump = (unit != rest) & (rows > _LUMP * totals[label]) & (rows > _LONG_CHAIN[0] / 2)
    overfull = np.bincount(label, rows * is_lump) > _ROOM * largest_part * totals
    unwieldy = np.zeros(rest + 1, bool)
    unwieldy[unit[is_lump & overfull[label]]] = True
    return unwieldy[unit_of_row]
