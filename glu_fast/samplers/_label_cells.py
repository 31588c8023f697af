"""Write changed labels in the form in which the user gave theirs."""

import re
from typing import Any

import numpy as np

from glu_serving.errors import GluError

from ..core.labels import Labels, as_labels, cells_of
from ._containers import is_tensor, take_rows, with_cells, with_matrix

_NUMBER = re.compile(r"\d+(?:\.\d*)?")
_UNWRITABLE = "The new label sets cannot be written in the form that y has. Pass y as lists of names or a 0/1 matrix."


def write_labels(y: Any, old: Labels, new: Labels, sources: np.ndarray) -> Any:
    """`new` in the form of `y`, which reads as `old`. Each row takes its index from its row of `sources`."""
    if isinstance(y, Labels):
        return new
    if hasattr(y, "select_dtypes") or hasattr(y, "to_series"):  # a pandas or Polars data frame
        first = y.columns[0]
        if y.shape[1] == 1 and old.names != (str(first),):  # its one column holds the names, not one label's 0 and 1
            return write_labels(y[first], old, new, sources).to_frame()
    model = take_rows(y, sources)
    is_tensor_list = isinstance(y, list | tuple) and is_tensor(y[0])
    shape = (len(y), *y[0].shape) if is_tensor_list else getattr(y, "shape", ())
    if len(shape) == 2:
        if shape[1] != len(old.names):
            raise GluError(_UNWRITABLE)
        return with_matrix(model, new.to_sparse(), fractions=False)

    cells = cells_of(y)
    sets, set_of_row = Labels.concat([old, new]).label_sets()  # those that y has come first
    _, first_rows = np.unique(set_of_row[: len(old)], return_index=True)
    cell_of_set = [cells[row] for row in first_rows]
    fullest = int(old.levels.argmax())
    for label_set in range(len(first_rows), len(sets)):
        cell_of_set.append(_write_cell(sets.names_of(label_set), cells[fullest], old.names_of(fullest), old.names))
    written = with_cells(model, [cell_of_set[label_set] for label_set in set_of_row[len(old) :].tolist()])
    wrote_strings = isinstance(cells[fullest], str) and len(sets) > len(first_rows)
    if wrote_strings and (as_labels(written).align(new.names).to_sparse() != new.to_sparse()).nnz:
        raise GluError(_UNWRITABLE)  # a name may need quotes of its own
    return written


def _write_cell(names: tuple[str, ...], example: Any, example_names: tuple[str, ...], every: tuple[str, ...]) -> Any:
    """The cell for the labels `names`, written as `example` is for `example_names`: by name, or as 0/1 for `every`."""
    example_vector = [name in example_names for name in every]
    vector = [int(name in names) for name in every]
    if isinstance(example, str):
        if [float(number) for number in _NUMBER.findall(example)] == example_vector:
            digits = iter(vector)
            return _NUMBER.sub(lambda number: f"{next(digits)}{number[0][1:]}", example)
        return _join_names(names, example, example_names)
    kind = type(next(iter(example)))
    values = [kind(value) for value in (vector if list(example) == example_vector else names)]
    return np.array(values) if isinstance(example, np.ndarray) else type(example)(values)


def _join_names(names: tuple[str, ...], example: str, example_names: tuple[str, ...]) -> str:
    """`names` with the brackets, quotes and separator that stand around `example_names` in `example`."""
    longest_first = sorted(example_names, key=len, reverse=True)
    around = re.split("|".join(map(re.escape, longest_first)), example)
    if len(around) < 3:
        raise GluError(_UNWRITABLE)
    opening, separator, closing = around[0], around[1], around[-1]
    if not names:
        return opening.rstrip("'\"") + closing.lstrip("'\"")
    return opening + separator.join(names) + closing
