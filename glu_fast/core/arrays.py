"""NumPy idioms for runs of varying length."""

import numpy as np


def offsets(lengths: np.ndarray) -> np.ndarray:
    """Where each of these runs starts when they lie end to end, and where the last ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def take_spans(indptr: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For a choice of CSR rows: their new `indptr`, and the old position of each of their entries."""
    starts = indptr[:-1][rows]
    lengths = indptr[1:][rows] - starts
    taken = offsets(lengths)
    return taken, np.repeat(starts - taken[:-1], lengths) + np.arange(taken[-1])


def run_starts(values: np.ndarray) -> np.ndarray:
    """Where each run of equal values starts, and where the last ends."""
    edges = np.ones(len(values) + 1, bool)
    np.not_equal(values[1:], values[:-1], out=edges[1:-1])
    return np.flatnonzero(edges)


def ranks_in_runs(values: np.ndarray) -> np.ndarray:
    """Each entry's position, from 0, within its run of equal values."""
    starts = run_starts(values)
    return np.arange(len(values)) - np.repeat(starts[:-1], np.diff(starts))


def evenly_spaced(n_rows: int, most: int) -> np.ndarray:
    """At most this many positions, from the first row to the last."""
    return np.linspace(0, n_rows - 1, min(n_rows, most)).astype(np.int64)


def sum_by(groups: np.ndarray, values: np.ndarray, n_groups: int) -> np.ndarray:
    """The sum of each group's values, in their own type, so that whole numbers stay exact."""
    sums = np.zeros(n_groups, values.dtype)
    np.add.at(sums, groups, values)
    return sums


def scramble(words: np.ndarray) -> np.ndarray:
    """A one-to-one mapping of uint64 in which every bit bears on every other (SplitMix64's)."""
    words = (words ^ words >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return words ^ words >> np.uint64(31)
