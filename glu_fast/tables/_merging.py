"""--merge-by: one row of those that share a value. Its label cells are rewritten in the layout that they had."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glu_serving.errors import GluError

from ..core.arrays import run_starts
from ..core.arrow import (
    Column,
    as_strings,
    encode,
    from_numpy,
    from_strings,
    is_list,
    lengths,
    name_lists,
    take,
    to_json,
)
from ..core.labels import Labels
from ._cells import flag
from ._label_reader import LabelReader
from .columns import with_column


def merge_rows(table: pa.Table, column: str, apart: np.ndarray, reader: LabelReader | None) -> pa.Table:
    """The first row of each group, with the group's labels. Rows with an empty cell, and those in `apart`, stay."""
    cells = pc.utf8_trim_whitespace(as_strings(table[column]))
    codes = encode(cells)[0].astype(np.int64)
    alone = apart | (lengths(cells) == 0)
    codes[alone] = len(table) + np.flatnonzero(alone)
    _, first_rows, code_of_row = np.unique(codes, return_index=True, return_inverse=True)
    group_of_row = np.argsort(np.argsort(first_rows))[code_of_row]
    merged = take(table, np.sort(first_rows))
    for name, values in _label_columns(table, group_of_row, reader).items() if reader else ():
        merged = with_column(merged, name, values)
    return merged


def _label_columns(table: pa.Table, group_of_row: np.ndarray, reader: LabelReader) -> dict[str, Column]:
    first = next(iter(reader.columns))
    if reader.kind == "aspects" or reader.value_names:
        return {name: _commonest(table[name], group_of_row) for name in reader.columns}
    if reader.kind == "slots" or reader.with_values:
        raise GluError("--merge-by needs the labels as one column of names, or as a column for each label or aspect.")
    if reader.kind == "names" and not reader.keys:
        labels = reader.read_as_written(table)
        is_yes_or_no = not is_list(table[first].type) and {"0", "false", "no"} & set(map(str.lower, labels.names))
        if not reader.cuts_classes and not (is_yes_or_no and None not in map(flag, labels.names)):
            return {first: _names(labels, group_of_row, reader.at_least, is_list(table[first].type))}
        reader = replace(reader, kind="flags", listed=())
    names, votes = _majorities(table, group_of_row, reader)
    if reader.kind == "flags":
        return {column: from_numpy(votes[:, at]) for at, column in enumerate(reader.columns)}
    rows = votes.tolist() if reader.kind == "vector" else [dict(zip(names, row, strict=True)) for row in votes.tolist()]
    return {first: from_strings(list(map(to_json, rows)))}


def _majorities(table: pa.Table, group_of_row: np.ndarray, reader: LabelReader) -> tuple[tuple[str, ...], np.ndarray]:
    """Groups by labels: 0, -1 where nobody judged, or a number that reads as 1 with the same flags."""
    labels = reader.read_as_written(table)
    sizes = np.bincount(group_of_row)

    def tally(marked: Labels) -> np.ndarray:
        counts = np.zeros((len(sizes), len(labels.names)), np.int32)
        np.add.at(counts, (group_of_row[marked.rows], marked.indices), 1)
        return counts

    yes = tally(labels)
    judged = sizes[:, None] - (tally(reader.unannotated(table).align(labels.names)) if reader.unjudged else 0 * yes)
    at_least = reader.at_least
    is_share = at_least is not None and at_least <= 1
    passed = yes / np.maximum(judged, 1) >= at_least if is_share else 2 * yes > judged
    return labels.names, np.where(judged == 0, -1, passed * int(np.ceil(at_least or 1)))


def _names(labels: Labels, group_of_row: np.ndarray, share: float | None, as_lists: bool) -> pa.Array:
    """The names that any row of each group has, or that this share of its rows has."""
    sizes = np.bincount(group_of_row)
    keys, counts = np.unique(group_of_row[labels.rows].astype(np.int64) << 32 | labels.indices, return_counts=True)
    keys = keys[counts / sizes[keys >> 32] >= (share or 0)]
    merged = Labels.from_pairs(keys >> 32, keys.astype(np.int32), len(sizes), labels.names)
    lists = name_lists(merged)
    if as_lists:
        return lists
    if merged.levels.max() > 1 or labels.levels.max() > 1:
        return as_strings(lists)
    return pc.binary_join(lists, from_strings([""])[0])


def _commonest(column: pa.ChunkedArray, group_of_row: np.ndarray) -> pa.Array:
    """Each group's commonest value; in a tie, the one that comes first."""
    codes, values = encode(column)
    keys, first_rows, counts = np.unique(group_of_row << 32 | codes, return_index=True, return_counts=True)
    ranked = keys[np.lexsort((first_rows, -counts, keys >> 32))]
    return values.take(from_numpy(ranked[run_starts(ranked >> 32)[:-1]].astype(np.int32)))
