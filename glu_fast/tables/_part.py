"""A piece of a data set that can be read on its own, in this process or on a worker."""

import lzma
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from glu_serving.errors import GluError, listing

from ..core.arrow import as_strings, from_numpy, from_strings, lengths, take
from ..core.identity import whole_texts
from ..core.labels import Labels
from ._cells import flag
from ._entries import RowError, items_of
from ._label_reader import LabelReader
from .columns import check_distinct, name_key
from .files import BLOCK_BYTES, File, Span, undecodable_line
from .formats import SOURCE_LINE, describe, module_of
from .nested import root_of, with_fields
from .options import MAX_TEXT_BYTES, FileLayout, ReadOptions

_DAMAGE = (pa.ArrowException, OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError)
_PARTIAL_ADVICE = "If those are labels that only some files were annotated for, add --partial-labels."


class Batch(NamedTuple):
    """Some consecutive rows. The text of a pair is its two texts with a line break between them."""

    texts: pa.LargeStringArray | None
    labels: Labels


@dataclass(frozen=True)
class Reading:
    """What the columns of a data set are, and which hold its texts and labels."""

    columns: tuple[str, ...]
    first_file: str
    texts: tuple[str, ...] = ()
    labels: LabelReader | None = None
    nested: tuple[str, ...] = ()  # the columns that are fields within others
    added: tuple[str, ...] = ()  # the columns that the files do not have
    skips_unlabelled: bool = False
    skips_unannotated: bool = False

    @property
    def label_columns(self) -> tuple[str, ...]:
        return tuple(self.labels.columns) if self.labels else ()

    @property
    def synthetic_columns(self) -> list[str]:
        """The column in which augmentation marks its rows, if there is one."""
        return [name for name in self.columns if name_key(name) == "synthetic" and name not in self.label_columns]


def synthetic_rows(table: pa.Table, reading: Reading) -> np.ndarray:
    """Which rows augmentation made."""
    columns = reading.synthetic_columns
    return items_of(table[columns[0]]).where(flag) if columns else np.zeros(len(table), bool)


@contextmanager
def naming(file: File, options: ReadOptions) -> Iterator[None]:
    """Turn whatever goes wrong while a file is read into one line that names it."""
    try:
        yield
    except GluError as error:
        raise GluError(f"{file.name}: {error}") from None
    except UnicodeError:
        line = undecodable_line(file, options)
        raise GluError(
            f"{file.name} is not {options.encoding} text{f' at line {line:,}' if line else ''}. Give its --encoding, "
            "such as cp1252 or utf-16, or its --format if it is not a text file."
        ) from None
    except MemoryError:
        raise
    except _DAMAGE as error:
        raise GluError(f"{file.name} cannot be read: {' '.join(str(error).split())[:300]}") from None


@dataclass(eq=False)
class FilePart:
    """A file, a run of its rows, or some of its row groups. It pickles without the rows that it holds."""

    file: File
    options: ReadOptions
    size: int  # estimated bytes, unpacked
    span: Span | None = None
    layout: FileLayout | None = None
    reading: Reading | None = None
    _tables: list[pa.Table] | None = field(default=None, repr=False)
    _labels: dict[int, Labels] = field(default_factory=dict, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_tables": None, "_labels": {}}

    @property
    def name(self) -> str:
        return self.file.name

    def describe(self) -> FileLayout:
        """How the file is written."""
        if self.layout is None:
            with naming(self.file, self.options):
                self.layout = describe(self.file, self.options)
        return self.layout

    def hold(self, most_bytes: int | None = None) -> bool:
        """Parse the rows now, and keep them for every later pass. False if they take more than `most_bytes`."""
        if self._tables is None:
            tables, size = [], 0
            for table in self._read(None):
                tables.append(table)
                size += 0 if most_bytes is None else table.nbytes
                if size > (most_bytes or 0) and len(tables) > 1:
                    return False
            self._tables = tables
        return True

    def read_as(self, reading: Reading) -> None:
        self.reading, self._labels = reading, {}

    def tables(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """The rows, with the data set's columns in its order. Those not among `columns` may be null."""
        if self.reading is None:
            yield from self._read(columns) if self._tables is None else self._tables
        elif not (self.reading.skips_unlabelled or self.reading.skips_unannotated):
            yield from self._conformed(columns)
        else:
            for table, left_out in self._with_left_out(columns):
                is_left_out = np.logical_or.reduce(list(left_out.values()))
                yield take(table, np.flatnonzero(~is_left_out)) if is_left_out.any() else table

    def count_rows(self) -> Counter[str]:
        """How many rows are left out for each reason. Those that are not have the reason ""."""
        counts: Counter[str] = Counter()
        for table, left_out in self._with_left_out((), checks_labels=True):
            counts.update({reason: int(rows.sum()) for reason, rows in left_out.items()})
            counts[""] += len(table) - sum(int(rows.sum()) for rows in left_out.values())
        return counts

    def _conformed(self, columns: Sequence[str] | None) -> Iterator[pa.Table]:
        reading = self.reading
        assert reading is not None
        if columns is not None and reading.nested:
            own = [name for name in reading.columns if name not in reading.nested]
            columns = [*columns, *filter(None, (root_of(path, own) for path in reading.nested if path in columns))]
        seen: set[str] = set()
        for table in self._read(columns) if self._tables is None else self._tables:
            table = with_fields(table, reading.nested)
            seen.update(map(name_key, table.column_names))
            yield self.conform(table)
        is_whole = self.span is None or self.span == (0, self.file.size)
        for needed in (reading.texts, reading.label_columns if is_whole and not self.options.partial_labels else ()):
            if needed and seen - {SOURCE_LINE} and not seen & set(map(name_key, needed)):
                raise GluError(f"{self.name} has other columns than {reading.first_file}: no {listing(needed)}.")

    def _with_left_out(
        self, columns: Sequence[str] | None, checks_labels: bool = False
    ) -> Iterator[tuple[pa.Table, dict[str, np.ndarray]]]:
        """Each table, and for each reason the rows of it that are left out.

        `checks_labels` finds any fault in the labels now, while each row still has its number in the file.
        """
        reading = self.reading
        assert reading is not None and reading.labels is not None
        before = 0
        for table in self._conformed(None if columns is None else [*columns, *reading.label_columns]):
            left_out = {"unannotated": np.zeros(len(table), bool)}
            with self._naming_row(before):
                if reading.skips_unannotated:
                    left_out["unannotated"] = reading.labels.unannotated_rows(table)
                if reading.skips_unlabelled or checks_labels:
                    is_unlabelled = (reading.labels.read(table).levels == 0) & ~left_out["unannotated"]
                    left_out["unlabelled"] = is_unlabelled & reading.skips_unlabelled
            before += len(table)
            yield table, left_out

    @contextmanager
    def _naming_row(self, before: int) -> Iterator[None]:
        """Name the file and row of a fault in a table that follows `before` rows of this part."""
        try:
            yield
        except RowError as error:
            row = self._rows_before() + before + error.row + 1
            raise GluError(f"{self.name}, data row {row:,}: {error.fault}") from None
        except pa.ArrowException as error:
            raise GluError(f"{self.name}: the text or label columns cannot be read: {error}") from None

    def batches(self, texts: bool = True, labels: bool = True) -> Iterator[Batch]:
        """The texts and the labels, in input order. Without `labels`, every row comes with none."""
        for _, batch in self.rows(texts, labels):
            yield batch

    def rows(self, texts: bool, labels: bool, also: Sequence[str] | None = ()) -> Iterator[tuple[pa.Table, Batch]]:
        """Each batch with its table, in which the columns `also` are read too; None reads them all."""
        reading = self.reading
        assert reading is not None
        needed = (*(reading.texts if texts else ()), *(reading.label_columns if labels else ()))
        columns = None if also is None else [*also, *needed]
        before = 0
        for number, table in enumerate(self.tables(columns)):
            with self._naming_row(before):
                found = self._read_labels(number, table, reading.labels if labels else None)
                batch = Batch(_texts(table, reading.texts) if texts else None, found)
            before += len(table)
            if len(table):
                yield table, batch

    def check_unchanged(self) -> None:
        with naming(self.file, self.options):
            now = self.file.stamped()
            if (now.size, now.modified) != (self.file.size, self.file.modified):
                raise GluError("it changed while it was being read. Run again once it is complete.")

    def _read_labels(self, number: int, table: pa.Table, reader: LabelReader | None) -> Labels:
        if reader is None:
            return Labels(np.zeros(len(table) + 1, np.int64), np.zeros(0, np.int32), ())
        if number in self._labels:
            return self._labels[number]
        labels = reader.read(table)
        if self._tables is not None:
            self._labels[number] = labels
        return labels

    def _read(self, columns: Sequence[str] | None) -> Iterator[pa.Table]:
        self.check_unchanged()
        layout = self.describe()
        try:
            with naming(self.file, self.options):
                check_distinct(layout.columns)
                if self.file.table is None:
                    tables = module_of(layout).read(self.file, layout, self.options, self.span, columns)
                else:
                    tables = _slices(self.file.table)
                for table in tables:
                    check_distinct(table.column_names)
                    for key, value in self.file.partitions:
                        if key not in table.column_names:
                            table = table.add_column(0, key, pa.repeat(from_strings([value])[0], len(table)))
                    yield table
        except GluError:
            self.check_unchanged()  # the better explanation, if it applies
            raise
        self.check_unchanged()

    def conform(self, table: pa.Table) -> pa.Table:
        """Match columns by name. JSON records may lack keys or have more; any other file has the same columns."""
        reading = self.reading
        assert reading is not None
        own = [name for name in table.column_names if name != SOURCE_LINE]
        if tuple(own) == reading.columns:
            return table
        spelling = {name_key(name): name for name in reading.columns}
        table = table.rename_columns([spelling.get(name_key(name), name) for name in table.column_names])
        present = set(table.column_names)
        missing = [name for name in reading.columns if name not in present]
        extra = [name for name in table.column_names if name_key(name) not in spelling]
        if SOURCE_LINE not in present or self.describe().format == "fasttext":
            unnamed = [
                name for name in extra if name.startswith("(column ") and not lengths(as_strings(table[name])).any()
            ]
            extra = [name for name in extra if name not in unnamed]
            if (missing and not self.options.partial_labels) or set(extra) - {SOURCE_LINE}:
                sides = (("it lacks", missing), ("it adds", [name for name in extra if name != SOURCE_LINE]))
                change = "; ".join(f"{verb} {listing(names)}" for verb, names in sides if names)
                raise GluError(f"{self.name} has other columns than {reading.first_file}: {change}. {_PARTIAL_ADVICE}")
        for name in missing:
            unannotated = self.options.partial_labels and name in reading.label_columns
            table = table.append_column(
                name, from_numpy(np.full(len(table), -1)) if unannotated else pa.nulls(len(table))
            )
        respelled = not set(own) <= present  # the source lines would then mix two spellings of a key
        return table.select([*reading.columns, *(name for name in extra if not (respelled and name == SOURCE_LINE))])

    def _rows_before(self) -> int:
        """How many rows of the file precede this part. It reads them, so it is for error messages."""
        start = self.describe().start
        if self.span is None or self.span[0] <= start:
            return 0
        return sum(map(len, replace(self, span=(start, self.span[0]))._read(())))


def _slices(table: pa.Table) -> Iterator[pa.Table]:
    step = 1 + len(table) * 8 * BLOCK_BYTES // (1 + table.nbytes)
    return (table.slice(start, step) for start in range(0, max(1, len(table)), step))


def _texts(table: pa.Table, columns: tuple[str, ...]) -> pa.LargeStringArray:
    found = [as_strings(table[column]) for column in columns]
    for column, texts in zip(columns, found, strict=True):
        sizes = lengths(texts)
        if len(sizes) and sizes.max() > MAX_TEXT_BYTES:
            fault = f"column {column!r} holds a text of over {MAX_TEXT_BYTES >> 20} MB, which is the limit."
            raise RowError(int(sizes.argmax()), fault)
    return whole_texts(*found)
