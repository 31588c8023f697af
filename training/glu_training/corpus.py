"""The user's rows. A large corpus stays in its files, and only the rows that are used are ever held."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from glu_fast._support.threads import thread_map
from glu_fast.core.labels import Labels
from glu_fast.samplers.files import select_positions
from glu_fast.samplers.methods import Resampling
from glu_fast.tables import Dataset, ReadOptions, Scan, read_dataset, read_rows, scan_dataset, scan_datasets, survey

T = TypeVar("T")
HELD_BYTES = 100 << 20  # a smaller input is read whole


class Corpus(ABC):
    """Every row's labels, and its texts on demand."""

    labels: Labels
    synthetic: np.ndarray
    single_label: bool
    pair: bool
    inputs: list[Path | str]  # what no output may replace or lie in
    options: ReadOptions

    def __len__(self) -> int:
        return len(self.labels)

    @abstractmethod
    def map(self, work: Callable[[Dataset], T]) -> Iterator[T]:
        """What `work` gives for each batch of rows, in order."""

    @abstractmethod
    def take(self, positions: np.ndarray) -> Dataset:
        """The rows at these positions, which may repeat."""

    @abstractmethod
    def resample(self, resampling: Resampling, among: np.ndarray) -> np.ndarray:
        """The positions that `resampling` keeps of the rows where the mask `among` is true."""


class HeldCorpus(Corpus):
    """Rows in memory."""

    def __init__(self, data: Dataset) -> None:
        self.data = data
        self.labels, self.synthetic, self.single_label = data.labels, data.synthetic, data.single_label
        self.pair, self.inputs, self.options = data.pair_texts is not None, data.inputs, data.options

    def map(self, work: Callable[[Dataset], T]) -> Iterator[T]:
        yield work(self.data)

    def take(self, positions: np.ndarray) -> Dataset:
        return self.data.take(positions)

    def resample(self, resampling: Resampling, among: np.ndarray) -> np.ndarray:
        rows = self.data.take(among)
        return np.flatnonzero(among)[resampling.sampler().fit(rows.whole_texts, rows.labels).sample_indices_]


class StreamedCorpus(Corpus):
    """Rows in files, which each call reads again."""

    def __init__(self, scan: Scan) -> None:
        self._scan, self._survey = scan, survey(scan)
        found = self._survey
        self.labels, self.synthetic, self.single_label = found.labels, found.synthetic, found.single_label
        self.pair, self.inputs, self.options = len(scan.reading.texts) == 2, scan.inputs, scan.options

    def map(self, work: Callable[[Dataset], T]) -> Iterator[T]:
        return thread_map(work, scan_datasets(self._scan))

    def take(self, positions: np.ndarray) -> Dataset:
        distinct, repeats = np.unique(positions, return_inverse=True)
        return read_rows(self._scan, distinct, self._survey, table=False).take(repeats)

    def resample(self, resampling: Resampling, among: np.ndarray) -> np.ndarray:
        return select_positions(self._scan, resampling, among)


def open_corpus(data: Any, options: ReadOptions | None) -> Corpus:
    """Open files, a data frame or a `Dataset`."""
    if isinstance(data, Corpus):
        return data
    if isinstance(data, Dataset):
        return HeldCorpus(data)
    scan = scan_dataset(data, options)
    if scan.files and sum(part.size for part in scan.parts) > HELD_BYTES:
        return StreamedCorpus(scan)
    return HeldCorpus(read_dataset(data, scan.options))
