"""`glu-fast resample`."""

from typing import Annotated

import typer

from ..samplers.methods import Resampling
from ..tables import ReadOptions
from ._console import Force, Json, Report, Seed, print_json, print_table, say
from ._resampling_options import resampling_options
from ._table_options import Data, table_options


@table_options
@resampling_options
def resample(
    data: Data,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="The kept rows; no extension: Parquet shards.")
    ],
    options: ReadOptions,
    resampling: Resampling,
    min_words: Annotated[int, typer.Option(min=0, metavar="N", help="First drop texts of fewer words.")] = 0,
    drop_unlabelled: Annotated[bool, typer.Option("--drop-unlabelled", help="First drop rows with no label.")] = False,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    seed: Seed = 0,
    report: Report = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Keep a smaller, better balanced subset of the rows."""
    from ..glu.report import COMMAND_LEAD, NEXT_STEP
    from ..samplers.files import resample_files

    outcome = resample_files(
        data,
        output,
        options,
        resampling,
        min_words=min_words,
        drop_unlabelled=drop_unlabelled,
        scheduler=scheduler,
        report=report,
        force=force,
    )
    if as_json:
        print_json(outcome.to_dict() | {"output": output})
    else:
        for finding in outcome.findings():
            say(finding)
        say(f"Wrote {output}. {NEXT_STEP}")
        if outcome.command:
            say(COMMAND_LEAD)
            say(f"  {outcome.command}")
        say()
        print_table(*outcome.table(), "A row's level is how many labels it has.")
