"""`glu-fast run`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from glu_training.settings import TrainSettings

from ..samplers.methods import Resampling
from ..tables import ReadOptions
from ._console import Fp16, Int8, Json, Seed, TrimVocabulary, bundle_precision, print_json, say
from ._resampling_options import resampling_options
from ._table_options import Data, table_options
from ._training_options import training_options


@table_options
@resampling_options
@training_options
def run(
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for every result.")],
    options: ReadOptions,
    settings: TrainSettings,
    resampling: Resampling | None,
    all_rows: Annotated[bool, typer.Option("--all-rows", help="Train on all rows, however many.")] = False,
    valid: Annotated[str | None, typer.Option(metavar="FILE", help="Validation rows; DATA is then not split.")] = None,
    test: Annotated[str | None, typer.Option(metavar="FILE", help="Test rows; goes with --valid.")] = None,
    group: Annotated[str | None, typer.Option(metavar="COLUMN", help="Keep rows with one value in one part.")] = None,
    int8: Int8 = False,
    fp16: Fp16 = False,
    trim_vocabulary: TrimVocabulary = False,
    compact: Annotated[bool, typer.Option("--compact", help="Also teach a compact model, as DIR/compact.")] = False,
    seed: Seed = 0,
    force: Annotated[bool, typer.Option("--force", help="Redo the stages whose data or settings changed.")] = False,
    json: Json = False,
) -> None:
    """Go from labelled texts to a tested bundle: split, train, export and score.

    Unless told how to resample, it trains on all rows, or on a huge corpus on fresh rows each epoch.
    After an interruption, the same command resumes.
    """
    from glu_export import end_to_end

    result = end_to_end.run(
        data,
        output,
        options=options,
        settings=replace(settings, resampling=resampling),
        valid=valid,
        test=test,
        group=group,
        all_rows=all_rows,
        precision=bundle_precision(int8, fp16),
        trim_vocabulary=trim_vocabulary,
        compact=compact,
        force=force,
    )
    if json:
        return print_json(result.to_dict())
    lines = [(line["stage"], line["result"]) for line in result.records()]
    lines += [("bundle", output / name) for name in (["bundle", "compact"] if compact else ["bundle"])]
    for stage, line in [*lines, ("report", output / "report.html")]:
        say(f"{stage:<10}{line}")
