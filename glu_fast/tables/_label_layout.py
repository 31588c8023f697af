"""Deciding, from a sample of rows, how the label columns are to be read."""

import logging
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glu_serving.errors import GluError, listing

from ..core.arrow import Column, encode, is_string, plain_flags
from ..core.written_lists import COLLECTION
from ._cells import POLARITY, flag, is_number, is_share, label_name, number, value_key
from ._entries import PUNCTUATION, Cells, Items, RowError, Separators, items_of, split_cells, split_distinct
from ._label_names import read_label_names
from ._label_reader import LabelReader, check_label_count
from ._renaming import Renaming
from ._separators import find_separators
from .columns import name_key
from .exports.hugging_face import all_class_names, class_names, is_no_and_yes, with_class_names
from .options import ReadOptions

_MOST_CLASSES_WITH_DECIMALS = 30  # ratings in halves are classes; more values are measurements


class Findings(NamedTuple):
    """A reading of the label columns, with what the sample showed on the way."""

    reader: LabelReader
    values: Counter[str]  # of several columns: their cells; of one: the names in its cells that are not lists
    one_class: bool = False  # each row that has a label has one bare name
    blank_rows: int = 0  # counted only under `one_class`


def choose_reader(sample: pa.Table, columns: dict[str, str], options: ReadOptions) -> Findings:
    """The one reading that fits the sample. Rows that it does not fit give an error when they are read."""
    first = next(iter(columns))
    ids = read_label_names(options) if options.label_names else {}
    unjudged = {"-1"} if options.partial_labels else set()
    if not ids and len(columns) == 1 and (ids := class_names(sample.schema, first)):
        unjudged |= {"-1"} & set(value_counts(sample[first]) if pa.types.is_integer(sample[first].type) else ())
    listed = tuple(ids.values())
    reader = LabelReader(
        "names",
        columns,
        absent=frozenset() if options.absent is None else frozenset(map(value_key, options.absent.split(","))),
        with_values=options.with_values,
        separators=Separators(whole_cells=listed, whole_names=tuple(options.mapping())),
        listed=listed,
        spellings=ids | {name_key(name): name for name in listed},
        at_least=options.at_least,
        unjudged=frozenset(unjudged),
        renaming=Renaming.of(options),
    )
    if len(columns) == 1 and not _is_aspect(sample[first], reader):
        return _for_one_column(sample, reader, options)
    value_names = {name: names for name, names in aspect_names(sample.schema, options).items() if name in columns}
    reader = replace(reader, value_names=value_names)
    if value_names and not options.label_names:
        reader = replace(reader, listed=())
    return _for_columns(with_class_names(sample, value_names), reader, options)


def aspect_names(schema: pa.Schema, options: ReadOptions) -> dict[str, dict[str, str]]:
    """The name of each id, for the Hugging Face columns whose ids are not 0 for no and 1 for yes."""
    if options.at_least is not None or any(map(is_number, (options.absent or "").split(","))):
        return {}  # the options speak of the ids themselves
    return {
        column: names
        for column, names in all_class_names(schema).items()
        if not is_no_and_yes(names) and not pa.types.is_nested(schema.field(column).type)
    }


def _is_aspect(column: Column, reader: LabelReader) -> bool:
    """Whether --with-values applies to a lone column: each cell is one value, not a list or an object."""
    if not reader.with_values or pa.types.is_nested(column.type):
        return False
    values = [value for value in value_counts(column) if value not in reader.renaming.rules]
    return not any(re.match(COLLECTION, value) or set(value) & set(PUNCTUATION) for value in values)


def value_counts(column: Column) -> Counter[str]:
    """How often each value occurs, whatever its spelling. An empty cell is ""."""
    if (ones := plain_flags(column)) is not None:
        count = int(np.count_nonzero(ones))
        return +Counter({"0": len(ones) - count, "1": count})
    if column.type not in (pa.string(), pa.large_string()):
        return _item_counts([items_of(column)])
    counts: Counter[str] = Counter()
    for entry in pc.value_counts(column).to_pylist():
        counts[value_key(entry["values"] or "")] += entry["counts"]
    return counts


def _item_counts(entries: list[Items]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for items in entries:
        for value, count in zip(items.values, np.bincount(items.codes).tolist(), strict=True):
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


def _for_flags(reader: LabelReader, values: Collection[str]) -> LabelReader:
    """Settle what -1 and an empty cell mean among these values of 0/1 cells."""
    if reader.unjudged:
        is_aspect = bool(reader.absent or reader.with_values)
        spells_no = "" not in reader.absent if is_aspect else any(value and flag(value) is False for value in values)
        return replace(reader, unjudged=reader.unjudged | {""}) if spells_no else reader
    on_a_scale = reader.at_least is not None and any(value[:1] == "-" and value != "-1" for value in values)
    return replace(reader, minus_one_is_no=on_a_scale or {number(value) for value in values} == {1, -1})


def _for_columns(sample: pa.Table, reader: LabelReader, options: ReadOptions) -> Findings:
    names = listing(reader.columns.values(), 4)
    counts: Counter[str] = Counter()
    for column in reader.columns:
        if pa.types.is_nested(sample[column].type):
            raise GluError(f"Column {column!r} holds lists or objects, so it must be the only one in --labels.")
        counts.update(value_counts(sample[column]))
    values = [value for value, _ in counts.most_common() if value]
    numeric = all(map(is_number, values))
    measured = numeric and (reader.at_least is not None or any(re.search("[.,%]", value) for value in values))
    signs = set(values) <= {"-1", "0", "1"}
    if not (mostly_flags(counts) or measured or signs) and _are_slots(sample, reader, values, options.settled):
        entries = [items_of(sample[column]) for column in reader.columns]
        return Findings(_with_spellings(replace(reader, kind="slots", with_values=False), entries), counts)
    if reader.listed:
        if len(reader.listed) != len(reader.columns):
            raise GluError(f"--label-names has {len(reader.listed)} names for {len(reader.columns)} label columns.")
        if set(map(name_key, reader.listed)) != set(map(name_key, reader.columns)):
            reader = replace(reader, columns=dict(zip(reader.columns, reader.listed, strict=True)))
        reader = replace(reader, listed=())
    found = listing([f"{listing([value])} ({counts[value]:,})" for value in values], 6)
    if reader.absent and all(map(reader.mentions, counts)) and len(sample) > 20:
        raise GluError(f"--absent {options.absent} occurs in none of the columns {names}. They hold {found}.")
    if "0" in reader.absent and all(flag(value) is False for value in reader.absent):
        reader = replace(reader, absent=reader.absent | {"false"})
    if reader.absent or reader.with_values:
        return Findings(_for_flags(replace(reader, kind="aspects"), counts), counts)
    mapped = all(flag(new) is not None for value in values for new in reader.renaming.targets(value))
    if mostly_flags(counts) or numeric or mapped:
        return Findings(_for_flags(replace(reader, kind="flags"), counts), counts)
    commonest = '""' if counts[""] > counts.total() / 10 else values[0]
    raise GluError(
        f"The columns {names} look like one aspect each; they hold {found}. "
        f"Say which value means not mentioned, as in --absent {listing([commonest])}."
    )


def _are_slots(sample: pa.Table, reader: LabelReader, values: list[str], settled: str | None) -> bool:
    """Slots hold a name once a row. Aspects share a few polarities, which a row therefore repeats."""
    named = [value for value in values if value not in reader.absent]
    if settled in ("slots", "aspects"):
        return settled == "slots"
    if reader.with_values or all(POLARITY.fullmatch(word) for value in named for word in reader.mentions(value)):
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


def _for_one_column(sample: pa.Table, reader: LabelReader, options: ReadOptions) -> Findings:
    name = next(iter(reader.columns))
    column = sample[name]
    cell_of_row, distinct = (None, None) if pa.types.is_nested(column.type) else encode(column)
    numbers = [] if distinct is None else _only_numbers(distinct)
    try:
        if numbers and _is_cut(numbers, reader, options):
            reader = replace(reader, cuts_classes=True, separators=Separators((), detected=False))
            reader = replace(reader, minus_one_is_no=_for_flags(reader, numbers).minus_one_is_no)
            return Findings(reader, Counter(), one_class=True)
        if options.separator is not None:
            marks = (options.separator,) if options.separator else ()
            reader = replace(reader, separators=replace(reader.separators, marks=marks, detected=False))
        elif is_string(column.type):
            reader = replace(reader, separators=find_separators(distinct, reader.separators, not options.settled))
        if cell_of_row is None:
            cells = split_cells(column, reader.separators)
        else:
            cells = split_distinct(cell_of_row, distinct, reader.separators)
    except RowError:
        return Findings(reader, Counter())  # reading the rows raises it again, with the file and the row
    keyed = [items for items in cells.entries if items.key is not None]
    if reader.with_values and not keyed:
        raise GluError("--with-values needs one column an aspect. Name those columns with --labels.")
    width = _vector_width(cells.entries, reader.at_least is not None and options.merge_by is None)
    expects_ids = options.settled == "names" or bool(class_names(sample.schema, name))
    if width and (not expects_ids or _repeat_a_value(cells.entries)):
        if reader.listed and len(reader.listed) != width:
            raise GluError(f"--label-names has {len(reader.listed)} names, but a row has {width} 0/1 values.")
        counts = _item_counts(cells.entries)
        del counts[""]
        return Findings(_for_flags(replace(reader, kind="vector", width=width), counts), Counter())
    if reader.at_least is not None and not keyed and options.merge_by is None and not options.settled:
        raise GluError(f"--at-least cuts numbers, but column {name!r} holds names or ids.")
    weights = np.bincount(cells.cell_of_row)
    reader = _with_spellings(reader, cells.entries, weights)
    if keyed:
        keys = (reader.spellings.get(name_key(label_name(items.key or "")), "") for items in keyed)
        values = {value_key(value) for items in keyed for value in items.values}
        reader = _for_flags(replace(reader, keys=tuple(dict.fromkeys(filter(None, keys)))), values)
    return _plain_findings(reader, cells, weights)


def _only_numbers(distinct: pa.Array) -> list[str]:
    """The values of a column if each is one number; otherwise none."""
    for cells in (distinct[:20], distinct):
        values = list(filter(None, map(value_key, cells.to_pylist())))
        if not all(map(is_number, values)):
            return []
    return values


def _is_cut(numbers: list[str], reader: LabelReader, options: ReadOptions) -> bool:
    """Whether --at-least makes two classes of a column of numbers. Measurements cannot be read without it."""
    amounts = {number(value) or 0 for value in numbers}
    may_be_ids = any("," in value for value in numbers)  # 0,5 is a half or two ids
    shares = all(-1 <= amount <= 1 for amount in amounts) and not amounts <= {-1, 0, 1, 0.1 if may_be_ids else 0}
    decimals = not may_be_ids and any(amount % 1 for amount in amounts)
    if reader.at_least is not None:
        return options.merge_by is None or shares or decimals or amounts <= {-1, 0, 1, reader.at_least}
    is_asked_for = options.as_written or reader.listed or options.separator is not None or reader.renaming.rules
    if not is_asked_for and (shares or (decimals and len(amounts) > _MOST_CLASSES_WITH_DECIMALS)):
        example = next(value for value in numbers if (number(value) or 0) % 1)
        advice = "add --at-least 0.5" if shares else "give the lowest number of the upper class with --at-least"
        raise GluError(
            f"Column {next(iter(reader.columns))!r} holds fractions such as {example}, not classes. "
            f"To make two classes of them, {advice}. To keep each as a class, add --as-written."
        )
    return False


def _plain_findings(reader: LabelReader, cells: Cells, weights: np.ndarray) -> Findings:
    plain = cells.plain
    values = Counter(map(label_name, plain.values))
    if any(len(items.owners) for items in cells.written):
        return Findings(reader, values)
    levels = np.bincount(plain.owners[plain.where(label_name)], minlength=cells.size)
    one_class = bool(len(plain.owners)) and levels.max() == 1
    blank_rows = int(weights[levels == 0].sum()) if one_class else 0
    return Findings(reader, values, bool(one_class), blank_rows)


def _vector_width(entries: list[Items], any_numbers: bool) -> int:
    """The length of the lists if each position stands for a label, as in [0, 1, 0] or [0.9, 0.1]; otherwise 0."""
    for items in entries:
        filled = list(filter(value_key, items.values[:50]))
        words = sum(flag(value) is None and not is_number(value) for value in filled)
        if items.key is not None or words > 10 or 0 < words == len(filled):
            return 0
    counts = _item_counts(entries)
    del counts[""]
    sizes = {size for items in entries for size in np.bincount(items.owners[items.where(value_key)]).tolist()} - {0}
    if not sizes or (min(sizes) == 1 and max(sizes) <= 2):
        return 0
    binary = sum(counts[key] for key in ("0", "1", "-1", "true", "false")) > 0.9 * counts.total()
    soft = all(map(is_number, counts)) and (any_numbers or any(map(is_share, counts)))
    return max(sizes) if binary or soft else 0


def _repeat_a_value(entries: list[Items]) -> bool:
    """Whether a list holds a value twice, as vectors do and lists of ids do not."""
    for items in entries:
        keys = (items.owners.astype(np.int64) << 32 | items.codes)[items.where(value_key)]
        if len(np.unique(keys)) < len(keys):
            return True
    return False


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
