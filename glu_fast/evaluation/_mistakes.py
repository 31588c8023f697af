"""The rows that a model got wrong, as a table to read or to correct."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from glu_serving.errors import GluError

from ..core.labels import Labels
from ..tables.columns import with_new_columns
from ..tables.options import join_names
from ._models import real_rows
from ._result import Evaluation

if TYPE_CHECKING:
    import pyarrow as pa

    from ..tables import Dataset


def mistakes(result: Evaluation, dataset: Dataset, *, model: str | None = None) -> pa.Table:
    """The wrong rows of the data set that `result` was scored on, with the most confident mistake first.

    The data's columns are followed by `predicted_labels`, `missed_labels`, `wrong_labels` and `confidence`, and by
    `model` if a name is given. A new column whose name is taken gets a number.
    """
    import pyarrow as pa

    from ..core.arrow import from_strings, take

    dataset = real_rows(dataset)
    if len(dataset) != result.rows:
        raise GluError(f"The evaluation has {result.rows:,} rows, but this data has {len(dataset):,}.")
    rows, outcomes = result.wrong_rows(), result.outcomes
    added = {
        "predicted_labels": from_strings(_joined_names(outcomes.predicted, rows)),
        "missed_labels": from_strings(_joined_names(outcomes.missed, rows)),
        "wrong_labels": from_strings(_joined_names(outcomes.spurious, rows)),
        "confidence": pa.array(result.mistake_confidence[rows].astype(np.float64).round(4)),
    }
    if model is not None:
        added["model"] = from_strings([model] * len(rows))
    return with_new_columns(take(dataset.table, rows), added)


def _joined_names(labels: Labels, rows: np.ndarray) -> list[str]:
    """Each of these rows' labels, separated by commas."""
    return [join_names(list(labels.names_of(row))) for row in rows.tolist()]
