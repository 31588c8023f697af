"""The flags of every command that reads a table."""

from __future__ import annotations

from typing import Annotated

import typer

from ..tables.options import FORMATS, ReadOptions
from ._flags import Command, Flags, with_flags

# Strings, not paths: a Path would turn s3://bucket into s3:/bucket.
Data = Annotated[list[str], typer.Argument(metavar="DATA...", help="Files, globs or folders, read as one data set.")]

_FLAGS: Flags = {
    "text": (str, "COLUMN", "The text column. Detected if left out."),
    "text_pair": (str, "COLUMN", "The second text column of a pair."),
    "labels": (str, "COLUMNS", "The label columns, as A,B,C or FIRST..LAST. Detected if left out."),
    "absent": (str, "VALUE", "The value that means an aspect is not mentioned."),
    "with_values": (bool, "", "Make each aspect and value its own label."),
    "label_names": (str, "FILE", "Names for label ids, one a line, starting at id 0."),
    "partial_labels": (bool, "", "A cell of -1, or a label column that a file lacks, means not annotated."),
    "no_header": (bool, "", "The first row is data; columns go by position from 1."),
    "sheet": (str, "NAME", "The worksheet of an xlsx file."),
    "format": (str, "NAME", f"The input's format, whatever its extension: {', '.join(FORMATS)}."),
    "encoding": (str, "NAME", "The input's text encoding.  [default: utf-8]"),
}


def table_options(command: Command) -> Command:
    """Replace a command's `options: ReadOptions` parameter with the flags that make it."""
    return with_flags(
        command, "options", _FLAGS, lambda given, _: ReadOptions(header=not given.pop("no_header", False), **given)
    )
