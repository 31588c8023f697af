"""From label columns to `Labels`."""

import re
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pyarrow as pa

from glu_serving.errors import GluError, listing

from ..core.arrays import offsets
from ..core.arrow import as_strings, plain_flags
from ..core.labels import Labels
from ._cells import POLARITY, flag, is_number, is_share, label_name, number, value_key
from ._entries import PUNCTUATION, Cells, Items, RowError, Separators, items_of, split_cells
from ._renaming import Renaming, relabel
from .columns import name_key
from .exports.hugging_face import with_class_names
from .options import MAX_LABELS

Pairs = tuple[np.ndarray, np.ndarray]  # rows or cells, and the label that each has


@dataclass(frozen=True)
class LabelReader:
    """One reading of the label columns, the same for every batch and shard."""

    kind: Literal["flags", "aspects", "slots", "names", "vector"]
    columns: dict[str, str]  # each column, and the label that it stands for
    absent: frozenset[str] = frozenset()
    with_values: bool = False
    separators: Separators = field(default_factory=Separators)
    width: int = 0  # of a vector of 0 and 1
    keys: tuple[str, ...] = ()  # of a column of objects, as far as the sample showed them
    listed: tuple[str, ...] = ()  # from --label-names
    spellings: dict[str, str] = field(default_factory=dict)  # for the key of each name, and each id of a listed one
    at_least: float | None = None
    cuts_classes: bool = False  # one column of numbers, which `at_least` cuts into the classes 0 and 1
    minus_one_is_no: bool = False  # as in vectors of 1 and -1
    unjudged: frozenset[str] = frozenset()  # the values that mean "not annotated"
    renaming: Renaming = field(default_factory=Renaming)
    value_names: dict[str, dict[str, str]] = field(default_factory=dict)  # of aspect columns that hold ids

    @property
    def names(self) -> tuple[str, ...]:
        """The labels that are known before any row is read."""
        return tuple(dict.fromkeys(new for name in self._written_names for new in self._renamed(name)))

    @property
    def _written_names(self) -> tuple[str, ...]:
        if self.kind in ("flags", "aspects") and not self.with_values:
            return tuple(self.columns.values())
        return () if self.with_values else self.listed or tuple(map(str, range(self.width)))

    def read(self, table: pa.Table) -> Labels:
        """The labels of the rows: those known up front, then any others."""
        labels = self.read_as_written(table)
        return relabel(labels, self._renamed) if self.renaming else labels

    def read_as_written(self, table: pa.Table) -> Labels:
        """The labels before any is renamed or dropped."""
        table = with_class_names(table, self.value_names)
        positions = {name: at for at, name in enumerate(self._written_names)}
        plain = self._plain_flags(table)
        if len(plain) == len(self.columns):
            return _of_flags(np.stack(list(plain.values())), tuple(positions))
        pairs = []
        for column, label in self.columns.items():
            try:
                if self.kind in ("names", "vector"):
                    return self._read_cells(split_cells(table[column], self.separators), positions)
                if column in plain:
                    rows = np.flatnonzero(plain[column])
                    pairs.append((rows, np.full(len(rows), positions[label], np.int32)))
                else:
                    items = items_of(table[column], None if self.kind == "slots" else label)
                    pairs.append(self._pairs(items, positions))
            except RowError as error:
                fault = f"column {column.strip()!r} {error.fault}{self._polarity_advice(table, column, error.row)}"
                raise RowError(error.row, fault) from None
        return _labels(pairs, len(table), list(positions))

    def unannotated(self, table: pa.Table) -> Labels:
        """For each row, the columns, object keys or vector positions that nobody judged."""
        if self.kind in ("flags", "aspects", "slots"):
            rows = [np.flatnonzero(items_of(table[column]).where(self._is_unjudged)) for column in self.columns]
            pairs = [(found, np.full(len(found), at, np.int32)) for at, found in enumerate(rows)]
            return _labels(pairs, len(table), list(self.columns.values()))
        cells = split_cells(table[next(iter(self.columns))], self.separators)
        names = self._written_names if self.kind == "vector" else self.keys
        position = {name: at for at, name in enumerate(names)}
        gaps = np.full((cells.size, len(names)), "" in self.unjudged)
        for items in cells.entries:
            if self.kind == "vector":
                filled = self._vector_entries(items)
                gaps[filled.owners[:: self.width]] = filled.where(self._is_unjudged).reshape(-1, self.width)
            elif items.key is not None and (name := self._name(items.key)) in position:
                gaps[items.owners, position[name]] = items.where(self._is_unjudged)
        return _labels([np.nonzero(gaps)], cells.size, list(names)).take(cells.cell_of_row)  # type: ignore[list-item]

    def unannotated_rows(self, table: pa.Table) -> np.ndarray:
        """Which rows nobody judged for any label."""
        if self.kind == "names" and not self.keys:
            return items_of(table[next(iter(self.columns))]).where(self._is_unjudged)
        gaps = self.unannotated(table)
        return gaps.levels == len(gaps.names)

    def spread(self, unannotated: Labels, labels: Labels) -> Labels:
        """What `unannotated` gave for some rows, with the names of their `labels`. An aspect stands for its values."""
        gaps = relabel(unannotated, self.renaming.targets) if self.renaming else unannotated
        if self.with_values:
            values = {group[0].rpartition("=")[0]: group for group in self.aspects(labels.names)}
            gaps = relabel(gaps, lambda aspect: values.get(aspect, ()))
        gaps = gaps.align(labels.names)
        if not self.renaming:
            return gaps
        is_open = ~np.isin(gaps.rows << 32 | gaps.indices, labels.rows << 32 | labels.indices)  # where labels merged
        return Labels.from_pairs(gaps.rows[is_open], gaps.indices[is_open], len(gaps), gaps.names)

    def aspects(self, names: tuple[str, ...]) -> tuple[tuple[str, ...], ...]:
        """These labels, grouped by the aspect whose values they are."""
        groups: dict[str, list[str]] = {}
        for name in names if self.with_values else ():
            groups.setdefault(name.rpartition("=")[0], []).append(name)
        return tuple(map(tuple, groups.values()))

    def mentions(self, value: str) -> list[str]:
        """What an aspect's cell says after --map, without the values that mean "not mentioned"."""
        keys = map(value_key, self.renaming.targets(value))
        return [key for key in keys if key and key not in self.absent and key not in self.unjudged]

    def _plain_flags(self, table: pa.Table) -> dict[str, np.ndarray]:
        """Which cells are 1, for each column that holds nothing but 0 and 1. These need no parsing."""
        if self.kind != "flags" or self.at_least is not None:
            return {}
        return {column: ones for column in self.columns if (ones := plain_flags(table[column])) is not None}

    def _renamed(self, name: str) -> list[str]:
        if not self.with_values:
            return self.renaming.kept(self.renaming.targets(name))
        aspect, _, value = name.rpartition("=")
        aspects = self.renaming.kept(self.renaming.targets(aspect))
        return self.renaming.kept(f"{new}={mention}" for new in aspects for mention in self.mentions(value))

    def _is_unjudged(self, value: str) -> bool:
        return value_key(value) in self.unjudged

    def _read_cells(self, cells: Cells, positions: dict[str, int]) -> Labels:
        try:
            if self.kind == "vector":
                pairs = [self._vector_pairs(items) for items in cells.entries]
            else:
                pairs = [self._pairs(items, positions) for items in cells.entries]
        except RowError as error:
            raise RowError(int(np.argmax(cells.cell_of_row == error.row)), error.fault) from None
        return _labels(pairs, cells.size, list(positions)).take(cells.cell_of_row)

    def _pairs(self, items: Items, positions: dict[str, int]) -> Pairs:
        """The cell and the label of each entry that gives a label. New labels are added to `positions`."""
        key = items.key
        if key is None and not self.cuts_classes:
            check_label_count(len(items.values) // 4)  # before Python looks at each; some are other spellings
        names = items.each(self._class if key is None else lambda value: self._mark(key, value))
        lookup = np.array([positions.setdefault(name, len(positions)) if name else -1 for name in names], np.int32)
        if key and self.kind == "names" and not self.with_values and (name := self._name(key)):
            positions.setdefault(name, len(positions))  # a key that is 0 throughout is still a label
        if (lookup >= 0).all():
            return items.owners, lookup.take(items.codes)
        chosen = np.flatnonzero((lookup >= 0).take(items.codes))
        return items.owners[chosen], lookup[items.codes[chosen]]

    def _vector_entries(self, items: Items) -> Items:
        filled = items.where(value_key)
        sizes = np.bincount(items.owners[filled])
        if len(wrong := np.flatnonzero((sizes != 0) & (sizes != self.width))):
            raise RowError(wrong[0], f"holds {sizes[wrong[0]]} values, but earlier rows hold {self.width} 0/1 values.")
        return items._replace(owners=items.owners[filled], codes=items.codes[filled])

    def _vector_pairs(self, items: Items) -> Pairs:
        filled = self._vector_entries(items)
        chosen = np.flatnonzero(filled.where(self._is_set))
        return filled.owners[chosen], (chosen % self.width).astype(np.int32)

    def _class(self, value: str) -> str:
        """The label that a cell or list entry gives, or ""."""
        if self.unjudged and self._is_unjudged(value):
            return ""
        return self._name(str(int(self._is_set(value))) if self.cuts_classes and value.strip() else value)

    def _name(self, value: str) -> str:
        name = label_name(value)
        if not name or (self.absent and value_key(name) in self.absent):
            return ""
        if known := self.spellings.get(name_key(name)):
            return known
        if self.listed:
            ids = [key for key in self.spellings if key.removeprefix("-").isdecimal()]
            span = f"0 to {len(ids) - 1}" if ids == list(map(str, range(len(ids)))) else listing(ids)
            raise GluError(f"holds {listing([name])!r}, which is no name or id in --label-names. Its ids are {span}.")
        if self.kind == "names" and self.separators.detected:
            self._check_separated(name)
        return name

    def _check_separated(self, name: str) -> None:
        """Refuse a name that would have changed the choice of separator, had the sample held it."""
        marks = self.separators.marks
        outranking = PUNCTUATION[: PUNCTUATION.index(marks[0])] if marks[0] in PUNCTUATION else PUNCTUATION
        if any(mark in name for mark in outranking) or re.fullmatch(r"\d+( \d+)+", name):
            raise GluError(
                f"holds {listing([name])!r}, but other rows separate labels with {marks[0]!r}. "
                "Correct it, or name the --separator."
            )

    def _mark(self, key: str, value: str) -> str:
        """The label that a value gives to its column or object key, or ""."""
        if not (self.mentions(value) if self.absent or self.with_values else self._is_set(value)):
            return ""
        label = self._name(key) if self.kind == "names" else key
        return f"{label}={value_key(value)}" if self.with_values else label

    def _is_set(self, value: str) -> bool:
        """Whether a cell that should hold 0 or 1 gives its label."""
        if self.renaming.rules and flag(value) is None:
            value = next(iter(self.renaming.targets(value)), "0")
        if self.unjudged and self._is_unjudged(value):
            return False
        amount = number(value)
        if amount == -1 and not self.minus_one_is_no:
            raise GluError("holds '-1', not 0 or 1. If -1 means \"not annotated\", add --partial-labels.")
        if amount is not None and self.at_least is not None:
            return amount >= self.at_least
        state = False if amount == -1 else flag(value)
        if state is None:
            raise GluError(f"holds {listing([value.strip()])!r}, not 0 or 1. {_advice(value)}")
        return state

    def _polarity_advice(self, table: pa.Table, column: str, row: int) -> str:
        """A row that is -1 throughout was not annotated. A -1 beside other values may be a polarity."""
        if self.kind != "flags":
            return ""
        cells = {name: value_key(as_strings(table[name].slice(row, 1))[0].as_py()) for name in self.columns}
        if cells[column] != "-1" or set(cells.values()) == {"-1"}:
            return ""
        return ' If it is a negative opinion, and 0 means "not mentioned", add --absent 0 instead.'


def _advice(value: str) -> str:
    if is_share(value):
        return "To count a share of a half or more as 1, add --at-least 0.5."
    if is_number(value):
        return "Correct it, leave the column out of --labels, or give the lowest number that counts with --at-least."
    if POLARITY.fullmatch(value_key(value)) and value.strip().isalpha():
        return 'To count any opinion as a mention, add --absent "". To make each its own label, add --with-values.'
    return "Correct it, leave the column out of --labels, or say what it means with --map VALUE=1 or --map VALUE=0."


def _of_flags(flags: np.ndarray, names: tuple[str, ...]) -> Labels:
    """From a boolean array of labels by rows. Read across, its entries need no sorting."""
    check_label_count(len(names))
    levels = flags.sum(axis=0, dtype=np.int32)
    entries = np.flatnonzero(np.ascontiguousarray(flags.T))
    row_starts = np.repeat(np.arange(0, flags.size, len(names)), levels)
    return Labels(offsets(levels), (entries - row_starts).astype(np.int32), names)


def _labels(pairs: list[Pairs], n_rows: int, names: list[str]) -> Labels:
    check_label_count(len(names))
    rows = np.concatenate([np.zeros(0, np.int64), *(rows for rows, _ in pairs)])
    columns = np.concatenate([np.zeros(0, np.int32), *(columns for _, columns in pairs)])
    return Labels.from_pairs(rows, columns, n_rows, names)


def check_label_count(count: int) -> None:
    if count > MAX_LABELS:
        raise GluError(f"There are over {MAX_LABELS:,} labels, which is the limit. Does --labels name ids or texts?")
