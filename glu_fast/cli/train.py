"""`glu-fast train`."""

import os
from dataclasses import astuple, replace
from pathlib import Path
from typing import Annotated

import typer

from glu_training.settings import TrainSettings

from ..samplers.methods import Resampling
from ..tables import ReadOptions
from ._console import Force, Json, Seed, print_json, print_table, say
from ._resampling_options import resampling_options
from ._table_options import Data, table_options
from ._training_options import training_options


@table_options
@resampling_options
@training_options
def train(
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="RUN", help="The run folder to write.")],
    options: ReadOptions,
    settings: TrainSettings,
    resampling: Resampling | None,
    valid: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Validation rows.  [default: a tenth of DATA]")
    ] = None,
    test: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Test rows, so that no copy of one is trained on.")
    ] = None,
    seed: Seed = 0,
    force: Force = False,
    json: Json = False,
) -> None:
    """Train a classifier, calibrate its scores and tune its thresholds.

    All training rows are used unless a resampling flag is given. After an interruption, the same command resumes.
    """
    import glu_training

    settings = replace(settings, resampling=resampling)
    run = glu_training.train(data, output, valid=valid, test=test, options=options, settings=settings, force=force)
    if os.environ.get("RANK", "0") != "0":  # under torchrun, the first process speaks for all
        return
    if json:
        print_json(run.summary())
        return
    header = ("epoch", "loss", "validation loss", "accuracy", "micro-F1", "macro-F1", "seconds")
    print_table(header, map(astuple, run.history))
    say()
    say(f"Wrote epoch {run.best_epoch} to {output}. Validation macro-F1: {run.scores['macro_f1']:.3f}.")
