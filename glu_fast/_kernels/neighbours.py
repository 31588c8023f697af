"""Scan one block of reference rows for each query row's k nearest or k farthest.

A pair's key is `side` times its squared distance, with `side` 1 for nearest and -1 for farthest, so the k smallest keys
win. Float32 cosines only shortlist: every pair that could win, given their worst rounding error, is measured again
exactly. The winning keys therefore depend on neither the blocks, nor the order of columns, nor the other queries.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .intrinsics import count_bits, trailing_zeros
from .jit import kernel
from .neighbours_index import STRIP

_ROUNDING = 1.01 * 2.0**-24  # of one float32 operation
# These kernels allocate nothing, so they can skip Numba's reference counts, which threads would contend for.
_uncounted = kernel(_nrt=False)
_inlined = kernel(_nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)


class Race(NamedTuple):
    """The state of a search, with one entry for each query row."""

    side: float
    rows: np.ndarray  # positions in the query matrix
    squares: np.ndarray  # squared lengths
    limits: np.ndarray  # a row drops out once its mean distance is known to be larger
    bounds: np.ndarray  # that known distance, for the rows that dropped out; otherwise -1
    keys: np.ndarray  # rows x k: the best keys so far, as a heap with the worst first
    winners: np.ndarray  # rows x k: the reference rows of those keys


class Members(NamedTuple):
    """The reference rows of one block."""

    rows: np.ndarray
    squares: np.ndarray
    lengths: np.ndarray
    shortest: float  # of `lengths`
    longest: float


class Scratch(NamedTuple):
    """Room for one query's shortlist."""

    places: np.ndarray  # in the block
    hopes: np.ndarray  # the smallest key that each could have
    keys: np.ndarray  # 1 x k: a heap of keys that are certain to be matched or beaten
    winners: np.ndarray  # 1 x k: unread


@intrinsic
def _sum_strip(typing: Any, strips: Any, strip: Any, slots: Any, weights: Any, count: Any, outputs: Any) -> Any:
    """Set one strip of `outputs[0]` to the sum of `weights[i] * strips[strip, slots[i]]` for i below `count`.

    A second output, if there is one, gets the sum of those products' magnitudes.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(ir.FloatType(), STRIP)
        zeros, lanes = ir.Constant(vector, None), ir.Constant(ir.VectorType(ir.IntType(32), STRIP), None)
        fabs = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector]), f"llvm.fabs.v{STRIP}f32"
        )

        def address(kind: Any, value: Any, *index: Any) -> Any:
            array = context.make_array(kind)(context, builder, value)
            return cgutils.get_item_pointer(
                context, builder, kind, array, index, boundscheck=context.enable_boundscheck
            )

        totals = [cgutils.alloca_once_value(builder, zeros) for _ in outputs]
        with cgutils.for_range(builder, args[4]) as loop:
            slot = builder.load(address(slots, args[2], loop.index))
            weight = builder.insert_element(
                zeros, builder.load(address(weights, args[3], loop.index)), ir.IntType(32)(0)
            )
            source = builder.bitcast(address(strips, args[0], args[1], slot, args[1].type(0)), vector.as_pointer())
            products = builder.fmul(builder.load(source, align=4), builder.shuffle_vector(weight, weight, lanes))
            for total, addend in zip(totals, (products, builder.call(fabs, [products])), strict=False):
                builder.store(builder.fadd(builder.load(total), addend), total)
        for total, kind, output in zip(totals, outputs, cgutils.unpack_tuple(builder, args[5]), strict=True):
            target = address(kind, output, builder.mul(args[1], args[1].type(STRIP)))
            builder.store(builder.load(total), builder.bitcast(target, vector.as_pointer()), align=4)
        return context.get_dummy_value()

    return types.none(strips, types.intp, slots, weights, types.intp, outputs), build


@_inlined
def _replace_worst(keys: np.ndarray, winners: np.ndarray, heap: int, key: float, winner: int) -> None:
    k = keys.shape[1]
    at = 0
    while 2 * at + 1 < k:
        child = 2 * at + 1
        if child + 1 < k and keys[heap, child + 1] > keys[heap, child]:
            child += 1
        if keys[heap, child] <= key:
            break
        keys[heap, at], winners[heap, at] = keys[heap, child], winners[heap, child]
        at = child
    keys[heap, at], winners[heap, at] = key, winner


def _load_strip(context: Any, builder: Any, kind: Any, values: Any, start: Any) -> Any:
    array = context.make_array(kind)(context, builder, values)
    address = cgutils.get_item_pointer(context, builder, kind, array, [start], boundscheck=context.enable_boundscheck)
    return builder.load(builder.bitcast(address, ir.VectorType(ir.FloatType(), STRIP).as_pointer()), align=4)


@intrinsic
def _at_least(typing: Any, values: Any, start: Any, least: Any) -> Any:
    """A uint64 whose bit i says that the float32 `values[start + i]` is `least` or more."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        strip = _load_strip(context, builder, values, args[0], args[1])
        zeros, lanes = ir.Constant(strip.type, None), ir.Constant(ir.VectorType(ir.IntType(32), STRIP), None)
        first = builder.insert_element(zeros, args[2], ir.IntType(32)(0))
        reached = builder.fcmp_ordered(">=", strip, builder.shuffle_vector(first, first, lanes))
        return builder.bitcast(reached, ir.IntType(STRIP))

    return types.uint64(values, types.intp, types.float32), build


@_inlined
def _shortlist(
    race: Race,
    query: int,
    members: Members,
    cosines: np.ndarray,
    magnitudes: np.ndarray,
    terms: int,
    scratch: Scratch,
    ceiling: float,
) -> int:
    """List the members that may be among the winners; none if the query drops out.

    Each of `cosines` is a float32 sum of `terms` products, whose absolute values add up to `magnitudes` at most.
    `ceiling` is a key that k members are known to beat, or infinity.
    """
    places, hopes, sure, unread = scratch
    side, square, squares, lengths = race.side, race.squares[query], members.squares, members.lengths
    k, size = sure.shape[1], len(squares)
    for at in range(k):
        sure[0, at] = race.keys[query, at]
    gain = -2 * side * math.sqrt(square)
    doubt = abs(gain) * (terms + 4) * _ROUNDING
    # In a search for the nearest, a member needs a magnitude of `per_key` for each unit that its key is below `floor`.
    # Where rows are about equally long, as TF-IDF rows are, that rules out most strips with one comparison.
    floor = (square + members.shortest**2) * (1 - 1e-12)
    per_key = (1 - 1e-6) / (members.longest * (abs(gain) + doubt))
    count = 0
    for start in range(0, size, STRIP):
        worst = min(sure[0, 0], ceiling)
        hopeful = ~np.uint64(0)
        if worst < floor and side > 0 and start + STRIP <= size:
            hopeful = _at_least(magnitudes, start, np.float32((floor - worst) * per_key))
            if not hopeful:
                continue
        if count_bits(hopeful) > 8:  # too many to look at one by one
            hopeful = np.uint64(0)
            for bit in range(np.uint64(STRIP if start + STRIP < size else size - start)):  # vectorised
                place = np.uint64(start) + bit
                base = side * (square + squares[place])
                hope = base + lengths[place] * (gain * cosines[place] - doubt * magnitudes[place])
                hopeful |= np.uint64(hope < worst) << bit
        while hopeful:
            place = np.uint64(start + trailing_zeros(hopeful))
            hopeful &= hopeful - np.uint64(1)
            base = side * (square + squares[place])
            hope = base + lengths[place] * (gain * cosines[place] - doubt * magnitudes[place])
            if hope < sure[0, 0]:
                places[count], hopes[count] = place, hope
                count += 1
                key = base + lengths[place] * (gain * cosines[place] + doubt * magnitudes[place])
                if key < sure[0, 0]:
                    _replace_worst(sure, unread, np.int64(0), key, count)
    if race.limits[query] < np.inf:
        bound = 0.0
        for at in range(k):
            bound += math.sqrt(-sure[0, at]) if sure[0, at] < 0 else 0.0
        bound *= (1 - 1e-12) / k  # below the exact mean, however that is rounded
        if bound > race.limits[query]:
            race.bounds[query] = bound
            return 0
    kept = 0
    for at in range(count):
        places[kept] = places[at]
        kept += hopes[at] <= sure[0, 0]
    return kept


@_uncounted
def scan_sparse(
    race: Race,
    active: np.ndarray,
    queries: tuple[np.ndarray, np.ndarray, np.ndarray],
    reference: tuple[np.ndarray, np.ndarray, np.ndarray],
    members: Members,
    index: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    signed: bool,
    scratch: Scratch,
    room: tuple[np.ndarray, ...],
) -> None:
    """Advance the `active` queries past one block, laid out by `fill_block`.

    Unless values are `signed`, `magnitudes` is the same array as `cosines`. `spread` is all zero between queries.
    """
    indptr, indices, data = queries
    their_indptr, their_indices, their_data = reference
    entries, strips, ends, owners, values = index
    cosines, magnitudes, slots, slot_weights, lists, list_weights, spread = room
    for query in active:
        terms = range(np.uint64(indptr[race.rows[query]]), np.uint64(indptr[race.rows[query] + 1]))
        square = race.squares[query]
        length = math.sqrt(square)
        scale = 1 / length if length else 0.0
        n_slots = n_lists = 0
        for at in terms:  # without branches, which would be taken at random
            entry = entries[np.uint32(indices[at])]
            weight = data[at] * scale
            slots[np.uint64(n_slots)], slot_weights[np.uint64(n_slots)] = entry - 1, weight
            lists[np.uint64(n_lists)], list_weights[np.uint64(n_lists)] = -entry, weight
            n_slots += entry > 0
            n_lists += entry < 0
        for strip in range(len(strips)):
            if signed:
                _sum_strip(strips, strip, slots, slot_weights, n_slots, (cosines, magnitudes))
            else:
                _sum_strip(strips, strip, slots, slot_weights, n_slots, (cosines,))
        for term in range(n_lists):
            list_weight = list_weights[term]
            for at in range(np.uint64(ends[lists[term] - 1]), np.uint64(ends[lists[term]])):
                cosines[owners[at]] += list_weight * values[at]
                if signed:
                    magnitudes[owners[at]] += abs(list_weight * values[at])

        count = _shortlist(race, query, members, cosines, magnitudes, n_slots + n_lists, scratch, np.inf)
        if not count:
            continue
        for at in terms:
            spread[np.uint32(indices[at])] = data[at]
        for pick in range(count):
            place = scratch.places[pick]
            row = members.rows[place]
            exponent = math.frexp(length * members.lengths[place])[1]
            unit = math.ldexp(1.0, 61 - (exponent if exponent > -900 else -900))
            dot = np.int64(0)  # in fixed point, where the order of terms does not matter
            for at in range(np.uint64(their_indptr[row]), np.uint64(their_indptr[row + 1])):
                dot += np.int64(np.float64(spread[np.uint32(their_indices[at])]) * their_data[at] * unit)
            key = race.side * (square + members.squares[place] - 2 * dot / unit)
            if key < race.keys[query, 0]:
                _replace_worst(race.keys, race.winners, query, key, row)
        for at in terms:
            spread[np.uint32(indices[at])] = 0


@kernel(_nrt=False, fastmath={"reassoc"})
def _square_distance(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for at in range(len(left)):
        total += (np.float64(left[at]) - np.float64(right[at])) ** 2
    return total


@kernel
def directions(matrix: np.ndarray, rows: np.ndarray, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Float32 unit vectors from `centre` toward `rows`, and the squared distances."""
    units = np.empty((len(rows), len(centre)), np.float32)
    squares = np.empty(len(rows))
    for place in range(len(rows)):
        row = matrix[rows[place]]
        squares[place] = _square_distance(row, centre)
        scale = 1 / math.sqrt(squares[place]) if squares[place] else 0.0
        for at in range(len(centre)):
            units[place, at] = (row[at] - centre[at]) * scale
    return units, squares


@intrinsic
def _strip_minimum(typing: Any, values: Any, start: Any) -> Any:
    """The lowest of one strip of float32 `values`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        strip = _load_strip(context, builder, values, *args)
        kind = ir.FunctionType(ir.FloatType(), [strip.type])
        lowest = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fmin.v{STRIP}f32")
        return builder.call(lowest, [strip], fastmath=("nnan", "nsz"))

    return types.float32(values, types.intp), build


@_inlined
def _among_lowest(values: np.ndarray, size: int, k: int) -> float:
    """A low value that k of the first `size` values do not exceed: the highest minimum of k sets of strips."""
    highest = -np.inf
    for first in range(k):
        lowest = np.float32(np.inf)
        for strip in range(first, size // STRIP, k):
            lowest = min(lowest, _strip_minimum(values, strip * STRIP))
        highest = max(highest, float(lowest))
    return highest


@_uncounted
def scan_units(
    race: Race,
    active: np.ndarray,
    queries: np.ndarray,
    reference: np.ndarray,
    members: Members,
    cosines: np.ndarray,
    ones: np.ndarray,
    scratch: Scratch,
) -> None:
    """`scan_dense` for rows of unit length, whose keys are those that `scan_sparse` gives, to the last bit."""
    unit, k, n_columns = 2.0**60, race.keys.shape[1], queries.shape[1]
    doubt = (n_columns + 5) * _ROUNDING
    for at in range(len(active)):
        query = active[at]
        ceiling = 2 * (_among_lowest(cosines[at], len(members.rows), k) + doubt) - 2
        for pick in range(_shortlist(race, query, members, cosines[at], ones, n_columns, scratch, ceiling)):
            row = members.rows[scratch.places[pick]]
            dot = np.int64(0)
            for column in range(n_columns):
                dot += np.int64(np.float64(queries[query, column]) * reference[row, column] * unit)
            key = race.side * (2 - 2 * dot / unit)
            if key < race.keys[query, 0]:
                _replace_worst(race.keys, race.winners, query, key, row)


@_uncounted
def scan_dense(
    race: Race,
    active: np.ndarray,
    matrix: np.ndarray,
    members: Members,
    cosines: np.ndarray,
    ones: np.ndarray,
    scratch: Scratch,
) -> None:
    """Advance the `active` queries past one block, given the products of their `directions` with the block's."""
    for at in range(len(active)):
        query = active[at]
        for pick in range(_shortlist(race, query, members, cosines[at], ones, matrix.shape[1], scratch, np.inf)):
            row = members.rows[scratch.places[pick]]
            key = race.side * _square_distance(matrix[race.rows[query]], matrix[row])
            if key < race.keys[query, 0]:
                _replace_worst(race.keys, race.winners, query, key, row)
