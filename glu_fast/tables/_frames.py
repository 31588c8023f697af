"""Data that is already in memory: data frames, Hugging Face data sets, and whatever offers Arrow's stream interface."""

import os
import sys
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from glu_serving.errors import GluError

from ..core.arrow import from_strings, to_json, without_views
from .exports import hugging_face

_HINTS = {
    "LazyFrame": " Call its collect() first.",
    "DatasetDict": ' Choose one split, as in data["train"].',
    "dict": " Make a table of it, as with pyarrow.table(data).",
}


def is_paths(data: Any) -> bool:
    """Whether `data` names files: a path, glob, folder or URI, or a list of them."""
    if isinstance(data, list | tuple):
        return all(isinstance(item, str | os.PathLike) for item in data)
    return isinstance(data, str | os.PathLike) or (isinstance(data, Iterator) and not _is_stream(data))


def rereadable(data: Any) -> Any:
    """`data` in a form that can be opened more than once, which an Arrow stream or an iterator of paths cannot."""
    if isinstance(data, pa.RecordBatchReader):
        return data.read_all()
    return list(data) if isinstance(data, Iterator) and is_paths(data) else data


def not_data(kind: str) -> GluError:
    """The error for an object that cannot be read. It shows none of the content."""
    return GluError(
        "Data must be paths, a pandas or Polars data frame, a Hugging Face Dataset, or an Arrow table, dataset or "
        f"stream; got {kind}.{_HINTS.get(kind, '')}"
    )


def table_of(data: Any) -> pa.Table:
    """The rows as an Arrow table that all of Arrow's functions take."""
    return without_views(_converted(data))


def _converted(data: Any) -> pa.Table:
    if _is_instance(data, "datasets", "Dataset"):
        return hugging_face.table_of(data)
    if _is_instance(data, "pandas", "DataFrame"):
        return _of_pandas(data)
    if isinstance(data, pa.Table):
        return data
    if not _is_stream(data) or _is_instance(data, "polars", "LazyFrame"):
        raise not_data(type(data).__name__)
    try:
        return pa.RecordBatchReader.from_stream(data).read_all()
    except pa.ArrowException, TypeError:  # a single column
        raise not_data(type(data).__name__) from None


def _is_stream(data: Any) -> bool:
    return hasattr(type(data), "__arrow_c_stream__")


def _is_instance(data: Any, module: str, name: str) -> bool:
    """Without importing the library."""
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def _of_pandas(frame: Any) -> pa.Table:
    """An index is kept only if it has a name."""
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(levels)
    return pa.Table.from_arrays([_of_series(series) for _, series in frame.items()], list(map(str, frame.columns)))


def _of_series(series: Any) -> pa.Array:
    """A column whose cells differ in type becomes text, as it would in a CSV file."""
    try:
        return pa.array(series, from_pandas=True)
    except pa.ArrowException, TypeError, OverflowError, UnicodeError:
        return from_strings([None if gap else _as_text(cell) for cell, gap in zip(series, series.isna(), strict=True)])


def _as_text(cell: Any) -> str:
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    return to_json(cell) if isinstance(cell, list | tuple | dict) else str(cell)
