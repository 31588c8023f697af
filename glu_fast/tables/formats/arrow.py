"""Arrow's own files: the stream form that Hugging Face `datasets` writes, and the file form, also called Feather."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from ...core.arrow import without_views
from ..files import BLOCK_BYTES, File, Span
from ..options import FileLayout, ReadOptions

_FILE_MARK = b"ARROW1"


def describe(file: File, options: ReadOptions, layout: FileLayout) -> FileLayout:
    with file.open_binary() as stream:
        is_file = stream.read(len(_FILE_MARK)) == _FILE_MARK
    return replace(layout, encoding="utf-8", arrow_stream=not is_file)


def spans(file: File, layout: FileLayout, part_bytes: int) -> list[tuple[Span, int]]:
    return []


def read(
    file: File, layout: FileLayout, options: ReadOptions, span: Span | None, columns: Sequence[str] | None
) -> Iterator[pa.Table]:
    with file.open_binary() as stream:
        reader = pa.ipc.open_stream(stream) if layout.arrow_stream else pa.ipc.open_file(stream)
        pending, size = [], 0
        for batch in reader if layout.arrow_stream else map(reader.get_batch, range(reader.num_record_batches)):
            batch.validate(full=True)  # the format has no checksum, and a wrong offset would be followed
            pending.append(batch)
            size += batch.get_total_buffer_size()
            if size >= BLOCK_BYTES:
                yield without_views(pa.Table.from_batches(pending))
                pending, size = [], 0
        yield without_views(pa.Table.from_batches(pending, reader.schema))


class Writer:
    """The first table sets the types."""

    def __init__(self, path: Path, layout: FileLayout) -> None:
        self._path = path
        self._open = pa.ipc.new_stream if layout.arrow_stream else pa.ipc.new_file
        self._schema: pa.Schema | None = None
        self._file: pa.ipc.RecordBatchStreamWriter | None = None

    def write(self, table: pa.Table) -> None:
        if self._file is None:
            self._schema = table.schema
            self._file = self._open(str(self._path), self._schema)
        self._file.write_table(table if table.schema == self._schema else table.cast(self._schema))

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
