"""The flags of every command that reads a table."""

from typing import Annotated, Any

import typer

from ..tables.options import FORMATS, ReadOptions
from ._flags import Command, Flags, with_flags

# Strings, not paths: a Path would turn s3://bucket into s3:/bucket.
Data = Annotated[list[str], typer.Argument(metavar="DATA...", help="Files, globs or folders, read as one data set.")]

_FLAGS: Flags = {
    "text": (str, "COLUMN", "The text column, or a nested field as data.text. Detected if left out."),
    "text_pair": (str, "COLUMN", "The second text column of a pair."),
    "labels": (str, "COLUMNS", "The label columns, as A,B,C or FIRST..LAST. Detected if left out."),
    "absent": (str, "VALUE", "The value that means an aspect is not mentioned."),
    "with_values": (bool, "", "Make each aspect and value its own label."),
    "label_names": (str, "FILE", "Names for label ids: one a line from id 0, or a JSON list or object."),
    "separator": (str, "TEXT", 'What stands between the labels in a cell; "" for nothing. Detected if left out.'),
    "at_least": (float, "X", "Count a share or score of X or more as 1, and a lower one as 0."),
    "merge_by": (str, "COLUMN", "Make one row of those that share a value in this column."),
    "map": (list[str], "OLD=NEW", "Rename, merge, split (OLD=A,B) or drop (OLD=) a label or value. Repeatable."),
    "min_label_rows": (int, "N", "Drop the labels that have fewer rows."),
    "drop_label": (list[str], "NAME", "Drop a label, as it is named after --map. Repeatable."),
    "partial_labels": (bool, "", "A cell of -1, or a label column that a file lacks, means not annotated."),
    "skip_unlabelled": (bool, "", "Leave out the rows that have no label."),
    "as_written": (bool, "", "Take rows and labels as they stand, even where they look like a mistake."),
    "no_header": (bool, "", "The first row is data; columns go by position from 1."),
    "sheet": (str, "NAME", "The worksheet of an Excel file."),
    "format": (str, "NAME", f"The input's format, whatever its extension: {', '.join(FORMATS)}."),
    "encoding": (str, "NAME", "The input's text encoding.  [default: utf-8]"),
}


def table_options(command: Command) -> Command:
    """Replace a command's `options: ReadOptions` parameter with the flags that make it."""
    return with_flags(command, "options", "Reading the data", _FLAGS, _read_options)


def _read_options(given: dict[str, Any], others: dict[str, Any]) -> ReadOptions:
    return ReadOptions(header=not given.pop("no_header", False), drop_labels=given.pop("drop_label", ()), **given)
