"""Counting the words of texts."""

from __future__ import annotations

import numpy as np

from .jit import kernel
from .tokens import decode

_SPACES = np.array([chr(point).isspace() for point in range(0x3001)])  # the last is the ideographic space


@kernel
def count_words(data: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The runs between white space in each row, as `str.split` finds them."""
    words = np.zeros(len(offsets) - 1, np.int32)
    for row in range(len(words)):
        at, end = offsets[row], offsets[row + 1]
        count, after_space = 0, True
        while at < end:
            point = np.int64(data[np.uint64(at)])
            point, at = (point, at + 1) if point < 0x80 else decode(data, at, end)
            space = bool(point < len(_SPACES) and _SPACES[np.uint64(point)])
            count += after_space & (not space)
            after_space = space
        words[row] = count
    return words
