"""Excel workbooks. Numbers, dates and TRUE keep their types, and text is never written as a formula."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glu_serving.errors import GluError, listing

from ...core.arrow import as_strings, from_strings, is_string, lengths, to_numpy
from ..columns import name_key
from ..files import File, Span
from ..options import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES, FileLayout, ReadOptions
from ._grid import column_names, header_cells, header_position, refuse_totals, without_filler

_ROWS, _COLUMNS, _CELL_UNITS = 1_048_576, 16_384, 32_767  # Excel's own limits
_ERRORS = {"Div0": "#DIV/0!", "NA": "#N/A", "Name": "#NAME?", "Null": "#NULL!", "Num": "#NUM!", "Ref": "#REF!"}
_XLS_MARK = b"\xd0\xcf\x11\xe0"
_EXACT = 10**15  # Excel keeps 15 digits of a number


def describe(file: File, options: ReadOptions, layout: FileLayout) -> FileLayout:
    return replace(layout, extension=".xlsx", encoding="utf-8", sheet=options.sheet)


def spans(file: File, layout: FileLayout, part_bytes: int) -> list[tuple[Span, int]]:
    return []


def read(
    file: File, layout: FileLayout, options: ReadOptions, span: Span | None, columns: Sequence[str] | None
) -> Iterator[pa.Table]:
    import fastexcel

    with file.open_binary() as stream:
        data = stream.read(min(stream.size(), MAX_WORKBOOK_BYTES))
    if not (file.extension == ".xls" and data.startswith(_XLS_MARK)):  # the old format is small by its own limits
        _check_size(data)
    try:
        table = _read_sheet(fastexcel.read_excel(data), file, options)
    except fastexcel.FastExcelError as error:
        raise GluError(f"it cannot be read as a workbook: {str(error).splitlines()[0]}") from None
    table = without_filler(table, options.header)
    refuse_totals(table)
    yield table


def _check_size(data: bytes) -> None:
    """The reader holds a sheet's whole rectangle, however few of its cells are filled."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise GluError(f"it unpacks to over {MAX_WORKBOOK_BYTES >> 30} GB, which is the limit. Save it as CSV.")
            for name in archive.namelist():
                with archive.open(name) as entry:
                    corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', entry.read(4096))
                width = sum((letter - 64) * 26**at for at, letter in enumerate(corner[1][::-1])) if corner else 0
                if corner and width * int(corner[2]) > MAX_SHEET_CELLS:
                    raise GluError(
                        f"a sheet reaches cell {(corner[1] + corner[2]).decode()}, past the limit of "
                        f"{MAX_SHEET_CELLS:,} cells. Delete stray cells, or save it as CSV."
                    )
    except zipfile.BadZipFile:
        raise GluError("it is damaged, has a password, or is not an xlsx workbook. Save it again as xlsx.") from None


def _read_sheet(book: Any, file: File, options: ReadOptions) -> pa.Table:
    """The cells as text, with a column's own type where every cell of it has that type."""
    sheet = _choose_sheet(book, options.sheet)
    cells = _cells_as_text(sheet)
    rows = list(zip(*(as_strings(column[:60]).to_pylist() for column in cells.columns), strict=True))
    if not rows:
        raise GluError(f"sheet {sheet.name!r} is empty.")
    start = header_position(rows, file.name) + 1 if options.header else 0
    texts = cells.slice(start)
    columns = texts.columns
    if len(texts):
        typed = book.load_sheet(sheet.name, header_row=None, skip_rows=start, schema_sample_rows=None).to_arrow()
        if typed.shape == texts.shape:
            columns = [_typed(column, text) for column, text in zip(typed.columns, columns, strict=True)]
    used = [at for at, column in enumerate(cells.slice(max(0, start - 1)).columns) if column.null_count < len(column)]
    names = column_names([rows[max(0, start - 1)][at] for at in used], options.header)
    return pa.Table.from_arrays([columns[at] for at in used], names=names)


def _cells_as_text(sheet: Any) -> pa.Table:
    """A cell that shows an error reads as that error, not as empty, which would count as 0."""
    batch, errors = sheet.to_arrow_with_errors()
    shown: dict[int, list[str | None]] = {}
    for error in errors.errors if errors else ():
        row, at = error.offset_position
        if at not in shown:
            shown[at] = batch.column(at).to_pylist()
        shown[at][row] = next((text for name, text in _ERRORS.items() if f"({name})" in error.detail), "#VALUE!")
    columns = [from_strings(shown[at]) if at in shown else column for at, column in enumerate(batch.columns)]
    return pa.Table.from_arrays(columns, names=batch.schema.names)


def _choose_sheet(book: Any, wanted: str | None) -> Any:
    def load(name: str) -> Any:
        return book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")

    names = book.sheet_names
    if wanted is not None:
        known = {str(at): name for at, name in enumerate(names, 1)} | {name_key(name): name for name in names}
        if name_key(wanted) not in known:
            raise GluError(f"there is no sheet {wanted!r}. The sheets are {listing(names)}.")
        return load(known[name_key(wanted)])
    sheets = [load(name) for name in names]
    tables = [sheet for sheet in sheets if sheet.visible == "visible" and sheet.height > 1]
    tables = [sheet for sheet in tables if sheet.width > 1] or tables
    if len(tables) > 1:
        raise GluError(f"several sheets hold tables: {listing(s.name for s in tables)}. Choose one with --sheet.")
    return (tables or sheets)[0]


def _typed(column: pa.Array, text: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """The typed reading takes the texts NA and null for gaps, so it is used only where it lost no cell."""
    if is_string(column.type) or column.null_count != text.null_count or pa.types.is_null(column.type):
        return text
    if pa.types.is_floating(column.type):
        numbers = to_numpy(column.drop_null())
        if not np.isfinite(numbers).all():
            return text
        if (numbers == np.round(numbers)).all() and (abs(numbers) < 2**53).all():
            return column.cast(pa.int64())
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.date32()) if pc.floor_temporal(column, unit="day").equals(column) else column
    return column


class Writer:
    """Streams rows to one sheet."""

    def __init__(self, path: Path, layout: FileLayout) -> None:
        import xlsxwriter

        self._layout = layout
        self._book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True})
        self._sheet = self._book.add_worksheet(layout.sheet if layout.sheet and not layout.sheet.isdigit() else None)
        self._row: int | None = None
        self._dates = self._book.add_format({"num_format": "yyyy-mm-dd"})
        self._times = self._book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})

    def write(self, table: pa.Table) -> None:
        if self._row is None:
            header = header_cells(table.column_names, self._layout) or []
            for at, name in enumerate(header):
                self._write_text(0, at, name)
            self._row = int(bool(header))
        if self._row + len(table) > _ROWS or table.num_columns > _COLUMNS:
            raise GluError(f"a sheet holds {_ROWS:,} rows and {_COLUMNS:,} columns. Write CSV or Parquet instead.")
        writers, columns = zip(*map(self._cells, table.column_names, table.columns, strict=True), strict=True)
        for row, values in enumerate(zip(*columns, strict=True), self._row):
            for at, value in enumerate(values):
                if value is not None:
                    writers[at](row, at, value)
        self._row += len(table)

    def _cells(self, name: str, column: pa.ChunkedArray) -> tuple[Any, list[Any]]:
        """How to write a column's cells, and their values. What Excel could not hold exactly goes as text."""
        kind = column.type
        if pa.types.is_boolean(kind):
            return self._sheet.write_boolean, column.to_pylist()
        if pa.types.is_integer(kind) or pa.types.is_floating(kind):
            return self._write_number, column.to_pylist()
        if pa.types.is_date(kind) or (pa.types.is_timestamp(kind) and kind.tz is None and kind.unit in ("s", "ms")):
            values, style = column.to_pylist(), self._dates if pa.types.is_date(kind) else self._times
            if all(value is None or value.year > 1900 for value in values):
                return lambda row, at, value: self._sheet.write_datetime(row, at, value, style), values
        texts = as_strings(column)
        for at in np.flatnonzero(lengths(texts) > _CELL_UNITS):
            if len(texts[at].as_py().encode("utf-16-le")) > 2 * _CELL_UNITS:
                raise GluError(
                    f"column {name!r} holds a text of over {_CELL_UNITS:,} characters, which a cell cannot. "
                    "Write CSV or Parquet instead."
                )
        if pc.all(pc.match_substring_regex(texts, "^[01]?$")).as_py():  # 0/1 columns of a CSV file can then be summed
            return self._sheet.write_number, [int(text) if text else None for text in texts.to_pylist()]
        return self._write_text, texts.to_pylist()

    def _write_number(self, row: int, column: int, value: float) -> None:
        if abs(value) < (_EXACT if isinstance(value, int) else np.inf):
            self._sheet.write_number(row, column, value)
        else:
            self._write_text(row, column, str(value))

    def _write_text(self, row: int, column: int, text: str) -> None:
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would copy this into the file as markup
            self._sheet.write_rich_string(row, column, text[0], text[1], text[2:])
        elif text:
            self._sheet.write_string(row, column, text)

    def close(self) -> None:
        from xlsxwriter.exceptions import XlsxFileError

        try:
            self._book.close()
        except XlsxFileError as error:
            raise GluError(str(error)) from None
