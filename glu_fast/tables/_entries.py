"""Taking label cells apart into their entries. Python sees each distinct value once; rows are handled as arrays."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glu_serving.errors import GluError, listing

from ..core.arrow import Column, encode, from_numpy, from_strings, is_list, list_lengths, to_numpy, whole
from ..core.written_lists import COLLECTION, parse_collection

# Where a column holds several of these, the earlier separates and the later is part of a name.
PUNCTUATION = tuple("|;,；，؛،、")
_ENDS_NAMES = ("#", "+")  # as in c# and c++
_SHIELD = "\x01"  # stands for a separator within a name while a cell is split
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

    def where(self, test: Callable[[str], object]) -> np.ndarray:
        """Which entries pass a test."""
        return np.array([bool(passed) for passed in self.each(test)], bool)[self.codes]

    def each[T](self, read: Callable[[str], T]) -> Iterator[T]:
        """What `read` makes of each distinct value. An error names the first cell that holds the value."""
        for code, value in enumerate(self.values):
            try:
                yield read(value)
            except GluError as error:
                raise RowError(self.owners[np.argmax(self.codes == code)], str(error)) from None


class Cells(NamedTuple):
    """A column as cells, which rows with the same content share, and the entries of those cells."""

    cell_of_row: np.ndarray
    written: list[Items]  # from lists and objects
    plain: Items  # from cells of bare names

    @property
    def entries(self) -> list[Items]:
        return [items for items in (*self.written, self.plain) if len(items.owners)]

    @property
    def size(self) -> int:
        return int(self.cell_of_row.max()) + 1 if len(self.cell_of_row) else 0


@dataclass(frozen=True)
class Separators:
    """What stands between the names in a cell. A line break always does."""

    marks: tuple[str, ...] = PUNCTUATION
    whole_cells: tuple[str, ...] = ()  # cells that are one name, whatever they hold
    whole_names: tuple[str, ...] = ()  # names that hold a mark, and may stand among other names
    detected: bool = True

    def split(self, cells: pa.Array) -> Items:
        shielded = [(name, mark) for name in self.whole_names for mark in self.marks[:1] if mark in name]
        for name, mark in shielded:
            cells = pc.replace_substring(cells, name, name.replace(mark, _SHIELD))
        for mark in self.marks:
            if mark in _ENDS_NAMES:  # only the last of a run separates, and none at the end of a cell
                cells = pc.replace_substring_regex(cells, f"{re.escape(mark)}([^{mark}])", "\n\\1")
            else:
                cells = pc.replace_substring(cells, mark, "\n")
        items = _list_items(pc.split_pattern(cells, "\n"))
        if not shielded:
            return items
        return items._replace(values=[value.replace(_SHIELD, self.marks[0]) for value in items.values])


_NO_ITEMS = Items(np.zeros(0, np.int64), np.zeros(0, np.int32), [])


def items_of(column: Column, key: str | None = None) -> Items:
    """One entry for each cell."""
    codes, values = encode(column)
    return Items(np.arange(len(codes)), codes, values.to_pylist(), key)


def split_cells(column: Column, separators: Separators) -> Cells:
    if pa.types.is_struct(column.type) and [field.name for field in column.type] == ["choices"]:  # Label Studio's
        return split_cells(whole(column).flatten()[0], separators)
    if pa.types.is_struct(column.type):
        fields = zip(column.type, whole(column).flatten(), strict=True)
        return Cells(np.arange(len(column)), [items_of(values, key.name) for key, values in fields], _NO_ITEMS)
    if is_list(column.type) and not pa.types.is_nested(column.type.value_type):
        return Cells(np.arange(len(column)), [_list_items(whole(column))], _NO_ITEMS)
    return split_distinct(*encode(column), separators)


def split_distinct(cell_of_row: np.ndarray, cells: pa.Array, separators: Separators) -> Cells:
    """`split_cells` for a column that is encoded already."""
    cells = pc.utf8_trim_whitespace(cells)
    is_whole = to_numpy(pc.is_in(cells, from_strings([*separators.whole_cells, *separators.whole_names])))
    is_written = to_numpy(pc.match_substring_regex(cells, COLLECTION)) & ~is_whole
    is_simple = is_written & to_numpy(pc.match_substring_regex(cells, _SIMPLE_LIST)) if is_written.any() else is_written

    def entries(mask: np.ndarray, split: Callable[[pa.Array], Items]) -> Items:
        if not mask.any():
            return _NO_ITEMS
        items = split(cells.filter(from_numpy(mask)))
        return items._replace(owners=np.flatnonzero(mask)[items.owners])

    written = _parsed_items(np.flatnonzero(is_written & ~is_simple), cells, cell_of_row)
    written.append(entries(is_simple, _simple_list_items))
    plain = _joined(entries(is_whole, items_of), entries(~is_written & ~is_whole, separators.split))
    return Cells(cell_of_row, written, plain)


def _joined(first: Items, second: Items) -> Items:
    codes = np.r_[first.codes, second.codes + len(first.values)]
    return Items(np.r_[first.owners, second.owners], codes, first.values + second.values)


def _simple_list_items(cells: pa.Array) -> Items:
    lines = pc.replace_substring_regex(pc.ascii_trim(cells, "[]"), _BETWEEN_NAMES, "\n")
    return _list_items(pc.split_pattern(lines, "\n"))


def _parsed_items(chosen: np.ndarray, cells: pa.Array, cell_of_row: np.ndarray) -> list[Items]:
    """The entries of lists and objects that only Python can read: one `Items` for lists, and one for each key."""
    by_key: dict[str | None, list[tuple[int, str]]] = {}
    for at, cell in zip(chosen.tolist(), cells.take(from_numpy(chosen)).to_pylist(), strict=True):
        try:
            entries = parse_collection(cell)
        except ValueError:
            fault = (
                f"holds {listing([cell])!r}, which is not a flat list of names or an object of name to 0/1. "
                "A nested field is named as in --labels column.field."
            )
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
