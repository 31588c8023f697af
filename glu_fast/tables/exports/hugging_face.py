"""Hugging Face `datasets`: label names in a table's metadata, `save_to_disk` folders, and `Dataset` objects."""

import json
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from glu_serving.errors import GluError, listing

from ...core.arrays import offsets
from ...core.arrow import Column, encode, from_numpy, from_strings, is_list, list_lengths, to_lists, whole
from ..columns import tidy, with_column


def class_names(schema: pa.Schema, column: str) -> dict[str, str]:
    """Each id with its name, if the column is a ClassLabel or a list of them."""
    try:
        feature = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"][column]
        feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        names = feature["names"] if feature["_type"] == "ClassLabel" else []
        return {str(at): tidy(name) for at, name in enumerate(names)}
    except LookupError, ValueError, TypeError, AttributeError:
        return {}


def all_class_names(schema: pa.Schema) -> dict[str, dict[str, str]]:
    """`class_names` for each column that has them."""
    columns = schema.names if b"huggingface" in (schema.metadata or {}) else []
    return {column: names for column in columns if (names := class_names(schema, column))}


def is_no_and_yes(names: dict[str, str]) -> bool:
    """Whether the ids of these classes say what 0 and 1 say in any column of a label."""
    return len(names) == 2 and names["0"].lower() not in ("yes", "true", "1")


def with_class_names(table: pa.Table, names: dict[str, dict[str, str]]) -> pa.Table:
    """With the names in place of the ids, in each column that `names` has."""
    for column, name_of in names.items():
        if column in table.column_names:
            table = with_column(table, column, _named(table[column], name_of))
    return table


def _named(cells: Column, name_of: dict[str, str]) -> pa.Array:
    if is_list(cells.type):
        lists = whole(cells)
        return to_lists(offsets(list_lengths(lists)), _named(lists.flatten(), name_of))
    codes, ids = encode(cells)
    return from_strings([name_of.get(value, value) for value in ids.to_pylist()]).take(from_numpy(codes))


def saved_files(folder: str, names: list[str], read: Callable[[str], bytes]) -> list[str] | None:
    """The data files, if `save_to_disk` wrote this folder. Beside them may lie caches, which hold the rows again."""
    if "dataset_dict.json" in names:
        splits = sorted({name.partition("/")[0] for name in names if "/" in name})
        if len(splits) != 1:
            raise GluError(
                f"{folder} holds several splits, which must not be mixed. Name one of its folders: {listing(splits)}."
            )
        within = f"{splits[0]}/"
        inside = [name.removeprefix(within) for name in names if name.startswith(within)]
        saved = saved_files(f"{folder}/{splits[0]}", inside, lambda name: read(within + name))
        return saved and [within + name for name in saved]
    if "state.json" not in names or "dataset_info.json" not in names:
        return None
    try:
        files = [entry["filename"] for entry in json.loads(read("state.json"))["_data_files"]]
    except LookupError, ValueError, TypeError:
        raise GluError(f"{folder}: its state.json is damaged. Save the data set again.") from None
    if missing := [name for name in files if name not in names]:
        raise GluError(f"{folder} lacks {listing(map(str, missing), 3)}, which its state.json lists.")
    return files


def table_of(dataset: Any) -> pa.Table:
    """The rows of a `Dataset` as they are after `select`, `filter` or `shuffle`, with its present label names."""
    return dataset.with_format("arrow")[:].replace_schema_metadata(dataset.features.arrow_schema.metadata)
