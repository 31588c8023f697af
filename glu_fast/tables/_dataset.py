"""Tables and data sets that are read whole."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..core.arrow import as_strings, encode, from_numpy, take
from ..core.identity import identities, whole_texts
from ..core.labels import Labels
from ._cells import flag
from ._scan import Scan, open_parts, paths_of, scan_parts
from .columns import name_key, source_column
from .files import natural_order
from .options import FileLayout, ReadOptions


@dataclass(frozen=True, eq=False)
class Table:
    """The cells of some files, unchanged."""

    arrow: pa.Table
    layout: FileLayout
    files: list[Path | str]


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table with its texts and labels."""

    table: pa.Table
    layout: FileLayout
    files: list[Path | str]
    options: ReadOptions  # with the text and label columns filled in
    texts: pa.LargeStringArray
    pair_texts: pa.LargeStringArray | None
    labels: Labels
    single_label: bool  # one column with exactly one class a row
    synthetic: np.ndarray  # which rows augmentation made

    def __len__(self) -> int:
        return len(self.texts)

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
        )


def read_table(paths: Any, options: ReadOptions | None = None) -> Table:
    """Read files, globs or folders as one table, with columns matched by name."""
    parts, table = open_parts(paths, options or ReadOptions(), hold=True)
    return Table(table, parts[0].describe(), paths_of(parts))


def read_dataset(paths: Any, options: ReadOptions | None = None, *, need_labels: bool = True) -> Dataset:
    """Read a table, its texts and its labels. Without `need_labels`, labels are read only if `options` names them.

    >>> data = read_dataset("reviews.csv", ReadOptions(labels="ac..wifi", absent="neut"))  # doctest: +SKIP
    """
    options = options or ReadOptions()
    parts, table = open_parts(paths, options, hold=True)
    scan = scan_parts(parts, table, options, need_labels)
    labels = gather_labels(scan, [batch.labels for batch in scan.map(lambda part: part.batches(), "Reading")])
    texts, *pair = (as_strings(table[column]) for column in scan.reading.texts)
    reader = scan.reading.labels
    one_column = (
        reader is not None and reader.kind == "names" and not pa.types.is_nested(table[next(iter(reader.columns))].type)
    )
    synthetic = np.zeros(len(table), bool)
    for name in table.column_names:
        if name_key(name) == "synthetic" and name not in scan.reading.label_columns:
            codes, values = encode(table[name])
            synthetic = np.array([bool(flag(value)) for value in values.to_pylist()], bool)[codes]
    single_label = one_column and bool((labels.levels == 1).all())
    return Dataset(
        table, scan.layout, scan.files, scan.options, texts, pair[0] if pair else None, labels, single_label, synthetic
    )


def gather_labels(scan: Scan, batches: list[Labels]) -> Labels:
    """Stack the labels of a scan's batches, with the names in an order that does not depend on the batches."""
    known = scan.label_names
    others = {name for labels in batches for name in labels.names} - set(known)
    names = (*known, *sorted(others, key=natural_order))
    scan.check_names(names)
    return Labels.concat([labels.align(names) for labels in batches])
