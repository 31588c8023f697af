"""What the passes read: parts that yield batches. Files come from `glu_fast.tables`; here are the parts in memory."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from glu_serving.errors import GluError

from .._arrays import scramble
from ..labels import Labels
from ..terms import Vocabulary
from ..texts import as_features, as_texts, buffers

_PART_ROWS = 1 << 16
_ENTRY = np.dtype([("column", "<u4"), ("value", "<f4")])


class Part(Protocol):
    """Consecutive rows that can be read any number of times."""

    @property
    def size(self) -> int:
        """About how many bytes the texts take."""

    def batches(self, texts: bool, labels: bool = True) -> Iterator[Any]:
        """Objects with `.texts` and `.labels`, each present if asked for."""


class _Batch(NamedTuple):
    texts: pa.Array
    labels: Labels


@dataclass(frozen=True)
class _HeldPart:
    batch: _Batch

    @property
    def size(self) -> int:
        offsets = buffers(self.batch.texts)[1]
        return int(offsets[-1] - offsets[0])

    def batches(self, texts: bool, labels: bool = True) -> Iterator[_Batch]:
        yield self.batch


def held_parts(X: Any, labels: Labels) -> list[Part]:
    """Parts over texts or a feature matrix. A row of features travels as the bytes of its non-zero entries."""
    edges = np.linspace(0, len(labels), 2 + len(labels) // _PART_ROWS).astype(int).tolist()
    features = as_features(X)
    texts = as_texts(X) if features is None else None
    parts: list[Part] = []
    for start, stop in itertools.pairwise(edges):
        indptr = labels.indptr[start : stop + 1]
        some_labels = Labels(indptr - indptr[0], labels.indices[indptr[0] : indptr[-1]], labels.names)
        rows = _pack(features[start:stop], start) if texts is None else texts[start:stop]
        parts.append(_HeldPart(_Batch(rows, some_labels)))
    return parts


def _pack(features: Any, first_row: int) -> pa.Array:
    from scipy.sparse import csr_array

    matrix = csr_array(features, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    wrong = np.flatnonzero(~(np.abs(matrix.data) <= np.finfo(np.float32).max))
    if len(wrong):
        row = first_row + np.searchsorted(matrix.indptr, wrong[0], "right") - 1
        raise GluError(f"X holds {matrix.data[wrong[0]]} in row {row}. Features must be finite: no NaN or infinity.")
    entries = np.empty(matrix.nnz, _ENTRY)
    entries["column"], entries["value"] = matrix.indices, matrix.data
    offsets = matrix.indptr.astype(np.int64) * _ENTRY.itemsize
    arrays = [None, pa.py_buffer(offsets), pa.py_buffer(entries.view(np.uint8))]
    return pa.Array.from_buffers(pa.large_binary(), matrix.shape[0], arrays)


def is_packed(rows: pa.Array) -> bool:
    """Whether these rows are features, not texts."""
    return rows.type == pa.large_binary()


def unpack(sources: list[tuple[pa.Array, np.ndarray]], columns: Vocabulary) -> tuple[np.ndarray, ...]:
    """CSR arrays of packed rows, as `Vocabulary.count` gives for texts. With no frequencies, every idf is 1."""
    data, offsets = buffers(pa.concat_arrays([rows.take(picks) for rows, picks in sources]))
    entries = data[: offsets[-1]].view(_ENTRY)
    keys = scramble(entries["column"].astype(np.uint64))
    ids = [columns.add(some) for some in np.array_split(keys, 1 + len(keys) // _PART_ROWS)]
    return offsets // _ENTRY.itemsize, np.concatenate(ids), entries["value"].copy()
