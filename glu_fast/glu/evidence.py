"""How clearly a row's words point to its labels. Under the budget rule, herding leans toward the clearer rows.

A term's weight for a label is the share of the term's rows that have the label, beyond the share that chance gives,
and without the row in hand. A row's evidence is its TF-IDF vector times those weights, summed over its labels.
The counts behind it are whole numbers for (label, term) pairs, so blocks can be counted apart and merged.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._kernels.evidence import UNIT, add_evidence, count_pairs
from ..core.arrays import offsets, run_starts, scramble, take_spans
from ..core.labels import Labels
from ..core.terms import Vocabulary
from ..core.vectors import Csr
from .blocks import Block

_STRENGTH = 1.5  # of evidence, against herding's gain
_PRIOR_ROWS = 3  # added to a term's rows, so that a rare term must earn its weight


class Pairs(NamedTuple):
    """A block's (label, term) pairs, label by label. Two labels are added: no label, then one that all rows have."""

    labels: np.ndarray
    starts: np.ndarray
    terms: np.ndarray

    def keys(self, block: Block) -> np.ndarray:
        """A key for each pair, the same in every block."""
        return block.keys[self.terms] ^ np.repeat(scramble(self.labels.astype(np.uint64) + 1), np.diff(self.starts))


class Totals(NamedTuple):
    """Over all blocks: the rows of each pair that has two or more, and the share of rows that have each label."""

    pairs: Vocabulary
    shares: np.ndarray


def with_added_labels(sets: Labels) -> Labels:
    """`sets` with the two labels that `Pairs` adds."""
    width, every, bare = len(sets.names), np.arange(len(sets)), np.flatnonzero(sets.levels == 0)
    columns = np.r_[sets.indices, np.full(len(bare), width), np.full(len(sets), width + 1)]
    return Labels.from_pairs(np.r_[sets.rows, bare, every], columns, len(sets), [""] * (width + 2))


def count_block(block: Block, sets: Labels) -> tuple[Pairs, tuple[np.ndarray, np.ndarray]]:
    """The pairs of a block whose buckets have the labels `sets`, and their keys and row counts."""
    labels, label_starts, rows = _rows_by_label(block, sets)
    indptr, indices, _, width = block.counts()
    label_entries = np.diff(offsets(np.diff(indptr)[rows])[label_starts])
    room = int(np.minimum(label_entries, width).sum()) + 1  # the kernel writes one place past its last pair
    starts, terms, counts = np.zeros(len(labels) + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.int32)
    count_pairs(indptr, indices, rows, label_starts, np.zeros(width, np.int32), starts, terms, counts)
    pairs = Pairs(labels, starts, terms[: starts[-1]].copy())
    return pairs, (pairs.keys(block), counts[: starts[-1]])


def add_up(counted: Iterable[tuple[np.ndarray, np.ndarray]], sets: Labels, sizes: np.ndarray) -> Totals:
    """Merge what `count_block` found in every block. `sets` and `sizes` are all the label sets and their rows."""
    seen, repeated = Vocabulary(), Vocabulary()
    for keys, counts in counted:
        seen.merge(keys, counts, 0)
    repeats = np.flatnonzero(seen.frequency > 1)
    repeated.merge(seen.keys[repeats], seen.frequency[repeats], 0)
    return Totals(repeated, sets.weighted_counts(sizes) / sizes.sum())


def weigh_evidence(block: Block, vectors: Csr, sets: Labels, pairs: Pairs, totals: Totals) -> np.ndarray:
    """What each row of a block adds to its gain in herding."""
    ids = totals.pairs.find(pairs.keys(block))
    together = np.zeros(len(ids))
    together[ids >= 0] = totals.pairs.frequency[ids[ids >= 0]]
    of_all_rows = slice(pairs.starts[-2], None)  # the pairs of the last label, which every row has
    rows_by_term = np.zeros(vectors.n_columns)
    rows_by_term[pairs.terms[of_all_rows]] = together[of_all_rows]
    term_rows = rows_by_term[pairs.terms]
    by_chance = term_rows * np.repeat(totals.shares[pairs.labels], np.diff(pairs.starts))
    weights = (np.maximum(together - 1 - by_chance, 0) / (term_rows + _PRIOR_ROWS)).astype(np.float32)
    _, label_starts, rows = _rows_by_label(block, sets)
    evidence, by_term = np.zeros(len(block.positions), np.int64), np.empty(vectors.n_columns, np.float32)
    add_evidence(vectors[:3], rows, label_starts[:-1], pairs.starts, pairs.terms, weights, by_term, evidence)
    return evidence * (_STRENGTH / UNIT)


def _rows_by_label(block: Block, sets: Labels) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The labels of a block's buckets, ascending; where each one's rows start; and those rows."""
    order = np.argsort(sets.indices, kind="stable")
    firsts = run_starts(sets.indices[order])
    bucket_starts, rows = take_spans(block.bucket_starts, sets.rows[order])
    return sets.indices[order[firsts[:-1]]], bucket_starts[firsts], rows
