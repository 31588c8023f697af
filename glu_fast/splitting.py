"""Train, validation and test parts with even label shares, and with no text on both sides."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from glu_serving.errors import GluError, listing

from ._kernels.stratify import gather_units, stratify
from ._support.output import PathLike, check_output, whole_output
from .copies import link_groups
from .core.identity import identities
from .core.labels import Labels, as_labels
from .core.near_copies import NEAR_COPIES
from .tables import Dataset, FilePart, ReadOptions, find_column, gather_labels, scan_dataset
from .tables.columns import source_column

PART_NAMES = ("train", "valid", "test")


def stratified_split(
    y: Any, sizes: Sequence[float] = (0.8, 0.1, 0.1), *, groups: Any = None, random_state: Any = 0
) -> tuple[np.ndarray, ...]:
    """Divide rows into parts that each hold their share of every label.

    This is iterative stratification (Sechidis, Tsoumakas and Vlahavas 2011), followed by single moves that even out
    the shares and the sizes. A part gets every label of which its share is two thirds of a row or more.

    Parameters
    ----------
    y : a dense or sparse 0/1 matrix, a data frame, lists of label names, or one class a row
    sizes : each part's share, as fractions that add up to 1 or percentages that add up to 100
    groups : one value a row; rows with equal values stay together, and a missing value is no group
    random_state : a seed or a NumPy generator

    Returns
    -------
    One array of ascending row positions for each part.

    >>> train, test = stratified_split([["food"]] * 8 + [["food", "price"]] * 4, (0.75, 0.25))
    >>> len(train), len(test), int((test >= 8).sum())
    (9, 3, 1)
    """
    labels = as_labels(y)
    return _split(labels, sizes, [] if groups is None else [_group_keys(groups, len(labels))], random_state)


def split_dataset(
    dataset: Dataset,
    sizes: Sequence[float] = (0.8, 0.1, 0.1),
    *,
    group: str | None = None,
    near_copies: float = NEAR_COPIES,
    random_state: Any = 0,
) -> tuple[np.ndarray, ...]:
    """`stratified_split` that keeps together identical texts, a row and its copies, and the values of a column."""
    columns = [dataset.table[name] for name in _grouping_columns(dataset.table.column_names, group)]
    return _split(
        dataset.labels, sizes, [identities(column) for column in (dataset.whole_texts, *columns)], random_state
    )


@dataclass(frozen=True)
class Split:
    """What `split_files` wrote. Each mapping has the keys train, valid and test, but for a part of size 0."""

    files: dict[str, Path]
    rows: dict[str, int]
    label_counts: dict[str, dict[str, int]]
    missing_labels: dict[str, list[str]]  # those that the data has and the part lacks
    options: ReadOptions  # to read the parts with

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain values, with the total under "rows"."""
        parts = {
            name: {
                "file": str(path),
                "rows": self.rows[name],
                "label_counts": self.label_counts[name],
                "missing_labels": self.missing_labels[name],
            }
            for name, path in self.files.items()
        }
        return {"rows": sum(self.rows.values()), "parts": parts}


def split_files(
    paths: Any,
    output: PathLike,
    options: ReadOptions | None = None,
    *,
    sizes: Sequence[float] = (0.8, 0.1, 0.1),
    group: str | None = None,
    near_copies: float = NEAR_COPIES,
    random_state: Any = 0,
    force: bool = False,
) -> Split:
    """Write train, valid and test files in the input's format. Only labels and hashes are held in memory."""
    if len(_shares(sizes)) != len(PART_NAMES):
        raise GluError("Give three sizes, for train, valid and test, as in 0.8,0.1,0.1. A size may be 0.")
    scan = scan_dataset(paths, options)
    files = {name: Path(output, name + scan.layout.extension) for name in PART_NAMES}
    check_output(output, inputs=scan.inputs, force=force)
    columns = _grouping_columns(scan.reading.columns, group)

    def read(part: FilePart) -> Iterator[tuple[FilePart, Labels, list[np.ndarray]]]:
        for table, (texts, labels) in part.rows(texts=True, labels=True, also=columns):
            yield part, labels, [identities(column) for column in (texts, *(table[name] for name in columns))]

    part_rows, batches, hashes = dict.fromkeys(scan.parts, 0), [], []
    for part, found, identity in scan.map(read, "Reading"):
        part_rows[part] += len(found)
        batches.append(found)
        hashes.append(identity)
    labels, keys = gather_labels(scan, batches), [np.concatenate(column) for column in zip(*hashes, strict=True)]
    del batches, hashes
    parts = zip(PART_NAMES, _split(labels, sizes, keys, random_state), strict=True)
    subsets = {name: rows for name, rows in parts if len(rows)}
    with whole_output(output, inputs=scan.inputs, force=force) as draft:
        draft.mkdir()
        scan.write_subsets({draft / files[name].name: rows for name, rows in subsets.items()}, list(part_rows.values()))
    for name in set(PART_NAMES) - set(subsets):  # an earlier split's file would share rows with this one's
        files.pop(name).unlink(missing_ok=True)
    counts = {
        name: dict(zip(labels.names, labels.take(rows).counts.tolist(), strict=True)) for name, rows in subsets.items()
    }
    present = [label for label, count in zip(labels.names, labels.counts, strict=True) if count]
    missing = {name: [label for label in present if not found[label]] for name, found in counts.items()}
    for name, lacking in missing.items():
        if lacking:
            logging.getLogger(__name__).warning("Too few rows to put in %s: %s.", name, listing(lacking))
    return Split(
        files, {name: len(rows) for name, rows in subsets.items()}, counts, missing, replace(scan.options, sheet=None)
    )


def _grouping_columns(columns: Sequence[str], group: str | None) -> list[str]:
    named = None if group is None else find_column(columns, group, "--group")
    return [column for column in (source_column(columns), named) if column is not None]


def _group_keys(groups: Any, n_rows: int) -> np.ndarray:
    try:
        column = groups if isinstance(groups, pa.Array | pa.ChunkedArray) else pa.array(groups, from_pandas=True)
    except (pa.ArrowException, TypeError):
        raise GluError("groups must be one value a row, all numbers or all strings.") from None
    if len(column) != n_rows:
        raise GluError(f"groups has {len(column):,} values, but y has {n_rows:,} rows.")
    return identities(column)


def _shares(sizes: Sequence[float]) -> np.ndarray:
    try:
        shares = np.array(sizes, np.float64)
    except (TypeError, ValueError):
        shares = np.zeros(0)
    if shares.ndim != 1 or not (shares >= 0).all() or not np.isclose(shares.sum(), [1, 100], rtol=0.011).any():
        raise GluError(f"The sizes must be shares that add up to 1, such as 0.8, 0.1, 0.1; got {sizes}.")
    return shares / shares.sum()


def _split(labels: Labels, sizes: Sequence[float], keys: list[np.ndarray], random_state: Any) -> tuple[np.ndarray, ...]:
    """Rows that share a non-zero key in any of `keys` stay together, and so on through chains of them."""
    shares = _shares(sizes)
    filled = np.flatnonzero(shares)
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    unit_of_row, n_units = _units(len(labels), keys, np.random.default_rng(random_state))
    if n_units < len(filled):
        kept = " once identical texts and groups are kept together" if n_units < len(labels) else ""
        raise GluError(f"{len(filled)} parts need as many rows, but there are {n_units}{kept}.")
    starts, columns, weights = gather_units(labels.indptr, labels.indices, len(labels.names), unit_of_row, n_units)
    part_of_row = filled[stratify(starts, columns, weights, len(labels.names), shares[filled])][unit_of_row]
    return tuple(np.flatnonzero(part_of_row == part) for part in range(len(shares)))


def _units(n_rows: int, keys: list[np.ndarray], random: np.random.Generator) -> tuple[np.ndarray, int]:
    """Number the groups in the order they are to be placed: at random, but large ones first, while there is room."""
    leaders = link_groups(n_rows, keys)
    sizes = np.bincount(leaders, minlength=n_rows)
    order = random.permutation(np.flatnonzero(sizes))
    if len(order) < n_rows:
        order = order[np.argsort(-np.log2(sizes[order]).astype(np.int8), kind="stable")]
    number = np.empty(n_rows, np.int32)
    number[order] = np.arange(len(order))
    return number[leaders], len(order)
