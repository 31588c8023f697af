"""The second half of the second pass: turn the pieces of a partition into one block of term counts."""

from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import offsets, ranks_in_runs, run_starts, scramble, sum_by
from ..core.arrow import from_strings
from ..core.terms import Vocabulary
from .buckets import Piece, seeded
from .counts import NOTHING_CODED, Columns, Counts
from .features import DenseRows, is_packed, unpack


class Block(NamedTuple):
    """The rows of a partition, bucket by bucket, each bucket in a seeded order of its rows' content."""

    keys: np.ndarray  # of each column's term
    rows: Counts | DenseRows
    positions: np.ndarray  # in the whole input
    bucket_starts: np.ndarray

    @property
    def buckets(self) -> np.ndarray:
        """Each row's bucket, counted from the partition's first."""
        return np.repeat(np.arange(len(self.bucket_starts) - 1), np.diff(self.bucket_starts))

    def counts(self, wanted: np.ndarray | None = None) -> Counts:
        """The rows as a sparse matrix. Those outside the mask `wanted` may be left empty."""
        return self.rows.to_counts(wanted) if isinstance(self.rows, DenseRows) else self.rows

    def take(self, rows: np.ndarray) -> Block:
        """The rows at these ascending positions, in the same buckets."""
        return Block(self.keys, self.rows.take(rows), self.positions[rows], np.searchsorted(rows, self.bucket_starts))


class BucketTotals(NamedTuple):
    """Sums over the rows of each bucket."""

    rows: np.ndarray
    empty_rows: np.ndarray  # those with no term
    hashes: np.ndarray  # of their content


class BlockSummary(NamedTuple):
    """What the caller learns of a block. Features count as no texts, which gives each column an idf of 1."""

    keys: np.ndarray
    frequency: np.ndarray  # the texts that have each term
    n_texts: int
    buckets: BucketTotals


class BlockIndex(NamedTuple):
    """What turns coded pieces into their block. It is a tenth of the block's size."""

    columns: Columns
    order: np.ndarray
    bucket_starts: np.ndarray


class _Arrangement(NamedTuple):
    order: np.ndarray  # for each row of the block, its position among the pieces' rows
    bucket_starts: np.ndarray
    totals: BucketTotals


def build_block(pieces: list[Piece], n_buckets: int, seed: int) -> tuple[Block, BlockSummary]:
    """The block of a partition whose batches are in memory. Its pieces come in input order."""
    pieces = pieces or [_no_rows(from_strings([]))]
    sources: list[tuple[Any, np.ndarray]] = [(piece.content, piece.picks.astype(np.int64)) for piece in pieces]
    terms = Vocabulary()
    rows: Counts | DenseRows
    if isinstance(pieces[0].content, DenseRows):
        rows = DenseRows.join([batch.take(picks) for batch, picks in sources])
        terms.add(rows.keys)
    elif is_packed(pieces[0].content):
        rows = unpack(sources, terms)
    else:
        rows = Counts(*terms.count(sources), terms.size)
    order, bucket_starts, totals = _arrange(pieces, rows.empty, n_buckets, seed)
    block = Block(terms.keys.copy(), rows.take(order), _positions(pieces)[order], bucket_starts)
    return block, BlockSummary(block.keys, terms.frequency, terms.rows, totals)


def index_block(
    pieces: list[Piece], n_buckets: int, seed: int, common_terms: np.ndarray
) -> tuple[BlockIndex, BlockSummary]:
    """`build_block` for coded pieces, as far as the index."""
    pieces = pieces or [_no_rows(NOTHING_CODED)]
    parts: list[Any] = [piece.content for piece in pieces]
    empty = np.concatenate([part.lengths == 0 for part in parts])
    order, bucket_starts, totals = _arrange(pieces, empty, n_buckets, seed)
    columns = Columns.of(parts, common_terms)
    summary = BlockSummary(columns.keys, columns.frequency(parts), len(order), totals)
    return BlockIndex(columns, order.astype(np.int32), bucket_starts), summary


def decode_block(index: BlockIndex, pieces: list[Piece]) -> Block:
    """The block of the pieces that `index` was made from."""
    pieces = pieces or [_no_rows(NOTHING_CODED)]
    parts: list[Any] = [piece.content for piece in pieces]
    order = index.order.astype(np.int64)
    return Block(index.columns.keys, index.columns.decode(parts, order), _positions(pieces)[order], index.bucket_starts)


def _no_rows(content: Any) -> Piece:
    nothing = np.zeros(0, np.int64)
    return Piece(content, 0, nothing, nothing, nothing.view(np.uint64))


def _positions(pieces: list[Piece]) -> np.ndarray:
    return np.concatenate([piece.picks + np.int64(piece.first_row) for piece in pieces])


def _arrange(pieces: list[Piece], empty: np.ndarray, n_buckets: int, seed: int) -> _Arrangement:
    buckets = np.concatenate([piece.buckets for piece in pieces], dtype=np.int64)
    hashes = np.concatenate([piece.hashes for piece in pieces])
    order = _content_order(buckets, seeded(hashes, seed), n_buckets)
    totals = BucketTotals(
        rows=np.bincount(buckets, minlength=n_buckets),
        empty_rows=np.bincount(buckets[empty], minlength=n_buckets),
        hashes=sum_by(buckets, hashes, n_buckets),
    )
    return _Arrangement(order, offsets(totals.rows), totals)


def _content_order(buckets: np.ndarray, draws: np.ndarray, n_buckets: int) -> np.ndarray:
    """Rows by bucket, then by draw. The n-th copy of a text gets a draw of its own, so copies do not move as one."""
    bucket_bits = np.uint64(n_buckets.bit_length())
    high = buckets.astype(np.uint64) << np.uint64(64) - bucket_bits
    keys = high | draws >> bucket_bits
    order = np.argsort(keys)
    keys = keys[order]
    run_lengths = np.diff(run_starts(keys))
    repeated = np.flatnonzero(np.repeat(run_lengths > 1, run_lengths))
    if not len(repeated):
        return order
    copies = order[repeated]
    copies = copies[np.lexsort((copies, keys[repeated]))]  # the copies of each text in input order
    own_draws = scramble(draws[copies] + ranks_in_runs(keys[repeated]).view(np.uint64))
    order[repeated], keys[repeated] = copies, high[copies] | own_draws >> bucket_bits
    return order[np.argsort(keys, kind="stable")]
