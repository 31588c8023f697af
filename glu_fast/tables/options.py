"""How to read a table, and how a file turned out to be written. Light enough for `--help` to import."""

import codecs
import csv
import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from types import NoneType
from typing import Any, get_args

from glu_serving.errors import GluError

FORMATS = ("csv", "tsv", "parquet", "jsonl", "json", "xlsx", "fasttext", "arrow")

MAX_TEXT_BYTES = 16 << 20
MAX_LABELS = 100_000
MAX_WORKBOOK_BYTES = 1 << 30
MAX_SHEET_CELLS = 100_000_000
MAX_JSON_ARRAY_BYTES = 1 << 30
MAX_ZIPPED_BINARY_BYTES = 1 << 30


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Which columns hold the texts and the labels, and how to read the files. What is left out is detected.

    The options of a `Dataset` or `Scan` hold all that was decided for it. Read its parts and held-out rows with those.
    """

    text: str | None = None
    text_pair: str | None = None
    labels: str | None = None  # "A,B,C" or "FIRST..LAST"
    absent: str | None = None  # the values, comma-separated, that mean "not mentioned"
    with_values: bool = False
    label_names: str | None = None  # a file of names, or a dictionary from id to name or from name to id
    header: bool = True
    sheet: str | None = None
    format: str | None = None
    encoding: str = "utf-8"
    partial_labels: bool = False  # -1, or a label column that a file lacks, means "not annotated"
    separator: str | None = None  # between the names in a cell; with "" a cell is one name
    at_least: float | None = None  # the lowest number that counts as 1
    merge_by: str | None = None
    map: tuple[str, ...] = ()  # rules as "OLD=NEW", or a dictionary from OLD to a name, a list of names or None
    min_label_rows: int | None = None
    drop_labels: tuple[str, ...] = ()
    skip_unlabelled: bool = False
    as_written: bool = False  # raise no doubts, and give no meaning to the columns of a labelling tool
    settled: str | None = None  # the label layout that the reader found; a small part of the data may suggest another

    def __post_init__(self) -> None:
        for field in fields(self):
            object.__setattr__(self, field.name, _plain(field.name, field.type, getattr(self, field.name)))
        if self.format is not None:
            object.__setattr__(self, "format", {"xls": "xlsx"}.get(self.format.lower(), self.format.lower()))
            if self.format not in FORMATS:
                raise GluError(f"--format must be one of {', '.join(FORMATS)}; got {self.format!r}.")
        try:
            "a".encode(self.encoding)
        except LookupError:
            raise GluError(f"--encoding {self.encoding} is not known. Try cp1252, latin-1 or utf-16.") from None
        self._check_numbers()
        self.mapping()

    def _check_numbers(self) -> None:
        at_least, rows = self.at_least, self.min_label_rows
        if at_least is not None:
            if not isinstance(at_least, float) or not math.isfinite(at_least):
                raise GluError(f"--at-least must be a number, such as 0.5; got {at_least!r}.")
            if self.with_values or self.absent is not None:
                raise GluError(
                    "--at-least cuts numbers into 0 and 1, so it does not go with --absent or --with-values."
                )
            if self.merge_by is not None and at_least <= 0:
                raise GluError("With --merge-by, --at-least must be above 0.")
        if rows is not None and (not isinstance(rows, int) or rows < 1):
            raise GluError(f"--min-label-rows must be a whole number, 1 or more; got {rows!r}.")

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")

    @property
    def names_file(self) -> str | None:
        """`label_names`, unless it holds the names themselves."""
        return None if (self.label_names or "{").startswith("{") else self.label_names

    @property
    def named_labels(self) -> list[str]:
        """The names and ranges in `labels`."""
        return split_names(" ".join((self.labels or "").split()))

    def mapping(self) -> dict[str, list[str]]:
        """What each label or value in `map` becomes."""
        rules: dict[str, list[str]] = {}
        for rule in self.map:
            old, equals, new = (piece.strip() for piece in rule.partition("="))
            if not old or not equals or old in rules:
                raise GluError(f"--map takes OLD=NEW, OLD=A,B or OLD= (to drop it), and each OLD once; got {rule!r}.")
            rules[old] = split_names(new)
        return rules

    def flags(self) -> list[str]:
        """The words that give these options on a command line. Join them with `shlex.join`."""
        words = []
        for field in fields(self):
            value, flag = getattr(self, field.name), "--" + field.name.replace("_", "-")
            if value == field.default or field.name == "settled":
                continue
            if isinstance(value, bool):
                words.append("--no-header" if field.name == "header" else flag)
            elif isinstance(value, tuple):
                words += [word for item in value for word in (flag.removesuffix("s"), item)]
            else:
                words += [flag, str(value)]
        return words


def _plain(name: str, kind: Any, value: Any) -> Any:
    """An option in the one form that JSON gives back: paths, positions and lists of columns are kept as text."""
    if kind is bool or (value is None and NoneType in get_args(kind)):
        return value
    if kind == tuple[str, ...]:
        if isinstance(value, Mapping):
            return tuple(f"{old}={join_names(_as_list(new))}" for old, new in value.items())
        return tuple(_as_list(value))
    if kind == float | None:
        return float(value) if isinstance(value, Real) else value
    if kind == int | None:
        return int(value) if isinstance(value, Integral) else value
    if name == "label_names" and isinstance(value, list | tuple | Mapping):
        pairs = value.items() if isinstance(value, Mapping) else enumerate(map(str, value))
        return json.dumps({str(key): item for key, item in pairs}, ensure_ascii=False, default=int)
    if isinstance(value, list | tuple):
        return join_names(_as_list(value))
    return str(value) if isinstance(value, int | float | os.PathLike) else value


def _as_list(value: Any) -> list[str]:
    items = value if isinstance(value, list | tuple) else [] if value is None else [value]
    return [str(item) for item in items]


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
    arrow_stream: bool = True  # False for Arrow's file form


def join_names(names: list[str]) -> str:
    """Column names as `--labels` takes them; a name with a comma is quoted as in CSV."""
    return ",".join('"' + name.replace('"', '""') + '"' if set(name) & set(',"\n') else name for name in names)


def split_names(names: str) -> list[str]:
    """The names that `join_names` joined."""
    return [name.strip() for name in next(csv.reader([names], skipinitialspace=True), []) if name.strip()]
