"""What this Python's `str.lower` and `\\w` make of each code point, as arrays that the tokeniser can read."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np

TABLE_SIZE = 0x34000  # no word character lies above
TAGS = 0xE0000  # from here, the assigned code points are tags and variation selectors, which case rules ignore
SIGMA, FINAL_SIGMA = 0x3A3, 0x3C2
UNCASED, CASED, IGNORABLE = 0, 1, 2
_DOTTED_I = 0x130


class Characters(NamedTuple):
    """Code point c folds to `folded[starts[c]:starts[c + 1]]`: its lower case in UTF-8, or a zero if not in `\\w`."""

    folded: np.ndarray
    starts: np.ndarray
    casing: np.ndarray  # UNCASED, CASED or IGNORABLE: how c bears on whether a sigma next to it is final


def _lower(points: np.ndarray) -> np.ndarray:
    lowered = points.astype("<u4").tobytes().decode("utf-32-le").lower()
    return np.frombuffer(lowered.encode("utf-32-le"), "<u4").reshape(points.shape)


@cache
def characters() -> Characters:
    """Build the tables by asking Python about all code points at once."""
    points = np.arange(TABLE_SIZE, dtype="<u4")
    points[0xD800:0xE000] = 0
    points[_DOTTED_I] = ord("I")  # the one character whose lower case is two: "i" and a dot that is not in \w
    lower = _lower(points).copy()
    lower[SIGMA] = ord("σ")
    lower[~np.strings.isalnum(lower.view("<U1")) & (lower != ord("_"))] = 0
    text = np.insert(lower, _DOTTED_I + 1, 0).tobytes().decode("utf-32-le")
    folded = np.frombuffer(text.encode() + bytes(8), np.uint8)
    starts = np.delete(np.flatnonzero(folded & 0xC0 != 0x80), _DOTTED_I + 1).astype(np.int32)

    # In "aΣc ", the sigma is final unless c is cased; in "acΣ ", it is final if c is cased or ignorable.
    probes = np.tile(np.array([ord("a"), SIGMA, 0, ord(" "), ord("a"), 0, SIGMA, ord(" ")], "<u4"), (TABLE_SIZE, 1))
    probes[:, 2] = probes[:, 5] = points
    answers = _lower(probes)
    casing = np.where(answers[:, 1] != FINAL_SIGMA, CASED, np.where(answers[:, 6] == FINAL_SIGMA, IGNORABLE, UNCASED))
    return Characters(folded, starts, casing.astype(np.uint8))
