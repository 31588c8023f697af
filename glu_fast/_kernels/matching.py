"""Finding the sketches that are near one another, without comparing all pairs.

A band is two of a sketch's eight digests, and a bucket is the sketches that agree in a band. Only sketches in one
bucket are compared. An entry is a uint64 with the band's value in its top half and a position in its bottom half, so
that sorting entries gathers the buckets. Nothing here reads a KEY, so sketches may come without that word.
"""

import numpy as np

from .hashing import mix
from .intrinsics import count_bits, prefetch
from .jit import kernel
from .sketches import BITS, KEY, MINHASHES, N_BITS, SAMPLE, SIZE_SHIFT
from .stratify import flatten, join

u64 = np.uint64
_HALF, _BOTTOM = u64(32), u64(0xFFFFFFFF)
_NOT_SIZE = u64((1 << SIZE_SHIFT) - 1)
_ROUNDING = 1e-6
_AHEAD = 8  # entries


def _most_bits(sampled: bool) -> np.ndarray:
    """For each number of pairs that only one of two texts has, the most bits in which they are likely to differ.

    Two pairs that flip the same bit cancel out, so the bits fall short of the pairs by a random amount.
    """
    pairs = np.arange(2 * SAMPLE + 1)
    fading = np.exp(-2 * pairs / N_BITS)
    mean = N_BITS / 2 * (1 - fading)
    variance = N_BITS / 4 * (1 - fading**2)
    if sampled:
        return np.round(mean + 1.25 * np.sqrt(variance))
    variance -= pairs * fading**2  # the number of pairs is known, not drawn
    return np.minimum(pairs, np.ceil(mean + 1.25 * np.sqrt(variance)))


_MOST_BITS = np.array([_most_bits(sampled=False), _most_bits(sampled=True)], np.int64)


@kernel(forceinline=True, _nrt=False)
def _are_near(ones: np.ndarray, one: int, others: np.ndarray, other: int, bound: float) -> bool:
    """Whether the word pairs of two sketches overlap by a Jaccard index of `bound`. Doubt counts in favour."""
    size = np.int64(ones[one, BITS + 2] >> u64(SIZE_SHIFT))
    other_size = np.int64(others[other, BITS + 2] >> u64(SIZE_SHIFT))
    smaller, larger = min(size, other_size), max(size, other_size)
    if smaller + _ROUNDING < bound * larger:
        return False
    bits = count_bits(ones[one, BITS] ^ others[other, BITS]) + count_bits(ones[one, BITS + 1] ^ others[other, BITS + 1])
    bits += count_bits((ones[one, BITS + 2] ^ others[other, BITS + 2]) & _NOT_SIZE)
    if not bits and (
        ones[one, MINHASHES] != others[other, MINHASHES] or ones[one, MINHASHES + 1] != others[other, MINHASHES + 1]
    ):
        bits = 2  # the texts do differ, in two pairs that cancelled out
    shared = bound / (1 + bound) * (smaller + larger)  # the pairs that they must have in common
    if larger <= SAMPLE:
        return bits <= _MOST_BITS[0, int(smaller + larger - 2 * shared + _ROUNDING)]
    sampled = smaller if smaller < SAMPLE else SAMPLE
    unshared = sampled + SAMPLE - 2 * shared * SAMPLE / larger
    return bits <= _MOST_BITS[1, int(max(unshared, 0) + 0.5)]


@kernel(forceinline=True, _nrt=False)
def _band(sketches: np.ndarray, row: int, first: int, second: int) -> np.uint64:
    """Two digests of a sketch, in the top half of a word."""
    upper = sketches[row, MINHASHES + (first >> 2)] >> u64(16 * (first & 3)) & u64(0xFFFF)
    lower = sketches[row, MINHASHES + (second >> 2)] >> u64(16 * (second & 3)) & u64(0xFFFF)
    return (upper << u64(16) | lower) << _HALF


@kernel
def content_order(sketches: np.ndarray) -> np.ndarray:
    """Sort keys that depend on a sketch alone, and that tend to bring similar sketches together."""
    keys = np.empty(len(sketches), u64)
    for row in range(len(sketches)):
        whole = u64(0)
        for word in range(KEY):
            whole = mix(whole, sketches[row, word])
        keys[row] = _band(sketches, row, np.int64(3), np.int64(7)) | whole & _BOTTOM
    return keys


@kernel
def distinct_rows(sketches: np.ndarray, order: np.ndarray, leaders: np.ndarray) -> np.ndarray:
    """The rows of `order`, without empty texts. A row whose sketch repeats the one before joins its group instead."""
    rows, count = np.empty(len(order), np.int32), 0
    for row in order:
        if not sketches[row, BITS + 2] >> u64(SIZE_SHIFT):
            continue
        repeats = count > 0
        for word in range(KEY):
            repeats = repeats and sketches[row, word] == sketches[rows[count - 1], word]
        if repeats:
            join(leaders, row, rows[count - 1])
        else:
            rows[count] = row
            count += 1
    flatten(leaders)
    return rows[:count]


@kernel(_nrt=False)
def fill_entries(sketches: np.ndarray, rows: np.ndarray, first: int, second: int, entries: np.ndarray) -> None:
    """An entry for each of `rows`, with its position among them, for the band of two digests."""
    for position in range(len(rows)):
        entries[position] = _band(sketches, rows[position], first, second) | u64(position)


@kernel(_nrt=False)
def link_near(
    sketches: np.ndarray, rows: np.ndarray, entries: np.ndarray, bound: float, window: int, leaders: np.ndarray
) -> None:
    """Join the group of each sorted entry with those that it is near, among the `window` before it in its bucket."""
    start = 0
    for at in range(1, len(entries)):
        if entries[at] >> _HALF != entries[start] >> _HALF:
            start = at
            continue
        prefetch(
            sketches, sketches.shape[1] * np.int64(rows[entries[min(at + _AHEAD, len(entries) - 1)] & _BOTTOM]) + BITS
        )
        row = rows[entries[at] & _BOTTOM]
        for before in range(max(start, at - window), at):
            other = rows[entries[before] & _BOTTOM]
            if leaders[row] != leaders[other] and _are_near(sketches, row, sketches, other, bound):
                join(leaders, row, other)
    flatten(leaders)


@kernel(_nrt=False)
def mark_near(
    sketches: np.ndarray,
    asked: np.ndarray,
    places: np.ndarray,
    known: np.ndarray,
    entries: np.ndarray,
    bound: float,
    window: int,
    found: np.ndarray,
) -> None:
    """Set `found` for each of `sketches` that is near one of the `known`, whose sorted entries are `entries`.

    `asked` has the entry of each sketch, and `places` where it would stand among `entries`. It is compared with up to
    `window` entries of its bucket on either side.
    """
    for row in range(len(sketches)):
        for step in (-1, 1):
            at = places[row] - (step < 0)
            for _ in range(window):
                if found[row] or not 0 <= at < len(entries) or entries[at] >> _HALF != asked[row] >> _HALF:
                    break
                found[row] = _are_near(sketches, row, known, entries[at] & _BOTTOM, bound)
                at += step
