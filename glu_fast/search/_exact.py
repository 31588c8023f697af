"""Exact k-nearest and k-farthest search, one block of reference rows at a time."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from glu_serving.errors import GluError

from .._kernels.neighbours import Members, Race, Scratch, directions, scan_dense, scan_sparse, scan_units
from .._kernels.neighbours_index import STRIP, count_columns, dot_with_sum, fill_block, find_overlapping
from .._kernels.products import aligned_zeros, as_strips, multiply
from ..core.arrays import offsets
from ..core.vectors import Csr

_BLOCK_VALUES = 1 << 17  # of the largest blocks, so that one stays in the processor's cache while queries pass
_DENSE_BLOCK_ROWS = 1024
_KEYS = 1 << 18  # held at a time, whatever k is

Scan = Callable[[np.ndarray, int], None]  # advances the active queries past the block with this number


class Found(NamedTuple):
    """For each query, its mean distance to its k winners, or a lower bound where `exact` is False."""

    scores: np.ndarray
    exact: np.ndarray
    winners: np.ndarray | None = None  # queries x k, in no order; only from a search for the nearest


class Search(ABC):
    """Reference rows in blocks. For the farthest, the likeliest come first, in small blocks, to give early bounds."""

    def __init__(
        self,
        rows: np.ndarray,
        squares: np.ndarray,
        remoteness: np.ndarray | None,
        block_rows: int,
        *,
        early_bounds: bool = True,
    ) -> None:
        self.size = len(rows)
        self.side = 1.0 if remoteness is None else -1.0
        if remoteness is not None:
            order = np.argsort(-remoteness)
            rows, squares = rows[order], squares[order]
        largest = max(STRIP, block_rows // STRIP * STRIP)
        start, size = 0, STRIP if remoteness is not None and early_bounds else largest
        self.blocks: list[Members] = []
        while start < self.size:
            block = slice(start, start + size)
            lengths = np.sqrt(squares[block])
            self.blocks.append(Members(rows[block], squares[block], lengths, lengths.min(), lengths.max()))
            start, size = start + size, min(4 * size, largest)
        self._indexes: dict[int, Any] = {}
        self._lock = threading.Lock()

    @abstractmethod
    def _build(self, members: Members) -> Any:
        """Whatever scanning this block needs."""

    def _index(self, block: int) -> Any:
        """A block's index is built when the first query gets that far."""
        if block not in self._indexes:
            with self._lock:
                if block not in self._indexes:
                    self._indexes[block] = self._build(self.blocks[block])
        return self._indexes[block]

    def _start(self, rows: np.ndarray, squares: np.ndarray, k: int, limits: np.ndarray) -> tuple[Race, Scratch]:
        keys, winners = np.full((len(rows), k), np.inf), np.empty((len(rows), k), np.int64)
        race = Race(self.side, rows, squares, limits, np.full(len(rows), -1.0), keys, winners)
        size = max(len(members.rows) for members in self.blocks)
        return race, Scratch(np.empty(size, np.int64), np.empty(size), np.empty((1, k)), np.empty((1, k), np.int64))

    def _run(self, race: Race, scan: Scan, largest_square: float = np.inf) -> Found:
        """No reference row is farther from a query, squared, than `largest_square` plus the query's own square."""
        active = np.arange(len(race.rows))
        for block in range(len(self.blocks)):
            if block == len(self.blocks) - 1:
                race.limits[:] = np.inf  # the work is done by the time a limit is looked at
            scan(active, block)
            active = active[(race.bounds[active] < 0) & (-race.keys[active, 0] < race.squares[active] + largest_square)]
            if not len(active):
                break
        scores, exact = race.bounds, race.bounds < 0
        distances = np.sqrt(np.maximum(0, np.sort(self.side * race.keys[exact])))
        scores[exact] = distances[:, 0] + (distances - distances[:, :1]).mean(axis=1)  # equal distances stay exact
        return Found(scores, exact, race.winners if self.side > 0 else None)


class SparseSearch(Search):
    """Search among `rows` of a sparse matrix, whose squared lengths are taken to be `squares`."""

    def __init__(self, matrix: Csr, rows: np.ndarray, squares: np.ndarray, *, farthest: bool, signed: bool) -> None:
        self.arrays, self.n_columns, self.signed = kernel_arrays(matrix), matrix.n_columns, signed
        self.largest_square = squares.max()
        remoteness = None
        if farthest:  # the mean squared distance to the other rows, less a constant
            dots = np.empty(len(rows))
            dot_with_sum(*self.arrays, rows, np.zeros(self.n_columns, matrix.data.dtype), dots)
            remoteness = squares - 2 * dots / len(rows)
        width = max(1.0, np.mean(matrix.indptr[rows + 1] - matrix.indptr[rows]))
        # Each block has a table of all columns, so a block holds at least as many values as there are columns.
        super().__init__(rows, squares, remoteness, int(max(_BLOCK_VALUES, self.n_columns) / width))
        if farthest and not signed:
            first = self.blocks[0]
            self.longest = first.rows[first.squares == self.largest_square]
            self.holders = np.zeros(self.n_columns, np.uint64)
            starts, ends = matrix.indptr[self.longest].tolist(), matrix.indptr[self.longest + 1].tolist()
            for bit, (start, end) in enumerate(zip(starts, ends, strict=True)):
                self.holders[matrix.indices[start:end]] |= np.uint64(1 << bit)

    def _build(self, members: Members) -> tuple[np.ndarray, ...]:
        indptr, indices, _ = self.arrays
        entries = np.zeros(self.n_columns, np.int32)
        columns = np.empty((indptr[members.rows + 1] - indptr[members.rows]).sum(), np.int64)
        columns = columns[: count_columns(indptr, indices, members.rows, entries, columns)]
        counts = entries[columns]
        n_strips = -(-len(members.rows) // STRIP)
        common = counts + 8 >= 4 * n_strips  # a strip costs about 4 entries of a list, and starting a list about 8
        n_common, sizes = np.count_nonzero(common), counts[~common]
        entries[columns[common]] = np.arange(1, n_common + 1)
        entries[columns[~common]] = -np.arange(1, len(sizes) + 1)
        ends = np.r_[0, offsets(sizes)[:-1]]  # of the lists while they are still empty
        strips = aligned_zeros(int(n_strips * n_common * STRIP)).reshape(n_strips, n_common, STRIP)
        index = entries, strips, ends, np.empty(sizes.sum(), np.uint32), np.empty(sizes.sum(), np.float32)
        fill_block(*self.arrays, members.rows, members.lengths, *index)
        return index

    def find(
        self, matrix: Csr, rows: np.ndarray, squares: np.ndarray, k: int, limits: np.ndarray, *, signed: bool
    ) -> Found:
        """Search for `rows` of `matrix`, which has the same columns; `signed` says that it may hold negative values."""
        queries, signed = kernel_arrays(matrix), signed or self.signed
        if self.side > 0:
            return self._scan(queries, rows, squares, k, limits, signed)
        # With no negative value, nothing is farther than a longest row that shares no column with the query.
        scores, exact = np.sqrt(squares + self.largest_square), np.ones(len(rows), bool)
        left = np.arange(len(rows)) if signed else self.overlapping(*queries[:2], rows, k, self.holders)
        step = max(1, _KEYS // k)
        for start in range(0, len(left), step):
            part = left[start : start + step]
            scores[part], exact[part], _ = self._scan(queries, rows[part], squares[part], k, limits[part], signed)
        return Found(scores, exact)

    def overlapping(
        self, indptr: np.ndarray, indices: np.ndarray, rows: np.ndarray, k: int, holders: np.ndarray
    ) -> np.ndarray:
        """The places in `rows` that share a column with all but fewer than k of the likeliest reference rows.

        `holders` is this search's own, in the order of the rows' columns.
        """
        places = np.empty(len(rows), np.int64)
        arrays = _read_only(indptr), _read_only(indices)
        return places[: find_overlapping(*arrays, rows, holders, len(self.longest) - k, places)]

    def _scan(
        self, queries: Any, rows: np.ndarray, squares: np.ndarray, k: int, limits: np.ndarray, signed: bool
    ) -> Found:
        race, scratch = self._start(rows, squares, k, limits.astype(np.float64))
        indptr, _, data = queries
        width = (indptr[rows + 1] - indptr[rows]).max()
        terms = (np.empty(width, kind) for kind in (np.int64, np.float32, np.int64, np.float32))
        cosines = aligned_zeros(len(scratch.places) + STRIP)
        room = (
            cosines,
            aligned_zeros(len(cosines)) if signed else cosines,
            *terms,
            np.zeros(self.n_columns, data.dtype),
        )

        def scan(active: np.ndarray, block: int) -> None:
            scan_sparse(
                race, active, queries, self.arrays, self.blocks[block], self._index(block), signed, scratch, room
            )

        return self._run(race, scan, np.inf if signed or self.side > 0 else self.largest_square)


class DenseSearch(Search):
    """Euclidean search between rows of one C-contiguous float matrix."""

    def __init__(self, matrix: np.ndarray, rows: np.ndarray, *, farthest: bool) -> None:
        self.matrix = _read_only(matrix)
        # Seen from the centre, rows point in different directions, which float32 can tell apart.
        self.centre = matrix[rows].mean(axis=0, dtype=np.float64)
        _, squares = directions(self.matrix, rows, self.centre)
        check_squares(squares)
        super().__init__(rows, squares, squares if farthest else None, _DENSE_BLOCK_ROWS)

    def _build(self, members: Members) -> np.ndarray:
        return as_strips(directions(self.matrix, members.rows, self.centre)[0])

    def find(self, rows: np.ndarray, k: int, limits: np.ndarray) -> Found:
        """Search for a few hundred `rows` of the same matrix."""
        units, squares = directions(self.matrix, rows, self.centre)
        check_squares(squares)
        race, scratch = self._start(rows, squares, k, limits.astype(np.float64))
        ones = np.ones(len(scratch.places), np.float32)  # no two unit vectors' products add up to more

        def scan(active: np.ndarray, block: int) -> None:
            cosines = multiply(_read_only(units if len(active) == len(rows) else units[active]), self._index(block))
            scan_dense(race, active, self.matrix, self.blocks[block], cosines, ones, scratch)

        return self._run(race, scan)


class UnitSearch(Search):
    """Search for the farthest among float32 rows of unit length or none."""

    def __init__(self, units: np.ndarray) -> None:
        self.units = _read_only(units)
        remoteness = -np.einsum("ij,j->i", units, units.sum(axis=0))
        super().__init__(
            np.arange(len(units)),
            np.ones(len(units)),
            remoteness,
            _DENSE_BLOCK_ROWS,
            early_bounds=len(units) > _DENSE_BLOCK_ROWS,
        )

    def _build(self, members: Members) -> np.ndarray:
        return as_strips(self.units[members.rows])

    def find(self, units: np.ndarray, k: int, limits: np.ndarray) -> Found:
        """Search for a thousand or so rows of unit length."""
        units = _read_only(units)
        race, scratch = self._start(np.arange(len(units)), np.ones(len(units)), k, limits.astype(np.float64))
        ones = np.ones(len(scratch.places), np.float32)  # no two unit vectors' products add up to more

        def scan(active: np.ndarray, block: int) -> None:
            cosines = multiply(units if len(active) == len(units) else _read_only(units[active]), self._index(block))
            scan_units(race, active, units, self.units, self.blocks[block], cosines, ones, scratch)

        return self._run(race, scan)


def check_squares(squares: np.ndarray) -> None:
    """Refuse rows whose squared distances could overflow."""
    if not squares.max(initial=0) < 1e300:
        raise GluError("X holds values too large to measure distances with; scale its columns first.")


def _read_only(array: np.ndarray, dtype: Any = None) -> np.ndarray:
    """One kernel signature, whoever owns the memory."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


def kernel_arrays(matrix: Csr) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The three arrays of a sparse matrix, as kernels take them."""
    return _read_only(matrix.indptr, np.int64), _read_only(matrix.indices, np.int32), _read_only(matrix.data)
