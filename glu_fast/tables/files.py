"""Finding the files of a data set, opening them, and cutting their bytes into blocks of whole rows."""

from __future__ import annotations

import codecs
import glob
import logging
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from glu_serving.errors import GluError, listing

from .options import MAX_TEXT_BYTES, ReadOptions

BLOCK_BYTES = 8 << 20
EXTENSIONS = {
    **{".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".parquet": "parquet", ".pq": "parquet", ".xlsx": "xlsx"},
    **{".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json", ".ft": "fasttext", ".txt": "txt"},
}
_DIGITS = re.compile("[0-9]+")

Span = tuple[int, int]  # bytes of a text file, or row groups of a Parquet file


@dataclass(frozen=True)
class File:
    """One input file as it was when it was found."""

    name: str  # as the user would know it
    path: str  # absolute
    size: int = 0
    modified: int | None = None
    filesystem: Any = None  # a pyarrow file system; None is the local one
    partitions: tuple[tuple[str, str], ...] = ()  # columns that its folders' names hold, as in lang=en/
    table: pa.Table | None = None  # data that is already in memory

    @property
    def gzip(self) -> bool:
        return self.path.lower().endswith(".gz")

    def stamped(self) -> File:
        """With its present size and time of change."""
        if self.table is not None:
            return self
        if self.filesystem is None:
            status = os.stat(self.path)
            return replace(self, size=status.st_size, modified=status.st_mtime_ns)
        info = self.filesystem.get_file_info(self.path)
        return replace(self, size=info.size, modified=info.mtime_ns)

    def open(self) -> pa.NativeFile:
        return pa.OSFile(self.path) if self.filesystem is None else self.filesystem.open_input_file(self.path)

    def open_text(self, options: ReadOptions) -> pa.NativeFile:
        """The content, unpacked and in UTF-8."""
        stream = pa.CompressedInputStream(self.open(), "gzip") if self.gzip else self.open()
        return stream if options.is_utf8 else pa.transcoding_input_stream(stream, options.encoding, "utf-8")

    def head(self, options: ReadOptions, size: int = 1 << 18) -> bytes:
        """The first bytes of a text file."""
        with self.open_text(options) as stream:
            head = stream.read(size)
        text = codecs.getincrementaldecoder("utf-8")().decode(head)
        if text[:200].count("\0") * 4 > len(text[:200]):  # UTF-16 without its mark is valid UTF-8
            raise UnicodeError
        return head


def extension_of(path: str | os.PathLike[str]) -> str:
    """As ".csv" or ".csv.gz", in lower case."""
    name = os.fspath(path).lower()
    return os.path.splitext(name.removesuffix(".gz"))[1] + (".gz" if name.endswith(".gz") else "")


def format_of(path: str | os.PathLike[str]) -> str | None:
    return EXTENSIONS.get(extension_of(path).removesuffix(".gz"))


def natural_order(name: str) -> tuple[str, str]:
    """A sort key that puts 2 before 10."""
    return _DIGITS.sub(lambda number: number[0].zfill(20), name), name


def find_files(source: Any, options: ReadOptions) -> list[File]:
    """The files of paths, globs, folders and URIs, or of an Arrow dataset or table; each file once."""
    if isinstance(source, pa.Table):
        return [File("the table", "", source.nbytes, table=source)]
    if hasattr(source, "get_fragments"):
        return _of_arrow_dataset(source, options)
    paths = [source] if isinstance(source, str | os.PathLike) else source
    if not isinstance(paths, list | tuple | Iterator):
        raise GluError(f"Data must be paths, an Arrow table or an Arrow dataset; got {type(source).__name__}.")
    found = [file for path in paths for file in _expand(os.fspath(path), options)]
    if not found:
        raise GluError("No data file was given.")
    return list({file.path: file.stamped() for file in found}.values())


def _expand(path: str, options: ReadOptions) -> list[File]:
    if "://" in path:
        return _of_uri(path, options)
    path = os.path.expanduser(path)
    if os.path.isfile(path):
        return [File(path, os.path.realpath(path))]
    if os.path.isdir(path):
        inside = [entry.relative_to(path).as_posix() for entry in Path(path).rglob("*") if entry.is_file()]
        return _of_folder(path, inside, options, lambda name: File(name, os.path.realpath(name)))
    if os.path.exists(path):
        raise GluError(f"{path} is a pipe or a device, and data is read more than once. Save it to a file.")
    matches = sorted(filter(os.path.exists, glob.glob(path, recursive=True)), key=natural_order)
    if not matches:
        raise GluError(f"No file matches {path}." if glob.has_magic(path) else f"{path} does not exist.")
    return [file for match in matches for file in _expand(match, options)]


def _of_uri(uri: str, options: ReadOptions) -> list[File]:
    from pyarrow import fs

    try:
        filesystem, path = fs.FileSystem.from_uri(uri)
    except pa.ArrowException as error:
        raise GluError(f"{uri} cannot be opened: {error}") from None
    if isinstance(filesystem, fs.LocalFileSystem):
        return _expand(path, options)
    kind = filesystem.get_file_info(path).type
    if kind == fs.FileType.NotFound:
        raise GluError(f"{uri} does not exist.")
    if kind == fs.FileType.File:
        return [File(path, path, filesystem=filesystem)]
    entries = filesystem.get_file_info(fs.FileSelector(path, recursive=True))
    inside = [str(PurePosixPath(entry.path).relative_to(path)) for entry in entries if entry.is_file]
    return _of_folder(path, inside, options, lambda name: File(name, name, filesystem=filesystem))


def _of_folder(folder: str, inside: list[str], options: ReadOptions, make: Callable[[str], File]) -> list[File]:
    """Hidden files are passed over, and so are .txt and .json files beside other tables: those are notes."""
    visible = sorted((name for name in inside if not re.search(r"(^|/)([._]|~\$)", name)), key=natural_order)
    names_file = os.path.realpath(options.label_names or "")
    visible = [name for name in visible if os.path.realpath(os.path.join(folder, name)) != names_file]
    tables = [name for name in visible if format_of(name)] or (visible if options.format else [])
    tables = [name for name in tables if format_of(name) not in ("txt", "json")] or tables
    if not tables:
        raise GluError(f"{folder} holds no file that ends in {', '.join(EXTENSIONS)}.")
    if others := sorted(set(visible) - set(tables)):
        logging.getLogger(__name__).info("Not read from %s: %s.", folder, listing(others))
    files = []
    for name in tables:
        pairs = re.findall(r"([^/=]+)=([^/]*)/", name)
        partitions = tuple((key, unquote(value)) for key, value in pairs)
        files.append(replace(make(f"{folder.rstrip('/')}/{name}"), partitions=partitions))
    return files


def _of_arrow_dataset(dataset: Any, options: ReadOptions) -> list[File]:
    from pyarrow import dataset as ds
    from pyarrow import fs

    if isinstance(dataset, ds.InMemoryDataset):
        return find_files(dataset.to_table(), options)
    try:
        fragments, filesystem = list(dataset.get_fragments()), dataset.filesystem
    except (ValueError, AttributeError):
        raise GluError("A filtered or joined Arrow dataset cannot be streamed. Pass its .to_table().") from None
    if not fragments:
        raise GluError("The Arrow dataset has no files.")
    local = isinstance(filesystem, fs.LocalFileSystem)
    files = []
    for fragment in fragments:
        keys = ds.get_partition_keys(fragment.partition_expression)
        path = os.path.realpath(fragment.path) if local else fragment.path
        partitions = tuple((key, str(value)) for key, value in keys.items())
        files.append(File(fragment.path, path, filesystem=None if local else filesystem, partitions=partitions))
    return [file.stamped() for file in files]


def last_line_end(data: bytes, before: int | None = None) -> int:
    """The position after the last line end, or 0."""
    feed = data.rfind(b"\n", 0, before) + 1
    return data.rfind(b"\r", feed, before) + 1 or feed


def blocks(
    file: File, options: ReadOptions, start: int, end: int | None, cut: Callable[[bytes, int, bool], int]
) -> Iterator[tuple[int, memoryview]]:
    """Runs of whole rows, each with its offset. `cut(data, offset, is_last)` says where the last whole row ends."""
    with file.open_text(options) as stream:
        if stream.seekable():
            stream.seek(start)
        else:
            stream.read(start)
        rest, last = b"", False
        while not last:
            left = None if end is None else end - start - len(rest)
            wanted = left if left is not None and left < BLOCK_BYTES * 1.5 else BLOCK_BYTES
            fresh = stream.read(wanted)
            data, last = rest + fresh, len(fresh) < wanted or wanted == left
            if start == 0 and data.startswith(codecs.BOM_UTF8):
                start, data = 3, data[3:]
            size = cut(data, start, last)
            if size:
                yield start, memoryview(data)[:size]
            start, rest = start + size, data[size:]
            if len(rest) > 2 * MAX_TEXT_BYTES:
                raise GluError(
                    f"line {line_at(file, options, start):,} starts a row of over {2 * MAX_TEXT_BYTES >> 20} MB, "
                    "which is the limit. Look there for a quotation mark that is never closed."
                )


def line_at(file: File, options: ReadOptions, offset: int) -> int:
    """The number of the line that holds a byte, for a message."""
    feeds = returns = 0
    with file.open_text(options) as stream:
        while offset > 0 and (data := stream.read(min(offset, BLOCK_BYTES))):
            feeds, returns, offset = feeds + data.count(b"\n"), returns + data.count(b"\r"), offset - len(data)
    return 1 + (feeds or returns)


def byte_spans(file: File, start: int, part_bytes: int, cut: Callable[[bytes], int]) -> list[Span]:
    """Divide a text file where rows end. `cut` finds such a place in a window that starts on a line, or gives 0."""
    edges = [start]
    with file.open() as stream:
        count = 2 * round(file.size / part_bytes / 2)  # an odd count would leave a core idle at the end
        for guess in (file.size * step // count for step in range(1, count)):
            window = stream.read_at(min(1 << 18, part_bytes // 2), guess)
            skipped = window.find(b"\n") + 1
            if skipped and guess > edges[-1] and (size := cut(window[skipped:])):
                edges.append(guess + skipped + size)
    return list(zip(edges, [*edges[1:], file.size], strict=True))
