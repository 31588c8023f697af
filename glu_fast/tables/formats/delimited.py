"""CSV and TSV. Every cell is read as text, so 007 stays 007 and NA stays NA."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from glu_serving.errors import GluError

from ...core.arrow import as_strings, content, from_numpy, from_strings, join, lengths, scalar
from ...core.texts import buffers
from ..files import File, Span, blocks, byte_spans, last_line_end, line_at, start_of_line
from ..options import MAX_TEXT_BYTES, FileLayout, ReadOptions
from ._grid import column_names, header_cells, header_position, refuse_totals, without_filler
from ._quotes import Quotes
from ._text_output import TextWriter

_SAMPLE_ROWS = 60
_QUOTE_SAMPLE_BYTES = 256 << 20


def describe(file: File, options: ReadOptions, layout: FileLayout) -> FileLayout:
    head = file.head(options)
    if len(head) >= 1 << 18 and head.count(b"\n") < 3 * _SAMPLE_ROWS:  # long rows
        head = file.head(options, 2 * MAX_TEXT_BYTES if head.count(b"\n") < 3 else 4 << 20)
    bom = head.startswith(codecs.BOM_UTF8)
    text = head.decode("utf-8-sig", errors="ignore")
    candidates = ",;\t|" if layout.format == "csv" else "\t,;"
    samples = {delimiter: _first_rows(text, delimiter, True) for delimiter in candidates}
    delimiter = max(candidates, key=lambda mark: _fit([row for row, _ in samples[mark]], mark, layout))
    quoted = delimiter != "\t" or _uses_quotes(file, options)
    sample = samples[delimiter] if quoted else _first_rows(text, delimiter, False)
    rows = [row for row, _ in sample]
    if not any(cell.strip() for row in rows for cell in row):
        raise GluError("it is empty.")
    if options.header:
        at = header_position(rows, file.name)
        start = 3 * bom + len(text[: sample[at][1]].encode())
    else:
        at, start = next(at for at, row in enumerate(rows) if any(map(str.strip, row))), 0
    return replace(
        layout,
        format="tsv" if delimiter == "\t" else "csv",
        delimiter=delimiter,
        quoted=quoted,
        newline="\r\n" if text[: sample[at][1]].endswith("\r\n") else "\n",
        bom=bom,
        columns=column_names(rows[at], options.header),
        start=start,
    )


def _first_rows(text: str, delimiter: str, quoted: bool) -> list[tuple[list[str], int]]:
    """The cells of the first rows, each with the position where its row ends."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_TEXT_BYTES))
    stream = io.StringIO(text, newline="")
    reader = csv.reader(
        iter(stream.readline, ""), delimiter=delimiter, quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    )
    return [(row, stream.tell()) for row in islice(filter(None, reader), _SAMPLE_ROWS)]


def _fit(rows: list[list[str]], delimiter: str, layout: FileLayout) -> tuple[float, int]:
    """How evenly a delimiter divides the rows. Commas in prose, which a space follows, count for less."""
    rows = [row for row in rows if any(map(str.strip, row))]
    width, count = max(Counter(map(len, rows)).items(), key=lambda item: (item[1], item[0]), default=(1, 0))
    if width == 1:
        return 0, 0
    share = count / len(rows)
    if len(rows[0]) != width:  # a title, or a single column of prose
        prose = sum(cell.startswith(" ") for row in rows for cell in row[1:]) > count / 2
        if prose or share < 0.5:
            return (0, 0) if len(rows[0]) == 1 else (share / 2, 0)
    expected = delimiter == "\t" or (delimiter == ";" and layout.format == "csv")  # commas also occur inside cells
    return share + 0.3 * (delimiter == "\t") + 0.01 * expected, width


def _uses_quotes(file: File, options: ReadOptions) -> bool:
    """Some programs quote TSV cells as in CSV and others never do. A mark that breaks CSV's rules tells which."""
    quoted = True

    def cut(data: bytes, offset: int, last: bool) -> int:
        nonlocal quoted
        quotes = Quotes(data, "\t")
        end = len(data) if last else quotes.last_row_end()
        escaped = len(quotes.openings) > len(quotes.stray) and b'""' in data
        never_closed = quotes.unclosed and (last or len(data) - end > MAX_TEXT_BYTES)
        quoted = not (len(quotes.broken) or never_closed or (len(quotes.stray) and not escaped))
        return end if quoted else len(data)

    for offset, _ in blocks(file, options, 0, None, cut):
        if not quoted or offset > _QUOTE_SAMPLE_BYTES:
            break
    return quoted


def spans(file: File, layout: FileLayout, part_bytes: int) -> list[tuple[Span, int]]:
    def cut(window: bytes) -> int:
        """A window may start inside quotes; then only that reading is free of faults. `read` checks every cut."""
        if not layout.quoted:
            return last_line_end(window)
        for prefix in (b"", b'"'):
            quotes = Quotes(prefix + window, layout.delimiter)
            if not len(quotes.broken):
                return max(0, quotes.last_row_end() - len(prefix))
        return 0

    return [(span, span[1] - span[0]) for span in byte_spans(file, layout.start, part_bytes, cut)]


def read(
    file: File, layout: FileLayout, options: ReadOptions, span: Span | None, columns: Sequence[str] | None
) -> Iterator[pa.Table]:
    def cut(data: bytes, offset: int, last: bool) -> int:
        if not layout.quoted:
            return len(data) if last else last_line_end(data)
        quotes = Quotes(data, layout.delimiter)
        if len(quotes.broken) or (last and quotes.unclosed):
            at = quotes.broken[0] if len(quotes.broken) else quotes.openings[-1]
            fault = "text follows a closing quotation mark" if len(quotes.broken) else "a quote is never closed"
            raise GluError(
                f"on line {line_at(file, options, offset + int(at)):,}, {fault}. "
                'Quote the whole cell, and write each " inside it as "".'
            )
        return len(data) if last else quotes.last_row_end()

    start, end = span or (layout.start, None)
    table = pa.Table.from_arrays([pa.nulls(0, pa.string())] * len(layout.columns), names=layout.columns)
    empty = True
    for offset, block in blocks(file, options, start, end, cut):
        if len(parsed := without_filler(_parse(block, offset, file, layout, options), layout.header)):
            table, empty = parsed, False
            yield table
    if empty:
        yield table
    elif end in (None, file.size):
        refuse_totals(table)


def _parse(block: memoryview, offset: int, file: File, layout: FileLayout, options: ReadOptions) -> pa.Table:
    ragged = []

    def on_ragged(row: arrow_csv.InvalidRow) -> str:
        if not row.text.strip(f"{layout.delimiter} \t\xa0\x1a"):
            return "skip"
        ragged.append(row)
        return "error"

    def parse(handler: object) -> pa.Table:
        return arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(block)),
            arrow_csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=layout.columns),
            arrow_csv.ParseOptions(
                delimiter=layout.delimiter,
                quote_char='"' if layout.quoted else False,
                newlines_in_values=True,
                invalid_row_handler=handler,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(layout.columns, pa.string())),
        )

    try:
        return parse(None)
    except pa.ArrowInvalid:
        str(block, "utf-8")  # the wrong encoding is the likelier cause, and the handler needs valid text
    try:
        return parse(on_ragged)
    except pa.ArrowInvalid:
        if not ragged:
            raise
    row = ragged[0]
    advice = f"Quote any text that holds {layout.delimiter!r} or a line break, and remove notes under the table."
    if re.search(re.escape(layout.delimiter) + ' +"', row.text):
        advice = "Remove the space before the opening quotation mark."
    raise GluError(
        f"line {line_at(file, options, offset + start_of_line(block, row.text)):,} has {row.actual_columns} "
        f"cell(s), not {row.expected_columns}: {row.text[:60]!r}. {advice}"
    )


class Writer(TextWriter):
    """Quotes only the cells that need it."""

    def __init__(self, path: Path, layout: FileLayout) -> None:
        super().__init__(path, layout)
        self._started = False

    def write(self, table: pa.Table) -> None:
        if not self._started and (header := header_cells(table.column_names, self.layout)):
            self._put_rows([from_strings([cell]) for cell in header])
        self._started = True
        self._put_rows([as_strings(column) for column in table.columns])

    def _put_rows(self, columns: list[pa.LargeStringArray]) -> None:
        cells = [self._quote(column, alone=len(columns) == 1) for column in columns]
        cells[-1] = join(cells[-1], self.layout.newline)
        self.put(pc.binary_join_element_wise(*cells, scalar(self.layout.delimiter)))

    def _quote(self, cells: pa.LargeStringArray, alone: bool) -> pa.LargeStringArray:
        data, offsets = content(cells), buffers(cells)[1]
        special = (data == ord(self.layout.delimiter)) | (data == ord("\n")) | (data == ord("\r"))
        marks = data == ord('"')
        if self.layout.quoted:
            special |= marks
        elif special.any():
            raise GluError("a cell holds a tab or a line break, which TSV without quoting cannot. Write CSV instead.")
        needed = (lengths(cells) == 0) & (alone and self.layout.quoted)
        needed[np.searchsorted(offsets, np.flatnonzero(special) + offsets[0], "right") - 1] = True
        if not needed.any():
            return cells
        escaped = pc.replace_substring(cells, '"', '""') if marks.any() else cells
        mark = from_strings(["", '"']).take(from_numpy(needed.astype(np.int64)))
        return join(mark, escaped, mark)
