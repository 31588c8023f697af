"""The user's rows. A large corpus stays in its files, and only the rows that are used are ever held."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from glu_fast.core.labels import Labels
from glu_fast.samplers.files import select_positions
from glu_fast.samplers.methods import Resampling
from glu_fast.tables import (
    Dataset,
    ReadOptions,
    Scan,
    Survey,
    read_rows,
    read_scan,
    scan_dataset,
    scan_datasets,
    survey,
)

HELD_BYTES = 100 << 20  # a smaller input is read whole


class Corpus(ABC):
    """Every row's labels, and its texts on demand."""

    synthetic: np.ndarray
    single_label: bool
    pair: bool
    inputs: list[Path | str]  # what no output may replace or lie in
    options: ReadOptions

    def __len__(self) -> int:
        return len(self.synthetic)

    @property
    @abstractmethod
    def labels(self) -> Labels:
        """Every row's labels."""

    @abstractmethod
    def batches(self) -> Iterator[Dataset]:
        """All the rows, in order."""

    @abstractmethod
    def take(self, positions: np.ndarray) -> Dataset:
        """The rows at these positions, which may repeat."""

    @abstractmethod
    def resample(self, resampling: Resampling, among: np.ndarray) -> np.ndarray:
        """The positions that `resampling` keeps of the rows where the mask `among` is true."""

    def release(self) -> None:  # noqa: B027
        """Free the memory of whatever can be read again."""


class HeldCorpus(Corpus):
    """Rows in memory."""

    def __init__(self, data: Dataset) -> None:
        self.data = data
        self.synthetic, self.single_label = data.synthetic, data.single_label
        self.pair, self.inputs, self.options = data.pair_texts is not None, data.inputs, data.options

    @property
    def labels(self) -> Labels:
        return self.data.labels

    def batches(self) -> Iterator[Dataset]:
        yield self.data

    def take(self, positions: np.ndarray) -> Dataset:
        return self.data.take(positions)

    def resample(self, resampling: Resampling, among: np.ndarray) -> np.ndarray:
        rows = self.data.take(among)
        return np.flatnonzero(among)[resampling.sampler().fit(rows.whole_texts, rows.labels).sample_indices_]


class StreamedCorpus(Corpus):
    """Rows in files, which each call reads again."""

    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self.synthetic, self.single_label = self._survey.synthetic, self._survey.single_label
        self.pair, self.inputs, self.options = len(scan.reading.texts) == 2, scan.inputs, scan.options

    @cached_property
    def _survey(self) -> Survey:
        return survey(self._scan)

    @property
    def labels(self) -> Labels:
        return self._survey.labels

    def batches(self) -> Iterator[Dataset]:
        return scan_datasets(self._scan)

    def take(self, positions: np.ndarray) -> Dataset:
        distinct, repeats = np.unique(positions, return_inverse=True)
        return read_rows(self._scan, distinct, self._survey, table=False).take(repeats)

    def resample(self, resampling: Resampling, among: np.ndarray) -> np.ndarray:
        return select_positions(self._scan, resampling, among)

    def release(self) -> None:
        vars(self).pop("_survey", None)
        pa.default_memory_pool().release_unused()


def open_corpus(data: Any, options: ReadOptions | None) -> Corpus:
    """Open files, a data frame or a `Dataset`."""
    if isinstance(data, Corpus):
        return data
    if isinstance(data, Dataset):
        return HeldCorpus(data)
    scan = scan_dataset(data, options)
    scan.check_for_training()
    if scan.files and sum(part.size for part in scan.parts) > HELD_BYTES:
        return StreamedCorpus(scan)
    return HeldCorpus(read_scan(scan))
