"""Groups of flags that several commands share, and that reach a command as one object."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import typer

Command = Callable[..., None]
Flags = Mapping[str, tuple[Any, str, str]]  # name: (type, metavar, help)


def with_flags(
    command: Command,
    name: str,
    heading: str,
    flags: Flags,
    build: Callable[[dict[str, Any], dict[str, Any]], Any],
    spellings: Mapping[str, str] | None = None,
) -> Command:
    """Replace the parameter `name` of a command with flags, which its help lists under `heading`.

    The parameter's value is `build(given, others)`: the flags that were given, and the command's other arguments.
    `spellings` are for flags whose names Python does not allow.
    """

    @functools.wraps(command)
    def wrapped(**arguments: Any) -> None:
        given = {flag: value for flag in flags if (value := arguments.pop(flag)) is not None}
        command(**arguments, **{name: build(given, arguments)})

    own = inspect.signature(command, eval_str=True).parameters.values()
    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in own if parameter.name != name]
    for flag, (kind, metavar, text) in flags.items():
        spelling = (spellings or {}).get(flag, f"--{flag.replace('_', '-')}")
        option = typer.Option(spelling, metavar=metavar or None, help=text, rich_help_panel=heading)
        annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
        parameters.append(inspect.Parameter(flag, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
    wrapped.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapped.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapped
