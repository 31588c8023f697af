"""What the passes read: parts that yield batches. Files come from `glu_fast.tables`; here are the parts in memory."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from glu_serving.errors import GluError

from .._support.threads import thread_map
from ..core.arrays import offsets, run_starts, scramble
from ..core.labels import Labels
from ..core.terms import Vocabulary
from ..core.texts import as_features, as_texts, buffers

_PART_ROWS = 1 << 16
_PART_VALUES = 1 << 21
_GROUP_BYTES, _BATCH_BYTES = 1 << 25, 1 << 23
_ENTRY = np.dtype([("column", "<u4"), ("value", "<f4")])


class RowSource(Protocol):
    """Consecutive rows that can be read any number of times."""

    @property
    def size(self) -> int:
        """About how many bytes the texts take."""

    def batches(self, texts: bool, labels: bool = True) -> Iterator[Any]:
        """Objects with `.texts` and `.labels`, each present if asked for."""


def group_parts(parts: Sequence[RowSource], threads: int) -> list[list[RowSource]]:
    """Runs of small parts, each worth one task, so that thousands of shards cost little more than a few."""
    sizes = np.array([part.size for part in parts])
    target = np.clip(sizes.sum() // (4 * threads), 1, _GROUP_BYTES)
    edges = run_starts(offsets(sizes)[:-1] // target).tolist()
    return [list(parts[start:stop]) for start, stop in itertools.pairwise(edges)]


def text_batches(parts: list[RowSource]) -> Iterator[pa.Array]:
    """The texts of `parts` in order, with small batches joined."""
    waiting, size = [], 0
    for part in parts:
        for batch in part.batches(texts=True, labels=False):
            waiting.append(batch.texts)
            size += batch.texts.nbytes
            if size >= _BATCH_BYTES:
                yield _as_one(waiting)
                waiting, size = [], 0
    if waiting:
        yield _as_one(waiting)


def _as_one(arrays: list[pa.Array]) -> pa.Array:
    return arrays[0] if len(arrays) == 1 else pa.concat_arrays(arrays)


class _Batch(NamedTuple):
    texts: pa.Array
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
    """Parts over texts or a feature matrix. A row of features travels as the bytes of its non-zero entries."""
    features = as_features(X)
    texts = as_texts(X) if features is None else None

    def part(span: tuple[int, int]) -> RowSource:
        start, stop = span
        indptr = labels.indptr[start : stop + 1]
        some_labels = Labels(indptr - indptr[0], labels.indices[indptr[0] : indptr[-1]], labels.names)
        return _HeldPart(
            _Batch(_pack(features[start:stop], start) if texts is None else texts[start:stop], some_labels)
        )

    n_parts = 1 + max(len(labels) // _PART_ROWS, 0 if features is None else features.size // _PART_VALUES)
    edges = np.linspace(0, len(labels), n_parts + 1).astype(int).tolist()
    return list(thread_map(part, itertools.pairwise(edges), 1 if features is None else n_jobs))


def _pack(features: Any, first_row: int) -> pa.Array:
    if isinstance(features, np.ndarray):
        starts, columns, values = (
            np.arange(len(features) + 1) * features.shape[1],
            np.arange(features.shape[1]),
            features,
        )
    else:
        features = features.copy()
        features.sum_duplicates()
        starts, columns, values = features.indptr.astype(np.int64), features.indices, features.data
    entries = np.empty(values.shape, _ENTRY)
    with np.errstate(over="ignore"):
        entries["column"], entries["value"] = columns, values
    entries = entries.reshape(-1)
    if not (finite := np.isfinite(entries["value"])).all():
        at = finite.argmin()
        row = first_row + np.searchsorted(starts, at, "right") - 1
        raise GluError(f"X holds {values.flat[at]} in row {row}. Features must be finite as float32.")
    if len(zeros := np.flatnonzero(entries["value"] == 0)):
        starts, entries = starts - np.searchsorted(zeros, starts), np.delete(entries.view(np.uint64), zeros)
    arrays = [None, pa.py_buffer(starts * _ENTRY.itemsize), pa.py_buffer(entries.view(np.uint8))]
    return pa.Array.from_buffers(pa.large_binary(), len(starts) - 1, arrays)


def is_packed(rows: pa.Array) -> bool:
    """Whether these rows are features, not texts."""
    return rows.type == pa.large_binary()


def unpack(sources: list[tuple[pa.Array, np.ndarray]], columns: Vocabulary) -> tuple[np.ndarray, ...]:
    """CSR arrays of packed rows, as `Vocabulary.count` gives for texts. With no frequencies, every idf is 1."""
    data, starts = buffers(pa.concat_arrays([rows.take(picks) for rows, picks in sources]))
    entries = data[: starts[-1]].view(_ENTRY)
    runs = np.array_split(entries["column"], 1 + len(entries) // _PART_ROWS)
    ids = [columns.add(scramble(~run.astype(np.uint64))) for run in runs]  # ~: never the key of a label
    return starts // _ENTRY.itemsize, np.concatenate(ids), entries["value"].copy()
