"""Opening a data set: dividing its files into parts, and taking a sample of its rows."""

import logging
import math
import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from glu_serving.errors import GluError, listing

from .._support.output import PathLike
from .._support.threads import thread_map
from ..core.arrow import concat, take
from . import _scan
from ._dataset import Dataset
from ._part import FilePart, Reading, naming
from ._sources import find_files
from .columns import SOURCE_LINE, TEXT_NAMES, name_key
from .exports.hugging_face import class_names
from .files import File
from .formats import module_of
from .nested import root_of, with_fields
from .options import ReadOptions

_SAMPLED_PARTS = 4  # of an input that is not held
_ROWS_FROM_EACH_FILE = 2_000
_BINARY = ("parquet", "xlsx", "arrow")


@dataclass(frozen=True, eq=False)
class Opened:
    """The parts of a data set, before it is known which columns hold what."""

    parts: list[FilePart]
    sample: pa.Table
    is_whole: bool  # whether the sample is all the rows
    options: ReadOptions
    files: list[Path | str]
    inputs: list[PathLike]
    is_settled: bool = False  # the rows of a `Dataset`, which need no merging again
    nested: tuple[str, ...] = ()  # the paths of fields that the parts take out of their columns
    added: tuple[str, ...] = ()  # the columns that the files do not have
    skipped: dict[str, int] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.parts[0].name

    def whole(self) -> Opened:
        """With all its rows held."""
        return replace(self, sample=_sample(self.parts, self.options, hold=True), is_whole=True)

    def with_fields(self, paths: Sequence[str]) -> Opened:
        """With a column for each of these dotted paths."""
        paths = [path for path in dict.fromkeys(paths) if root_of(path, self.sample.column_names)]
        sample = with_fields(self.sample, paths)
        for path in paths:
            if sample[path].null_count == len(sample):
                root = root_of(path, self.sample.column_names)
                raise GluError(f"There is no field {path!r}. Column {root!r} holds {str(sample[root].type)[:200]}.")
        return replace(self, sample=sample, nested=(*self.nested, *paths), added=(*self.added, *paths))

    def with_lines(self) -> pa.Table:
        """All the rows, and the lines that they were read from if they all have one."""
        tables = [table for part in self.parts for table in part.tables()]
        if any(SOURCE_LINE not in table.column_names for table in tables) or self.parts[0].file.partitions:
            return self.sample
        lines = [chunk for table in tables for chunk in table[SOURCE_LINE].chunks]
        return self.sample.append_column(SOURCE_LINE, pa.chunked_array(lines))

    def replaced(self, table: pa.Table) -> Opened:
        """With these rows in place of the files', to be written as the files were."""
        first = self.parts[0]
        file = File(first.name, "", table.nbytes, table=table)
        part = FilePart(file, self.options, table.nbytes, layout=first.describe())
        sample = table.select([name for name in table.column_names if name != SOURCE_LINE])
        part.reading = Reading(tuple(sample.column_names), part.name)
        return replace(self, parts=[part], sample=sample, is_whole=True, nested=())


def open_data(source: Any, options: ReadOptions | None, hold: bool = False, texts_only: bool = False) -> Opened:
    """Small data is held, and so is any with `hold`. A `Dataset` keeps its own options unless others are given."""
    if isinstance(source, Dataset):
        is_own = options in (None, ReadOptions(), source.options)
        opened = open_data(source.table, source.options if is_own else options, hold)
        opened.parts[0].layout = source.layout
        return replace(opened, files=source.files, inputs=source.inputs, is_settled=is_own, skipped=source.skipped)
    options = options or ReadOptions()
    found = find_files(source, options)
    files = _without_empty(found.files)
    is_small = files[0].table is not None or sum(map(_unpacked_size, files)) <= _scan.HELD_BYTES
    part_bytes = _scan.HELD_PART_BYTES if hold or is_small else _scan.PART_BYTES
    names_table = options.format or options.text or options.text_pair or options.labels
    are_lines = texts_only and not names_table and all(_is_plain_text(file, options) for file in files)
    part_options = replace(options, format="fasttext") if are_lines else options  # which needs no labels
    parts = list(chain.from_iterable(thread_map(lambda file: _divide(file, part_options, part_bytes), files)))
    hold = hold or (is_small and _held_within_bounds(parts))
    paths = list(dict.fromkeys(file.path if file.filesystem else Path(file.path) for file in files if file.path))
    sample = _sample(parts, options, hold)
    return Opened(
        parts, sample, hold, options, paths, [*paths, *found.searched], added=("labels",) if are_lines else ()
    )


def _is_plain_text(file: File, options: ReadOptions) -> bool:
    """Whether this is a .txt file with one text a line. A table starts with a header of short names."""
    if file.format != "txt":
        return False
    with naming(file, options):
        head = file.head(options).decode("utf-8-sig", "ignore")
    if "__label__" in head:
        return False
    first_line = head.lstrip().partition("\n")[0].strip()
    names = re.split("[,;|\t]", first_line.replace('"', ""))
    is_header = len(names) > 1 and all(
        re.fullmatch(r"[\w.-]*( [\w.-]+)?", name, re.ASCII) and name[:1] != " " for name in names
    )
    return not is_header and not TEXT_NAMES & set(map(name_key, names))


def _held_within_bounds(parts: list[FilePart]) -> bool:
    """Hold the packed parts, unless they unpack to far more than their size suggested."""
    packed = [part for part in parts if part.file.is_packed]
    total = sum(part.size for part in packed)
    fits = list(thread_map(lambda part: part.hold(2 * _scan.HELD_BYTES * part.size // max(1, total)), packed))
    for part, fitted in zip(packed, fits, strict=True):
        if not fitted:
            part.size = 4 * max(_scan.HELD_BYTES, _scan.PART_BYTES)  # so that it is read batch by batch
    return all(fits)


def _sample(parts: list[FilePart], options: ReadOptions, hold: bool) -> pa.Table:
    """Rows from all over the data, or all of them. The parts then know the data set's columns."""
    sampled = parts if hold else parts[:: math.ceil(len(parts) / _SAMPLED_PARTS)]
    each_file = options.partial_labels and not hold  # any file may bring a label
    if each_file:
        by_file = groupby(parts, key=lambda part: (part.file.path, part.file.member))
        sampled = [next(own_parts) for _, own_parts in by_file]
    for part in parts:
        part.reading = None

    def head(part: FilePart) -> list[pa.Table]:
        if hold or part.describe().format in ("xlsx", "json"):  # those two are parsed whole in any case
            part.hold()
            return list(part.tables())
        with closing(part.tables()) as tables:  # type: ignore[type-var]
            first = list(islice(tables, 1))
        if not each_file:
            return first
        return [take(table, np.arange(min(len(table), _ROWS_FROM_EACH_FILE))) for table in first]

    heads = [(part, table) for part, tables in zip(sampled, thread_map(head, sampled), strict=True) for table in tables]
    if not heads:
        raise GluError(f"{parts[0].name} has no rows.")
    first_part, first_table = heads[0]
    columns: dict[str, str] = {}
    for part, table in heads:
        is_json = SOURCE_LINE in first_table.column_names and SOURCE_LINE in table.column_names
        if table is first_table or is_json or options.partial_labels:  # JSON records need not have the same keys
            columns |= {name_key(name): name for name in table.column_names if name_key(name) not in columns}
        _check_same_classes(table.schema, first_table.schema, part.name, first_part.name)
    columns.pop(SOURCE_LINE, None)
    reading = Reading(tuple(columns.values()), first_part.name)
    for part in parts:
        part.reading = reading
    return concat([part.conform(table).select(reading.columns) for part, table in heads])


def _check_same_classes(schema: pa.Schema, first: pa.Schema, name: str, first_name: str) -> None:
    for column in schema.names if schema.metadata != first.metadata else ():
        own, usual = class_names(schema, column), class_names(first, column)
        if own and usual and own != usual:
            raise GluError(f"{name} numbers the classes of {column!r} otherwise than {first_name}. Read one at a time.")


def _without_empty(files: list[File]) -> list[File]:
    """Spark and others leave an empty text file for a shard with no rows. An empty binary file is a damaged one."""
    empty = {file.name for file in files if file.is_empty and file.format not in _BINARY}
    if not 0 < len(empty) < len(files):
        return files
    logging.getLogger(__name__).info("Empty, so without rows: %s.", listing(sorted(empty), 3))
    return [file for file in files if file.name not in empty]


def _unpacked_size(file: File) -> int:
    size = file.size if file.member is None else file.member_size
    return size * (3 if file.codec or file.format in ("parquet", "xlsx") else 1)


def _divide(file: File, options: ReadOptions, part_bytes: int) -> list[FilePart]:
    """Only a large file is opened, so thousands of shards cost little."""
    part = FilePart(file, options, _unpacked_size(file))
    if part.size < 1.5 * part_bytes or file.table is not None or file.member is not None:
        return [part]
    layout = part.describe()
    if layout.format != "parquet" and (file.is_packed or not options.is_utf8):
        return [part]
    with naming(file, options):
        spans = module_of(layout).spans(file, layout, part_bytes)
    return [replace(part, span=span, size=size, _labels={}) for span, size in spans] or [part]
