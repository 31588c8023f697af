"""`glu-fast demo`."""

import contextlib
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from ._console import Force, say


def demo(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Keep the corpus and the subset here.")
    ] = None,
    force: Force = False,
) -> None:
    """Resample a synthetic review corpus and compare subsets of it. Needs no download."""
    from .._support.output import whole_output
    from ..datasets import make_reviews
    from ..tables import write_table
    from .compare import compare
    from .resample import resample

    app = typer.Typer(add_completion=False)
    for command in (resample, compare):
        app.command()(command)
    with tempfile.TemporaryDirectory() as scratch, whole_output(output or scratch, force=force) as folder:
        reviews = make_reviews()
        write_table(folder / "reviews.csv", reviews)
        say(f"reviews.csv: {len(reviews):,} synthetic reviews with {reviews.num_columns - 1} imbalanced labels.")
        with contextlib.chdir(folder):
            for line in ("resample reviews.csv -o kept.csv", "compare reviews.csv"):
                say()
                say(f"$ glu-fast {line}")
                app(line.split(), standalone_mode=False)
