"""Keeping the texts of validation and test rows out of training."""

import logging
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from ..core.arrow import from_strings
from ..core.identity import identities, whole_texts
from ..core.labels import Labels
from ..core.near_copies import NEAR_COPIES, check_near_copies
from ..tables import Dataset
from ._groups import find_copies
from ._sketches import SketchIndex, sketch

Clean = Callable[[Iterable[str]], list[str]]


class HasTexts(Protocol):
    """What `HeldOut` reads of a `Dataset`."""

    @property
    def texts(self) -> pa.LargeStringArray: ...

    @property
    def pair_texts(self) -> pa.LargeStringArray | None: ...


class Texts(NamedTuple):
    """Rows that are no `Dataset`."""

    texts: pa.LargeStringArray
    pair_texts: pa.LargeStringArray | None = None


class _Matches(NamedTuple):
    equal: np.ndarray  # which rows are equal to a held-out row
    near: np.ndarray  # which overlap enough with one


class HeldOut:
    """The rows of `parts`, which no model may train on. `clean` is what the model does to a text before reading it.

    Copies are those of `CopyFinder`, but a copy of a copy does not count. With `clean`, a text copies another if it
    does so before or after cleaning. A pair is the same in either order.
    """

    def __init__(
        self, parts: Sequence[HasTexts], *, near_copies: float = NEAR_COPIES, clean: Clean | None = None
    ) -> None:
        check_near_copies(near_copies)
        self._bound, self._clean = float(near_copies), clean
        parts = parts or [Texts(from_strings([]))]
        sketches = np.concatenate([form for part in parts for form in self._sketches(part)])
        self._keys = np.sort(sketches[:, -1])
        self._index = SketchIndex(sketches, self._bound) if self._bound else None

    def copies(self, rows: HasTexts) -> np.ndarray:
        """Which of `rows` copy a held-out row. A large data set may come a batch at a time, from many threads."""
        equal, near = self._match(rows)
        return equal | near

    def to_remove(self, train: Dataset) -> np.ndarray:
        """Which rows to take out of a whole training part: `leaking` rows, and synthetic rows made from those."""
        return with_synthetic_copies(self.leaking(train, train.labels), train.sources, train.synthetic)

    def leaking(self, train: HasTexts, labels: Labels | None = None) -> np.ndarray:
        """The `copies` among a whole training part, but for form letters that are not equal to a held-out row.

        Every form letter is near some held-out one, so that taking those out would leave none to learn from.
        """
        equal, near = self._match(train)
        if not (near & ~equal).any():
            return equal
        templated = find_copies(train.texts, train.pair_texts, labels, near_copies=self._bound).templated
        if spared := np.count_nonzero(near & ~equal & templated):
            logging.getLogger(__name__).warning(
                "%s training rows share a form or template with held-out rows. They stay in, since too few would be "
                "left without them, so the scores hold only for new texts of the same form.",
                f"{spared:,}",
            )
        return equal | near & ~templated

    def _match(self, rows: HasTexts) -> _Matches:
        equal, near = np.zeros((2, len(rows.texts)), bool)
        for sketches in self._sketches(rows) if len(self._keys) else ():
            keys = sketches[:, -1]
            equal |= (self._keys.take(np.searchsorted(self._keys, keys), mode="clip") == keys) & (keys != 0)
            if self._index:
                near |= self._index.has_near(sketches)
        return _Matches(equal, near)

    def _sketches(self, rows: HasTexts) -> list[np.ndarray]:
        """The sketches of the raw texts, and those of the cleaned ones.

        The last word of a sketch is its key. Without near copies, that is its only word.
        """
        forms = [Texts(rows.texts, rows.pair_texts)]
        if self._clean:
            columns = [texts for texts in forms[0] if texts is not None]
            forms.append(Texts(*(from_strings(self._clean(texts.to_pylist())) for texts in columns)))
        return [sketch(*form, self._bound) if self._bound else _identities(form)[:, None] for form in forms]


def _identities(rows: Texts) -> np.ndarray:
    if rows.pair_texts is None:
        return identities(rows.texts)
    return identities(whole_texts(rows.texts, rows.pair_texts)) + identities(whole_texts(rows.pair_texts, rows.texts))


def with_synthetic_copies(chosen: np.ndarray, sources: np.ndarray, synthetic: np.ndarray) -> np.ndarray:
    """The mask `chosen`, and also the synthetic rows that were made from a chosen row."""
    originals = sources[chosen & ~synthetic & (sources != 0)]
    return chosen | synthetic & np.isin(sources, originals)
