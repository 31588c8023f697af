"""Passes over a data set that is too large to hold: its labels alone, its rows in batches, or some chosen rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..core.arrays import offsets
from ..core.arrow import concat
from ..core.labels import Labels
from ._choice import Choice, rows_within
from ._dataset import Dataset
from ._loading import dataset_of, gather_labels, is_single_label
from ._part import FilePart, synthetic_rows
from ._scan import Scan
from .columns import source_column


class Survey(NamedTuple):
    """All that `read_dataset` would say of each row, except its text and its other cells."""

    labels: Labels
    unannotated: Labels | None
    synthetic: np.ndarray
    single_label: bool
    part_rows: list[int]  # how many rows each part of the scan has
    aspects: tuple[tuple[str, ...], ...] = ()


def survey(scan: Scan) -> Survey:
    """Read the labels of every row, and no text."""
    reader = scan.reading.labels
    partial_reader = reader if scan.options.partial_labels else None

    def read(part: FilePart) -> Iterator[tuple[FilePart, Labels, Labels | None, np.ndarray]]:
        for table, batch in part.rows(texts=False, labels=True, also=scan.reading.synthetic_columns):
            gaps = partial_reader.unannotated(table) if partial_reader else None
            yield part, batch.labels, gaps, synthetic_rows(table, scan.reading)

    part_rows = dict.fromkeys(scan.parts, 0)
    batches, gaps, synthetic = [], [], []
    for part, batch_labels, batch_gaps, batch_synthetic in scan.map(read, "Reading labels"):
        part_rows[part] += len(batch_labels)
        batches.append(batch_labels)
        synthetic.append(batch_synthetic)
        if batch_gaps is not None:
            gaps.append(batch_gaps)
    labels = gather_labels(scan, batches)
    return Survey(
        labels,
        partial_reader.spread(Labels.concat(gaps), labels) if partial_reader else None,
        np.concatenate(synthetic),
        is_single_label(scan, labels),
        list(part_rows.values()),
        reader.aspects(labels.names) if reader else (),
    )


def scan_datasets(scan: Scan, *, table: bool = False, names: Sequence[str] | None = None) -> Iterator[Dataset]:
    """The rows in input order, a batch at a time. Without `table`, a batch has only the columns that it is read from.

    A batch knows only its own labels, and `single_label` speaks of it alone. Pass a survey's label `names` to give
    every batch the same ones.
    """
    columns = _columns(scan, table)

    def read(part: FilePart) -> Iterator[Dataset]:
        for rows, batch in part.rows(texts=True, labels=True, also=None if table else columns):
            yield dataset_of(scan, rows.select(columns), batch.labels if names is None else batch.labels.align(names))

    return scan.map(read, "Reading")


def read_rows(scan: Scan, positions: np.ndarray, surveyed: Survey | None = None, *, table: bool = True) -> Dataset:
    """What `read_dataset(...).take(positions)` gives, holding no other row. The positions are ascending.

    Passing the scan's survey saves a pass. `table` is as for `scan_datasets`.
    """
    surveyed = surveyed or survey(scan)
    positions = np.asarray(positions, np.int64)
    edges = offsets(np.array(surveyed.part_rows))
    if len(positions) and (positions[0] < 0 or positions[-1] >= edges[-1] or (np.diff(positions) < 0).any()):
        raise ValueError(f"Positions must be ascending, and from 0 to {edges[-1] - 1}.")
    columns = _columns(scan, table)
    choices = {
        part: Choice(part, [rows_within(positions, first, end)], end - first, scan.layout, as_fasttext=False)
        for part, first, end in zip(scan.parts, edges[:-1], edges[1:], strict=True)
    }

    def read(part: FilePart) -> Iterator[pa.Table]:
        if len(choices[part].subsets[0]):
            for (rows,) in choices[part].tables(None if table else columns):
                yield rows.select(columns)

    no_rows = pa.Table.from_batches([], scan.schema).select(columns)
    data = dataset_of(scan, concat([no_rows, *scan.map(read, "Reading")]), surveyed.labels.take(positions))
    return replace(data, single_label=surveyed.single_label)


def _columns(scan: Scan, every: bool) -> list[str]:
    reading = scan.reading
    needed = {*reading.texts, *reading.label_columns, *reading.synthetic_columns, source_column(reading.columns)}
    return [name for name in reading.columns if every or name in needed]
