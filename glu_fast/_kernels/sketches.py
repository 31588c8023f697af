"""Sketches of texts: 48 bytes each, from which one can tell whether two texts are copies.

A sketch is a row of six uint64:

    BITS       176 bits in three words, of which every distinct word pair of the text flips one. The pairs that two
               texts share cancel out, so the bits in which they differ count the pairs that only one has. This is the
               odd sketch of Mitzenmacher, Pagh and Pham (2014). Of a longer text, about SAMPLE pairs take part. The
               top 16 bits of the third word hold the number of distinct pairs.
    MINHASHES  Eight 16-bit digests in two words, each of one or two MinHash values. Similar texts share many of them.
    KEY        A hash that is equal for texts that differ only in case, Unicode form, spacing and punctuation. It is 0
               for an empty text.
"""

import numpy as np

from .characters import GRAM_LETTER, INVISIBLE, LETTER, MARK, POINT_BITS, SPACE, SYMBOL, TABLE_SIZE
from .hashing import mix
from .jit import kernel
from .tokens import decode

u64, u32 = np.uint64, np.uint32
BITS, MINHASHES, KEY, SKETCH_WORDS = 0, 3, 5, 6
N_BITS, SIZE_SHIFT, N_DIGESTS = 176, 48, 8
SAMPLE = 176
_MOST_PAIRS = 0xFFFF
_WORDS_A_BYTE = 6  # the longest plain form has 18 characters, for one of three bytes
_STEP, _MARK_STEP = u64(0x2545F4914F6CDD1D), u64(0x9FB21C651E98DF25)
_MULTIPLIERS = np.random.RandomState(0).randint(0, 1 << 32, 2 * N_DIGESTS, np.int64).astype(u32) | u32(1)
_ASCII_LETTERS = np.array([ord(chr(byte).lower()) * chr(byte).isalnum() for byte in range(128)] + [0] * 128, np.uint8)


@kernel
def sketch_rows(data: np.ndarray, offsets: np.ndarray, texts_a_row: int, tables: tuple, depth: int) -> np.ndarray:
    """The sketch of every `texts_a_row` texts, in whose order it is the same. A digest has `depth` MinHash values."""
    n_rows = (len(offsets) - 1) // texts_a_row
    longest = 0
    for row in range(n_rows):
        longest = max(longest, offsets[(row + 1) * texts_a_row] - offsets[row * texts_a_row])
    sketches = np.zeros((n_rows, SKETCH_WORDS), u64)
    hashes, slots = np.empty(_WORDS_A_BYTE * longest + 2, u64), np.empty(1 << 12, u64)
    least = np.empty(len(_MULTIPLIERS), u32)
    for row in range(n_rows):
        n_pairs = np.int64(0)
        for text in range(row * texts_a_row, (row + 1) * texts_a_row):
            key, end = _read_words(data, offsets[text], offsets[text + 1], tables, hashes, n_pairs)
            sketches[row, KEY] += key
            n_pairs = _pair_up(hashes, n_pairs, end, key)
        if len(slots) < 8 * n_pairs:
            slots = np.empty(8 * n_pairs, u64)
        n_pairs = _keep_distinct(hashes, n_pairs, slots)
        _flip_bits(hashes, n_pairs, sketches, row)
        _digest_minhashes(hashes, n_pairs, depth, least, sketches, row)
    return sketches


@kernel(_nrt=False)
def _read_words(
    data: np.ndarray, at: int, end: int, tables: tuple, words: np.ndarray, count: int
) -> tuple[np.uint64, int]:
    """Put a hash for each word after the first `count` of `words`. Returns the text's key and the new count.

    In a script without spaces, each character with its marks is a word. The lowest bit of a hash says that it is a
    GRAM_LETTER. Marks are added to a hash, so that their order does not count.
    """
    forms, starts = tables
    key, everything, word = u64(0), u64(0), u64(0)
    word_kind = SPACE  # of the word that is being read; SPACE between words
    while at < end:
        if _ASCII_LETTERS[data[u64(at)]]:  # the common case, without the tables
            if word_kind != LETTER:
                word, word_kind, count = u64(0), LETTER, count + 1
            while at < end and _ASCII_LETTERS[data[u64(at)]]:
                letter = u64(_ASCII_LETTERS[data[u64(at)]])
                key, word, at = key * _STEP + letter, word * _STEP + letter, at + 1
            words[u64(count - 1)] = word << u64(1)
            continue
        if data[u64(at)] == ord(" "):
            word_kind, at = SPACE, at + 1
            continue
        original, at = decode(data, at, end)
        if original >= TABLE_SIZE:  # tags, which tell flags apart, and private use
            key = key * _STEP + u64(original)
            continue
        for entry in range(starts[original], starts[original + 1]):
            point, kind = u64(forms[entry] & (1 << POINT_BITS) - 1), int(forms[entry] >> POINT_BITS)
            if kind != SPACE:
                everything = everything * _STEP + point
            if kind >= LETTER:
                if kind != LETTER or word_kind != LETTER:
                    word, word_kind, count = u64(0), kind, count + 1
                key, word = key * _STEP + point, word * _STEP + point
            elif kind == MARK and word_kind != SPACE:
                key, word = key + mix(_MARK_STEP, point), word + mix(_MARK_STEP, point)
            elif kind == SYMBOL and point >= 0x80:  # an emoji is no punctuation
                key, word_kind = key * _STEP + point, SPACE
            elif kind != INVISIBLE:
                word_kind = SPACE
            if word_kind != SPACE:
                words[u64(count - 1)] = word << u64(1) | u64(word_kind == GRAM_LETTER)
    if not key:  # nothing but punctuation, so that is what counts
        key = everything
    return (mix(mix(_STEP, key), _STEP) if key else key), count


@kernel(_nrt=False)
def _pair_up(hashes: np.ndarray, first: int, end: int, key: np.uint64) -> int:
    """Replace the words from `first` to `end` with their pairs, and return where those end.

    A text with no pair has its key as the only one. Two letters of Thai say too little, so there three make a pair.
    """
    if end - first < 2:
        hashes[first] = key
        return first + (key != 0)
    before = u64(0)
    for at in range(first, end - 1):
        word, following = hashes[u64(at)], hashes[u64(at + 1)]
        context = before * _STEP if before & word & following & u64(1) else u64(0)
        hashes[u64(at)] = mix(mix(context, word), following) | u64(1)
        before = word
    return end - 1


@kernel(_nrt=False)
def _keep_distinct(hashes: np.ndarray, count: int, slots: np.ndarray) -> int:
    """Move the distinct ones of the first `count` hashes to the front, and return how many they are."""
    size = 4
    while size < 4 * count:
        size *= 2
    for slot in range(size):
        slots[slot] = 0
    kept, mask = 0, u64(size - 1)
    for at in range(count):
        pair = hashes[at]
        slot = pair >> u64(32) & mask
        while slots[slot] and slots[slot] != pair:
            slot = (slot + u64(1)) & mask
        if not slots[slot]:
            slots[slot] = hashes[u64(kept)] = pair
            kept += 1
    return kept


@kernel(_nrt=False)
def _flip_bits(pairs: np.ndarray, count: int, sketches: np.ndarray, row: int) -> None:
    """Fill in BITS. The sample of a long text is the pairs with the lowest hashes, so that copies choose alike."""
    limit = u64((SAMPLE << 32) // max(count, SAMPLE))
    for at in range(count):
        if pairs[at] >> u64(32) < limit:
            bit = u64(u32(pairs[at])) * u64(N_BITS) >> u64(32)
            sketches[row, u64(BITS) + (bit >> u64(6))] ^= u64(1) << (bit & u64(63))
    sketches[row, BITS + 2] |= u64(min(count, _MOST_PAIRS)) << u64(SIZE_SHIFT)


@kernel(_nrt=False)
def _digest_minhashes(
    pairs: np.ndarray, count: int, depth: int, least: np.ndarray, sketches: np.ndarray, row: int
) -> None:
    """Fill in MINHASHES. `least` is room for the smallest value under each hash function."""
    for function in range(len(least)):
        least[function] = 0xFFFFFFFF
    for at in range(count):
        pair = u32(pairs[at] >> u64(16))
        for function in range(len(_MULTIPLIERS)):
            least[function] = min(least[function], u32(pair * _MULTIPLIERS[function]))
    for digest in range(N_DIGESTS):
        second = u64(least[N_DIGESTS + digest]) if depth == 2 else u64(0)
        value = mix(second << u64(32), u64(least[digest])) >> u64(16) & u64(0xFFFF)
        sketches[row, MINHASHES + digest // 4] |= value << u64(16 * (digest % 4))
