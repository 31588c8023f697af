"""Sketches of texts, and the two searches among them. `_kernels/sketches.py` says what a sketch holds."""

from itertools import combinations

import numpy as np
import pyarrow as pa

from .._kernels import matching
from .._kernels.characters import plain_forms
from .._kernels.sketches import KEY, N_DIGESTS, sketch_rows
from ..core.arrow import from_numpy
from ..core.texts import as_texts, buffers

# The least bound at which two MinHash values a digest, and at which twelve bands, find 98% of the pairs at the bound.
_DEEP_DIGESTS_FROM, _FEW_BANDS_FROM = 0.8, 0.65
_WINDOWS = 16, 256  # how many sketches of its bucket one is compared with, in much data and in little
_COMPARISONS_A_BAND = 1 << 23  # what the window is sized to


def sketch(texts: pa.Array, pair_texts: pa.Array | None, bound: float) -> np.ndarray:
    """A sketch for each row, made for a search at `bound` or above. That of a pair is the same in either order."""
    texts = as_texts(texts)
    if pair_texts is not None:
        alternating = np.arange(2 * len(texts)).reshape(2, -1).T.ravel()
        texts = pa.concat_arrays([texts, as_texts(pair_texts)]).take(from_numpy(alternating))
    depth = 2 if bound >= _DEEP_DIGESTS_FROM else 1
    return sketch_rows(*buffers(texts), 1 if pair_texts is None else 2, tuple(plain_forms()), depth)


def distinct_rows(sketches: np.ndarray, leaders: np.ndarray) -> np.ndarray:
    """One row for each different sketch, in an order that does not depend on the order of the rows.

    The groups of rows with the same sketch, and so with the same word pairs, are joined.
    """
    order = np.argsort(matching.content_order(sketches)).astype(np.int32)
    return matching.distinct_rows(sketches, order, leaders)


def link_near(sketches: np.ndarray, rows: np.ndarray, bound: float, leaders: np.ndarray) -> None:
    """Join the groups of those `rows` whose word pairs overlap by `bound`. They are some of `distinct_rows`."""
    entries = np.empty(len(rows), np.uint64)
    for first, second in _bands(bound):
        matching.fill_entries(sketches, rows, first, second, entries)
        entries.sort()
        matching.link_near(sketches, rows, entries, bound, _window(len(rows)), leaders)


class SketchIndex:
    """Known sketches, among which others can be looked up from many threads at once."""

    def __init__(self, sketches: np.ndarray, bound: float) -> None:
        self._bound = bound
        self._known = sketches[distinct_rows(sketches, np.arange(len(sketches), dtype=np.int32))]
        self._order = matching.content_order(self._known)
        self._entries = {band: np.sort(_entries(self._known, band)) for band in _bands(bound)}

    def has_near(self, sketches: np.ndarray) -> np.ndarray:
        """Which of these are near a known sketch."""
        found = np.zeros(len(sketches), bool)
        positions = _places(self._order, matching.content_order(sketches)).astype(np.uint64)
        window = _window(len(self._known))
        for band, entries in self._entries.items():
            asked = _entries(sketches, band) >> np.uint64(32) << np.uint64(32) | positions
            places = _places(entries, asked)
            matching.mark_near(sketches, asked, places, self._known, entries, self._bound, window, found)
        return found & (sketches[:, KEY] != 0)


def _bands(bound: float) -> list[tuple[int, int]]:
    """Every two digests, or only every two of the first four and of the last four."""
    bands = combinations(range(N_DIGESTS), 2)
    return [(first, second) for first, second in bands if bound < _FEW_BANDS_FROM or first // 4 == second // 4]


def _window(n_sketches: int) -> int:
    """A limit on comparisons keeps the time linear when many texts share a bucket."""
    return int(np.clip(_COMPARISONS_A_BAND // max(n_sketches, 1), *_WINDOWS))


def _entries(sketches: np.ndarray, band: tuple[int, int]) -> np.ndarray:
    entries = np.empty(len(sketches), np.uint64)
    matching.fill_entries(sketches, np.arange(len(sketches), dtype=np.int32), *band, entries)
    return entries


def _places(ascending: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`np.searchsorted`, which is several times faster on a large array when it is asked in order."""
    order = np.argsort(values)
    places = np.empty(len(values), np.int64)
    places[order] = np.searchsorted(ascending, values[order])
    return places
