"""What is to be labelled: tables, or lines of text from files or standard input."""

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
from glu_serving.inputs import check_pair

from ..core.arrow import from_strings
from ..tables import FileLayout, ReadOptions, find_files, is_paths, scan_dataset, text_lines
from ..tables.files import File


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
    derived: Sequence[str] = ()  # columns that the reader made, as for a nested text, and that the output must not have


class _Lines(NamedTuple):
    """A text file with one text a line, or standard input."""

    name: str
    path: str | None
    encoding: str
    columns: Sequence[str]

    def tables(self) -> Iterator[pa.Table]:
        with ExitStack() as stack:
            stream = sys.stdin.buffer if self.path is None else stack.enter_context(open(self.path, "rb"))
            first_line = 1
            for lines in text_lines(stream, self.name, self.encoding):
                cells = [lines] if len(self.columns) == 1 else self._halves(lines, first_line)
                yield pa.Table.from_arrays(list(map(from_strings, cells)), names=self.columns)
                first_line += len(lines)

    def _halves(self, lines: list[str], first_line: int) -> list[list[str]]:
        """The first texts and the second texts of pairs."""
        pairs = [line.split("\t") for line in lines]
        for number, pair in enumerate(pairs, first_line):
            if len(pair) != 2:
                raise GluError(f"{self.name}, line {number:,}: this model takes two texts with one tab between them.")
        return [list(half) for half in zip(*pairs, strict=True)]


def open_input(data: Any, options: ReadOptions, pair: bool, stack: ExitStack) -> Input:
    """The rows of `data`, or of standard input if it is empty or "-". Temporary files last as long as `stack`."""
    columns = ("text_a", "text_b") if pair else ("text",)
    line_schema = pa.schema([(name, pa.large_string()) for name in columns])
    says_table = options.format or options.text or options.text_pair
    paths = None
    if is_paths(data):
        given = [data] if isinstance(data, str | os.PathLike) else data
        data = paths = [os.fspath(path) for path in given]
    is_piped = paths in ([], ["-"])
    if is_piped and not says_table:
        return Input([_Lines("Standard input", None, options.encoding, columns)], columns, line_schema, is_piped=True)
    if paths and not says_table:
        data = found = find_files(paths, options)
        if all(map(_is_plain_text, found.files)):
            sources = [_Lines(file.name, file.path, options.encoding, columns) for file in found.files]
            return Input(sources, columns, line_schema, files=[*(file.path for file in found.files), *found.searched])
    if is_piped:
        data = Path(stack.enter_context(tempfile.TemporaryDirectory())) / f"input.{options.format or 'csv'}"
        with open(data, "wb") as copy:  # tables are read more than once
            shutil.copyfileobj(sys.stdin.buffer, copy)
    scan = scan_dataset(data, options, need_labels=False)
    check_pair(pair, len(scan.reading.texts) == 2)
    return Input(scan.parts, scan.reading.texts, scan.schema, scan.layout, scan.inputs, is_piped, scan.reading.added)


def _is_plain_text(file: File) -> bool:
    if file.format != "txt" or file.is_packed or file.filesystem is not None:
        return False
    with open(file.path, "rb") as stream:
        return b"__label__" not in stream.read(1 << 16)
