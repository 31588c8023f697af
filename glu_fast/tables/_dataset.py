"""Tables and data sets that are read whole."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from .._support.output import PathLike
from ..core.arrow import as_strings, encode, from_numpy, take
from ..core.identity import identities, whole_texts
from ..core.labels import Labels
from ._cells import flag
from ._scan import Scan, concat, open_parts, paths_of, scan_parts
from .columns import name_key, source_column
from .files import natural_order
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


def read_table(paths: Any, options: ReadOptions | None = None) -> Table:
    """Read files, globs or folders as one table, with columns matched by name."""
    parts, table = open_parts(paths, options or ReadOptions(), hold=True)
    return Table(table, parts[0].describe(), paths_of(parts), list(paths_of(parts)))


def read_dataset(paths: Any, options: ReadOptions | None = None, *, need_labels: bool = True) -> Dataset:
    """Read a table, its texts and its labels. Without `need_labels`, labels are read only if `options` names them.

    >>> data = read_dataset("reviews.csv", ReadOptions(labels="ac..wifi", absent="neut"))  # doctest: +SKIP
    """
    options = options or ReadOptions()
    scan = scan_parts(*open_parts(paths, options, hold=True), options, need_labels)
    tables, batches = [], []
    for table, batch in scan.map(lambda part: part.rows(texts=True, labels=True, also=None), "Reading"):
        tables.append(table.select(scan.reading.columns))
        batches.append(batch.labels)
    return dataset_of(scan, concat(tables), gather_labels(scan, batches))


def dataset_of(scan: Scan, table: pa.Table, labels: Labels) -> Dataset:
    """Some rows of a scan, whose labels have been read."""
    texts, *pair = (as_strings(table[column]) for column in scan.reading.texts)
    reader = scan.reading.labels
    return Dataset(
        table,
        scan.layout,
        scan.files,
        scan.options,
        texts,
        pair[0] if pair else None,
        labels,
        is_single_label(scan, labels),
        synthetic_rows(scan, table),
        reader.spread(reader.unannotated(table), labels.names) if reader and scan.options.partial_labels else None,
        reader.aspects(labels.names) if reader else (),
        scan.inputs,
    )


def is_single_label(scan: Scan, labels: Labels) -> bool:
    reader = scan.reading.labels
    if reader is None or reader.kind != "names":
        return False
    is_nested = pa.types.is_nested(scan.schema.field(scan.reading.label_columns[0]).type)
    return not is_nested and bool((labels.levels == 1).all())


def synthetic_columns(scan: Scan) -> list[str]:
    """The column in which augmentation marks its rows, if there is one."""
    others = (name for name in scan.reading.columns if name not in scan.reading.label_columns)
    return [name for name in others if name_key(name) == "synthetic"]


def synthetic_rows(scan: Scan, table: pa.Table) -> np.ndarray:
    for name in synthetic_columns(scan):
        codes, values = encode(table[name])
        return np.array([bool(flag(value)) for value in values.to_pylist()], bool)[codes]
    return np.zeros(len(table), bool)


def gather_labels(scan: Scan, batches: Sequence[Labels]) -> Labels:
    """Stack the labels of a scan's batches, with the names in an order that does not depend on the batches."""
    known = scan.label_names
    others = {name for labels in batches for name in labels.names} - set(known)
    names = (*known, *sorted(others, key=natural_order))
    scan.check_names(names)
    return Labels.concat([labels.align(names) for labels in batches])
