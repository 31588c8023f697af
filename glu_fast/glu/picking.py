"""The fourth pass: keep the rows below each cut, and share what is left of the quota among the rows that tie at it."""

from typing import NamedTuple

import numpy as np

from .._kernels.herding import herd
from ..core.arrays import ranks_in_runs, sum_by
from ..core.labels import Labels
from ..core.vectors import Csr
from .blocks import Block
from .evidence import Pairs, Totals, weigh_evidence
from .scoring import Scores

_CANDIDATES, _CANDIDATES_WITH_EVIDENCE = 8, 16  # the fewest that a step of herding chooses among


class Allowance(NamedTuple):
    """For each bucket of a block: its label set's cut, and how many of the rows that tie at the cut it keeps."""

    cuts: np.ndarray
    shares: np.ndarray


def share_out(wanted: np.ndarray, sets: np.ndarray, ties: np.ndarray) -> np.ndarray:
    """Divide `wanted[s]` among the buckets of label set s, in proportion to their `ties`, by largest remainder."""
    shares, remainders = np.divmod(wanted[sets] * ties, np.maximum(sum_by(sets, ties, len(wanted)), 1)[sets])
    order = np.lexsort((-remainders, sets))
    shares[order] += ranks_in_runs(sets[order]) < (wanted - sum_by(sets, shares, len(wanted)))[sets[order]]
    return shares


def pick_in_order(block: Block, scores: Scores | None, allowance: Allowance) -> tuple[None, np.ndarray]:
    """The input positions that a block keeps, where ties go by the rows' seeded order."""
    kept, tied, shares = _Contest.of(block, scores, allowance)
    rows = np.flatnonzero(tied)
    buckets = block.buckets[rows]
    kept[rows] |= ranks_in_runs(buckets) < shares[buckets]
    return None, block.positions[kept]


def pick_by_herding(
    block: Block, scores: Scores | None, allowance: Allowance, idf: np.ndarray
) -> tuple[None, np.ndarray]:
    """The input positions that a block keeps, where herding chooses among ties."""
    contest = _Contest.of(block, scores, allowance)
    if contest.shares.any():
        vectors = block.counts(wanted=(contest.shares > 0)[block.buckets]).weighted(idf)
        contest.settle(block, vectors, np.zeros(len(contest.kept)), _CANDIDATES)
    return None, block.positions[contest.kept]


def pick_by_evidence(
    block: Block, allowance: Allowance, idf: np.ndarray, sets: Labels, pairs: Pairs, totals: Totals
) -> tuple[None, np.ndarray]:
    """The input positions that a block keeps, where herding leans toward rows whose words point to their labels."""
    contest = _Contest.of(block, None, allowance)
    if contest.shares.any():
        vectors = block.counts().weighted(idf)
        contest.settle(block, vectors, weigh_evidence(block, vectors, sets, pairs, totals), _CANDIDATES_WITH_EVIDENCE)
    return None, block.positions[contest.kept]


class _Contest(NamedTuple):
    """The rows of a block that are sure to stay, and how many of its tied rows each bucket has yet to choose."""

    kept: np.ndarray
    tied: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, block: Block, scores: Scores | None, allowance: Allowance) -> _Contest:
        values, buckets = (scores or Scores.tied(block)).values, block.buckets
        cuts = allowance.cuts[buckets]
        tied = values == cuts
        room_for_all = allowance.shares >= np.bincount(buckets[tied], minlength=len(allowance.shares))
        kept = (values < cuts) | (tied & room_for_all[buckets])
        return cls(kept, tied, np.where(room_for_all, 0, allowance.shares))

    def settle(self, block: Block, vectors: Csr, bonus: np.ndarray, fewest_candidates: int) -> None:
        """Add the rows that herding picks to `kept`."""
        whole, picked = np.zeros((2, vectors.n_columns), np.float32)
        scratch = whole, picked, np.empty(len(self.kept), np.int64), np.empty(len(self.kept))
        herd(vectors[:3], block.bucket_starts, self.tied, self.shares, bonus, fewest_candidates, self.kept, scratch)
