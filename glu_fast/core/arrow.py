"""Moving between Arrow, NumPy and Python through buffers.

`pa.array`, `pa.scalar`, `to_numpy` and any compute call given a Python value import pandas where it is installed,
which takes longer than reading most files.
"""

import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glu_serving.cores import core_count

from .arrays import offsets
from .labels import Labels
from .texts import buffers

type Column = pa.Array | pa.ChunkedArray
to_json = json.JSONEncoder(ensure_ascii=False, default=str).encode

_NARROW_BYTES = 1 << 30  # safely under the 2 GiB that one array of strings or lists with 32-bit offsets can hold

pa.set_cpu_count(min(pa.cpu_count(), core_count()))  # Arrow counts the host's cores, not a container's share


def whole(column: Column) -> pa.Array:
    """The column as one array. A large one gets 64-bit offsets."""
    if isinstance(column, pa.Array):
        return column
    if column.num_chunks == 0:
        return pa.nulls(0, column.type)
    if column.num_chunks == 1:
        return column.chunk(0)
    if column.get_total_buffer_size() > _NARROW_BYTES:
        column = column.cast(_retyped(column.type, widen=True))
    return pa.concat_arrays(column.chunks)


def _retyped(kind: pa.DataType, widen: bool) -> pa.DataType:
    """A type without string views, at any depth. With `widen`, it has no 32-bit offsets either."""
    if pa.types.is_string_view(kind) or (widen and pa.types.is_string(kind)):
        return pa.large_string()
    if pa.types.is_binary_view(kind) or (widen and pa.types.is_binary(kind)):
        return pa.large_binary()
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_retyped(field.type, widen)) for field in kind])
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _retyped(kind.value_type, widen), kind.ordered)
    if not is_list(kind):
        return kind
    item = kind.value_field.with_type(_retyped(kind.value_type, widen))
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(item, kind.list_size)
    return pa.large_list(item) if widen or pa.types.is_large_list(kind) else pa.list_(item)


def without_views(table: pa.Table) -> pa.Table:
    """Most of Arrow's functions do not take the string views that Polars writes."""
    for at, field in enumerate(table.schema):
        if (kind := _retyped(field.type, widen=False)) != field.type:
            table = table.set_column(at, field.name, table.column(at).cast(kind))
    return table


def concat(tables: list[pa.Table]) -> pa.Table:
    """Stack tables with the same columns. A column whose types do not agree becomes text."""
    if all(table.schema == tables[0].schema for table in tables):
        return pa.concat_tables(tables)
    columns = []
    for at in range(tables[0].num_columns):
        pieces = [table.select([at]) for table in tables]
        try:
            columns.append(pa.concat_tables(pieces, promote_options="permissive"))
        except pa.ArrowException:
            texts = pa.chunked_array([as_strings(piece.column(0)) for piece in pieces])
            columns.append(pa.Table.from_arrays([texts], names=pieces[0].column_names))
    schema = pa.schema([column.schema.field(0) for column in columns], tables[0].schema.metadata)
    return pa.Table.from_arrays([column.column(0) for column in columns], schema=schema)


def to_numpy(column: Column) -> np.ndarray:
    """A column of numbers or booleans without nulls."""
    array = whole(column)
    if pa.types.is_boolean(array.type):
        return to_numpy(array.cast(pa.uint8())).view(bool)
    return np.from_dlpack(array) if len(array) else np.zeros(0, f"i{array.type.byte_width}")


def from_numpy(values: np.ndarray, missing: np.ndarray | None = None) -> pa.Array:
    """An array of booleans, or of 64-bit floats or whole numbers. It is null where the mask `missing` is true."""
    if values.dtype == bool:
        return from_numpy(values.view(np.uint8), missing).cast(pa.bool_())
    values = np.ascontiguousarray(values, np.float64 if values.dtype.kind == "f" else np.int64)
    valid = None if missing is None else from_numpy(~missing).buffers()[1]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [valid, pa.py_buffer(values)])


def from_strings(values: Sequence[str | None]) -> pa.LargeStringArray:
    """Half a surrogate pair, which UTF-8 cannot hold, becomes a question mark."""
    encoded = [(value or "").encode(errors="replace") for value in values]
    starts = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    valid = from_numpy(np.array([value is not None for value in values], bool)).buffers()[1]
    parts = [valid, pa.py_buffer(starts), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(values), parts)


def to_lists(starts: np.ndarray, values: pa.Array) -> pa.LargeListArray:
    """List i holds `values[starts[i]:starts[i + 1]]`."""
    return pa.LargeListArray.from_arrays(from_numpy(starts), values)


def name_lists(labels: Labels) -> pa.LargeListArray:
    """The names of each row's labels."""
    return to_lists(labels.indptr, from_strings(labels.names).take(from_numpy(labels.indices)))


def scalar(text: str) -> pa.Scalar:
    return from_strings([text])[0]


def take(table: pa.Table, rows: np.ndarray) -> pa.Table:
    """The rows at these positions. Arrow's own `take` joins each column's chunks first, which fails past 2 GiB."""
    rows = np.asarray(rows)
    try:
        return _take(table, rows)
    except pa.ArrowInvalid, pa.ArrowCapacityError:  # the chosen rows themselves are too many for one array
        if len(rows) < 2:
            raise
    return pa.concat_tables(take(table, half) for half in np.array_split(rows, 2))


def _take(table: pa.Table, rows: np.ndarray) -> pa.Table:
    batches = table.to_batches()
    if len(batches) <= 1:
        return table.take(from_numpy(rows))
    if (rows[1:] < rows[:-1]).any():
        if table.get_total_buffer_size() <= _NARROW_BYTES:
            return table.take(from_numpy(rows))
        order = np.argsort(rows)
        return _take(table, rows[order]).take(from_numpy(np.argsort(order)))
    if len(rows) and not 0 <= rows[0] <= rows[-1] < len(table):
        raise IndexError(f"Rows {rows[0]} to {rows[-1]} are not all among the table's {len(table)}.")
    starts = offsets(np.array([len(batch) for batch in batches]))
    pieces = np.split(rows.astype(np.int64), np.searchsorted(rows, starts[1:-1]))
    taken = [
        batch.take(from_numpy(piece - start))
        for batch, piece, start in zip(batches, pieces, starts, strict=False)
        if len(piece)
    ]
    return pa.Table.from_batches(taken, table.schema)


def is_string(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string()) or (pa.types.is_dictionary(kind) and is_string(kind.value_type))


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def as_strings(column: Column) -> pa.LargeStringArray:
    """Any column as text without nulls. Lists and objects are written as JSON."""
    nested = pa.types.is_nested(column.type)
    strings = json_values(whole(column)) if nested else whole(column.cast(pa.large_string()))
    return pc.coalesce(strings, scalar("")) if strings.null_count else strings


def json_values(column: pa.Array) -> pa.LargeStringArray:
    """Each cell as JSON, or null. A key that an object lacked in JSON is null in Arrow; it is left out again."""
    kind = column.type
    if pa.types.is_struct(kind):
        members = [
            join(f"{to_json(key.name)}: ", json_values(v), ", ") for key, v in zip(kind, column.flatten(), strict=True)
        ]
        inner = join(pa.repeat(scalar(""), len(column)), *(pc.coalesce(member, scalar("")) for member in members))
        return _null_where(column.is_null(), join("{", pc.ascii_rtrim(inner, ", "), "}"))
    if is_list(kind):
        items = pc.coalesce(json_values(column.flatten()), scalar("null"))
        lists = to_lists(offsets(list_lengths(column)), items)
        return _null_where(column.is_null(), join("[", pc.binary_join(lists, scalar(", ")), "]"))
    if pa.types.is_map(kind):
        return from_strings([None if cell is None else to_json(dict(cell)) for cell in column.to_pylist()])
    if pa.types.is_dictionary(kind):
        return json_values(column.dictionary_decode())
    values = column.cast(pa.large_string())
    if pa.types.is_floating(kind):
        is_whole = pc.ascii_is_decimal(pc.ascii_ltrim(values, "-"))
        return _null_where(
            pc.match_substring(values, "n"), pc.if_else(is_whole, join(values, ".0"), values)
        )  # nan, inf
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_decimal(kind):
        return values
    data = content(values)
    special = set(data[(data < 32) | (data == ord('"')) | (data == ord("\\"))].tobytes().decode())
    for character in sorted(special, reverse=True):  # the backslash first
        values = pc.replace_substring(values, character, to_json(character)[1:-1])
    return join('"', values, '"')


def _null_where(mask: pa.Array, values: pa.Array) -> pa.Array:
    return pc.if_else(mask, pa.nulls(1, values.type)[0], values)


def list_lengths(lists: pa.Array) -> np.ndarray:
    """How many values `flatten` gives for each list; a null has none."""
    return to_numpy(pc.coalesce(pc.list_value_length(lists), from_numpy(np.zeros(1, np.int64))[0]))


def lengths(strings: pa.LargeStringArray) -> np.ndarray:
    """The bytes of each string."""
    return np.diff(buffers(strings)[1])


def content(strings: pa.LargeStringArray) -> np.ndarray:
    """The bytes of all the strings, end to end."""
    data, starts = buffers(strings)
    return data[starts[0] : starts[-1]]


def join(*pieces: pa.Array | str) -> pa.LargeStringArray:
    """Concatenate string arrays and constants, row by row."""
    return pc.binary_join_element_wise(*(scalar(p) if isinstance(p, str) else p for p in (*pieces, "")))


def encode(column: Column) -> tuple[np.ndarray, pa.LargeStringArray]:
    """Each row's position among the distinct values of a column, and those values as text."""
    if pa.types.is_floating(column.type):  # NaN is a gap
        column = whole(column.cast(pa.float64()) if pa.types.is_float16(column.type) else column)
        column = _null_where(pc.is_nan(column), column)
    may_have_gaps = is_string(column.type) and (column.null_count or pa.types.is_dictionary(column.type))
    if may_have_gaps or pa.types.is_nested(column.type) or pa.types.is_null(column.type):
        column = as_strings(column)
    elif pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    encoded = whole(column).dictionary_encode("encode")
    return to_numpy(encoded.indices), as_strings(encoded.dictionary)


def plain_flags(column: Column) -> np.ndarray | None:
    """Which cells are 1, if every cell is plainly 0 or 1. Most label columns are, and this needs no hashing."""
    if column.null_count or not len(column):
        return None
    if pa.types.is_integer(column.type):
        digits = to_numpy(column)
    elif column.type == pa.string() and (cells := whole(column)).type == pa.string():
        _, offset_bytes, data = cells.buffers()
        starts = np.frombuffer(offset_bytes, np.int32, len(cells) + 1, 4 * cells.offset)
        if starts[-1] - starts[0] != len(cells) or (starts[1:] == starts[:-1]).any():
            return None
        digits = np.frombuffer(data, np.uint8, len(cells), starts[0]) - np.uint8(ord("0"))
    else:
        return None
    return digits == 1 if digits.min() >= 0 and digits.max() <= 1 else None
