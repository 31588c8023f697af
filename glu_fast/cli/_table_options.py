"""The flags of every command that reads a table."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from ..tables import ReadOptions
from ..tables._options import FORMATS

# Strings, not paths: a Path would turn s3://bucket into s3:/bucket.
Data = Annotated[list[str], typer.Argument(metavar="DATA...", help="Files, globs or folders, read as one data set.")]


def _value(name: str, metavar: str, text: str, default: str | None = None) -> inspect.Parameter:
    option = typer.Option(f"--{name.replace('_', '-')}", metavar=metavar, help=text)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[str | None, option]
    )


def _switch(name: str, text: str) -> inspect.Parameter:
    option = typer.Option(f"--{name.replace('_', '-')}", help=text)
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=False, annotation=Annotated[bool, option])


_FLAGS = (
    _value("text", "COLUMN", "The text column. Detected if left out."),
    _value("text_pair", "COLUMN", "The second text column of a pair."),
    _value("labels", "COLUMNS", "The label columns, as A,B,C or FIRST..LAST. Detected if left out."),
    _value("absent", "VALUE", "The value that means an aspect is not mentioned."),
    _switch("with_values", "Make each aspect and value its own label."),
    _value("label_names", "FILE", "Names for label ids, one a line, starting at id 0."),
    _switch("no_header", "The first row is data; columns go by position from 1."),
    _value("sheet", "NAME", "The worksheet of an xlsx file."),
    _value("format", "NAME", f"The input's format, whatever its extension: {', '.join(FORMATS)}."),
    _value("encoding", "NAME", "The input's text encoding.", "utf-8"),
)


def table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `options: ReadOptions` parameter with the flags that make it."""

    @functools.wraps(command)
    def with_options(*arguments: Any, **values: Any) -> None:
        flags = {flag.name: values.pop(flag.name) for flag in _FLAGS}
        command(*arguments, options=ReadOptions(header=not flags.pop("no_header"), **flags), **values)

    own = [value for name, value in inspect.signature(command, eval_str=True).parameters.items() if name != "options"]
    with_options.__signature__ = inspect.Signature([*own, *_FLAGS])  # type: ignore[attr-defined]
    with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *_FLAGS)}
    return with_options
