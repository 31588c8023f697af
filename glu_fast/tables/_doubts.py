"""Refusing a reading that is possible but that no one would intend. Each message names the flag that mends it."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from difflib import get_close_matches

import numpy as np
import pyarrow as pa

from glu_serving.errors import GluError, listing

from ..core.arrow import as_strings, encode, lengths, take
from ..core.identity import whole_texts
from ._cells import flag, is_number, value_key
from ._entries import RowError
from ._label_layout import POLARITY, Findings
from ._separators import joined_names
from .columns import name_key, tidy
from .options import ReadOptions

_FEWEST_ROWS = 10  # fewer show no pattern
_MOST_TALLY_ROWS = 12
_ROWS_COMPARED = 1_000
_NOTHING = re.compile(r"[-–—?./_]+|#?n[/.]?a\.?|none|null|nan|nil|not mentioned|unknown")
_RATER = re.compile(r"(.*[\W_])?(rater|annotator|worker|coder|judge|labell?er)([\W_].*|id)?")
_ID = re.compile(r"(.*[\W_])?(id|idx|key)")
_AS_WRITTEN = "If the data is right as it stands, add --as-written."


def raise_doubts(sample: pa.Table, texts: list[str], findings: Findings, options: ReadOptions) -> None:
    """Doubts that rest on counts are not raised again for a part of data that has passed them."""
    reader = findings.reader
    if reader.kind == "names":
        _doubt_brackets(findings)
    if len(sample) >= _FEWEST_ROWS and reader.kind in ("flags", "aspects"):
        _doubt_tallies(sample, findings)
    if reader.kind == "aspects":
        _doubt_strays(findings, options, counted=len(sample) >= _FEWEST_ROWS and not options.settled)
    if options.settled:
        return
    if reader.kind == "names" and options.separator is None:
        _doubt_joined_names(findings)
    if len(sample) >= _FEWEST_ROWS and options.merge_by is None:
        _doubt_repeated_texts(sample, texts, findings)
    if len(sample) >= _FEWEST_ROWS and options.absent is None and not options.skip_unlabelled:
        _doubt_blanks(findings, len(sample))


def _column(findings: Findings) -> str:
    return repr(tidy(next(iter(findings.reader.columns))))


def _doubt_brackets(findings: Findings) -> None:
    opening = [name for name in findings.values if sum(map(name.count, "([{")) > sum(map(name.count, ")]}"))]
    closing = [name for name in findings.values if sum(map(name.count, "([{")) < sum(map(name.count, ")]}"))]
    if closing and any(re.search(r"[(\[{][\w\"']", name) for name in opening):  # unlike :( and :)
        raise GluError(
            f"Column {_column(findings)} would give labels with half a pair of brackets: "
            f"{listing(opening[:2] + closing[:2])}. "
            'If a cell is one name, add --separator ""; if it is a list, write it as ["a", "b"]. ' + _AS_WRITTEN
        )


def _doubt_joined_names(findings: Findings) -> None:
    reader = findings.reader
    names = [name for name in findings.values if value_key(name) not in reader.renaming.rules and not reader.listed]
    known = set(map(name_key, findings.values))
    for mark in sorted(character for character in set("".join(names)) if not character.isalnum() and character != " "):
        holding, joined = joined_names(mark, names, known)
        if len(joined) >= max(2, 2 / 3 * len(holding)):
            rule = shlex.quote(f"{joined[0]}={joined[0].replace(mark, ',')}")
            split = f"add --separator {shlex.quote(mark)}" if findings.one_class else f"add --map {rule} and so on"
            raise GluError(
                f"Column {_column(findings)} holds {listing(joined, 3)}, which look like other labels joined by "
                f"{mark!r}. To separate them, {split}. {_AS_WRITTEN}"
            )


def _doubt_blanks(findings: Findings, n_rows: int) -> None:
    if 0 < findings.blank_rows <= n_rows / 10 and len(findings.values.keys() - {""}) > 1:
        raise GluError(
            f"Column {_column(findings)} holds one class a row, but {findings.blank_rows:,} of its cells are empty, "
            "which would make the task multilabel. To leave those rows out, add --skip-unlabelled. "
            'If an empty cell means that no label applies, add --absent "".'
        )


def _doubt_tallies(sample: pa.Table, findings: Findings) -> None:
    """Last rows of numbers, in columns that hold no such numbers elsewhere."""

    def is_tally(value: str) -> bool:
        return is_number(value) and flag(value) is None and value != "-1"

    tail = sample.slice(max(0, len(sample) - _MOST_TALLY_ROWS))
    columns = [map(value_key, as_strings(tail[column]).to_pylist()) for column in findings.reader.columns]
    rows = cells = 0
    for row in reversed(list(zip(*columns, strict=True))):
        filled = list(filter(None, row))
        if len(filled) < 2 or not all(map(is_number, filled)) or not any(map(is_tally, filled)):
            break
        rows, cells = rows + 1, cells + sum(map(is_tally, filled))
    elsewhere = sum(count for value, count in findings.values.items() if is_tally(value)) - cells if rows else 0
    if 0 < rows < len(sample) / 2 and cells > rows and not elsewhere:
        raise GluError(
            f"The last {rows} row(s) hold tallies or totals in the label columns, not data. Delete them. {_AS_WRITTEN}"
        )


def _doubt_strays(findings: Findings, options: ReadOptions, counted: bool) -> None:
    """Values of aspect columns that would count as mentions, but are misspelled or mean "not mentioned"."""
    reader = findings.reader
    counts = Counter({value: count for value, count in findings.values.items() if reader.mentions(value)})
    unmapped = [value for value in counts if value not in reader.renaming.rules and not is_number(value)]
    usual = [value for value, count in counts.items() if count > 1]
    absent_words = [word for word in reader.absent if len(word) > 2]

    def means_absent(value: str) -> bool:
        if _NOTHING.fullmatch(value):
            return not (value == "-" and "+" in counts)
        alike = get_close_matches(value, absent_words, cutoff=0.75)
        return any(value.startswith(word) or (word in alike and not word.endswith(value)) for word in absent_words)

    def is_deliberate(value: str) -> bool:
        pieces = re.split(r"[\W_]+", value)
        return all(piece in usual or piece in reader.absent or POLARITY.fullmatch(piece) for piece in pieces)

    if len(usual) > 12 or len(unmapped) > 200:  # free text
        return
    absences = [value for value in unmapped if reader.absent and means_absent(value) and not _is_compound(value, usual)]
    singles = [value for value in unmapped if counts[value] == 1 and value not in absences and not is_deliberate(value)]
    if not counted or len(singles) > counts.total() / 5:
        singles = []
    if not absences and not singles:
        return
    flags = ["--absent", ",".join([options.absent or "", *absences])] if absences else []
    for value in singles[:6]:
        flags += ["--map", f"{value}={next(iter(get_close_matches(value, usual)), 'VALUE')}"]
    strays = listing([f"{value!r} ({counts[value]:,})" for value in absences + singles])
    raise GluError(
        f"The aspect columns hold stray values, which would count as mentions: {strays}. "
        f"Correct them, or say what they mean, as in {shlex.join(flags)}. {_AS_WRITTEN}"
    )


def _is_compound(value: str, usual: list[str]) -> bool:
    """As neut_pos is."""
    pieces = re.split(r"[\W_]+", value)
    return len(pieces) > 1 and any(piece in usual for piece in pieces)


def _doubt_repeated_texts(sample: pa.Table, texts: list[str], findings: Findings) -> None:
    """One row for each text and label, or for each text and rater."""
    sizes = np.concatenate([lengths(as_strings(chunk)) for chunk in sample[texts[0]].chunks])
    step = 1 + len(sizes) // _ROWS_COMPARED
    picked = np.flatnonzero((sizes % step == sizes.max() % step) & (sizes > 0))  # by length, so with all their copies
    if len(picked) < _ROWS_COMPARED // 10 < len(sizes):
        picked = np.flatnonzero((sizes % step == np.bincount(sizes % step).argmax()) & (sizes > 0))
    picked = picked[: 3 * _ROWS_COMPARED]
    text_of_row = encode(whole_texts(*map(as_strings, take(sample.select(texts), picked).columns)))[0]
    copies = np.bincount(text_of_row)
    repeated = copies > 1
    if repeated.sum() < max(4, 0.02 * len(copies)):
        return
    rows = take(sample, picked)
    try:
        labels = findings.reader.read(rows)
    except RowError:
        return
    label_sets: dict[tuple[str, ...], int] = {}
    set_of_row = [label_sets.setdefault(labels.names_of(row), len(label_sets)) for row in range(len(labels))]
    opinions = _distinct_per_text(text_of_row, np.array(set_of_row))
    others = [name for name in rows.column_names if name not in (*texts, *findings.reader.columns)]
    ids = [name for name in others if _ID.fullmatch(name_key(name)) and _identifies(rows[name], text_of_row)]
    merge = f"--merge-by {shlex.quote(tidy((ids or texts)[0]))}"
    always_differ = (opinions == copies)[repeated].mean() >= 0.9
    has_raters = any(_RATER.fullmatch(name_key(name)) for name in others)
    evenly_rated = 3 <= np.median(copies) <= 20 and (copies == np.median(copies)).mean() >= 0.8
    if findings.one_class and always_differ and not has_raters and (ids or repeated.mean() >= 0.12):
        raise GluError(
            "Texts are repeated with another class each time, as if there were one row for each text and label. "
            f"To give each text all its labels, add {merge}. {_AS_WRITTEN}"
        )
    if (has_raters or ids or evenly_rated) and repeated.mean() >= 0.5 and (opinions > 1)[repeated].mean() >= 0.1:
        by_names = findings.reader.kind == "names" and not findings.reader.keys
        raise GluError(
            "Most texts are repeated, some with other labels, as if there were one row for each text and rater. "
            f"To take each text's majority, add {merge}{' --at-least 0.51' if by_names else ''}. {_AS_WRITTEN}"
        )


def _distinct_per_text(text_of_row: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return np.bincount(np.unique(text_of_row.astype(np.int64) << 32 | codes) >> 32)


def _identifies(column: pa.ChunkedArray, text_of_row: np.ndarray) -> bool:
    """Whether a column has one value for each text, and another for every other text."""
    codes, values = encode(column)
    return len(values) == text_of_row.max() + 1 and _distinct_per_text(text_of_row, codes).max() == 1
