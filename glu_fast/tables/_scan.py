"""A data set as parts that are read pass by pass, in bounded memory."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from glu_serving.errors import GluError, listing

from .._support.output import PathLike
from .._support.progress import track
from .._support.threads import thread_map
from ..core.arrow import as_strings, lengths
from ._choice import Choice, rows_within
from ._detection import abbreviate, check_header, detect_labels, detect_texts, thin
from ._label_layout import choose_reader
from ._label_reader import check_label_count
from ._part import FilePart, Reading, naming
from ._writer import TableWriter
from .columns import find_column, find_columns, name_key, tidy
from .files import File, find_files, format_of
from .formats import SOURCE_LINE, module_of
from .options import FileLayout, ReadOptions, join_names

T = TypeVar("T")
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

HELD_BYTES = 200 << 20  # inputs up to this size are parsed once and kept
PART_BYTES = 64 << 20
HELD_PART_BYTES = 8 << 20
_SAMPLED_PARTS = 4


@dataclass(frozen=True, eq=False)
class Scan:
    """The parts of a data set in input order, and the one reading that applies to all of them."""

    parts: list[FilePart]
    options: ReadOptions  # with the text and label columns filled in
    reading: Reading
    schema: pa.Schema

    @property
    def files(self) -> list[Path | str]:
        return paths_of(self.parts)

    @property
    def inputs(self) -> list[PathLike]:
        """Every file that an output must not replace."""
        return [*self.files, *filter(None, [self.options.label_names])]

    @property
    def layout(self) -> FileLayout:
        return self.parts[0].describe()

    @property
    def label_names(self) -> tuple[str, ...]:
        """The labels known before any row is read, in order."""
        return self.reading.labels.names if self.reading.labels else ()

    def check_names(self, names: Sequence[str]) -> None:
        """Check the label names gathered from all batches: no single batch sees them all."""
        check_label_count(len(names))
        seen: dict[str, str] = {}
        for name in names:
            if (other := seen.setdefault(name_key(name), name)) != name:
                raise GluError(
                    f"The labels {other!r} and {name!r} differ only in case or Unicode form. "
                    "Spell them one way, or list every label in a file for --label-names."
                )

    def map(self, work: Callable[[FilePart], Iterable[T]], description: str) -> Iterator[T]:
        """What `work` yields for each part, in order, with the parts running on all cores."""
        results = thread_map(lambda part: _unless_large(part, work(part)), self.parts)
        return chain.from_iterable(track(results, description, len(self.parts)))

    def write_rows(
        self,
        positions: np.ndarray,
        part_rows: Sequence[int],
        output: PathLike,
        force: bool = False,
        map: Map | None = None,
    ) -> None:
        """Write the rows at these ascending positions, unchanged. `part_rows` is how many rows each part had.

        `map(function, items)` may run the parts elsewhere: both can be pickled, and only the chosen rows come back.
        """
        self.write_subsets({output: positions}, part_rows, force, map)

    def write_subsets(
        self, subsets: dict[Any, np.ndarray], part_rows: Sequence[int], force: bool = False, map: Map | None = None
    ) -> None:
        """`write_rows` for several outputs in one pass."""
        writers = [TableWriter(path, like=self.layout, inputs=self.inputs, force=force) for path in subsets]
        layout = writers[0].layout
        as_fasttext = layout.format == "fasttext" != self.layout.format
        edges = np.cumsum([0, *part_rows])
        choices = (
            Choice(part, [rows_within(rows, first, end) for rows in subsets.values()], end - first, layout, as_fasttext)
            for part, first, end in zip(self.parts, edges[:-1], edges[1:], strict=True)
        )
        results: Iterable[Iterable[list[pa.Table]]]
        if map is None:
            results = thread_map(lambda choice: _unless_large(choice.part, choice.tables()), choices)
        else:
            results = map(Choice.table_list, choices)
        with ExitStack() as stack:
            for writer in writers:
                stack.enter_context(writer)
                if not as_fasttext:
                    writer.write(pa.Table.from_batches([], self.schema))  # the types that fit the whole sample
            for tables in chain.from_iterable(track(results, "Writing", len(self.parts))):
                for writer, table in zip(writers, tables, strict=True):
                    writer.write(table)


def _unless_large(part: FilePart, results: Iterable[T]) -> Iterable[T]:
    """Do a part's work now, unless it could not be divided and its results may not fit in memory."""
    return list(results) if part.size <= 2 * PART_BYTES else results


def scan_dataset(source: Any, options: ReadOptions | None = None, *, need_labels: bool = True) -> Scan:
    """Open paths, globs, folders or URIs, or an Arrow dataset, for passes over its texts and labels."""
    options = options or ReadOptions()
    return scan_parts(*open_parts(source, options), options, need_labels)


def open_parts(source: Any, options: ReadOptions, hold: bool = False) -> tuple[list[FilePart], pa.Table]:
    """The parts of a data set and a sample of its rows, which is all of them if they are few or `hold` is set."""
    files = _without_empty(find_files(source, options))
    hold = hold or sum(map(_unpacked_size, files)) <= HELD_BYTES
    part_bytes = HELD_PART_BYTES if hold else PART_BYTES
    parts = list(chain.from_iterable(thread_map(lambda file: _divide(file, options, part_bytes), files)))
    sampled = parts if hold else parts[:: -(-len(parts) // _SAMPLED_PARTS)]

    def head(part: FilePart) -> list[pa.Table]:
        if hold or part.describe().format in ("xlsx", "json"):  # those two are parsed whole in any case
            part.hold()
            return list(part.tables())
        with closing(part.tables()) as tables:  # type: ignore[type-var]
            return list(islice(tables, 1))

    heads = [(part, table) for part, tables in zip(sampled, thread_map(head, sampled), strict=True) for table in tables]
    if not heads:
        raise GluError(f"{parts[0].name} has no rows.")
    first, columns = heads[0][0], {name_key(name): name for name in heads[0][1].column_names}
    if options.partial_labels:
        columns |= {name_key(n): n for _, table in heads for n in table.column_names if name_key(n) not in columns}
    if columns.pop(SOURCE_LINE, None):  # JSON records need not all have the same keys
        for names in (table.column_names for _, table in heads if SOURCE_LINE in table.column_names):
            columns |= {name_key(name): name for name in names[:-1] if name_key(name) not in columns}
    reading = Reading(tuple(columns.values()), first.name)
    for part in parts:
        part.reading = reading
    return parts, concat([part.conform(table).select(reading.columns) for part, table in heads])


def concat(tables: list[pa.Table]) -> pa.Table:
    """Stack tables with the same columns. A column whose types do not agree becomes text."""
    if all(table.schema == tables[0].schema for table in tables):
        return pa.concat_tables(tables)
    columns = []
    for at in range(tables[0].num_columns):
        pieces = [table.select([at]) for table in tables]
        try:
            columns.append(pa.concat_tables(pieces, promote_options="permissive"))
        except pa.ArrowException:
            texts = pa.chunked_array([as_strings(piece.column(0)) for piece in pieces])
            columns.append(pa.Table.from_arrays([texts], names=pieces[0].column_names))
    schema = pa.schema([column.schema.field(0) for column in columns])
    return pa.Table.from_arrays([column.column(0) for column in columns], schema=schema)


def paths_of(parts: list[FilePart]) -> list[Path | str]:
    files = {part.file.path: part.file for part in parts if part.file.table is None}
    return [path if file.filesystem else Path(path) for path, file in files.items()]


def _without_empty(files: list[File]) -> list[File]:
    """Spark and others leave an empty text file for a shard with no rows. An empty binary file is a damaged one."""
    empty = {file.name for file in files if not file.size and format_of(file.path) not in ("parquet", "xlsx")}
    if not 0 < len(empty) < len(files):
        return files
    logging.getLogger(__name__).info("Empty, so without rows: %s.", listing(sorted(empty), 3))
    return [file for file in files if file.name not in empty]


def _unpacked_size(file: File) -> int:
    return file.size * (3 if file.gzip or format_of(file.path) in ("parquet", "xlsx") else 1)


def _divide(file: File, options: ReadOptions, part_bytes: int) -> list[FilePart]:
    """Only a large file is opened, so thousands of shards cost little."""
    part = FilePart(file, options, _unpacked_size(file))
    if part.size < 1.5 * part_bytes or file.table is not None:
        return [part]
    layout = part.describe()
    if layout.format != "parquet" and (file.gzip or not options.is_utf8):
        return [part]
    with naming(file, options):
        spans = module_of(layout).spans(file, layout, part_bytes)
    return [replace(part, span=span, size=size, _labels={}) for span, size in spans] or [part]


def scan_parts(parts: list[FilePart], sample: pa.Table, options: ReadOptions, need_labels: bool) -> Scan:
    """Settle which columns hold the texts and the labels, and how the labels are written."""
    if not len(sample) and not any(len(table) for part in parts for table in part.tables()):
        raise GluError(f"{parts[0].name} has no rows.")
    names = sample.column_names
    labels = find_columns(names, options.labels, "--labels") if options.labels is not None else {}
    given = {"--text": options.text, "--text-pair": options.text_pair}
    texts = [find_column(names, name, option) for option, name in given.items() if name is not None]
    few = thin(sample) if options.text is None or (need_labels and not labels) else sample
    detected = []
    if options.text is None:
        texts = (detect_texts(few, {*labels, *texts}) + texts)[:2]
        detected += [f"{option} {tidy(name)}" for option, name in zip(given, texts, strict=False)]
    if parts[0].describe().format in ("csv", "tsv", "xlsx"):
        check_header(sample, texts[0], parts[0].name, options)
    if need_labels and not labels:
        labels = {name: tidy(name) for name in detect_labels(few, set(texts), options)}
        detected.append(f"--labels {abbreviate(list(labels), names)}")
    for text in texts:
        if text in labels:
            raise GluError(f"Column {text!r} cannot be both the text and a label. Change --text or --labels.")
    for name in (*texts, *labels):
        if "binary" in str(sample[name].type) or (name in texts and pa.types.is_nested(sample[name].type)):
            raise GluError(f"Column {name!r} holds {sample[name].type}, not text. Choose another, or convert it.")
    if not any(lengths(as_strings(chunk)).any() for chunk in sample[texts[0]].chunks):
        logging.getLogger(__name__).warning("The text column %r is empty.", texts[0])
    reader = choose_reader(sample, labels, options) if labels else None
    if detected:
        logging.getLogger(__name__).info("Reading with %s", " ".join(detected))
    reading = Reading(tuple(names), parts[0].name, tuple(texts), reader)
    for part in parts:
        part.reading = reading
    resolved = replace(
        options,
        text=tidy(texts[0]),
        text_pair=tidy(texts[1]) if len(texts) > 1 else None,
        labels=join_names(list(labels.values())) or None,
        label_names=os.path.abspath(options.label_names) if options.label_names else None,
    )
    return Scan(parts, resolved, reading, sample.schema)
