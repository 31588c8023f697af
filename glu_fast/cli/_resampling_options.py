"""The flags that choose a resampling method, shared by every command that resamples."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from glu_serving.errors import GluError

from ..samplers.methods import METHODS, SELECTIONS, Resampling

# name: (type, metavar, help). Every flag defaults to None, which stands for "not given".
_FLAGS: dict[str, tuple[type, str, str]] = {
    "method": (str, "NAME", f"Resampling method: {', '.join(METHODS)}."),
    "keep": (
        str,
        "SIZE",
        "Size of the result: a fraction (0.25 or 25%) or a row count. GLU then uses its budget rule.",
    ),
    "select": (str, "RULE", f"Which rows of a label set GLU keeps: {', '.join(SELECTIONS)}."),
    "ratio_baseline": (float, "X", "A level with no more rows per label set than this stays whole."),
    "min_member": (int, "ROWS", "The lowest cap on a label set."),
    "headroom": (float, "X", "How far the cap lies above the level's smallest label set."),
    "floor": (int, "ROWS", "The hybrid method repeats rows until each label set has this many."),
}


def resampling_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `resampling` parameter with the flags. Its seed is the command's `seed`, if it has one.

    A command that declares `resampling: Resampling | None` gets None when no flag is given.
    """
    signature = inspect.signature(command, eval_str=True)
    optional = signature.parameters["resampling"].annotation is not Resampling

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        given = {name: value for name in _FLAGS if (value := arguments.pop(name)) is not None}
        if "keep" in given:
            given["keep"] = parse_keep(given["keep"])
        resampling = Resampling(**given, seed=arguments.get("seed", 0)) if given or not optional else None
        command(**arguments, resampling=resampling)

    parameters = []
    for parameter in signature.parameters.values():
        parameters += map(_flag, _FLAGS) if parameter.name == "resampling" else [parameter]
    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    with_flags.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_flags


def _flag(name: str) -> inspect.Parameter:
    kind, metavar, text = _FLAGS[name]
    if (default := getattr(Resampling, name)) is not None:
        text += f"  [default: {default}]"
    option = typer.Option(f"--{name.replace('_', '-')}", metavar=metavar, help=text)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )


def parse_keep(text: str) -> float | int:
    """Read 0.25 or 25% as a fraction, and 4000 as a row count."""
    text = text.strip()
    if text == "1":
        raise GluError("--keep 1 could mean one row or all of them; write 100% for all.")
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else int(text) if text.isdecimal() else float(text)
    except ValueError:
        raise GluError(f"--keep takes a fraction (0.25 or 25%) or a row count (4000); got {text!r}.") from None
