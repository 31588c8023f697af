"""`glu-fast compare`."""

from typing import Annotated

import typer

from ..core.near_copies import NEAR_COPIES
from ..tables import ReadOptions
from ._console import Force, Json, Report, Seed, print_json, print_table, say
from ._near_copies import NearCopies
from ._resampling_options import parse_keep
from ._table_options import Data, table_options


@table_options
def compare(
    data: Data,
    options: ReadOptions,
    valid: Annotated[str | None, typer.Option(metavar="FILE", help="Score on this file, not a held-out fifth.")] = None,
    group: Annotated[str | None, typer.Option(metavar="COLUMN", help="Hold out rows of equal value together.")] = None,
    near_copies: NearCopies = NEAR_COPIES,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="SIZE", help="A size to try; repeat it for more.  [default: 10% 25% 50%]"),
    ] = None,
    method: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Another method of resample to try; repeat it for more.")
    ] = None,
    sweep: Annotated[bool, typer.Option("--sweep", help="Also vary ratio_baseline and min_member.")] = False,
    repeats: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Splits and seeds.  [default: 5; 2 on large data]")
    ] = None,
    tolerance: Annotated[
        float, typer.Option(min=0, max=1, metavar="F1", help="Macro-F1 that a subset may lose.")
    ] = 0.01,
    seed: Seed = 0,
    report: Report = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Find which subset trains best on this data, with a quick linear model."""
    from ..comparison import compare_dataset

    result = compare_dataset(
        data,
        options,
        valid=valid,
        group=group,
        near_copies=near_copies,
        report=report,
        force=force,
        keep=[parse_keep(size) for size in keep] if keep else None,
        methods=method or (),
        sweep=sweep,
        repeats=repeats,
        tolerance=tolerance,
        seed=seed,
    )
    if as_json:
        print_json(result.to_dict())
        return
    for table in [result.table(), result.sweep_table()] if sweep else [result.table()]:
        print_table(*table)
        say()
    for line in (*result.notes, result.verdict):
        say(line)
    if result.command:
        say(result.command)
