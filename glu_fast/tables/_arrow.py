"""Moving between Arrow, NumPy and Python through buffers.

`pa.array`, `pa.scalar`, `to_numpy` and any compute call given a Python value import pandas where it is installed,
which takes longer than reading most files.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..texts import buffers

Column = pa.Array | pa.ChunkedArray


def whole(column: Column) -> pa.Array:
    """The column as one array."""
    if isinstance(column, pa.Array):
        return column
    if column.num_chunks == 0:
        return pa.nulls(0, column.type)
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def to_numpy(column: Column) -> np.ndarray:
    """A column of numbers or booleans without nulls."""
    array = whole(column)
    if pa.types.is_boolean(array.type):
        return to_numpy(array.cast(pa.uint8())).view(bool)
    return np.from_dlpack(array) if len(array) else np.zeros(0, f"i{array.type.byte_width}")


def from_numpy(values: np.ndarray) -> pa.Array:
    """An array of whole numbers, or of booleans."""
    if values.dtype == bool:
        return from_numpy(values.view(np.uint8)).cast(pa.bool_())
    data = pa.py_buffer(np.ascontiguousarray(values, np.int64))
    return pa.Array.from_buffers(pa.int64(), len(values), [None, data])


def from_strings(values: Sequence[str | None]) -> pa.LargeStringArray:
    """Half a surrogate pair, which UTF-8 cannot hold, becomes a question mark."""
    encoded = [(value or "").encode(errors="replace") for value in values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    valid = from_numpy(np.array([value is not None for value in values], bool)).buffers()[1]
    parts = [valid, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(values), parts)


def scalar(text: str) -> pa.Scalar:
    return from_strings([text])[0]


def take(table: pa.Table, rows: np.ndarray) -> pa.Table:
    return table.take(from_numpy(np.asarray(rows)))


def is_string(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string()) or (pa.types.is_dictionary(kind) and is_string(kind.value_type))


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def to_json(value: Any) -> str:
    """A key that an object lacked in JSON is null in Arrow; it is left out again."""

    def present(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: present(inner) for key, inner in item.items() if inner is not None}
        return [present(inner) for inner in item] if isinstance(item, list) else item

    return json.dumps(present(value), ensure_ascii=False, default=_as_text)


def _as_text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def as_strings(column: Column) -> pa.LargeStringArray:
    """Any column as text without nulls. Lists and objects are written as JSON."""
    if pa.types.is_nested(column.type):
        values = column.to_pylist(maps_as_pydicts="lossy")
        return from_strings(["" if value is None else to_json(value) for value in values])
    strings = whole(column.cast(pa.large_string()))
    return pc.coalesce(strings, scalar("")) if strings.null_count else strings


def lengths(strings: pa.LargeStringArray) -> np.ndarray:
    """The bytes of each string."""
    return np.diff(buffers(strings)[1])


def content(strings: pa.LargeStringArray) -> np.ndarray:
    """The bytes of all the strings, end to end."""
    data, offsets = buffers(strings)
    return data[offsets[0] : offsets[-1]]


def join(*pieces: pa.Array | str) -> pa.LargeStringArray:
    """Concatenate string arrays and constants, row by row."""
    return pc.binary_join_element_wise(*(scalar(p) if isinstance(p, str) else p for p in (*pieces, "")))


def encode(column: Column) -> tuple[np.ndarray, pa.LargeStringArray]:
    """Each row's position among the distinct values of a column, and those values as text."""
    if pa.types.is_floating(column.type):  # NaN is a gap
        column = whole(column.cast(pa.float64()) if pa.types.is_float16(column.type) else column)
        column = pc.if_else(pc.is_nan(column), pa.nulls(1, column.type)[0], column)
    if is_string(column.type) or pa.types.is_nested(column.type):
        column = as_strings(column)
        data = content(column)
        if len(data) == len(column) and lengths(column).all():  # one character a cell, as in 0/1 columns
            present = np.bincount(data, minlength=128) > 0
            codes = (np.cumsum(present) - 1).astype(np.uint8).take(data)
            return codes, from_strings([chr(byte) for byte in np.flatnonzero(present)])
    elif pa.types.is_null(column.type):
        column = as_strings(column)
    elif pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    encoded = whole(column).dictionary_encode("encode")
    return to_numpy(encoded.indices), as_strings(encoded.dictionary)
