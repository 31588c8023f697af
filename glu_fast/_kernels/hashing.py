"""64-bit content hashes, which settle every tie so that results do not depend on row order."""

import numpy as np

from .intrinsics import fold_multiply, load_word
from .jit import kernel

_ODD = np.uint64(0x9E3779B97F4A7C15)
_SALT = np.uint64(0xD6E8FEB86659FD93)


@kernel
def mix(state: np.uint64, word: np.uint64) -> np.uint64:
    """The hash of `word` following whatever hashed to `state`."""
    return fold_multiply(state ^ word ^ _SALT, _ODD)


@kernel
def hash_rows(data: np.ndarray, offsets: np.ndarray, seed: np.uint64) -> np.ndarray:
    """One hash for each `data[offsets[i]:offsets[i + 1]]`; no byte outside a row is read."""
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for row in range(len(hashes)):
        at, end = offsets[row], offsets[row + 1]
        state = mix(mix(seed, _ODD), np.uint64(end - at))
        if end - at >= 8:
            while at < end - 8:
                state = mix(state, load_word(data, at))
                at += 8
            tail = load_word(data, end - 8)
        else:
            tail = np.uint64(0)
            for byte in range(at, end):
                tail = tail << np.uint64(8) | np.uint64(data[byte])
        hashes[row] = mix(mix(state, tail), _ODD)
    return hashes
