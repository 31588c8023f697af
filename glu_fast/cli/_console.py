"""What commands print, and the options that many of them share. Users' text is never markup or an escape code."""

import json
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from glu_serving.errors import GluError

from .._support.terminal import plain, table_lines

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]
Force = Annotated[bool, typer.Option("--force", help="Replace existing output.")]
Seed = Annotated[int, typer.Option("--seed", min=0, max=2**32 - 1, help="Seed of every random choice.")]
Report = Annotated[Path | None, typer.Option("--report", metavar="FILE", help="Write a self-contained HTML page.")]
TrustRemoteCode = Annotated[bool, typer.Option("--trust-remote-code", help="Let the model run code of its own.")]
Int8 = Annotated[bool, typer.Option("--int8", help="Quantise the bundle, for CPUs.")]
Fp16 = Annotated[bool, typer.Option("--fp16", help="Make a half-precision bundle, for GPUs.")]
TrimVocabulary = Annotated[
    bool, typer.Option("--trim-vocabulary", help="Drop the tokens that texts like the training rows do not need.")
]


def bundle_precision(int8: bool, fp16: bool) -> Literal["fp32", "int8", "fp16"]:
    """What the flags --int8 and --fp16 ask for."""
    if int8 and fp16:
        raise GluError("Choose one of --int8, for CPUs, and --fp16, for GPUs.")
    return "int8" if int8 else "fp16" if fp16 else "fp32"


def say(text: str = "") -> None:
    """Print one line of a result."""
    print(plain(text))


def print_json(result: Any) -> None:
    """Print strict JSON; NumPy values become numbers and lists, and a number that is not finite becomes null."""
    print(json.dumps(_strict(result), default=str))


def _strict(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]], title: str | None = None) -> None:
    """Print aligned columns, under a title if there is one."""
    if title:
        say(title)
    print("\n".join(table_lines(header, [_strict(row) for row in rows])))
