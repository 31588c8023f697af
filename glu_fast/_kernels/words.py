"""Counting the words of texts."""

import numpy as np

from .characters import TABLE_SIZE, WHOLE_WORD, word_shares
from .jit import kernel
from .tokens import decode

_SPACES = np.array([chr(point).isspace() for point in range(0x3001)])  # the last is the ideographic space


def count_words(data: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The words of each row: the runs between white space, as `str.split` finds them.

    A run in a script without spaces counts as the words that its length suggests: two for every three Chinese or
    Japanese characters, and one for every four of Thai and its like.
    """
    return _count_words(data, offsets, word_shares())


@kernel
def _count_words(data: np.ndarray, offsets: np.ndarray, shares: np.ndarray) -> np.ndarray:
    words = np.zeros(len(offsets) - 1, np.int32)
    for row in range(len(words)):
        at, end = offsets[row], offsets[row + 1]
        count, after_space = 0, True
        run, owed = 0, 0  # the latest run with unspaced characters, and its shares of a word that are not yet counted
        while at < end:
            point = np.int64(data[np.uint64(at)])
            if point < 0x80:
                at += 1
            else:
                point, at = decode(data, at, end)
                if point < TABLE_SIZE and shares[point]:
                    if after_space or run != count:
                        owed = -WHOLE_WORD  # the run counts as one word in any case
                    owed += shares[point]
                    if 2 * owed >= WHOLE_WORD:
                        count += 1
                        owed -= WHOLE_WORD
                    run = count + after_space
            space = bool(point < len(_SPACES) and _SPACES[np.uint64(point)])
            count += after_space & (not space)
            after_space = space
        words[row] = count
    return words
