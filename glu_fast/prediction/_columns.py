"""The columns that `predict` adds to a table."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glu_serving.errors import GluError
from glu_serving.inputs import Text

from ..core.arrow import as_strings, from_numpy, from_strings, join, scalar, to_lists
from ..tables.columns import name_key
from ..tables.formats import SOURCE_LINE
from ..tables.formats.records import json_rows

if TYPE_CHECKING:
    from glu_serving import Classifier

_WORDS_A_LABEL = 5
_BEYOND_THE_END = 2**40  # of any string


def label_columns(
    labels: pa.Array, scores: np.ndarray, rows: np.ndarray, columns: np.ndarray, is_single: bool
) -> dict[str, pa.Array]:
    """The labels that each text got, with their scores. `rows` and `columns` are what `decisions.ranked` gives."""
    names, chosen = labels.take(from_numpy(columns)), _floats(scores[rows, columns])
    if is_single:
        return {"predicted_label": names, "predicted_score": chosen}
    starts = rows.searchsorted(np.arange(len(scores) + 1))
    return {
        "predicted_labels": to_lists(starts, names),
        "predicted_scores": to_lists(starts, chosen),
    }


def score_columns(labels: Sequence[str], scores: np.ndarray) -> dict[str, pa.Array]:
    return {f"score_{label}": _floats(values) for label, values in zip(labels, scores.T, strict=True)}


def explanation_column(model: Classifier, texts: list[Text]) -> dict[str, pa.Array]:
    """For each text, a list with a record for each of the weightiest words of each predicted label."""
    spans = pa.list_(pa.list_(pa.int64()))
    fields = [("label", pa.string()), ("word", pa.string()), ("weight", pa.float64()), ("spans", spans)]
    record = pa.struct(fields + ([("part", pa.int64())] if model.manifest.pair else []))
    cells = [
        [
            {"label": label, "word": word.text, "weight": round(word.weight, 3), "spans": word.spans, "part": word.part}
            for label, words in model.explain(text, top=_WORDS_A_LABEL).items()
            for word in words
        ]
        for text in texts
    ]
    return {"explanation": pa.array(cells, pa.list_(record))}


def _floats(scores: np.ndarray) -> pa.Array:
    """To six decimals."""
    return from_numpy(scores.astype(np.float64).round(6))


def renamed_apart(added: pa.Table, taken: Sequence[str]) -> pa.Table:
    """Where one of the names is taken, as by another model's columns, they all end in _2, _3 and so on."""
    keys = set(map(name_key, taken))
    endings = (f"_{number}" if number > 1 else "" for number in count(1))
    ending = next(end for end in endings if keys.isdisjoint(name_key(name + end) for name in added.column_names))
    return added.rename_columns([name + ending for name in added.column_names]) if ending else added


def with_source(added: pa.Table, column: str, source: str, taken: Sequence[str]) -> pa.Table:
    """Put a column with the name of the rows' file first."""
    if name_key(column) in map(name_key, [*taken, *added.column_names]):
        raise GluError(f"There is a column {column!r} already. Give --source-column another name.")
    return added.add_column(0, column, pa.repeat(scalar(source), len(added)))


def extended(table: pa.Table, added: pa.Table, is_json: bool) -> pa.Table:
    """The table with these columns after its own."""
    columns = dict(zip(table.column_names, table.columns, strict=True))
    lines = columns.pop(SOURCE_LINE, None)
    columns |= dict(zip(added.column_names, added.columns, strict=True))
    if is_json and lines is not None:  # the record as it was spelled, with the new keys inside its braces
        records = pc.ascii_rtrim_whitespace(as_strings(lines))
        heads = pc.ascii_rtrim_whitespace(pc.binary_replace_slice(records, -1, _BEYOND_THE_END, ""))
        commas = from_strings([", ", ""]).take(pc.ends_with(heads, "{").cast(pa.int8()))
        columns[SOURCE_LINE] = join(heads, commas, pc.utf8_slice_codeunits(json_rows(added), 1))
    return pa.Table.from_arrays(list(columns.values()), names=list(columns))
