"""Groups of rows that must stay on one side of a split."""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from tempfile import SpooledTemporaryFile

import numpy as np
import pyarrow as pa

from .._kernels.sketches import KEY, SKETCH_WORDS
from .._kernels.stratify import link
from .._support.threads import thread_map
from ..core.identity import identities, whole_texts
from ..core.labels import Labels
from ..core.near_copies import NEAR_COPIES, check_near_copies
from ..tables import Dataset
from ._chains import stricter_bounds, unwieldy_rows
from ._sketches import distinct_rows, link_near, sketch

_HELD_BYTES = 64 << 20  # of sketches; more wait in a temporary file while the data is being read
_BATCH_ROWS = 1 << 15
_LARGE_SHARE, _LARGE_ROWS = 0.01, 20


@dataclass(frozen=True, eq=False)
class CopyGroups:
    """Which rows are copies of one another."""

    leaders: np.ndarray  # for each row, the first row of its group
    templated: np.ndarray  # which rows were in a chain of near copies that had to be divided

    @cached_property
    def _followers(self) -> np.ndarray:
        """The leader of each row that is not one itself."""
        return self.leaders[self.leaders != np.arange(len(self.leaders), dtype=np.int32)]

    @property
    def copies(self) -> int:
        """How many rows are not the first of their group."""
        return len(self._followers)

    @property
    def large_groups(self) -> list[int]:
        """The sizes, largest first, of the groups that have over 20 rows and over a hundredth of all rows."""
        sizes = np.unique(self._followers, return_counts=True)[1] + 1
        return sorted(sizes[sizes > max(_LARGE_ROWS, _LARGE_SHARE * len(self.leaders))].tolist(), reverse=True)

    @property
    def template_rows(self) -> int:
        """How many rows are `templated`."""
        return int(np.count_nonzero(self.templated))


class CopyFinder:
    """Finds the copies among texts that come a batch at a time.

    Two texts are copies if they are equal apart from case, Unicode form, spacing and punctuation, or if their word
    pairs overlap by a Jaccard index of `near_copies` or more. With `near_copies=0`, only identical texts are. A copy
    of a copy is in the same group. An empty text is a copy of none.

    >>> finder = CopyFinder()
    >>> finder.add(finder.sketch(pa.array(["Good food!", "Bad food", "GOOD FOOD"])))
    >>> finder.groups().leaders.tolist()
    [0, 1, 0]
    """

    def __init__(self, near_copies: float = NEAR_COPIES) -> None:
        check_near_copies(near_copies)
        self._bound = float(near_copies)
        self._n_rows = 0
        self._file = SpooledTemporaryFile(_HELD_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def sketch(self, texts: pa.Array, pair_texts: pa.Array | None = None) -> np.ndarray:
        """What `add` needs of a batch. Many threads may call this at once."""
        if not self._bound:
            return identities(whole_texts(texts, pair_texts))
        return sketch(texts, pair_texts, self._bound)

    def add(self, sketches: np.ndarray) -> None:
        """Take the next batch."""
        self._file.write(sketches.tobytes())
        self._n_rows += len(sketches)

    def groups(self, labels: Labels | None = None, *, largest_part: float = 0.8) -> CopyGroups:
        """The groups of all rows that were added.

        Form letters are all near copies of one another. Where such chains would not fit in a part with the share
        `largest_part` of the rows and of each of the `labels`, they are divided by ever stricter bounds until they do.
        """
        equals = link_groups(self._n_rows, [self._words(slice(-1, None))[:, 0]])
        templated = np.zeros(self._n_rows, bool)
        if not self._bound:
            return CopyGroups(equals, templated)
        sketches = self._words(slice(KEY))
        rows = distinct_rows(sketches, equals)
        leaders = equals.copy()
        link_near(sketches, rows, self._bound, leaders)
        for bound in stricter_bounds(self._bound):
            unwieldy = unwieldy_rows(leaders, equals, labels, largest_part)
            if not unwieldy.any():
                break
            templated |= unwieldy
            np.copyto(leaders, equals, where=unwieldy)
            if bound:
                link_near(sketches, rows[unwieldy[rows]], bound, leaders)
        return CopyGroups(leaders, templated)

    def _words(self, chosen: slice) -> np.ndarray:
        """Some words of every sketch. The last is the key, which is all that there is without near copies."""
        width = SKETCH_WORDS if self._bound else 1
        words = np.empty((self._n_rows, len(range(width)[chosen])), np.uint64)
        self._file.seek(0)
        for start in range(0, self._n_rows, _BATCH_ROWS):
            batch = np.frombuffer(self._file.read(_BATCH_ROWS * width * words.itemsize), np.uint64)
            words[start : start + _BATCH_ROWS] = batch.reshape(-1, width)[:, chosen]
        return words


def find_copies(
    texts: pa.Array,
    pair_texts: pa.Array | None = None,
    labels: Labels | None = None,
    *,
    near_copies: float = NEAR_COPIES,
    largest_part: float = 0.8,
    n_jobs: int | None = -1,
) -> CopyGroups:
    """What a `CopyFinder` finds among texts that are in memory."""
    finder = CopyFinder(near_copies)

    def sketch_batch(start: int) -> np.ndarray:
        batch = slice(start, start + _BATCH_ROWS)
        return finder.sketch(texts[batch], None if pair_texts is None else pair_texts[batch])

    for sketches in thread_map(sketch_batch, range(0, len(texts), _BATCH_ROWS), n_jobs):
        finder.add(sketches)
    return finder.groups(labels, largest_part=largest_part)


def copy_groups(data: Dataset, *, near_copies: float = NEAR_COPIES, largest_part: float = 0.8) -> np.ndarray:
    """For each row, the first row of its group: a row with its copies and the rows that were made from it."""
    found = find_copies(data.texts, data.pair_texts, data.labels, near_copies=near_copies, largest_part=largest_part)
    return link_groups(len(data), [data.sources], found.leaders)


def link_groups(n_rows: int, keys: Sequence[np.ndarray], leaders: np.ndarray | None = None) -> np.ndarray:
    """For each row, the first row of its group. Rows that share a non-zero key in any of `keys` are one group.

    `leaders` gives groups to start from.
    """
    linked = np.arange(n_rows, dtype=np.int32) if leaders is None else leaders.copy()
    for key in map(np.ascontiguousarray, keys):
        link(linked, np.argsort(key), key)
    return linked
