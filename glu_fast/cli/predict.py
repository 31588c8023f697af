"""`glu-fast predict`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from glu_serving.command import BundlePath, Device, Threads, Threshold, load

from ..tables import ReadOptions
from ._console import Force
from ._table_options import table_options


@table_options
def predict(
    bundle: BundlePath,
    options: ReadOptions,
    data: Annotated[
        list[str] | None,
        typer.Argument(metavar="[DATA...]", help="Tables or .txt files. Standard input, one text a line, if left out."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="The table to write. JSON Lines are printed if left out."),
    ] = None,
    all_scores: Annotated[bool, typer.Option("--all-scores", help="Add a column for every label's score.")] = False,
    threshold: Threshold = None,
    device: Device = "auto",
    threads: Threads = None,
    force: Force = False,
) -> None:
    """Label texts with a bundle, keeping the input's columns."""
    from ..prediction import predict_files

    model = load(bundle, device, threads, threshold)
    rows = predict_files(model, data or [], output, options=options, all_scores=all_scores, force=force)
    if output is not None:
        logging.getLogger(__name__).info("Wrote %s rows to %s, using %s.", f"{rows:,}", output, model.device)
