"""Opening a file, and cutting its bytes into blocks of whole rows."""

import codecs
import lzma
import os
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from glu_serving.errors import GluError

from .options import MAX_TEXT_BYTES, MAX_ZIPPED_BINARY_BYTES, ReadOptions

BLOCK_BYTES = 8 << 20
EXTENSIONS = {
    **{".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".parquet": "parquet", ".pq": "parquet", ".xlsx": "xlsx"},
    **{".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json", ".ft": "fasttext", ".txt": "txt"},
    **{".arrow": "arrow", ".feather": "arrow", ".xls": "xlsx"},
}
CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".xz": "xz"}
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
    partitions: tuple[tuple[str, str | None], ...] = ()  # columns that its folders' names hold, as in lang=en/
    table: pa.Table | None = None  # data that is already in memory
    member: str | None = None  # its name within the zip archive at `path`
    member_size: int = 0
    held_out: bool = False  # whether a folder gave it, and its name there says that it is the test or validation part

    @property
    def extension(self) -> str:
        """That of the file itself, or of the link to it if only the link's name gives a format."""
        own = self.member or self.path
        return extension_of(own if format_of(own) else self.name)

    @property
    def format(self) -> str | None:
        return format_of("file" + self.extension)

    @property
    def codec(self) -> str | None:
        return CODECS.get(packing_of(self.extension))

    @property
    def is_packed(self) -> bool:
        return bool(self.codec or self.member)

    @property
    def is_empty(self) -> bool:
        return not (self.size if self.member is None else self.member_size)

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
        stream = pa.OSFile(self.path) if self.filesystem is None else self.filesystem.open_input_file(self.path)
        return stream if self.member is None else pa.PythonFile(zipfile.ZipFile(stream).open(self.member), "r")

    def open_binary(self) -> pa.NativeFile:
        """For a format that is read out of order, which a member of an archive can be only once it is unpacked."""
        if self.member is None:
            return self.open()
        if self.member_size > MAX_ZIPPED_BINARY_BYTES:
            raise GluError(
                f"it unpacks to over {MAX_ZIPPED_BINARY_BYTES >> 30} GB, which is the limit. Unpack it first."
            )
        with self.open() as stream:
            return pa.BufferReader(stream.read_buffer(self.member_size))

    def open_text(self, options: ReadOptions) -> pa.NativeFile:
        """The content, unpacked and in UTF-8."""
        stream = self.open()
        if self.codec == "xz":
            stream = pa.PythonFile(lzma.LZMAFile(stream), "r")  # noqa: SIM115
        elif self.codec:
            stream = pa.CompressedInputStream(stream, self.codec)
        return stream if options.is_utf8 else pa.transcoding_input_stream(stream, options.encoding, "utf-8")

    def head(self, options: ReadOptions, size: int = 1 << 18) -> bytes:
        """The first bytes of a text file."""
        with self.open_text(options) as stream:
            head = stream.read(size)
        if looks_like_utf16(codecs.getincrementaldecoder("utf-8")().decode(head)):
            raise UnicodeError
        return head


def looks_like_utf16(text: str) -> bool:
    """UTF-16 without its mark is valid UTF-8, in which every other character is NUL."""
    start = text[:200]
    return 4 * start.count("\0") > len(start)


def packing_of(path: str | os.PathLike[str]) -> str:
    """As ".gz"; empty for a file that is not packed."""
    return next((ending for ending in CODECS if os.fspath(path).lower().endswith(ending)), "")


def extension_of(path: str | os.PathLike[str]) -> str:
    """As ".csv" or ".csv.gz", in lower case."""
    packing = packing_of(path)
    return os.path.splitext(os.fspath(path).lower().removesuffix(packing))[1] + packing


def format_of(path: str | os.PathLike[str]) -> str | None:
    return EXTENSIONS.get(extension_of(path).removesuffix(packing_of(path)))


def natural_order(name: str) -> tuple[str, str]:
    """A sort key that puts 2 before 10."""
    return _DIGITS.sub(lambda number: number[0].zfill(20), name), name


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


def start_of_line(block: memoryview, line: str) -> int:
    """Where a block first holds this whole line, for a message; 0 if it does not."""
    found = re.search(rb"(?<![^\r\n])" + re.escape(line.encode()) + rb"(?![^\r\n])", block)
    return found.start() if found else 0


def line_at(file: File, options: ReadOptions, offset: int) -> int:
    """The number of the line that holds a byte, for a message."""
    feeds = returns = 0
    with file.open_text(options) as stream:
        while offset > 0 and (data := stream.read(min(offset, BLOCK_BYTES))):
            feeds, returns, offset = feeds + data.count(b"\n"), returns + data.count(b"\r"), offset - len(data)
    return 1 + (feeds or returns)


def undecodable_line(file: File, options: ReadOptions) -> int | None:
    """The number of the first line that is not in the file's encoding, for a message."""
    decoder, line = codecs.getincrementaldecoder(options.encoding)(), 1
    with suppress(UnicodeError, OSError), file.open_text(ReadOptions()) as stream:
        while data := stream.read(BLOCK_BYTES):
            try:
                line += decoder.decode(data).count("\n")
            except UnicodeDecodeError as error:
                return line + error.object[: error.start].count(b"\n")
    return None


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
