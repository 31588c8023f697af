"""Term counts straight from UTF-8 bytes.

In most scripts a term is a word of the lower-cased text: two or more word characters, with their combining marks.
The scripts of `glu_serving.scripts` have character n-grams instead, which `_gram_keys` describes.

A text has at most three terms for every two bytes, which is what callers size their buffers to. No character serves
both kinds of term. A word takes two bytes or more. A character of an n-gram script takes two bytes or more, and a run
of n such characters has at most 3n n-grams, counting those at its edges. A sign takes a byte or more and is one term.

A term is known by a 64-bit hash, its key. A term table gives keys consecutive ids: `keys[id]` is the key, and
`slots` is an open-addressing index of id + 1 that is never more than a quarter full.
"""

from typing import Any

import numpy as np

from .characters import (
    CASED,
    FINAL_SIGMA,
    GRAM_LETTER,
    IGNORABLE,
    INVISIBLE,
    LETTER,
    MARK,
    POINT_BITS,
    PUNCTUATION,
    SIGMA,
    SPACE,
    SYLLABLE,
    SYMBOL,
    TABLE_SIZE,
    TAGS,
)
from .hashing import mix
from .intrinsics import bytes_before_zero, fold_ascii, fold_multiply, load_word, nonzero_bytes, prefetch, trailing_zeros
from .jit import kernel

u64 = np.uint64  # unsigned positions spare the test for negative indices
_FIRST_BYTES = np.array([(1 << 8 * min(max(n - 8, 0), 8)) - 1 for n in range(25)], u64)  # [n + 8] masks n bytes
# UTF-8 has no byte 0xFF, so no text can cancel a salt and make a factor zero.
_LOW_SALT, _HIGH_SALT = u64(0xD6E8FEB86659FDFF), u64(0x9E3779B97F4A7CFF)
_EDGE = ord(" ")  # stands before and after a run, in its n-grams
_NEEDED_MARKS = 0x900  # marks below this, such as the vowel points of Arabic and Hebrew, are optional in writing
_WIDTH = np.array([1] * 12 + [2, 2, 3, 4], np.int64)  # of a character, by the top four bits of its first byte


@kernel(forceinline=True, _nrt=False)
def _slot(slots: np.ndarray, keys: np.ndarray, key: np.uint64) -> np.uint64:
    """The slot that holds `key`, or the free one where it belongs."""
    mask = u64(len(slots) - 1)
    slot = key & mask
    while slots[slot] and keys[u64(slots[slot] - 1)] != key:
        slot = (slot + u64(1)) & mask
    return slot


@kernel(_nrt=False)
def look_up(slots: np.ndarray, keys: np.ndarray, size: int, wanted: np.ndarray, ids: np.ndarray, add: bool) -> int:
    """Fill `ids` for the `wanted` keys and return the table's size. An unknown key is added, or else gets -1."""
    for at in range(len(wanted)):
        slot = _slot(slots, keys, wanted[at])
        if add and not slots[slot]:
            keys[size] = wanted[at]
            size += 1
            slots[slot] = size
        ids[at] = slots[slot] - 1
    return size


@kernel(forceinline=True, _nrt=False)
def decode(data: np.ndarray, at: int, end: int) -> tuple[Any, int]:
    """The code point at `at`, and where the next starts. A character cut short by `end` is a zero."""
    width = _WIDTH[data[u64(at)] >> 4]
    if at + width > end:
        return 0, end
    point = np.int64(data[u64(at)]) & (0x7F >> width if width > 1 else 0x7F)
    for byte in range(at + 1, at + width):
        point = point << 6 | np.int64(data[u64(byte)]) & 0x3F
    return point, at + width


@kernel(_nrt=False)
def _meets_cased(data: np.ndarray, at: int, step: int, start: int, end: int, casing: np.ndarray) -> bool:
    """Whether the nearest character in direction `step` that case rules do not ignore is cased."""
    at += step
    while start <= at < end:
        if data[at] & 0xC0 != 0x80:
            point = decode(data, at, end)[0]
            if point < TABLE_SIZE:
                if casing[point] != IGNORABLE:
                    return casing[point] == CASED
            elif not (point == TAGS + 1 or TAGS + 0x20 <= point < TAGS + 0x80 or TAGS + 0x100 <= point < TAGS + 0x1F0):
                return False
        at += step
    return False


@kernel(_nrt=False)
def _fold(data: np.ndarray, start: int, end: int, table: tuple, out: np.ndarray) -> tuple[int, bool]:
    """Write the text in lower case, with a zero for each character outside words, then 64 zeros.

    Returns its length, and whether it has characters that are read as n-grams.
    """
    folded, starts, casing, kinds = table
    at, to, has_grams = start, 0, False
    while at < end:
        if data[u64(at)] < 0x80 and at + 64 <= len(data):
            run = min(trailing_zeros(fold_ascii(data, at, out, to)), end - at)
            at += run
            to += run
            continue
        point, after = decode(data, at, end)
        if point >= TABLE_SIZE:
            point = 0
        elif kinds[u64(point)] >= SYLLABLE:
            has_grams = True
        elif kinds[u64(point)] == MARK and not (to and out[u64(to - 1)]):  # it belongs to no word
            point = 0
        elif point == SIGMA and _meets_cased(data, at, np.int64(-1), start, end, casing):
            point = SIGMA if _meets_cased(data, at, np.int64(1), start, end, casing) else FINAL_SIGMA
        first = starts[u64(point)]
        for byte in range(4):
            out[u64(to + byte)] = folded[u64(first + byte)]
        to += starts[u64(point + 1)] - first
        at = after
    for byte in range(64):
        out[u64(to + byte)] = 0
    return to, has_grams


@kernel(forceinline=True, _nrt=False)
def _piece_key(text: np.ndarray, at: int, size: int) -> np.uint64:
    """The hash of up to 16 bytes, in one multiplication."""
    low = load_word(text, at) & _FIRST_BYTES[u64(size + 8)]
    high = load_word(text, at + 8) & _FIRST_BYTES[u64(size)]
    return fold_multiply(low ^ _LOW_SALT, high ^ _HIGH_SALT)


@kernel(_nrt=False)
def _word_keys(text: np.ndarray, length: int, found: np.ndarray) -> np.int64:
    """Fill `found` with the key of each word of a folded text, in order; return how many."""
    count, carry = u64(0), u64(0)
    for block in range(0, length, 64):
        inside = nonzero_bytes(text, block)
        word_starts = inside & ~(inside << u64(1) | carry)
        carry = inside >> u64(63)
        while word_starts:
            at = block + trailing_zeros(word_starts)
            word_starts &= word_starts - u64(1)
            size = bytes_before_zero(text, at)
            is_term = size > _WIDTH[text[u64(at)] >> 4]
            key = _piece_key(text, at, size)
            while size == 16:
                at += 16
                size = bytes_before_zero(text, at)
                key = mix(mix(u64(0), key), _piece_key(text, at, size))
            found[count] = key
            count += u64(is_term)
    return np.int64(count)


@kernel(inline="always")
def _add_grams(before: np.uint64, point: int, shortest: int, longest: int, found: np.ndarray, count: int) -> int:
    """Append the keys of the n-grams that end with `point`. `before` has the code points before it, latest lowest."""
    for earlier in range(shortest - 1, longest):
        if earlier and not before >> u64(POINT_BITS * (earlier - 1)):
            break
        found[u64(count)] = mix(mix(u64(1), before & (u64(1) << u64(POINT_BITS * earlier)) - u64(1)), u64(point))
        count += 1
    return count


@kernel(_nrt=False)
def _gram_keys(data: np.ndarray, at: int, end: int, kinds: np.ndarray, found: np.ndarray, count: int) -> int:
    """Put the keys of a text's n-grams after the first `count` of `found`, and return the new count.

    A run of syllables (Chinese, Japanese, Korean) gives every one and every two in a row. A run of an alphabet (Thai,
    Devanagari, Arabic) gives every two, three and four, where a needed mark and each edge of the run count as one.
    Punctuation and emoji are terms too, from such a run up to the next word of another script.
    """
    run, before, signs_count = SPACE, u64(0), False  # the kind of the run that is being read, and its last characters
    while at < end:
        point, at = decode(data, at, end)
        kind = int(kinds[u64(point)]) if point < TABLE_SIZE else INVISIBLE
        if kind == MARK:
            kind = run if run != SPACE and point >= _NEEDED_MARKS else INVISIBLE
        if kind == INVISIBLE:
            continue
        if kind != run:
            if run == GRAM_LETTER:
                count = _add_grams(before, _EDGE, 2, 4, found, count)
            run = kind if kind >= SYLLABLE else SPACE
            before = u64(_EDGE if kind == GRAM_LETTER else 0)
        if kind >= SYLLABLE:
            shortest, longest = (1, 2) if kind == SYLLABLE else (2, 4)
            count = _add_grams(before, point, shortest, longest, found, count)
            before, signs_count = before << u64(POINT_BITS) | u64(point), True
        elif kind == LETTER:
            signs_count = False
        elif signs_count and (kind == PUNCTUATION or kind == SYMBOL):  # noqa: SIM109
            count = _add_grams(u64(0), point, 1, 1, found, count)
    return _add_grams(before, _EDGE, 2, 4, found, count) if run == GRAM_LETTER else count


@kernel(_nrt=False)
def count_terms(
    data: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    characters: tuple,
    scratch: tuple,
    table: tuple,
    size: int,
    indptr: np.ndarray,
    indices: np.ndarray,
    counts: np.ndarray,
) -> tuple[int, int, int]:
    """Append one CSR row a text, with its words and then its n-grams in order of first appearance.

    `seen[id]` is one past the term's latest position in `indices`, and `frequency[id]` counts the rows that have it.
    Stops before a text that could overfill the table. Returns the texts done, the table's size and the room it needs.
    """
    text, found = scratch
    slots, keys, frequency, seen = table
    for row in range(len(starts)):
        ahead = starts[min(row + 2, len(starts) - 1)]
        for line in range(5):
            prefetch(data, ahead + 64 * line)
        length, has_grams = _fold(data, starts[row], ends[row], characters, text)
        n_found = _word_keys(text, length, found)
        if has_grams:
            n_found = _gram_keys(data, starts[row], ends[row], characters[-1], found, n_found)
        if size + n_found > len(keys):
            return row, size, n_found
        first = indptr[row]
        end = first
        for at in range(n_found):
            slot = _slot(slots, keys, found[at])
            if not slots[slot]:
                keys[size] = found[at]
                size += 1
                slots[slot] = size
            term = u64(slots[slot] - 1)
            if seen[term] > first:
                counts[u64(seen[term] - 1)] += np.float32(1)
            else:
                indices[u64(end)] = term
                counts[u64(end)] = 1
                end += 1
                seen[term] = end
                frequency[term] += 1
        indptr[row + 1] = end
    return len(starts), size, 0


@kernel(_nrt=False)
def weigh(indptr: np.ndarray, indices: np.ndarray, counts: np.ndarray, idf: np.ndarray, weights: np.ndarray) -> None:
    """Fill `weights` with count x idf, each row scaled to unit length. Sums run in the row's own order."""
    for row in range(len(indptr) - 1):
        start, end = u64(indptr[row]), u64(indptr[row + 1])
        total = 0.0
        for at in range(start, end):
            weights[at] = counts[at] * idf[u64(indices[at])]
            total += np.float64(weights[at]) * weights[at]
        scale = np.float32(1 / np.sqrt(total) if total else 0)
        for at in range(start, end):
            weights[at] *= scale
