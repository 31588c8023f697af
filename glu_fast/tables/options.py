"""How to read a table, and how a file turned out to be written. Light enough for `--help` to import."""

from __future__ import annotations

import codecs
import os
from dataclasses import dataclass, fields

from glu_serving.errors import GluError

FORMATS = ("csv", "tsv", "parquet", "jsonl", "json", "xlsx", "fasttext")

MAX_TEXT_BYTES = 16 << 20
MAX_LABELS = 100_000
MAX_WORKBOOK_BYTES = 1 << 30
MAX_SHEET_CELLS = 100_000_000
MAX_JSON_ARRAY_BYTES = 1 << 30


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Which columns hold the texts and the labels, and how to read the files. What is left out is detected."""

    text: str | None = None
    text_pair: str | None = None
    labels: str | None = None  # "A,B,C" or "FIRST..LAST"
    absent: str | None = None  # the values, comma-separated, that mean "not mentioned"
    with_values: bool = False
    label_names: str | None = None  # a file with one name a line; the first is id 0
    header: bool = True
    sheet: str | None = None
    format: str | None = None
    encoding: str = "utf-8"
    partial_labels: bool = False  # -1, or a label column that a file lacks, means "not annotated"

    def __post_init__(self) -> None:
        for field in fields(self):  # paths, positions and lists of columns are kept as text, ready for JSON
            value = getattr(self, field.name)
            if isinstance(value, list | tuple):
                object.__setattr__(self, field.name, join_names([str(item) for item in value]))
            elif field.type != "bool" and isinstance(value, int | float | os.PathLike):
                object.__setattr__(self, field.name, str(value))
        if self.format is not None:
            object.__setattr__(self, "format", self.format.lower())
            if self.format not in FORMATS:
                raise GluError(f"--format must be one of {', '.join(FORMATS)}; got {self.format!r}.")
        try:
            "a".encode(self.encoding)
        except LookupError:
            raise GluError(f"--encoding {self.encoding} is not known. Try cp1252, latin-1 or utf-16.") from None

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")


@dataclass(frozen=True)
class FileLayout:
    """How a file was written, so that output can be written the same way."""

    format: str
    extension: str = ""  # as ".csv" or ".jsonl.gz"
    delimiter: str = ","
    quoted: bool = True  # False for a TSV file whose quotation marks are ordinary characters
    header: bool = True
    newline: str = "\n"
    bom: bool = False
    encoding: str = "utf-8"
    sheet: str | None = None
    columns: tuple[str, ...] = ()  # of a delimited file
    start: int = 0  # the bytes before its first data row


def join_names(names: list[str]) -> str:
    """Column names as `--labels` takes them; a name with a comma is quoted as in CSV."""
    return ",".join('"' + name.replace('"', '""') + '"' if set(name) & set(',"\n') else name for name in names)
