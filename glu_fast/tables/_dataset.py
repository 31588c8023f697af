"""What reading gives: a table, or a table with its texts and labels."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from .._support.output import PathLike
from ..core.arrow import from_numpy, take
from ..core.identity import identities, whole_texts
from ..core.labels import Labels
from .columns import find_column, source_column
from .options import FileLayout, ReadOptions


@dataclass(frozen=True, eq=False)
class Table:
    """The cells of some files, unchanged."""

    arrow: pa.Table
    layout: FileLayout
    files: list[Path | str]
    inputs: list[PathLike] = field(default_factory=list)  # what an output must stay clear of


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """A table with its texts and labels."""

    table: pa.Table
    layout: FileLayout
    files: list[Path | str]
    options: ReadOptions  # with all that was detected filled in
    texts: pa.LargeStringArray
    pair_texts: pa.LargeStringArray | None
    labels: Labels
    single_label: bool  # one column with exactly one class a row
    synthetic: np.ndarray  # which rows augmentation made
    unannotated: Labels | None = None  # the labels that nobody judged for each row; None without --partial-labels
    aspects: tuple[tuple[str, ...], ...] = ()  # under --with-values, the labels that are each aspect's values
    inputs: list[PathLike] = field(default_factory=list)  # what an output must stay clear of
    skipped: dict[str, int] = field(default_factory=dict)  # how many records gave no row, by reason

    def __len__(self) -> int:
        return len(self.texts)

    def __repr__(self) -> str:
        return f"<Dataset: {len(self):,} rows, {len(self.labels.names):,} labels>"

    @property
    def text_columns(self) -> list[str]:
        """The column of the texts, or the two of a pair, spelled as `table` spells them."""
        names = filter(None, (self.options.text, self.options.text_pair))
        return [find_column(self.table.column_names, name, "--text") for name in names]

    @property
    def whole_texts(self) -> pa.LargeStringArray:
        """One text for each row, also of a pair."""
        return whole_texts(self.texts, self.pair_texts)

    @property
    def sources(self) -> np.ndarray:
        """A uint64 for each row, which it shares with the rows that were made from it; 0 where that is not known."""
        column = source_column(self.table.column_names)
        return np.zeros(len(self), np.uint64) if column is None else identities(self.table[column])

    def model_inputs(self) -> list[Any]:
        """What a model reads of each row: a string, or a tuple of two."""
        texts = self.texts.to_pylist()
        return texts if self.pair_texts is None else list(zip(texts, self.pair_texts.to_pylist(), strict=True))

    def take(self, rows: np.ndarray) -> Dataset:
        """The rows at these positions, or where a mask is true."""
        rows = np.asarray(rows)
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.int64)
        positions = from_numpy(rows)
        return replace(
            self,
            table=take(self.table, rows),
            texts=self.texts.take(positions),
            pair_texts=None if self.pair_texts is None else self.pair_texts.take(positions),
            labels=self.labels.take(rows),
            synthetic=self.synthetic[rows],
            unannotated=None if self.unannotated is None else self.unannotated.take(rows),
        )
