"""What near copies say about one another's labels."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import run_starts
from ..core.labels import Labels
from ._suspicion import Opinion


class Disputes(NamedTuple):
    """The rows of the groups of copies whose labels differ."""

    rows: np.ndarray
    groups: np.ndarray  # of each row, numbered from 0
    sides: np.ndarray  # of each row, numbered from 0; rows of one group that have the same labels are one side
    compared: Labels  # of each row, those of its labels that every row of its group was annotated for


def find_disputes(leaders: np.ndarray, labels: Labels, unannotated: Labels | None) -> Disputes:
    """`leaders` has the first row of each row's group. Copies cannot disagree on a label that one was not asked for."""
    rows = np.flatnonzero(np.bincount(leaders)[leaders] > 1)
    firsts, compared = leaders[rows].astype(np.int64), labels.take(rows)
    if unannotated is not None:
        gaps = unannotated.take(rows)
        is_gap = np.isin(firsts[compared.rows] << 32 | compared.indices, firsts[gaps.rows] << 32 | gaps.indices)
        compared = Labels.from_pairs(compared.rows[~is_gap], compared.indices[~is_gap], len(rows), labels.names)
    keys = firsts << 32 | compared.label_sets()[1]
    n_sides = np.bincount(np.unique(keys) >> 32, minlength=len(leaders))
    disputed = np.flatnonzero(n_sides[firsts] > 1)
    groups, sides = (np.unique(values[disputed], return_inverse=True)[1] for values in (firsts, keys))
    return Disputes(rows[disputed], groups, sides, compared.take(disputed))


def settle(disputes: Disputes, opinion: Opinion, labels: Labels) -> Opinion:
    """Only one side of a dispute is right. The others' rows become more suspicious, and are offered its labels.

    Each row votes for its side with the model's trust in it. Copies that agree never make a row less suspicious.
    """
    rows, groups, sides, compared = disputes
    if not len(rows):
        return opinion
    trust = np.maximum(1 - opinion.suspicion[rows], 1e-6)
    side_votes = np.bincount(sides, trust)[sides]
    suspicion = opinion.suspicion.copy()
    suspicion[rows] = np.maximum(suspicion[rows], 1 - side_votes / np.bincount(groups, trust)[groups])

    best_first = np.lexsort((-side_votes, groups))
    winners = best_first[run_starts(groups[best_first])[:-1]][groups]
    losing = np.flatnonzero(sides != sides[winners])
    losers = rows[losing]
    own, lost, won = labels.take(losers), compared.take(losing), compared.take(winners[losing])
    uncompared = np.setdiff1d(_cells(own, losers), _cells(lost, losers), assume_unique=True)
    suggested = opinion.suggested
    others = _cells(suggested, np.arange(len(labels)))[~np.isin(suggested.rows, losers)]
    cells = np.concatenate([others, uncompared, _cells(won, losers)])
    return Opinion(suspicion, Labels.from_pairs(cells >> 32, cells & 0xFFFFFFFF, len(labels), labels.names))


def _cells(labels: Labels, rows: np.ndarray) -> np.ndarray:
    """One number for each label of each row, where `labels` are those of these `rows`."""
    return rows[labels.rows] << 32 | labels.indices
