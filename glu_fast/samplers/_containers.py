"""Count, pick and replace the rows of whatever container the user brought."""

import sys
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from glu_serving.errors import GluError


def is_tensor(container: Any) -> bool:
    """Whether this is a PyTorch tensor. A program that has one has imported PyTorch already."""
    return "torch" in sys.modules and isinstance(container, sys.modules["torch"].Tensor)


def count_rows(container: Any) -> int:
    """The number of rows of `X` or `y`."""
    if isinstance(container, str | bytes | dict | set) or not hasattr(container, "__len__"):
        raise GluError(f"Expected one entry a row, such as a list of texts; got {type(container).__name__}.")
    return container.shape[0] if hasattr(container, "shape") else len(container)


def take_rows(container: Any, rows: np.ndarray) -> Any:
    """The rows at these positions, with the container's own type, index, column names and dtypes."""
    if isinstance(container, list | tuple):
        return type(container)(map(container.__getitem__, rows.tolist()))
    if sparse.issparse(container):
        return container.tocsr()[rows].asformat(container.format)
    if is_tensor(container):
        return container.index_select(0, sys.modules["torch"].tensor(rows, device=container.device))
    if hasattr(container, "select_columns"):  # a Hugging Face dataset, whose `take` gives the first rows
        return container.select(rows)
    if isinstance(container, np.ndarray) or not hasattr(container, "take"):
        return container[rows]
    return container.take(rows)


def with_matrix(model: Any, matrix: Any, *, fractions: bool) -> Any:
    """`matrix` in the type, index, column names and dtypes of `model`, which has its shape.

    If the matrix holds `fractions`, a dtype that would cut them off gives way to the matrix's own.
    """

    def keeps_dtype(is_float: bool) -> bool:
        return is_float or not fractions

    if sparse.issparse(model):
        dtype = model.dtype if keeps_dtype(model.dtype.kind == "f") else matrix.dtype
        return type(model)(matrix, dtype=dtype)
    dense = matrix.toarray() if sparse.issparse(matrix) else matrix
    if isinstance(model, list | tuple):
        if isinstance(model[0], list | tuple):
            return type(model)(map(type(model[0]), dense.tolist()))
        return type(model)(with_matrix(model[0], row, fractions=fractions) for row in dense)  # arrays or tensors
    if isinstance(model, np.ndarray):
        return dense.astype(model.dtype, copy=False) if keeps_dtype(model.dtype.kind == "f") else dense
    if is_tensor(model):
        dtype = model.dtype if keeps_dtype(model.is_floating_point()) else None
        tensor = sys.modules["torch"].as_tensor(dense, dtype=dtype, device=model.device)
        return tensor.to_sparse() if model.is_sparse else tensor
    if hasattr(model, "iloc"):
        dtypes = {name: dtype for name, dtype in model.dtypes.items() if keeps_dtype(dtype.kind == "f")}
        return type(model)(dense, model.index, model.columns).astype(dtypes)
    if not hasattr(model, "__arrow_c_stream__"):
        return dense
    columns = {
        field.name: pa.array(values).cast(field.type) if keeps_dtype(pa.types.is_floating(field.type)) else values
        for field, values in zip(pa.table(model).schema, dense.T, strict=True)
    }
    return type(model).from_pydict(columns) if hasattr(model, "from_pydict") else type(model)(pa.table(columns))


def with_cells(model: Any, cells: list[Any]) -> Any:
    """`cells` in the type, index, name and dtype of `model`, a column of as many rows."""
    if isinstance(model, list | tuple):
        return type(model)(cells)
    if isinstance(model, np.ndarray):  # a fixed width of string may be too short for the new cells
        return np.array(cells) if model.dtype.kind in "US" else np.fromiter(cells, model.dtype)
    if is_tensor(model):
        return model.new_tensor(cells)
    if hasattr(model, "iloc"):
        fits = model.dtype != "category" or set(cells) <= set(model.dtype.categories)
        return type(model)(cells, model.index, model.dtype if fits else "category", model.name)
    if isinstance(model, pa.ChunkedArray):
        return pa.chunked_array([cells], model.type)
    if isinstance(model, pa.Array):
        return pa.array(cells, model.type)
    return type(model)(model.name, cells, model.dtype)  # Polars
