"""Reading a table or a data set whole."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from ..core.arrow import as_strings, concat
from ..core.labels import Labels
from ._dataset import Dataset, Table
from ._opening import open_data
from ._part import synthetic_rows
from ._reading import settle
from ._scan import Scan
from .files import natural_order
from .options import ReadOptions


def read_table(paths: Any, options: ReadOptions | None = None) -> Table:
    """Read whatever `read_dataset` takes as one table, with columns matched by name."""
    data = open_data(paths, options, hold=True)
    return Table(data.sample, data.parts[0].describe(), data.files, data.inputs)


def read_dataset(paths: Any, options: ReadOptions | None = None, *, need_labels: bool = True) -> Dataset:
    """Read a table, its texts and its labels. Without `need_labels`, labels are read only if `options` names them.

    `paths` is files, globs, folders or URIs; a pandas or Polars data frame; a Hugging Face `Dataset`; an Arrow table,
    dataset or stream; or a `Dataset` that was read before.

    >>> data = read_dataset("reviews.csv", ReadOptions(labels="ac..wifi", absent="neut"))  # doctest: +SKIP
    """
    is_read = isinstance(paths, Dataset) and (paths.options.labels is not None or not need_labels)
    if is_read and options in (None, ReadOptions(), paths.options):
        return paths
    return read_scan(settle(open_data(paths, options, hold=True, texts_only=not need_labels), need_labels))


def read_scan(scan: Scan) -> Dataset:
    """All the rows of a scan."""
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
        synthetic_rows(table, scan.reading),
        reader.spread(reader.unannotated(table), labels) if reader and scan.options.partial_labels else None,
        reader.aspects(labels.names) if reader else (),
        scan.inputs,
        scan.skipped,
    )


def is_single_label(scan: Scan, labels: Labels) -> bool:
    reader = scan.reading.labels
    if reader is None or reader.kind != "names" or reader.keys:
        return False
    is_nested = pa.types.is_nested(scan.schema.field(scan.reading.label_columns[0]).type)
    return not is_nested and bool((labels.levels == 1).all())


def gather_labels(scan: Scan, batches: Sequence[Labels]) -> Labels:
    """Stack the labels of a scan's batches, with the names in an order that does not depend on the batches."""
    known = scan.label_names
    others = {name for labels in batches for name in labels.names} - set(known)
    names = (*known, *sorted(others, key=natural_order))
    scan.check_names(names)
    return Labels.concat([labels.align(names) for labels in batches])
