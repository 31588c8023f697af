"""`glu-fast split`."""

from pathlib import Path
from typing import Annotated

import typer

from ..core.near_copies import NEAR_COPIES
from ..tables import ReadOptions
from ._console import Force, Json, Seed, print_json, print_table, say
from ._near_copies import NearCopies
from ._table_options import Data, table_options


@table_options
def split(
    data: Data,
    options: ReadOptions,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the three files.")],
    sizes: Annotated[str, typer.Option(metavar="A,B,C", help="The shares of train, valid and test.")] = "0.8,0.1,0.1",
    group: Annotated[str | None, typer.Option(metavar="COLUMN", help="Keep rows with one value here together.")] = None,
    near_copies: NearCopies = NEAR_COPIES,
    seed: Seed = 0,
    json: Json = False,
    force: Force = False,
) -> None:
    """Split into train, valid and test with even label shares. Copies of a text stay together."""
    from ..splitting import split_files

    try:
        shares = [float(size) for size in sizes.replace("/", ",").split(",")]
    except ValueError:
        raise typer.BadParameter("write three numbers, as in 0.8,0.1,0.1", param_hint="--sizes") from None
    result = split_files(
        data, output, options, sizes=shares, group=group, near_copies=near_copies, random_state=seed, force=force
    )
    if json:
        print_json(result.to_dict())
        return
    parts = [list(record.values()) for record in result.records()]
    print_table(
        ["Part", "Rows", "Share", "Labels", "File"], [*parts, ["all", sum(result.rows.values()), 1.0, None, None]]
    )
    if result.copies:
        say(f"Rows that copy an earlier row, and are in the same part as it: {result.copies:,}.")
