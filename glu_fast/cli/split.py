"""`glu-fast split`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from ..tables import ReadOptions
from ._console import Force, Json, Seed, print_json, print_table
from ._table_options import Data, table_options


@table_options
def split(
    data: Data,
    options: ReadOptions,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the three files.")],
    sizes: Annotated[str, typer.Option(metavar="A,B,C", help="The shares of train, valid and test.")] = "0.8,0.1,0.1",
    group: Annotated[str | None, typer.Option(metavar="COLUMN", help="Keep rows with one value here together.")] = None,
    seed: Seed = 0,
    json: Json = False,
    force: Force = False,
) -> None:
    """Split into train, valid and test with even label shares. Identical texts stay together."""
    from ..splitting import split_files

    try:
        shares = [float(size) for size in sizes.replace("/", ",").split(",")]
    except ValueError:
        raise typer.BadParameter("write three numbers, as in 0.8,0.1,0.1", param_hint="--sizes") from None
    result = split_files(data, output, options, sizes=shares, group=group, random_state=seed, force=force)
    if json:
        print_json(result.to_dict())
        return
    total = sum(result.rows.values())
    rows = [
        [name, count, count / total, sum(map(bool, result.label_counts[name].values())), str(result.files[name])]
        for name, count in result.rows.items()
    ]
    print_table(["Part", "Rows", "Share", "Labels", "File"], [*rows, ["all", total, 1.0, None, None]])
