"""One module a file format. Each has:

- `describe(file, options, layout)`: the `FileLayout`, completed from the file's content;
- `spans(file, layout, part_bytes)`: pieces that can be read on their own, with their sizes;
- `read(file, layout, options, span, columns)`: the rows as Arrow tables, with at least those of `columns` that exist;
- `Writer(path, layout)`, with `write(table)` and `close()`.
"""

from importlib import import_module
from types import ModuleType

from glu_serving.errors import GluError

from ..columns import SOURCE_LINE
from ..files import File, packing_of
from ..options import FORMATS, FileLayout, ReadOptions

_MODULES = {"csv": "delimited", "tsv": "delimited", "jsonl": "records", "json": "records", "xlsx": "excel"}

__all__ = ["SOURCE_LINE", "describe", "module_of"]


def module_of(layout: FileLayout) -> ModuleType:
    return import_module(f"{__name__}.{_MODULES.get(layout.format, layout.format)}")


def describe(file: File, options: ReadOptions) -> FileLayout:
    """How `file` is written."""
    if file.table is not None:
        return FileLayout("parquet", ".parquet")
    if file.is_empty:
        raise GluError("it is empty.")
    kind = options.format or file.format
    if file.extension.startswith(".arff"):
        raise GluError("ARFF is not read. Save it as CSV with a header row, as Weka's CSVSaver does.")
    if kind is None and file.extension.startswith((".tar", ".tgz", ".7z", ".rar")):
        raise GluError("it is an archive, and of those only zip is read. Unpack it first.")
    if kind is None:
        raise GluError(f"its name does not give its format. Add --format with one of {', '.join(FORMATS)}.")
    if kind == "txt":
        kind = "fasttext" if b"__label__" in file.head(options) else "txt"
    extension = file.extension
    if options.format and file.format not in (kind, "txt" if kind in ("csv", "tsv", "fasttext") else kind):
        extension = (".txt" if kind == "fasttext" else f".{kind}") + packing_of(file.extension)
    layout = FileLayout(
        kind, extension, header=options.header, encoding="utf-8" if options.is_utf8 else options.encoding
    )
    return module_of(FileLayout("csv") if kind == "txt" else layout).describe(file, options, layout)
