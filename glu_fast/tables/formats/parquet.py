"""Parquet, divided by row group."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from glu_serving.errors import GluError

from ...core.arrow import as_strings, without_views
from ..columns import name_key
from ..files import BLOCK_BYTES, File, Span
from ..options import FileLayout, ReadOptions

_ROW_GROUP_BYTES = 32 << 20
_SHARD_BYTES = 256 << 20
_SHORT_CELL_BYTES = 64
_BATCH_ROWS = 1 << 17  # for repeated values, which take far more room in memory than in the file


def describe(file: File, options: ReadOptions, layout: FileLayout) -> FileLayout:
    return FileLayout("parquet", ".parquet")


def spans(file: File, layout: FileLayout, part_bytes: int) -> list[tuple[Span, int]]:
    with file.open() as stream:
        metadata = pq.read_metadata(stream)
    found, first, size = [], 0, 0
    for group in range(metadata.num_row_groups):
        size += metadata.row_group(group).total_byte_size
        if size >= part_bytes * 0.75 or group == metadata.num_row_groups - 1:
            found.append(((first, group + 1), size))
            first, size = group + 1, 0
    return found or [((0, 0), 0)]


def read(
    file: File, layout: FileLayout, options: ReadOptions, span: Span | None, columns: Sequence[str] | None
) -> Iterator[pa.Table]:
    """Columns that are not asked for come as nulls, which lets the caller check that the shard has them."""
    with file.open_binary() as stream:
        source = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True)
        schema, groups = source.schema_arrow, range(*(span or (0, source.num_row_groups)))
        keys = set(map(name_key, schema.names if columns is None else columns))
        wanted = [name for name in schema.names if name_key(name) in keys] or schema.names[:1]
        sizes = [source.metadata.row_group(group) for group in groups]
        rows, size = sum(group.num_rows for group in sizes), sum(group.total_byte_size for group in sizes)
        if not rows:
            yield without_views(pa.Table.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema))
            return
        batch_rows = min(_BATCH_ROWS, 1 + rows * BLOCK_BYTES // max(1, size))
        for batch in source.iter_batches(
            batch_rows, groups, None if columns is None else wanted, use_threads=span is None
        ):
            table = without_views(pa.Table.from_batches([batch]))
            if columns is not None:
                unread = pa.nulls(len(table))
                arrays = [table[name] if name in wanted else unread for name in schema.names]
                table = pa.Table.from_arrays(arrays, names=schema.names, metadata=schema.metadata)
            yield table


def _without_empty_objects(table: pa.Table) -> pa.Table:
    """Parquet has no type for objects without keys. A column of them is empty, and one that holds some is JSON."""
    for at, field in enumerate(table.schema):
        if field.type == pa.struct([]):
            table = table.set_column(at, field.name, pa.nulls(len(table)))
        elif pa.types.is_nested(field.type) and "struct<>" in str(field.type):
            table = table.set_column(at, field.name, as_strings(table.column(at)))
    return table


def _columns_of_short_cells(table: pa.Table) -> list[str] | bool:
    """Those that get a dictionary and statistics, which cost time on texts and give nothing there."""
    if any(pa.types.is_nested(field.type) for field in table.schema):
        return True  # all, since Parquet has its own names for what is inside a list
    return [name for name in table.column_names if table[name].nbytes <= _SHORT_CELL_BYTES * len(table)]


class Writer:
    """Writes one file, or a folder of shards where the layout has no extension. The first table sets the types."""

    def __init__(self, path: Path, layout: FileLayout) -> None:
        self._path, self._sharded = path, not layout.extension
        self._file: pq.ParquetWriter | None = None
        self._pending: list[pa.Table] = []
        self._schema: pa.Schema | None = None
        self._shards = self._shard_bytes = self._pending_bytes = 0

    def write(self, table: pa.Table) -> None:
        table = _without_empty_objects(table)
        if self._schema is None:
            self._schema = table.schema
        if table.schema != self._schema:
            try:
                merged = pa.unify_schemas([self._schema, table.schema], promote_options="permissive")
            except pa.ArrowException:
                merged = self._schema
            if not self._shards:
                self._schema = merged
            elif any(
                pa.types.is_nested(new.type) and new != old for new, old in zip(merged, self._schema, strict=True)
            ):
                raise GluError("later rows have keys or types that the first rows lack. Write JSON Lines instead.")
        self._pending.append(table)
        self._pending_bytes += table.nbytes
        if self._pending_bytes >= _ROW_GROUP_BYTES:
            self._flush()

    def _flush(self) -> None:
        table = pa.concat_tables(t if t.schema == self._schema else t.cast(self._schema) for t in self._pending)
        if self._file is None:
            if self._sharded:
                self._path.mkdir(exist_ok=True)
            path = self._path / f"part-{self._shards:05d}.parquet" if self._sharded else self._path
            short = _columns_of_short_cells(table)
            self._file = pq.ParquetWriter(
                path, self._schema, write_page_checksum=True, use_dictionary=short, write_statistics=short
            )
            self._shards += 1
        self._file.write_table(table, row_group_size=1 + len(table) * 2 * _ROW_GROUP_BYTES // (1 + self._pending_bytes))
        self._shard_bytes += self._pending_bytes
        self._pending, self._pending_bytes = [], 0
        if self._sharded and self._shard_bytes >= _SHARD_BYTES:
            self._file.close()
            self._file, self._shard_bytes = None, 0

    def close(self) -> None:
        try:
            if self._pending:
                self._flush()
        finally:
            if self._file is not None:
                self._file.close()
