"""JSON Lines and JSON arrays of objects. Rows keep their source, so JSON output has the same keys and values."""

import codecs
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from glu_serving.errors import GluError

from ...core.arrow import Column, as_strings, content, from_strings, join, json_values, scalar, to_json, whole
from ..files import File, Span, line_at, start_of_line
from ..options import MAX_JSON_ARRAY_BYTES, FileLayout, ReadOptions
from . import SOURCE_LINE
from ._lines import line_blocks, line_spans, split_lines
from ._text_output import TextWriter

_ARRAY_BATCH_ROWS = 50_000
_BY_COLUMN = re.compile(rb'\{\s*("[^"]*"\s*:\s*\{\s*"\d+"\s*:|"\d+"\s*:\s*\{|"columns"\s*:\s*\[|"schema"\s*:\s*\{)')
_ARRAY_OR_INDENTED = re.compile(rb"\[|\{[ \t]*[\r\n]")
_BETWEEN = re.compile(r"\s*(?:(,)\s*|\]\s*\Z)")


def describe(file: File, options: ReadOptions, layout: FileLayout) -> FileLayout:
    """Programs save both forms under both extensions."""
    head = file.head(options).removeprefix(codecs.BOM_UTF8).lstrip()
    if _BY_COLUMN.match(head) and b"\n{" not in head:
        raise GluError(
            "it holds a whole data frame as one object, as pandas writes by default. "
            'Save it with to_json(path, orient="records").'
        )
    return replace(layout, format="json" if _ARRAY_OR_INDENTED.match(head) else "jsonl")


def spans(file: File, layout: FileLayout, part_bytes: int) -> list[tuple[Span, int]]:
    return line_spans(file, layout, part_bytes) if layout.format == "jsonl" else []


def read(
    file: File, layout: FileLayout, options: ReadOptions, span: Span | None, columns: Sequence[str] | None
) -> Iterator[pa.Table]:
    if layout.format == "json":
        rows = _array_rows(file, options)
        for start in range(0, len(rows), _ARRAY_BATCH_ROWS):
            lines = from_strings(rows[start : start + _ARRAY_BATCH_ROWS])
            yield _parse(content(join(lines, "\n")).data, lines)
        return
    for offset, block in line_blocks(file, options, span):
        if not len(lines := split_lines(block)):
            continue
        try:
            yield _parse(block, lines)
        except json.JSONDecodeError as error:
            line = line_at(file, options, offset + start_of_line(block, error.doc))
            raise GluError(f"line {line:,} is not one JSON object ({error.msg}): {error.doc[:60]!r}.") from None


def _array_rows(file: File, options: ReadOptions) -> list[str]:
    """The source of each object, on one line."""
    with file.open_text(options) as stream:
        data = (
            b""
            if file.size > MAX_JSON_ARRAY_BYTES
            else stream.read_buffer(MAX_JSON_ARRAY_BYTES + 1 if file.is_packed else 4 * file.size)
        )
    if not 0 < len(data) <= MAX_JSON_ARRAY_BYTES:
        raise GluError(f"a JSON array is limited to {MAX_JSON_ARRAY_BYTES >> 20} MB. Save it as JSON Lines.")
    text = str(data, "utf-8-sig")
    if text.lstrip().startswith("{"):  # a single record
        text = f"[{text}]"
    decode = json.JSONDecoder().raw_decode
    rows: list[str] = []
    if re.fullmatch(r"\s*\[\s*\]\s*", text):
        return []
    at = re.match(r"\s*\[\s*", text).end()  # type: ignore[union-attr]
    try:
        while at < len(text) or not rows:
            row, end = decode(text, at)
            between = _BETWEEN.match(text, end)
            if not isinstance(row, dict):
                raise json.JSONDecodeError("Expecting an object", text, at)
            if not between or (between[1] and between.end() == len(text)):
                raise json.JSONDecodeError("Expecting a comma and another object, or the closing ]", text, end)
            source = text[at:end]
            rows.append(re.sub(r"[\r\n]\s*", "", source) if "\n" in source or "\r" in source else source)
            at = between.end()
    except json.JSONDecodeError as error:
        raise GluError(f"line {error.lineno:,} is not part of a JSON array of objects: {error.msg}.") from None
    return rows


def _parse(block: memoryview, lines: pa.LargeStringArray) -> pa.Table:
    def parse(schema: pa.Schema | None) -> pa.Table:
        return arrow_json.read_json(
            pa.BufferReader(pa.py_buffer(block)),
            arrow_json.ReadOptions(use_threads=False, block_size=len(block) + 1),
            arrow_json.ParseOptions(explicit_schema=schema),
        )

    try:
        table = parse(None) if pc.all(pc.starts_with(lines, "{")).as_py() else None
        if table is not None and (schema := pa.schema(_without_dates(pa.struct(table.schema)))) != table.schema:
            table = parse(schema)
    except pa.ArrowException:
        table = None
    if table is None or len(table) != len(lines) or any(map(_may_be_rounded, table.columns)):
        table = _parse_mixed(lines.to_pylist())
    return pa.Table.from_arrays([*table.columns, lines], schema=table.schema.append(pa.field(SOURCE_LINE, lines.type)))


def _may_be_rounded(column: Column) -> bool:
    """Arrow reads a whole number that is too large for int64 as a float, and loses its last digits."""
    if pa.types.is_struct(column.type):
        return any(map(_may_be_rounded, column.flatten()))
    if pa.types.is_list(column.type):
        return _may_be_rounded(pc.list_flatten(column))
    return pa.types.is_floating(column.type) and (pc.max(pc.abs(column)).as_py() or 0) >= 2**63


def _without_dates(kind: pa.DataType) -> pa.DataType:
    """Arrow takes a string that looks like a date for a timestamp, which would be written back another way."""
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_without_dates(field.type)) for field in kind])
    if pa.types.is_list(kind):
        return pa.list_(_without_dates(kind.value_type))
    return pa.string() if pa.types.is_timestamp(kind) else kind


def _parse_mixed(lines: list[str]) -> pa.Table:
    """What Arrow refuses: a key whose values differ in type, or a broken line, which this names."""
    rows = []
    for line in lines:
        try:
            rows.append(json.loads(line, parse_constant=lambda _: None))
        except RecursionError:
            raise json.JSONDecodeError("Nested too deeply", line, 0) from None
        if not isinstance(rows[-1], dict):
            raise json.JSONDecodeError("Expecting an object", line, 0)
    fields, arrays = [], []
    for key in dict.fromkeys(key for row in rows for key in row):
        values = [row.get(key) for row in rows]
        try:
            arrays.append(pa.array(values))
        except pa.ArrowException, OverflowError, UnicodeError:
            arrays.append(from_strings([v if v is None or isinstance(v, str) else to_json(v) for v in values]))
        fields.append(key)
    return pa.Table.from_arrays(arrays, names=fields)


class Writer(TextWriter):
    def __init__(self, path: Path, layout: FileLayout) -> None:
        super().__init__(path, layout)
        self._rows = 0

    def write(self, table: pa.Table) -> None:
        if not len(table):
            return
        rows = json_rows(table)
        if self.layout.format == "jsonl":
            self.put(join(rows, "\n"))
        else:
            rows = pc.replace_substring(rows, "\n", ",\n")  # a row that was merged from several records has them all
            self.put(",\n" if self._rows else "[\n")
            self.put(join(rows[:-1], ",\n"))
            self.put(rows[-1:])
        self._rows += len(rows)

    def close(self) -> None:
        if self.layout.format == "json":
            self.put("\n]\n" if self._rows else "[]\n")
        super().close()


def json_rows(table: pa.Table) -> pa.LargeStringArray:
    """Each row as a JSON object on one line: as its file spelled it, if it came from JSON."""
    if SOURCE_LINE in table.column_names:
        return as_strings(table[SOURCE_LINE])
    pieces: list[Any] = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        pieces += [
            f"{', ' if pieces else '{'}{to_json(name)}: ",
            pc.coalesce(json_values(whole(column)), scalar("null")),
        ]
    return join(*pieces, "}")
