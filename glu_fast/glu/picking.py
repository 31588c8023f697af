"""The fourth pass: keep the rows below each cut, and share what is left of the quota among the rows that tie at it."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._kernels.herding import herd
from ..core.arrays import ranks_in_runs, sum_by
from .buckets import Block
from .evidence import weigh_evidence
from .scoring import Scores

_CANDIDATES, _CANDIDATES_WITH_EVIDENCE = 8, 16  # the fewest that a step of herding chooses among


def share_out(wanted: np.ndarray, sets: np.ndarray, ties: np.ndarray) -> np.ndarray:
    """Divide `wanted[s]` among the buckets of label set s, in proportion to their `ties`, by largest remainder."""
    shares, remainders = np.divmod(wanted[sets] * ties, np.maximum(sum_by(sets, ties, len(wanted)), 1)[sets])
    order = np.lexsort((-remainders, sets))
    shares[order] += ranks_in_runs(sets[order]) < (wanted - sum_by(sets, shares, len(wanted)))[sets[order]]
    return shares


def pick(
    block: Block, idf: np.ndarray, scores: Scores, cuts: np.ndarray, shares: np.ndarray, herding: bool, *evidence: Any
) -> tuple[None, np.ndarray]:
    """The input positions that a block keeps. Ties go by herding, or else by the members' seeded order.

    Under the budget rule, `evidence` holds the last three arguments of `weigh_evidence`.
    """
    buckets = block.buckets
    kept = scores.values < cuts[buckets]
    tied = scores.values == cuts[buckets]
    herded = (shares < np.bincount(buckets[tied], minlength=len(shares))) & (shares > 0) & herding
    in_order = np.flatnonzero(tied & ~herded[buckets])
    kept[in_order] = ranks_in_runs(buckets[in_order]) < shares[buckets[in_order]]
    if herded.any():
        sums = np.zeros((2, len(idf)), np.float32)
        scratch = sums[0], sums[1], np.empty(len(kept), np.int64), np.empty(len(kept))
        vectors = block.counts.weighted(idf)
        bonus = weigh_evidence(block, vectors, *evidence) if evidence else np.zeros(len(kept))
        fewest = _CANDIDATES_WITH_EVIDENCE if evidence else _CANDIDATES
        herd(vectors[:3], block.members, block.bucket_starts, tied, shares * herded, bonus, fewest, kept, scratch)
    return None, block.positions[kept]
