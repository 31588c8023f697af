"""The `glu-fast` command: a thin layer that loads each package only when a command needs it."""

import atexit
import gc
import logging
import signal
import sys
from collections.abc import Iterable
from importlib import import_module

import typer

from glu_serving.errors import GluError

from .._support.terminal import plain
from ._help import CommandWithHeadings, GroupWithHeadings

# Each command is the function of that name in the module of that name.
_HEADINGS = {
    "The main path": ("inspect", "run", "predict", "serve"),
    "The steps of run, one at a time": ("split", "resample", "train", "export", "evaluate"),
    "Improve the data and the model": ("audit", "compare", "experiment"),
    "Prepare texts": ("ingest", "clean", "augment", "pair"),
    "Try it without data": ("demo",),
}
COMMANDS = {name: heading for heading, names in _HEADINGS.items() for name in names}


def build_app(commands: Iterable[str] = COMMANDS) -> typer.Typer:
    """The Typer application with these commands."""
    app = typer.Typer(
        cls=GroupWithHeadings,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        add_completion=False,
        no_args_is_help=True,
    )

    @app.callback()
    def root() -> None:
        """From an imbalanced multilabel text corpus to a production classifier.

        \b
          glu-fast inspect reviews.csv
          glu-fast run reviews.csv --compact -o model
          glu-fast predict model/compact new.csv -o labelled.csv

        Add --help to a command to see its flags.
        """

    for name in commands:
        function = getattr(import_module(f"{__name__}.{name}"), name)
        app.command(name, cls=CommandWithHeadings, rich_help_panel=COMMANDS[name])(function)
    return app


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(plain(record.getMessage()), file=sys.stderr)


_MESSAGES = _Messages()


def _skip_last_collection() -> None:
    """Garbage is not worth collecting at exit, but Triton, which PyTorch may import, would report its own as leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    """Run one command. A mistake that the user can fix gives one line and exit status 1."""
    if arguments is None:
        arguments = sys.argv[1:]
        gc.set_threshold(100_000)  # imports make a million objects and no garbage
        atexit.register(_skip_last_collection)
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
