"""The second pass: send each row to its bucket, and turn each partition of buckets into term counts.

A bucket is a label set, or a share of a large one chosen by content hash. A partition is a run of buckets of one
level, sized for one task. Buckets depend on content alone; partitions, which depend on the machine, change no result.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..core.arrays import offsets, ranks_in_runs, run_starts, scramble, sum_by
from ..core.arrow import from_numpy
from ..core.terms import Vocabulary
from ..core.texts import content_hashes
from ..core.vectors import Csr
from .sources import RowSource, is_packed, text_batches, unpack

BUCKET_ROWS = 4096
_PARTITION_BYTES = 1 << 19, 1 << 25
_PARTITIONS_PER_THREAD = 4
_LARGE_BYTES = 1 << 32  # past this, partitions grow too: there is a piece for each batch and partition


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
        stretches = (np.cumsum(bucket_bytes) - bucket_bytes / 2) // target
        return cls(first_bucket, n_buckets, sets, run_starts(stretches + levels[sets]))

    @property
    def partitions(self) -> list[slice]:
        """The buckets of each partition."""
        return list(map(slice, self.partition_starts[:-1].tolist(), self.partition_starts[1:].tolist()))


class Piece(NamedTuple):
    """The rows of one batch that go to one partition: `texts[picks]`."""

    texts: pa.Array
    picks: np.ndarray
    positions: np.ndarray  # in the whole input
    buckets: np.ndarray  # counted from the partition's first
    hashes: np.ndarray

    def compact(self) -> Piece:
        """The same rows without the rest of their batch."""
        if len(self.picks) == len(self.texts):
            return self
        picks = from_numpy(self.picks)
        return Piece(self.texts.take(picks), np.arange(len(picks)), *(array.copy() for array in self[2:]))

    def __reduce__(self) -> tuple[Any, ...]:
        return Piece, tuple(self.compact())


class Block(NamedTuple):
    """A partition as term counts. Its members are its rows, bucket by bucket, in a seeded order of their content."""

    keys: np.ndarray  # of each column's term
    counts: Csr
    members: np.ndarray  # rows of `counts`
    positions: np.ndarray  # of the members, in the whole input
    bucket_starts: np.ndarray  # among the members

    @property
    def buckets(self) -> np.ndarray:
        """Each member's bucket, counted from the partition's first."""
        return np.repeat(np.arange(len(self.bucket_starts) - 1), np.diff(self.bucket_starts))

    @property
    def empty(self) -> np.ndarray:
        """Which members have no term."""
        return np.diff(self.counts.indptr)[self.members] == 0


class BlockSummary(NamedTuple):
    """What the caller learns of a block."""

    keys: np.ndarray
    frequency: np.ndarray
    rows: int
    bucket_hashes: np.ndarray  # the sum of each bucket's content hashes


def scatter(
    parts: list[RowSource],
    position: int,
    local_sets: np.ndarray,
    renumbering: np.ndarray,
    layout: BucketPlan,
    seed: int,
) -> Iterator[tuple[int, Piece]]:
    """Yield a piece for each batch of `parts` and partition that it has rows for."""
    n_buckets = np.append(layout.n_buckets, 0)  # a dropped row reads the last entry
    n_partitions = len(layout.partition_starts) - 1
    narrow = np.min_scalar_type(n_partitions)  # NumPy sorts these in linear time
    partition_of = np.repeat(np.arange(n_partitions, dtype=narrow), np.diff(layout.partition_starts))
    done = 0
    for texts in text_batches(parts):
        sets = renumbering[local_sets[done : done + len(texts)]]
        picks = np.flatnonzero(n_buckets[sets])
        sets, hashes = sets[picks], content_hashes(texts)[picks]
        draws = (_seeded(hashes, seed) & np.uint64(0xFFFFFFFF)).view(np.int64)
        buckets = layout.first_bucket[sets] + (draws * n_buckets[sets] >> 32)
        order = np.argsort(partition_of[buckets], kind="stable")
        picks, buckets, hashes = picks[order], buckets[order], hashes[order]
        for start, stop in itertools.pairwise(run_starts(partition_of[buckets]).tolist()):
            partition, some = int(partition_of[buckets[start]]), picks[start:stop]
            local = (buckets[start:stop] - layout.partition_starts[partition]).astype(np.int32)
            yield partition, Piece(texts, some, some + position + done, local, hashes[start:stop])
        done += len(texts)


def vectorise(pieces: list[Piece], n_buckets: int, seed: int) -> tuple[Block, BlockSummary]:
    """Count the terms of a partition's pieces, which come in input order."""
    pieces = pieces or [_no_rows()]
    terms = Vocabulary()
    sources = [(piece.texts, piece.picks) for piece in pieces]
    indptr, indices, counts = unpack(sources, terms) if is_packed(pieces[0].texts) else terms.count(sources)
    positions, buckets, hashes = (np.concatenate(arrays) for arrays in zip(*(p[2:] for p in pieces), strict=True))
    members = _content_order(buckets, _seeded(hashes, seed), n_buckets)
    bucket_starts = offsets(np.bincount(buckets, minlength=n_buckets))
    keys = terms.keys.copy()
    block = Block(keys, Csr(indptr, indices, counts, terms.size), members, positions[members], bucket_starts)
    return block, BlockSummary(keys, terms.frequency, terms.rows, sum_by(buckets, hashes, n_buckets))


def _no_rows() -> Piece:
    nothing = np.zeros(0, np.int64)
    return Piece(pa.nulls(0, pa.large_string()), nothing, nothing, nothing, nothing.view(np.uint64))


def _seeded(hashes: np.ndarray, seed: int) -> np.ndarray:
    return scramble(hashes ^ scramble(np.array([seed], np.uint64)))


def _content_order(buckets: np.ndarray, draws: np.ndarray, n_buckets: int) -> np.ndarray:
    """Rows by bucket, then by draw. The n-th copy of a text gets a draw of its own, so copies do not move as one."""
    bits = np.uint64(n_buckets.bit_length())
    high = buckets.astype(np.uint64) << np.uint64(64) - bits
    keys = high | draws >> bits
    order = np.argsort(keys)
    keys = keys[order]
    lengths = np.diff(run_starts(keys))
    at = np.flatnonzero(np.repeat(lengths > 1, lengths))
    if len(at):
        copies = order[at] = order[at][np.lexsort((order[at], keys[at]))]
        keys[at] = high[copies] | scramble(draws[copies] + ranks_in_runs(keys[at]).view(np.uint64)) >> bits
        order = order[np.argsort(keys, kind="stable")]
    return order
