"""Counting the words of texts."""

from __future__ import annotations

import numpy as np

from .jit import kernel


@kernel
def count_words(data: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The runs of bytes between ASCII white space and control characters, in each row."""
    words = np.zeros(len(offsets) - 1, np.int32)
    for row in range(len(words)):
        text = data[offsets[row] : offsets[row + 1]]
        count = np.int32(len(text) > 0 and text[0] > 32)
        for at in range(len(text) - 1):
            count += np.int32((text[at] <= 32) & (text[at + 1] > 32))
        words[row] = count
    return words
