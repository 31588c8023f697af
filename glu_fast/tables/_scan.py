"""A data set as parts that are read pass by pass, in bounded memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from glu_serving.errors import GluError

from .._support.output import PathLike
from .._support.progress import track
from .._support.threads import thread_map
from ..core.arrow import concat
from ._choice import Choice, rows_within
from ._label_reader import check_label_count
from ._part import FilePart, Reading
from ._writer import TableWriter
from .columns import name_key
from .options import FileLayout, ReadOptions

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

HELD_BYTES = 200 << 20  # inputs up to this size are parsed once and kept
PART_BYTES = 64 << 20
HELD_PART_BYTES = 8 << 20


@dataclass(frozen=True, eq=False)
class Scan:
    """The parts of a data set in input order, and the one reading that applies to all of them."""

    parts: list[FilePart]
    options: ReadOptions  # with all that was detected filled in
    reading: Reading
    schema: pa.Schema
    files: list[Path | str]
    inputs: list[PathLike]  # what an output must stay clear of
    skipped: dict[str, int] = field(default_factory=dict)  # how many records gave no row or no label, by reason

    def read_as(self, reading: Reading) -> Scan:
        """Have every part read its rows this way from now on."""
        for part in self.parts:
            part.read_as(reading)
        return replace(self, reading=reading)

    def table(self) -> pa.Table:
        """All the rows, after a check of their labels."""
        batches = self.map(lambda part: part.rows(texts=False, labels=True, also=None), "Reading")
        return concat([table.select(self.reading.columns) for table, _ in batches])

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

    def check_for_training(self) -> None:
        """Refuse a folder that has brought its test or validation part along with its training part."""
        if held_out := next((part.file for part in self.parts if part.file.held_out), None):
            raise GluError(
                f"The folder also holds {held_out.name}, whose rows would end up among the training rows. "
                "Name the training file alone, or name every file if you do mean to use them all."
            )

    def map[T](self, work: Callable[[FilePart], Iterable[T]], description: str) -> Iterator[T]:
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
        added = self.reading.added if layout.format == self.layout.format else ()  # so that its tool can load it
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
                    no_rows = pa.Table.from_batches([], self.schema)  # with the types that fit the whole sample
                    writer.write(no_rows.drop_columns(list(added)))
            for tables in chain.from_iterable(track(results, "Writing", len(self.parts))):
                for writer, table in zip(writers, tables, strict=True):
                    writer.write(table.drop_columns(list(added)) if added else table)


def _unless_large[T](part: FilePart, results: Iterable[T]) -> Iterable[T]:
    """Do a part's work now, unless it could not be divided and its results may not fit in memory."""
    return list(results) if part.size <= 2 * PART_BYTES else results
