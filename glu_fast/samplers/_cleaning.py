"""What MLeNN and MLTL share: both remove rows whose labels disagree with their neighbours'."""

import numpy as np

from ..core.labels import Labels


def label_distances(labels: Labels, rows: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """The adjusted Hamming distance from each of `rows` to each of its `neighbours`.

    That is the number of labels that only one of the two rows has, over the sum of their numbers of labels. It is 0
    for equal label sets and 1 for sets that share no label.
    """
    matrix, levels = labels.to_sparse(), labels.levels
    own = matrix[rows]
    distances = np.empty(neighbours.shape)
    for place, others in enumerate(neighbours.T):
        shared = np.diff(own.multiply(matrix[others]).indptr)
        total = levels[rows] + levels[others]
        distances[:, place] = (total - 2 * shared) / np.maximum(total, 1)
    return distances


def rows_left(labels: Labels, removed: np.ndarray) -> np.ndarray:
    """The ascending positions that are not `removed`. A label that would have no row left keeps its first."""
    stays = np.ones(len(labels), bool)
    stays[removed] = False
    present, first_entries = np.unique(labels.indices, return_index=True)
    lost = labels.weighted_counts(stays.astype(np.int64))[present] == 0
    stays[labels.rows[first_entries[lost]]] = True
    return np.flatnonzero(stays)
