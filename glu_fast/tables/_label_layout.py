"""Deciding, from a sample of rows, how the label columns are to be read."""

from __future__ import annotations

import json
import logging
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from glu_serving.errors import GluError, listing

from ..core.arrow import Column, encode, is_string, plain_flags
from ._cells import flag, is_number, label_name, value_key
from ._label_reader import SEPARATORS, Items, LabelReader, RowError, check_label_count, items_of, split_cells
from .columns import name_key, tidy
from .options import ReadOptions

_POLARITY = re.compile(r"pos|neg|neut?|(posi|nega)ti(ve|f)|ne(u)?tral|mixed|conflict|good|bad|[-+]")


def choose_reader(sample: pa.Table, columns: dict[str, str], options: ReadOptions) -> LabelReader:
    """The one reading that fits the sample. Rows that it does not fit give an error when they are read."""
    absent = frozenset() if options.absent is None else frozenset(map(value_key, options.absent.split(",")))
    listed = _read_label_names(options) if options.label_names else ()
    ids = {str(at): name for at, name in enumerate(listed)}
    spellings = ids | {name_key(name): name for name in listed}
    reader = LabelReader(
        "names",
        columns,
        absent,
        options.with_values,
        listed=listed,
        spellings=spellings,
        partial=options.partial_labels,
    )
    if len(columns) == 1:
        return _for_one_column(sample[next(iter(columns))], reader)
    return _for_columns(sample, reader, options)


def value_counts(column: Column) -> Counter[str]:
    """How often each value occurs, whatever its spelling. An empty cell is ""."""
    if (ones := plain_flags(column)) is not None:
        count = int(np.count_nonzero(ones))
        return +Counter({"0": len(ones) - count, "1": count})
    codes, values = encode(column)
    counts: Counter[str] = Counter()
    for value, count in zip(values.to_pylist(), np.bincount(codes).tolist(), strict=True):
        counts[value_key(value)] += count
    return counts


def mostly_flags(counts: Counter[str], share: float = 0.75) -> bool:
    """Whether these are the values of 0/1 columns, perhaps with a few mistakes."""
    flags = sum(count for value, count in counts.items() if value and flag(value) is not None)
    return flags >= share * (counts.total() - counts[""])


def numbered_stem(column: str) -> str | None:
    """The "label" of "label_2"."""
    match = re.fullmatch(r"(.*?[^\W\d_])[\W_]*\d+", name_key(column))
    return match[1] if match else None


def _for_columns(sample: pa.Table, reader: LabelReader, options: ReadOptions) -> LabelReader:
    names = listing(reader.columns.values(), 4)
    counts: Counter[str] = Counter()
    for column in reader.columns:
        if pa.types.is_nested(sample[column].type):
            raise GluError(f"Column {column!r} holds lists or objects, so it must be the only one in --labels.")
        counts.update(value_counts(sample[column]))
    values = [value for value, _ in counts.most_common() if value]
    fractions = all(map(is_number, values)) and any(re.search("[.,]", value) for value in values)
    if not (mostly_flags(counts) or fractions) and _are_slots(sample, reader, values):
        entries = [items_of(sample[column]) for column in reader.columns]
        return _with_spellings(replace(reader, kind="slots", with_values=False), entries)
    if reader.listed:
        if len(reader.listed) != len(reader.columns):
            raise GluError(f"--label-names has {len(reader.listed)} names for {len(reader.columns)} label columns.")
        if set(map(name_key, reader.listed)) != set(map(name_key, reader.columns)):
            reader = replace(reader, columns=dict(zip(reader.columns, reader.listed, strict=True)))
        reader = replace(reader, listed=())
    found = listing([f"{listing([value])} ({counts[value]:,})" for value in values], 6)
    if reader.absent and not any(counts[value] for value in reader.absent | {""}) and len(sample) > 20:
        raise GluError(f"--absent {options.absent} occurs in none of the columns {names}. They hold {found}.")
    if reader.absent and all(flag(value) is False for value in reader.absent):
        reader = replace(reader, absent=reader.absent | {"0", "false"}) if "0" in reader.absent else reader
    if reader.absent or reader.with_values:
        return replace(reader, kind="aspects")
    if mostly_flags(counts) or all(map(is_number, values)):
        return replace(reader, kind="flags")
    commonest = '""' if counts[""] > counts.total() / 10 else values[0]
    raise GluError(
        f"The columns {names} look like one aspect each; they hold {found}. "
        f"Say which value means not mentioned, as in --absent {listing([commonest])}."
    )


def _are_slots(sample: pa.Table, reader: LabelReader, values: list[str]) -> bool:
    """Slots hold a name once a row. Aspects share a few polarities, which a row therefore repeats."""
    named = [value for value in values if value not in reader.absent]
    if reader.with_values or all(_POLARITY.fullmatch(value) for value in named):
        return False
    position = {value: at for at, value in enumerate(named)}
    entries = [items_of(sample[column].slice(0, 20_000)) for column in reader.columns]
    lookups = [np.array([position.get(value_key(value), -1) for value in items.values], int) for items in entries]
    grid = np.column_stack([lookup[items.codes] for lookup, items in zip(lookups, entries, strict=True)])
    ordered = np.sort(grid, axis=1)
    repeats = ((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)).any(axis=1).sum()
    several = ((grid >= 0).sum(axis=1) > 1).sum()
    stems = set(map(numbered_stem, reader.columns))
    if len(stems) == 1 and None not in stems:
        return bool(repeats <= 0.3 * several or len(named) > 12)
    gaps = ((grid[:, 1:] >= 0) & (grid[:, :-1] < 0)).any(axis=1).mean()  # slots fill from the left
    if reader.absent and gaps > 0.05:
        return False
    return bool(repeats <= 0.05 * several and (gaps <= 0.05 or len(named) >= max(4, len(reader.columns))))


def _for_one_column(column: Column, reader: LabelReader) -> LabelReader:
    try:
        if is_string(column.type):
            reader = replace(reader, separators=_separators(column, reader.listed))
        cell_of_row, entries = split_cells(column, reader.separators, reader.listed)
    except RowError:
        return reader  # reading the rows raises it again, with the file and the row
    if reader.with_values and all(items.key is None for items in entries):
        raise GluError("--with-values needs one column an aspect. Name those columns with --labels.")
    if width := _vector_width(entries):
        if reader.listed and len(reader.listed) != width:
            raise GluError(f"--label-names has {len(reader.listed)} names, but a row has {width} 0/1 values.")
        return replace(reader, kind="vector", width=width)
    return _with_spellings(reader, entries, np.bincount(cell_of_row))


def _separators(column: Column, listed: tuple[str, ...]) -> str:
    """The first of | ; , that occurs. A later one, or a space, also separates where it stands between known names."""

    def values(separators: str) -> list[str]:
        return split_cells(cells, separators, listed)[1][-1].values  # those of the cells that are not lists

    cells = encode(column)[1]
    unsplit = values("")
    text = "".join(unsplit)
    separators = next((mark for mark in SEPARATORS if mark in text), "")
    found = set(map(name_key, (values(separators) if separators else unsplit)[:50_000])) - {""}
    known = found | set(map(name_key, listed))
    for mark in SEPARATORS + " " * (not separators):
        pieces = [[piece.strip() for piece in name.split(mark)] for name in found if mark in name]
        joined = sum(all(p in known or p.isdigit() or p.startswith("__label__") for p in piece) for piece in pieces)
        recurring = len(pieces) > max(20, 1.5 * len({word for piece in pieces for word in piece}))
        if joined > (len(pieces) / 2 if mark == " " else 0) or (recurring and mark == " "):
            separators += mark
    return separators or SEPARATORS


def _vector_width(entries: list[Items]) -> int:
    """The length of the lists if they are all equally long and hold 0 and 1, as [0, 1, 0, 0] does; otherwise 0."""
    sizes, counts = set(), Counter[str]()
    for items in entries:
        if items.key is not None or len(items.values) > 50:
            return 0
        keys = [value_key(value) for value in items.values]
        sizes |= set(np.bincount(items.owners[np.array(list(map(bool, keys)), bool)[items.codes]]).tolist()) - {0}
        for key, count in zip(keys, np.bincount(items.codes).tolist(), strict=True):
            counts[key] += count
    binary = sum(counts[key] for key in ("0", "1", "true", "false")) > 0.9 * (counts.total() - counts[""])
    return max(sizes) if binary and sizes and (min(sizes) > 1 or max(sizes) > 2) else 0


def _with_spellings(reader: LabelReader, entries: list[Items], weights: np.ndarray | None = None) -> LabelReader:
    """Names that differ only in case or Unicode form are one label, in its commonest spelling."""
    if reader.listed:
        return reader
    counts: Counter[str] = Counter()
    for items in entries:
        if items.key is not None:
            counts[label_name(items.key)] += len(items.owners)
            continue
        check_label_count(len(items.values) // 4)
        totals = np.bincount(items.codes, None if weights is None else weights[items.owners])
        for value, total in zip(items.values, totals.tolist(), strict=True):
            counts[label_name(value)] += int(total)
    spellings: dict[str, str] = {}
    merged = []
    for name in sorted(counts, key=lambda name: (-counts[name], name)):
        if (usual := spellings.setdefault(name_key(name), name)) != name:
            merged.append(f"{name!r} as {usual!r}")
    if merged:
        logging.getLogger(__name__).warning("Reading %s: they differ only in case or form.", listing(merged, 5))
    return replace(reader, spellings=spellings)


def _read_label_names(options: ReadOptions) -> tuple[str, ...]:
    """One name a line, or a JSON list. The first name has the id 0."""
    path = Path(options.label_names or "")
    try:
        text = path.read_text("utf-8-sig" if options.is_utf8 else options.encoding)
        lines = json.loads(text) if path.suffix.lower() == ".json" else text.splitlines()
    except OSError as error:
        raise GluError(f"--label-names {path}: {error.strerror}.") from None
    except UnicodeError:
        raise GluError(f"--label-names {path} is not {options.encoding} text. Give its --encoding.") from None
    except ValueError:
        lines = None
    if not isinstance(lines, list) or not (names := [name for line in lines if (name := tidy(str(line)))]):
        raise GluError(f"--label-names {path} must hold one name a line, or a JSON list of names.")
    if repeated := [key for key, count in Counter(map(name_key, names)).items() if count > 1]:
        raise GluError(f"--label-names {path} has {listing(repeated)} more than once.")
    check_label_count(len(names))
    return tuple(names)
