"""`glu-fast predict`."""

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
    explain: Annotated[
        bool, typer.Option("--explain", help="Add a column with the words behind each label. Far slower.")
    ] = False,
    source_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="Add a column of this name, with each row's file.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster; -o is then a folder.")
    ] = None,
    threshold: Threshold = None,
    device: Device = "auto",
    threads: Threads = None,
    force: Force = False,
) -> None:
    """Label texts with a bundle, keeping the input's columns. Repeat an interrupted command to resume it."""
    from ..prediction import predict_files

    model = load(bundle, device, threads, threshold)
    predict_files(
        model,
        data or [],
        output,
        options=options,
        all_scores=all_scores,
        explain=explain,
        source_column=source_column,
        scheduler=scheduler,
        force=force,
    )
