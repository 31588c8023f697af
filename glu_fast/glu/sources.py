"""What the passes read: parts that yield batches. Files come from `glu_fast.tables`; here are the parts in memory."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from .._support.threads import thread_map
from ..core.arrays import offsets, run_starts
from ..core.labels import Labels
from ..core.texts import as_features, as_texts
from .features import DenseRows, is_dense, pack

_PART_ROWS = 1 << 16
_PART_VALUES = 1 << 21
_GROUP_BYTES = 1 << 25

type Content = pa.Array | DenseRows  # texts, packed features or dense features


class RowSource(Protocol):
    """Consecutive rows that can be read any number of times."""

    @property
    def size(self) -> int:
        """About how many bytes the texts take."""

    def batches(self, texts: bool, labels: bool = True) -> Iterator[Any]:
        """Objects with `.texts` and `.labels`, each present if asked for."""


def group_parts[Part: RowSource](
    parts: Sequence[Part], threads: int, most_bytes: int = _GROUP_BYTES
) -> list[list[Part]]:
    """Runs of small parts, each worth one task, so that thousands of shards cost little more than a few."""
    sizes = np.array([part.size for part in parts])
    target = np.clip(sizes.sum() // (4 * threads), 1, most_bytes)
    edges = run_starts(offsets(sizes)[:-1] // target).tolist()
    return [list(parts[start:stop]) for start, stop in itertools.pairwise(edges)]


def text_batches(parts: list[RowSource], least_bytes: int) -> Iterator[Content]:
    """The texts of `parts` in order. Batches are joined until they reach `least_bytes`."""
    waiting, size = [], 0
    for part in parts:
        for batch in part.batches(texts=True, labels=False):
            waiting.append(batch.texts)
            size += batch.texts.nbytes
            if size >= least_bytes:
                yield _take_all(waiting)
                size = 0
    if waiting:
        yield _take_all(waiting)


def _take_all(waiting: list[Content]) -> Content:
    """Join the batches and empty the list, so that their memory is free while the joined one is in use."""
    join = DenseRows.join if isinstance(waiting[0], DenseRows) else pa.concat_arrays
    joined = waiting[0] if len(waiting) == 1 else join(waiting)
    waiting.clear()
    return joined


class _Batch(NamedTuple):
    texts: Content
    labels: Labels


@dataclass(frozen=True)
class _HeldPart:
    batch: _Batch

    @property
    def size(self) -> int:
        return int(self.batch.texts.nbytes)

    def batches(self, texts: bool, labels: bool = True) -> Iterator[_Batch]:
        yield self.batch


def held_parts(X: Any, labels: Labels, n_jobs: int | None) -> list[RowSource]:
    """Parts over texts or a feature matrix."""
    features = as_features(X)
    n_parts = 1 + max(len(labels) // _PART_ROWS, 0 if features is None else features.size // _PART_VALUES)
    edges = np.linspace(0, len(labels), n_parts + 1).astype(int).tolist()
    spans = list(itertools.starmap(slice, itertools.pairwise(edges)))
    if features is None:
        texts = as_texts(X)
        contents = [texts[span] for span in spans]
    elif is_dense(features):
        rows = DenseRows.of(features, spans, n_jobs)
        contents = [rows.take(span) for span in spans]
    else:
        contents = list(thread_map(lambda span: pack(features[span], span.start), spans, n_jobs))
    return [_HeldPart(_Batch(content, _labels_in(labels, span))) for content, span in zip(contents, spans, strict=True)]


def _labels_in(labels: Labels, span: slice) -> Labels:
    indptr = labels.indptr[span.start : span.stop + 1]
    return Labels(indptr - indptr[0], labels.indices[indptr[0] : indptr[-1]], labels.names)
