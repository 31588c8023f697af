"""Noticing that a text has several rows by design: one for each label, or one for each rater."""

import re
import shlex

import numpy as np
import pyarrow as pa

from ..core.arrow import as_strings, encode, lengths, take
from ..core.identity import whole_texts
from ._cells import flag
from ._entries import RowError
from ._label_layout import Findings
from .columns import name_key, tidy

_ROWS_COMPARED = 1_000
_RATER = re.compile(r"(.*[\W_])?(rater|annotator|worker|coder|judge|labell?er)([\W_].*|id)?")
_ID = re.compile(r"(.*[\W_])?(id|idx|key)")


def merging_advice(sample: pa.Table, texts: list[str], findings: Findings) -> str | None:
    """How to merge such rows. None where copies are as few or as irregular as in any noisy data."""
    picked = _rows_with_their_copies(sample[texts[0]])
    text_of_row = encode(whole_texts(*map(as_strings, take(sample.select(texts), picked).columns)))[0]
    copies = np.bincount(text_of_row)
    is_repeated = copies > 1
    if is_repeated.sum() < max(4, 0.02 * len(copies)):
        return None
    rows, reader = take(sample, picked), findings.reader
    try:
        labels = reader.read(rows)
    except RowError:
        return None
    label_sets: dict[tuple[str, ...], int] = {}
    set_of_row = [label_sets.setdefault(labels.names_of(row), len(label_sets)) for row in range(len(labels))]
    opinions = _distinct_per_text(text_of_row, np.array(set_of_row))

    others = [name for name in rows.column_names if name not in (*texts, *reader.columns)]
    ids = [name for name in others if _ID.fullmatch(name_key(name)) and _identifies(rows[name], text_of_row)]
    has_raters = any(_RATER.fullmatch(name_key(name)) for name in others)
    merge = f"--merge-by {shlex.quote(tidy((ids or texts)[0]))}"

    always_differ = (opinions == copies)[is_repeated].mean() >= 0.9
    if findings.one_class and always_differ and not has_raters and (ids or is_repeated.mean() >= 0.12):
        advice = "Texts are repeated with another class each time, as if there were one row for each text and label. "
        if verdict := next((tidy(name) for name in others if _is_verdict(rows[name], text_of_row)), None):
            advice += f"If column {verdict!r} says whether the label applies, first delete the rows where it does not. "
        return f"{advice}To give each text all its labels, add {merge}."

    evenly_rated = 3 <= np.median(copies) <= 20 and (copies == np.median(copies)).mean() >= 0.8
    sometimes_differ = (opinions > 1)[is_repeated].mean() >= 0.1
    if (has_raters or ids or evenly_rated) and is_repeated.mean() >= 0.5 and sometimes_differ:
        labelled_copies = np.bincount(text_of_row[labels.levels > 0], minlength=len(copies))
        needs_majority = reader.kind == "names" and not reader.keys and labelled_copies.mean() >= 1.2
        return (
            "Most texts are repeated, some with other labels, as if there were one row for each text and rater. "
            f"To combine the raters' labels, add {merge}{' --at-least 0.51' if needs_majority else ''}."
        )
    return None


def _rows_with_their_copies(texts: pa.ChunkedArray) -> np.ndarray:
    """About a thousand rows. They are picked by the length of their text, so all copies of a text come together."""
    sizes = np.concatenate([lengths(as_strings(chunk)) for chunk in texts.chunks])
    step = 1 + len(sizes) // _ROWS_COMPARED
    remainders = sizes % step
    picked = np.flatnonzero((remainders == sizes.max() % step) & (sizes > 0))
    if len(picked) < _ROWS_COMPARED // 10 < len(sizes):
        picked = np.flatnonzero((remainders == np.bincount(remainders).argmax()) & (sizes > 0))
    return picked[: 3 * _ROWS_COMPARED]


def _distinct_per_text(text_of_row: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return np.bincount(np.unique(text_of_row.astype(np.int64) << 32 | codes) >> 32)


def _is_verdict(column: pa.ChunkedArray, text_of_row: np.ndarray) -> bool:
    """Whether a column holds yes and no, and both for one text."""
    codes, values = encode(column)
    is_flags = len(values) == 2 and {flag(value) for value in values.to_pylist()} == {True, False}
    return is_flags and _distinct_per_text(text_of_row, codes).max() > 1


def _identifies(column: pa.ChunkedArray, text_of_row: np.ndarray) -> bool:
    """Whether a column has one value for each text, and another for every other text."""
    codes, values = encode(column)
    return len(values) == text_of_row.max() + 1 and _distinct_per_text(text_of_row, codes).max() == 1
