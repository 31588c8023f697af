"""One module a file format. Each has:

- `describe(file, options, layout)`: the `FileLayout`, completed from the file's content;
- `spans(file, layout, part_bytes)`: pieces that can be read on their own, with their sizes;
- `read(file, layout, options, span, columns)`: the rows as Arrow tables, with at least those of `columns` that exist;
- `Writer(path, layout)`, with `write(table)` and `close()`.
"""

from __future__ import annotations

from importlib import import_module
from types import ModuleType

from glu_serving.errors import GluError

from ..files import File, extension_of, format_of
from ..options import FORMATS, FileLayout, ReadOptions

_MODULES = {"csv": "delimited", "tsv": "delimited", "jsonl": "records", "json": "records", "xlsx": "excel"}

SOURCE_LINE = "\0line"  # a last column with each row as its file spelled it, for output in the same format


def module_of(layout: FileLayout) -> ModuleType:
    return import_module(f"{__name__}.{_MODULES.get(layout.format, layout.format)}")


def describe(file: File, options: ReadOptions) -> FileLayout:
    """How `file` is written."""
    if file.table is not None:
        return FileLayout("parquet", ".parquet")
    if file.size == 0:
        raise GluError("it is empty.")
    named = format_of(file.path) or format_of(file.name)
    kind = options.format or named
    if kind is None:
        raise GluError(f"its name does not give its format. Add --format with one of {', '.join(FORMATS)}.")
    if kind == "txt":
        kind = "fasttext" if b"__label__" in file.head(options) else "txt"
    extension = extension_of(file.path if format_of(file.path) else file.name)
    if options.format and named not in (kind, "txt" if kind in ("csv", "tsv", "fasttext") else kind):
        extension = (".txt" if kind == "fasttext" else f".{kind}") + ".gz" * file.gzip
    layout = FileLayout(
        kind, extension, header=options.header, encoding="utf-8" if options.is_utf8 else options.encoding
    )
    return module_of(FileLayout("csv") if kind == "txt" else layout).describe(file, options, layout)
