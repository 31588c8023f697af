"""The first half of the second pass: read the texts, and send each row to its bucket.

A bucket is a label set, or a share of a large one chosen by content hash. A partition is a run of buckets of one
level, sized for one task. Buckets depend on content alone; partitions, which depend on the machine, change no result.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.arrays import offsets, run_starts, scramble
from ..core.texts import content_hashes
from .counts import Coded, Coder
from .features import DenseRows
from .sources import Content, RowSource, text_batches

BUCKET_ROWS = 4096
_PARTITION_BYTES = 1 << 19, 1 << 26
_PARTITIONS_PER_THREAD = 4
_LARGE_BYTES = 1 << 33  # past this, partitions grow too: there is a piece for each batch and partition
_BATCH_BYTES, _CODED_BATCH_BYTES = 1 << 22, 1 << 25


@dataclass(frozen=True)
class BucketPlan:
    """Label set s has the `n_buckets[s]` buckets from `first_bucket[s]` on: none, if its texts are not needed."""

    first_bucket: np.ndarray
    n_buckets: np.ndarray
    set_of_bucket: np.ndarray
    partition_starts: np.ndarray  # in buckets

    @classmethod
    def plan(
        cls, levels: np.ndarray, sizes: np.ndarray, needed: np.ndarray, row_bytes: float, threads: int
    ) -> BucketPlan:
        """Lay out the `needed` label sets."""
        n_buckets = np.where(needed, np.maximum(np.rint(sizes / BUCKET_ROWS), 1), 0).astype(np.int64)
        by_level = np.argsort(levels, kind="stable")
        first_bucket = np.empty_like(n_buckets)
        first_bucket[by_level] = offsets(n_buckets[by_level])[:-1]
        sets = np.repeat(by_level, n_buckets[by_level])
        bucket_bytes = sizes[sets] / n_buckets[sets] * (row_bytes + 64)
        target = np.clip(bucket_bytes.sum() / (threads * _PARTITIONS_PER_THREAD), *_PARTITION_BYTES)
        target *= max(1, bucket_bytes.sum() / _LARGE_BYTES) ** 0.5
        middles = np.cumsum(bucket_bytes) - bucket_bytes / 2
        partitions = middles // target + levels[sets]  # changes at each multiple of the target, and at each level
        return cls(first_bucket, n_buckets, sets, run_starts(partitions))

    @property
    def partitions(self) -> list[slice]:
        """The buckets of each partition."""
        return list(map(slice, self.partition_starts[:-1].tolist(), self.partition_starts[1:].tolist(), strict=True))


class Piece(NamedTuple):
    """The rows of one batch that go to one partition, in input order."""

    content: Content | Coded  # the whole batch, if it stays in memory; otherwise these rows' term counts
    first_row: int  # of the batch, in the whole input
    picks: np.ndarray  # in the batch
    buckets: np.ndarray  # counted from the partition's first
    hashes: np.ndarray


def scatter(
    parts: list[RowSource],
    first_row: int,
    local_sets: np.ndarray,
    renumbering: np.ndarray,
    plan: BucketPlan,
    seed: int,
    common_terms: np.ndarray | None,
) -> Iterator[tuple[int, Piece]]:
    """Yield a piece for each batch of `parts` and partition that it has rows for.

    With `common_terms`, a piece holds coded term counts, which take half the room of its texts.
    """
    coder = None if common_terms is None else Coder(common_terms)
    n_buckets = np.append(plan.n_buckets, 0)  # a dropped row reads the last entry
    n_partitions = len(plan.partition_starts) - 1
    narrow = np.min_scalar_type(n_partitions)  # NumPy sorts these in linear time
    partition_of = np.repeat(np.arange(n_partitions, dtype=narrow), np.diff(plan.partition_starts))
    done = 0
    for batch in text_batches(parts, _BATCH_BYTES if coder is None else _CODED_BATCH_BYTES):
        sets = renumbering[local_sets[done : done + len(batch)]]
        picks = np.flatnonzero(n_buckets[sets])
        sets = sets[picks]
        hashes = (batch.hashes if isinstance(batch, DenseRows) else content_hashes(batch))[picks]
        draws = (seeded(hashes, seed) & np.uint64(0xFFFFFFFF)).view(np.int64)
        buckets = plan.first_bucket[sets] + (draws * n_buckets[sets] >> 32)
        order = np.argsort(partition_of[buckets], kind="stable")
        picks, buckets, hashes = picks[order], buckets[order], hashes[order]
        for start, stop in itertools.pairwise(run_starts(partition_of[buckets]).tolist()):
            partition, some = int(partition_of[buckets[start]]), picks[start:stop]
            content = batch if coder is None else coder.encode(batch, some)
            local = buckets[start:stop] - plan.partition_starts[partition]
            yield partition, Piece(content, first_row + done, _narrowed(some), _narrowed(local), hashes[start:stop])
        done += len(batch)


def _narrowed(numbers: np.ndarray) -> np.ndarray:
    """The same whole numbers in two bytes each if they fit, or else in four."""
    return numbers.astype(np.uint16 if numbers.max() < 1 << 16 else np.int32)


def seeded(hashes: np.ndarray, seed: int) -> np.ndarray:
    """A random draw for each content hash."""
    return scramble(hashes ^ scramble(np.array([seed], np.uint64)))
