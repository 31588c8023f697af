"""What is to be labelled: tables, or lines of text from files or standard input."""

from __future__ import annotations

import codecs
import io
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import pyarrow as pa

from glu_serving.errors import GluError

from ..core.arrow import from_strings
from ..tables import FileLayout, ReadOptions, scan_dataset
from ..tables.options import MAX_TEXT_BYTES


class Source(Protocol):
    """Consecutive rows of one file. Unless it is standard input, it can be sent to a worker."""

    @property
    def name(self) -> str: ...

    def tables(self) -> Iterator[pa.Table]: ...


class Input(NamedTuple):
    sources: Sequence[Source]
    texts: Sequence[str]  # the text column, or the two of a pair
    schema: pa.Schema  # with types that fit a sample of all sources
    layout: FileLayout | None = None
    files: Sequence[Any] = ()  # which the output must not replace
    is_piped: bool = False


class _Lines(NamedTuple):
    """A text file with one text a line, or standard input."""

    name: str
    path: str | None
    encoding: str
    columns: Sequence[str]

    def tables(self) -> Iterator[pa.Table]:
        with ExitStack() as stack:
            stream = sys.stdin.buffer if self.path is None else stack.enter_context(open(self.path, "rb"))
            yield from _line_tables(stream, self.name, self.encoding, self.columns)


def open_input(data: Any, options: ReadOptions, pair: bool, stack: ExitStack) -> Input:
    """The rows of `data`, or of standard input if it is empty or "-". Temporary files last as long as `stack`."""
    columns = ("text_a", "text_b") if pair else ("text",)
    line_schema = pa.schema([(name, pa.large_string()) for name in columns])
    says_table = options.format or options.text or options.text_pair
    paths = _paths_in(data)
    is_piped = paths in ([], ["-"])
    if is_piped and not says_table:
        return Input([_Lines("Standard input", None, options.encoding, columns)], columns, line_schema, is_piped=True)
    if paths and not says_table and all(map(_is_plain_text, paths)):
        files = [_Lines(path, os.path.abspath(path), options.encoding, columns) for path in paths]
        return Input(files, columns, line_schema, files=paths)
    if is_piped:
        data = Path(stack.enter_context(tempfile.TemporaryDirectory())) / f"input.{options.format or 'csv'}"
        with open(data, "wb") as copy:  # tables are read more than once
            shutil.copyfileobj(sys.stdin.buffer, copy)
    scan = scan_dataset(data, options, need_labels=False)
    if len(scan.reading.texts) != len(columns):
        advice = "pairs of texts: name the second column with --text-pair" if pair else "one text: name it with --text"
        raise GluError(f"This model takes {advice}.")
    return Input(scan.parts, scan.reading.texts, scan.schema, scan.layout, scan.inputs, is_piped)


def _paths_in(data: Any) -> list[str] | None:
    """None for data in memory."""
    items = data if isinstance(data, list | tuple) else [data]
    return list(map(os.fspath, items)) if all(isinstance(item, str | os.PathLike) for item in items) else None


def _is_plain_text(path: str) -> bool:
    if not (path.lower().endswith(".txt") and Path(path).is_file()):
        return False
    with open(path, "rb") as file:
        return b"__label__" not in file.read(1 << 16)


def _line_tables(stream: Any, source: str, encoding: str, names: Sequence[str]) -> Iterator[pa.Table]:
    """A row for each line, as soon as the line has arrived. The texts of a pair have a tab between them."""
    characters = codecs.getincrementaldecoder("utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding)()
    decoder = io.IncrementalNewlineDecoder(characters, translate=True)
    rest, done, last = "", 0, False
    while not last:
        block = stream.read1(1 << 20)
        last = not block
        try:
            rest += decoder.decode(block, last)
            if not done and rest[:200].count("\0") * 4 > len(rest[:200]):  # UTF-16 without its mark is valid UTF-8
                raise UnicodeError
        except UnicodeError:
            raise GluError(f"{source} is not {encoding} text. Give its --encoding, such as cp1252 or utf-16.") from None
        *lines, rest = rest.split("\n")
        if last and rest:
            lines.append(rest)
        if len(rest) > MAX_TEXT_BYTES:
            raise GluError(
                f"{source}, line {done + 1:,}: a text of over {MAX_TEXT_BYTES >> 20} MB, which is the limit."
            )
        cells = [line.split("\t") if len(names) > 1 else [line] for line in lines]
        for number, row in enumerate(cells, done + 1):
            if len(row) != len(names):
                raise GluError(f"{source}, line {number:,}: this model takes two texts with one tab between them.")
        done += len(lines)
        if lines:
            yield pa.Table.from_arrays([from_strings(column) for column in zip(*cells, strict=True)], names=names)
