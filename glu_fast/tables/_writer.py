"""Writing tables: whole or not at all, never over an input, and never with a loss."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any

import pyarrow as pa

from glu_serving.errors import GluError, listing

from .._support.output import SHARDS, PathLike, check_output, whole_output
from ._frames import table_of
from .exports.hugging_face import all_class_names, is_no_and_yes, with_class_names
from .files import BLOCK_BYTES, EXTENSIONS, extension_of, format_of, packing_of
from .formats import SOURCE_LINE, module_of
from .options import FileLayout


def check_table_output(path: PathLike, *, inputs: Iterable[PathLike] = (), force: bool = False) -> None:
    """Refuse, before long work, an output that could not be written."""
    _output_layout(path, None)
    check_output(path, inputs=inputs, force=force, replaces=SHARDS)


def _output_layout(path: PathLike, like: FileLayout | None) -> FileLayout:
    """The extension gives the format. Where that is the input's, so are the delimiter, quoting and encoding."""
    if "://" in os.fspath(path):
        raise GluError(f"{path}: output goes to a local file or folder.")
    extension, kind = extension_of(path), format_of(path)
    if not extension:
        return FileLayout("parquet")
    if kind is None or extension == ".xls" or (packing_of(path) and kind in ("parquet", "xlsx", "arrow")):
        endings = ", ".join(ending for ending in EXTENSIONS if ending != ".xls")
        raise GluError(f"{path}: end the name in {endings}, or in nothing for a folder of Parquet shards.")
    if extension == ".feather":
        return FileLayout(kind, extension, arrow_stream=False)
    if like and (kind == like.format or _unpacked(like.extension) == _unpacked(extension)):
        return replace(like, extension=extension)
    header = like.header if like else True
    return FileLayout("fasttext" if kind == "txt" else kind, extension, "\t" if kind == "tsv" else ",", header=header)


def _unpacked(extension: str) -> str:
    return extension.removesuffix(packing_of(extension))


def _names_to_write(schema: pa.Schema, layout: FileLayout) -> dict[str, dict[str, str]]:
    """A format without metadata would lose Hugging Face's class names, so it gets them in place of the ids."""
    named = {} if layout.format in ("parquet", "arrow") else all_class_names(schema)
    flags = [column for column, names in named.items() if is_no_and_yes(names)]
    return {column: names for column, names in named.items() if column not in flags or len(flags) == 1}


class TableWriter:
    """Writes tables with the same columns one after another. The output appears when the `with` block succeeds."""

    def __init__(
        self, path: PathLike, *, like: FileLayout | None = None, inputs: Iterable[PathLike] = (), force: bool = False
    ) -> None:
        self.path, self.layout = path, _output_layout(path, like)
        self._inputs, self._force = list(inputs), force
        self._keeps_lines = like is not None and module_of(like) is module_of(self.layout)
        self._columns: list[str] | None = None
        self._class_names: dict[str, dict[str, str]] = {}
        self._stack = ExitStack()

    def __enter__(self) -> TableWriter:
        self._writer = self._stack.enter_context(self._open())
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        with whole_output(self.path, inputs=self._inputs, force=self._force, replaces=SHARDS) as draft:
            writer = module_of(self.layout).Writer(draft, self.layout)
            try:
                yield writer
                if self._columns is None:
                    raise GluError(f"There is nothing to write to {self.path}.")
            except BaseException:
                with suppress(Exception):
                    writer.close()
                raise
            with self._naming():
                writer.close()

    @contextmanager
    def _naming(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except (GluError, pa.ArrowException, OSError, UnicodeError) as error:
            cause = (
                "a column holds bytes that are not text. Write Parquet instead." if "UTF8" in str(error) else str(error)
            )
            raise GluError(f"{self.path} cannot be written: {' '.join(cause.split())}") from None

    def write(self, table: pa.Table) -> None:
        """Add rows."""
        if SOURCE_LINE in table.column_names and not self._keeps_lines:
            table = table.drop_columns([SOURCE_LINE])
        with self._naming():
            if self._columns is None:
                self._columns = table.column_names
                self._class_names = _names_to_write(table.schema, self.layout)
            table = with_class_names(table, self._class_names)
            if table.column_names != self._columns and SOURCE_LINE not in table.column_names:
                if changed := set(table.column_names) ^ set(self._columns):
                    raise GluError(f"only some rows have {listing(sorted(changed))}. Write JSON Lines instead.")
                table = table.select(self._columns)
            step = 1 + len(table) * 2 * BLOCK_BYTES // (1 + table.nbytes)
            for start in range(0, max(1, len(table)), step):
                self._writer.write(table.slice(start, step))


def write_table(
    path: PathLike,
    table: Any,
    *,
    like: FileLayout | None = None,
    inputs: Iterable[PathLike] = (),
    force: bool = False,
) -> None:
    """Write an Arrow table or a data frame in the format that the path's extension names.

    A path without an extension becomes a folder of Parquet shards.
    """
    rows = table_of(table)
    with TableWriter(path, like=like, inputs=inputs, force=force) as writer:
        writer.write(rows)
