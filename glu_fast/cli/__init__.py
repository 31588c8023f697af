"""The `glu-fast` command: a thin layer that loads each package only when a command needs it."""

from __future__ import annotations

import atexit
import gc
import logging
import signal
import sys
from importlib import import_module

import typer

from glu_serving.errors import GluError

from .._support.terminal import plain

# Each command is the function of that name in the module of that name.
COMMANDS = (
    *("demo", "inspect", "resample", "split", "compare", "train", "evaluate", "export", "predict", "serve", "run"),
    *("experiment", "ingest", "clean", "augment", "pair"),
)


def build_app(commands: tuple[str, ...] = COMMANDS) -> typer.Typer:
    """The Typer application with these commands."""
    app = typer.Typer(rich_markup_mode=None, pretty_exceptions_enable=False, add_completion=False, no_args_is_help=True)

    @app.callback()
    def root() -> None:
        """From an imbalanced multilabel text corpus to a production classifier."""

    for name in commands:
        app.command(name)(getattr(import_module(f"{__name__}.{name}"), name))
    return app


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(plain(record.getMessage()), file=sys.stderr)


_MESSAGES = _Messages()


def main(arguments: list[str] | None = None) -> None:
    """Run one command. A mistake that the user can fix gives one line and exit status 1."""
    if arguments is None:
        arguments = sys.argv[1:]
        gc.set_threshold(100_000)  # imports make a million objects and no garbage; nor is any worth collecting at exit
        atexit.register(gc.freeze)
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    for package in ("glu_fast", "glu_training", "glu_export", "glu_serving"):
        logging.getLogger(package).setLevel(logging.INFO)
        logging.getLogger(package).addHandler(_MESSAGES)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that temporary files are removed
    app = build_app((arguments[0],) if arguments and arguments[0] in COMMANDS else COMMANDS)
    try:
        app(arguments, prog_name="glu-fast")
    except (GluError, OSError, MemoryError) as error:
        print(f"Error: {plain(str(error) or 'Out of memory.')}", file=sys.stderr)
        sys.exit(1)
