"""Train, validation and test parts with even label shares, and with no text on both sides."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from glu_serving.errors import GluError, listing

from ._kernels.stratify import gather_units, stratify
from ._support.display import Displayed
from ._support.output import PathLike, check_output, whole_output
from .copies import CopyFinder, CopyGroups, find_copies, link_groups
from .core.arrow import as_strings
from .core.identity import identities
from .core.labels import Labels, as_labels
from .core.near_copies import NEAR_COPIES
from .tables import Dataset, FilePart, ReadOptions, Scan, find_column, gather_labels, scan_dataset
from .tables.columns import source_column
from .tables.files import EXTENSIONS

PART_NAMES = ("train", "valid", "test")
_PART_FILES = tuple(
    f"{name}{extension}{packed}" for name in PART_NAMES for extension in EXTENSIONS for packed in ("", ".*")
)

logger = logging.getLogger(__name__)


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
    keys = [] if groups is None else [_group_keys(groups, len(labels))]
    return split_groups(labels, link_groups(len(labels), keys), sizes, random_state=random_state)


def split_dataset(
    dataset: Dataset,
    sizes: Sequence[float] = (0.8, 0.1, 0.1),
    *,
    group: str | None = None,
    near_copies: float = NEAR_COPIES,
    random_state: Any = 0,
) -> tuple[np.ndarray, ...]:
    """`stratified_split` that keeps together the groups of `dataset_groups`."""
    leaders = dataset_groups(dataset, group=group, near_copies=near_copies, largest_part=_shares(sizes).max())
    return split_groups(dataset.labels, leaders, sizes, random_state=random_state)


def dataset_groups(
    dataset: Dataset, *, group: str | None = None, near_copies: float = NEAR_COPIES, largest_part: float = 0.8
) -> np.ndarray:
    """For each row, the first of the rows that it must stay with.

    Those are its copies, as `copies.CopyFinder` defines them, the rows that were made from it, and the rows that have
    its value in the column `group`.
    """
    keys = [identities(dataset.table[name]) for name in _grouping_columns(dataset.table.column_names, group)]
    copies = find_copies(
        dataset.texts, dataset.pair_texts, dataset.labels, near_copies=near_copies, largest_part=largest_part
    )
    _report_copies(copies)
    return link_groups(len(dataset), keys, copies.leaders)


def split_groups(
    labels: Labels, leaders: np.ndarray, sizes: Sequence[float], *, random_state: Any = 0
) -> tuple[np.ndarray, ...]:
    """`stratified_split` for groups that are known: `leaders` has the first row of each row's group."""
    shares = _shares(sizes)
    filled = np.flatnonzero(shares)
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    unit_of_row, n_units = _units(leaders, np.random.default_rng(random_state))
    if n_units < len(filled):
        kept = " once identical texts, near copies and groups are kept together" if n_units < len(labels) else ""
        raise GluError(f"{len(filled)} parts need as many rows, but there are {n_units}{kept}.")
    starts, columns, weights = gather_units(labels.indptr, labels.indices, len(labels.names), unit_of_row, n_units)
    part_of_row = filled[stratify(starts, columns, weights, len(labels.names), shares[filled])][unit_of_row]
    return tuple(np.flatnonzero(part_of_row == part) for part in range(len(shares)))


@dataclass(frozen=True, repr=False)
class Split(Displayed):
    """What `split_files` wrote. Each mapping has the keys train, valid and test, but for a part of size 0."""

    files: dict[str, Path]
    rows: dict[str, int]
    label_counts: dict[str, dict[str, int]]
    missing_labels: dict[str, list[str]]  # those that the data has and the part lacks
    options: ReadOptions  # to read the parts with
    copies: int = 0  # rows that copy an earlier row, and were kept with it
    large_groups: list[int] = field(default_factory=list)  # the sizes of unusually large groups of copies
    template_rows: int = 0  # rows of form letters or templates, whose near copies could not all be kept together

    def headline(self) -> str:
        return ", ".join(f"{count:,} {name}" for name, count in self.rows.items()) + " rows"

    def records(self) -> list[dict[str, Any]]:
        total = sum(self.rows.values())
        return [
            {
                "part": name,
                "rows": count,
                "share": count / total,
                "labels": sum(map(bool, self.label_counts[name].values())),
                "file": str(self.files[name]),
            }
            for name, count in self.rows.items()
        ]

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
        copies = {"copies": self.copies, "large_groups": self.large_groups, "template_rows": self.template_rows}
        return {"rows": sum(self.rows.values()), "parts": parts, **copies}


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
    """Write train, valid and test files in the input's format, with the rows that `split_dataset` would give them.

    The texts are never held in memory. `force` replaces the parts of an earlier split, and no other file.
    """
    shares = _shares(sizes)
    if len(shares) != len(PART_NAMES):
        raise GluError("Give three sizes, for train, valid and test, as in 0.8,0.1,0.1. A size may be 0.")
    finder = CopyFinder(near_copies)
    scan = scan_dataset(paths, options)
    file_names = {name: name + scan.layout.extension for name in PART_NAMES}
    replaces = (*_PART_FILES, *file_names.values())
    check_output(output, inputs=scan.inputs, force=force, replaces=replaces)

    labels, keys, part_rows = _read(scan, _grouping_columns(scan.reading.columns, group), finder)
    copies = finder.groups(labels, largest_part=shares.max())
    _report_copies(copies)
    parts = split_groups(labels, link_groups(len(labels), keys, copies.leaders), sizes, random_state=random_state)
    subsets = {name: rows for name, rows in zip(PART_NAMES, parts, strict=True) if len(rows)}
    with whole_output(output, inputs=scan.inputs, force=force, replaces=replaces) as draft:
        draft.mkdir()
        scan.write_subsets({draft / file_names[name]: rows for name, rows in subsets.items()}, part_rows)

    counts = {
        name: dict(zip(labels.names, labels.take(rows).counts.tolist(), strict=True)) for name, rows in subsets.items()
    }
    present = [label for label, count in zip(labels.names, labels.counts, strict=True) if count]
    missing = {name: [label for label in present if not found[label]] for name, found in counts.items()}
    for name, lacking in missing.items():
        if lacking:
            logger.warning("Too few rows to put in %s: %s.", name, listing(lacking))
    return Split(
        files={name: Path(output, file_names[name]) for name in subsets},
        rows={name: len(rows) for name, rows in subsets.items()},
        label_counts=counts,
        missing_labels=missing,
        options=replace(scan.options, sheet=None),
        copies=copies.copies,
        large_groups=copies.large_groups,
        template_rows=copies.template_rows,
    )


class _Read(NamedTuple):
    labels: Labels
    keys: list[np.ndarray]  # the identities of each grouping column
    part_rows: list[int]  # how many rows each part of the input has


def _read(scan: Scan, columns: Sequence[str], finder: CopyFinder) -> _Read:
    """One pass over the input, which also adds its texts to `finder`."""

    def read(part: FilePart) -> Iterator[tuple[FilePart, Labels, np.ndarray, list[np.ndarray]]]:
        for table, batch in part.rows(texts=True, labels=True, also=columns):
            is_pair = len(scan.reading.texts) > 1
            texts = [as_strings(table[name]) for name in scan.reading.texts] if is_pair else [batch.texts]
            yield part, batch.labels, finder.sketch(*texts), [identities(table[name]) for name in columns]

    part_rows, label_batches, key_batches = dict.fromkeys(scan.parts, 0), [], []
    for part, labels, sketches, keys in scan.map(read, "Reading"):
        part_rows[part] += len(labels)
        label_batches.append(labels)
        key_batches.append(keys)
        finder.add(sketches)
    keys = [np.concatenate(column) for column in zip(*key_batches, strict=True)]
    return _Read(gather_labels(scan, label_batches), keys, list(part_rows.values()))


def _report_copies(copies: CopyGroups) -> None:
    if sizes := copies.large_groups:
        logger.info("Rows in large groups of copies, each of which stays in one part: %s.", listing(map(str, sizes)))
    if copies.template_rows:
        logger.warning(
            "%s rows follow forms or templates, and are too many to keep together as near copies. Only the closest "
            "of them stay together, so scores on held-out rows hold only for new texts of the same forms.",
            f"{copies.template_rows:,}",
        )


def _grouping_columns(columns: Sequence[str], group: str | None) -> list[str]:
    named = None if group is None else find_column(columns, group, "--group")
    return [column for column in (source_column(columns), named) if column is not None]


def _group_keys(groups: Any, n_rows: int) -> np.ndarray:
    try:
        column = groups if isinstance(groups, pa.Array | pa.ChunkedArray) else pa.array(groups, from_pandas=True)
    except pa.ArrowException, TypeError:
        raise GluError("groups must be one value a row, all numbers or all strings.") from None
    if len(column) != n_rows:
        raise GluError(f"groups has {len(column):,} values, but y has {n_rows:,} rows.")
    return identities(column)


def _shares(sizes: Sequence[float]) -> np.ndarray:
    try:
        shares = np.array(sizes, np.float64)
    except TypeError, ValueError:
        shares = np.zeros(0)
    if shares.ndim != 1 or not (shares >= 0).all() or not np.isclose(shares.sum(), [1, 100], rtol=0.011).any():
        raise GluError(f"The sizes must be shares that add up to 1, such as 0.8, 0.1, 0.1; got {sizes}.")
    return shares / shares.sum()


def _units(leaders: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, int]:
    """Number the groups in the order they are to be placed: at random, but large ones first, while there is room."""
    n_rows = len(leaders)
    sizes = np.bincount(leaders, minlength=n_rows)
    order = random.permutation(np.flatnonzero(sizes))
    if len(order) < n_rows:
        order = order[np.argsort(-np.log2(sizes[order]).astype(np.int8), kind="stable")]
    number = np.empty(n_rows, np.int32)
    number[order] = np.arange(len(order))
    return number[leaders], len(order)
