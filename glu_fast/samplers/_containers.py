"""Count and pick the rows of whatever container the user brought."""

from __future__ import annotations

from typing import Any

import numpy as np

from glu_serving.errors import GluError


def count_rows(container: Any) -> int:
    """The number of rows of `X` or `y`."""
    if isinstance(container, str | bytes | dict | set) or not hasattr(container, "__len__"):
        raise GluError(f"Expected one entry a row, such as a list of texts; got {type(container).__name__}.")
    return container.shape[0] if hasattr(container, "shape") else len(container)


def take_rows(container: Any, rows: np.ndarray) -> Any:
    """The rows at these positions, with the container's own type, index, column names and dtypes."""
    if isinstance(container, list | tuple):
        return type(container)(map(container.__getitem__, rows.tolist()))
    if hasattr(container, "tocsr"):
        return container.tocsr()[rows].asformat(container.format)
    if isinstance(container, np.ndarray) or not hasattr(container, "take"):
        return container[rows]
    return container.take(rows)
