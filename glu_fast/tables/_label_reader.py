"""From label columns to `Labels`. Python sees each distinct value once; rows are handled as arrays."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glu_serving.errors import GluError, listing

from ..core.arrow import Column, encode, from_numpy, from_strings, is_list, list_lengths, plain_flags, to_numpy, whole
from ..core.labels import Labels
from ._cells import COLLECTION, flag, label_name, parse_collection, value_key
from .columns import name_key
from .options import MAX_LABELS

T = TypeVar("T")

SEPARATORS = "|;,"  # where a column holds several of them, the earlier one separates and the later is part of a name
_NAME = r"""[^'",\\\n]+"""
_SIMPLE_LIST = rf"""^\[('{_NAME}'(, ?'{_NAME}')*|"{_NAME}"(, ?"{_NAME}")*)?\]$"""  # Arrow can split these
_BETWEEN_NAMES = r"""['"](, ?['"]|$)|^['"]"""


class RowError(GluError):
    """A fault in one row of a batch. The part that the batch came from says which row of the file that is."""

    def __init__(self, row: int, fault: str) -> None:
        super().__init__(row, fault)
        self.row, self.fault = int(row), fault


class Items(NamedTuple):
    """The entries of some cells: entry i stands in cell `owners[i]` and reads `values[codes[i]]`."""

    owners: np.ndarray
    codes: np.ndarray
    values: list[str]
    key: str | None = None  # the column or object key that the values belong to


def items_of(column: Column, key: str | None = None) -> Items:
    """One entry for each cell."""
    codes, values = encode(column)
    return Items(np.arange(len(codes)), codes, values.to_pylist(), key)


def split_cells(column: Column, separators: str, intact: Iterable[str] = ()) -> tuple[np.ndarray, list[Items]]:
    """Each row's cell, and the entries of the cells. Cells that spell a name in `intact` are not split."""
    if pa.types.is_struct(column.type):
        fields = zip(column.type, whole(column).flatten(), strict=True)
        return np.arange(len(column)), [items_of(values, key.name) for key, values in fields]
    if is_list(column.type) and not pa.types.is_nested(column.type.value_type):
        return np.arange(len(column)), [_list_items(whole(column))]
    cell_of_row, cells = encode(column)
    cells = pc.utf8_trim_whitespace(cells)
    kept = to_numpy(pc.is_in(cells, from_strings(list(intact))))
    written = to_numpy(pc.match_substring_regex(cells, f"(?s){COLLECTION}")) & ~kept
    simple = written & to_numpy(pc.match_substring_regex(cells, _SIMPLE_LIST)) if written.any() else written

    def select(mask: np.ndarray) -> pa.Array:
        return cells.filter(from_numpy(mask))

    found = _parsed_items(np.flatnonzero(written & ~simple), select(written & ~simple).to_pylist(), cell_of_row)
    quoted = pc.replace_substring_regex(pc.ascii_trim(select(simple), "[]"), _BETWEEN_NAMES, "\n")
    plain = select(~written & ~kept)
    for separator in separators:
        plain = pc.replace_substring(plain, separator, "\n")
    for mask, lines in ((kept, select(kept)), (simple, quoted), (~written & ~kept, plain)):
        items = _list_items(pc.split_pattern(lines, "\n"))
        found.append(items._replace(owners=np.flatnonzero(mask)[items.owners]))
    return cell_of_row, found


def _parsed_items(owners: np.ndarray, cells: list[str], cell_of_row: np.ndarray) -> list[Items]:
    """The entries of lists and objects that only Python can read: one `Items` for lists, and one for each key."""
    by_key: dict[str | None, list[tuple[int, str]]] = {}
    for at, cell in zip(owners.tolist(), cells, strict=True):
        try:
            entries = parse_collection(cell)
        except ValueError:
            fault = f"holds {listing([cell])!r}, which is not a flat list of names or an object of name to 0/1."
            raise RowError(int(np.argmax(cell_of_row == at)), fault) from None
        for key, value in entries.items() if isinstance(entries, dict) else ((None, entry) for entry in entries):
            by_key.setdefault(key, []).append((at, value))
    found = []
    for key, pairs in by_key.items():
        cell_of_entry, values = zip(*pairs, strict=True)
        found.append(items_of(from_strings(values), key)._replace(owners=np.array(cell_of_entry)))
    return found


def _list_items(lists: pa.Array) -> Items:
    return items_of(lists.flatten())._replace(owners=np.repeat(np.arange(len(lists)), list_lengths(lists)))


@dataclass(frozen=True)
class LabelReader:
    """One reading of the label columns, the same for every batch and shard."""

    kind: Literal["flags", "aspects", "slots", "names", "vector"]
    columns: dict[str, str]  # each column, and the label that it stands for
    absent: frozenset[str] = frozenset()
    with_values: bool = False
    separators: str = SEPARATORS
    width: int = 0  # of a vector of 0 and 1
    listed: tuple[str, ...] = ()  # from --label-names
    spellings: dict[str, str] = field(default_factory=dict)  # for the key of each name, and each id of a listed one
    partial: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        """The labels that are known before any row is read."""
        if self.kind in ("flags", "aspects") and not self.with_values:
            return tuple(self.columns.values())
        return self.listed or tuple(map(str, range(self.width)))

    def read(self, table: pa.Table) -> Labels:
        """The labels of the rows: those known up front, then any others."""
        positions = {name: at for at, name in enumerate(self.names)}
        pairs = []
        for column, label in self.columns.items():
            try:
                if self.kind in ("names", "vector"):
                    return self._read_cells(table[column], positions)
                if self.kind == "flags" and (ones := plain_flags(table[column])) is not None:
                    rows = np.flatnonzero(ones)
                    pairs.append((rows, np.full(len(rows), positions[label], np.int32)))
                else:
                    pairs.append(
                        self._pairs(items_of(table[column], None if self.kind == "slots" else label), positions)
                    )
            except RowError as error:
                raise RowError(error.row, f"column {column.strip()!r} {error.fault}") from None
        return _labels(pairs, len(table), positions)

    def unannotated(self, table: pa.Table) -> Labels:
        """The labels, or the aspects, that nobody judged for each row."""
        pairs = []
        for at, column in enumerate(self.columns if self.kind in ("flags", "aspects") else ()):
            items = items_of(table[column])
            rows = np.flatnonzero(np.array([value_key(value) == "-1" for value in items.values], bool)[items.codes])
            pairs.append((rows, np.full(len(rows), at, np.int32)))
        return _labels(pairs, len(table), dict.fromkeys(self.columns.values(), 0))

    def spread(self, unannotated: Labels, names: tuple[str, ...]) -> Labels:
        """What `unannotated` gave, over these labels. An aspect that nobody judged stands for all its values."""
        return unannotated.align(names)

    def aspects(self, names: tuple[str, ...]) -> tuple[tuple[str, ...], ...]:
        """These labels, grouped by the aspect whose values they are."""
        groups: dict[str, list[str]] = {}
        for name in names if self.with_values else ():
            groups.setdefault(name.rpartition("=")[0], []).append(name)
        return tuple(map(tuple, groups.values()))

    def _read_cells(self, column: Column, positions: dict[str, int]) -> Labels:
        cell_of_row, entries = split_cells(column, self.separators, self.listed)
        n_cells = int(cell_of_row.max()) + 1 if len(cell_of_row) else 0
        try:
            pairs = [
                self._vector_pairs(items) if self.kind == "vector" else self._pairs(items, positions)
                for items in entries
            ]
        except RowError as error:
            raise RowError(int(np.argmax(cell_of_row == error.row)), error.fault) from None
        return _labels(pairs, n_cells, positions).take(cell_of_row)

    def _pairs(self, items: Items, positions: dict[str, int]) -> tuple[np.ndarray, np.ndarray]:
        """The cell and the label of each entry that gives a label. New labels are added to `positions`."""
        if items.key is None:
            check_label_count(len(items.values) // 4)  # before Python looks at each; some are other spellings
        names = _each_value(items, self._name if items.key is None else lambda value: self._mark(items.key, value))
        lookup = np.array([positions.setdefault(name, len(positions)) if name else -1 for name in names], np.int32)
        chosen = np.flatnonzero((lookup >= 0).take(items.codes))
        if items.key and self.kind == "names" and not self.with_values and (name := self._name(items.key)):
            positions.setdefault(name, len(positions))  # a key that is 0 throughout is still a label
        return items.owners[chosen], lookup[items.codes[chosen]]

    def _vector_pairs(self, items: Items) -> tuple[np.ndarray, np.ndarray]:
        filled = np.array([bool(value_key(value)) for value in items.values], bool)[items.codes]
        owners, codes = items.owners[filled], items.codes[filled]
        sizes = np.bincount(owners)
        if len(wrong := np.flatnonzero((sizes != 0) & (sizes != self.width))):
            raise RowError(wrong[0], f"holds {sizes[wrong[0]]} values, but earlier rows hold {self.width} 0/1 values.")
        chosen = np.flatnonzero(np.array(list(_each_value(items, _flag)), bool)[codes])
        return owners[chosen], (chosen % self.width).astype(np.int32)

    def _name(self, value: str) -> str:
        """The label that a cell or list entry names, or ""."""
        name = label_name(value)
        if not name or (self.absent and value_key(name) in self.absent):
            return ""
        if known := self.spellings.get(name_key(name)):
            return known
        if self.listed:
            ids = f"an id from 0 to {len(self.listed) - 1}"
            raise GluError(f"holds {listing([name])!r}, which is neither a name in --label-names nor {ids}.")
        outranking = SEPARATORS.partition(self.separators[0])[0] if self.kind == "names" else ""
        if any(mark in name for mark in outranking) or (self.kind == "names" and re.fullmatch(r"\d+( \d+)+", name)):
            raise GluError(f"holds {listing([name])!r}, but other rows separate labels with {self.separators[-1]!r}.")
        return name

    def _mark(self, key: str | None, value: str) -> str:
        """The label that a value gives to its column or object key, or ""."""
        if self.partial and value_key(value) == "-1":
            return ""
        if not (value_key(value) not in {"", *self.absent} if self.absent or self.with_values else _flag(value)):
            return ""
        label = self._name(key or "") if self.kind == "names" else key or ""
        return f"{label}={value_key(value)}" if self.with_values else label


def _labels(pairs: list[tuple[np.ndarray, np.ndarray]], n_rows: int, positions: dict[str, int]) -> Labels:
    check_label_count(len(positions))
    rows, columns = map(np.concatenate, zip((np.zeros(0, np.int64), np.zeros(0, np.int32)), *pairs, strict=True))
    return Labels.from_pairs(rows, columns, n_rows, list(positions))


def _flag(value: str) -> bool:
    if (state := flag(value)) is None:
        raise GluError(
            f"holds {listing([value.strip()])!r}, not 0 or 1. Correct it, leave the column out of --labels, "
            "or add --absent 0 to count every other value as 1."
        )
    return state


def _each_value(items: Items, read: Callable[[str], T]) -> Iterator[T]:
    for code, value in enumerate(items.values):
        try:
            yield read(value)
        except GluError as error:
            raise RowError(items.owners[np.argmax(items.codes == code)], str(error)) from None


def check_label_count(count: int) -> None:
    if count > MAX_LABELS:
        raise GluError(f"There are over {MAX_LABELS:,} labels, which is the limit. Does --labels name ids or texts?")
