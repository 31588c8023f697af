"""Fields inside a column of objects, named by a dotted path such as data.text."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from ..core.arrow import Column, from_strings, is_string, to_json, whole
from .columns import name_key, with_column


def root_of(path: str, columns: Sequence[str]) -> str | None:
    """The column that a path leads into, or None if it leads into none or names a column itself."""
    by_key, key = {name_key(name): name for name in columns}, name_key(path)
    if key in by_key or ".." in key:
        return None
    return next((by_key[key[:at]] for at in reversed(range(len(key))) if key[at] == "." and key[:at] in by_key), None)


def with_fields(table: pa.Table, paths: Iterable[str]) -> pa.Table:
    """Add a column for each path. Where a row lacks the field, its cell is empty."""
    for path in paths:
        if root := root_of(path, table.column_names):
            column = table[root]
            for key in name_key(path).removeprefix(name_key(root) + ".").split("."):
                column = _field(column, key)
            table = with_column(table, path, column)
    return table


def objects_of(column: Column) -> list[Any]:
    """The cells as Python values. Lists and objects that are held as JSON text, as in a CSV file, are parsed."""
    return list(map(_parsed, column.to_pylist())) if is_string(column.type) else column.to_pylist()


def _parsed(cell: str | None) -> Any:
    try:
        return json.loads(cell) if cell and cell[0] in "[{" else cell
    except ValueError, RecursionError:
        return cell


def _field(column: Column, key: str) -> pa.Array:
    if pa.types.is_struct(column.type):
        fields = zip(column.type, whole(column).flatten(), strict=True)
        return next((values for field, values in fields if name_key(field.name) == key), pa.nulls(len(column)))
    if pa.types.is_null(column.type):
        return pa.nulls(len(column))
    values = (_member(cell, key) for cell in objects_of(column))
    return from_strings([value if value is None or isinstance(value, str) else to_json(value) for value in values])


def _member(cell: Any, key: str) -> Any:
    """Of a list of objects, the list of their fields."""
    if isinstance(cell, dict):
        return next((value for name, value in cell.items() if name_key(name) == key), None)
    if isinstance(cell, list):
        members = (_member(item, key) for item in cell if isinstance(item, dict))
        return [value for member in members for value in (member if isinstance(member, list) else [member])]
    return None
