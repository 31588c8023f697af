"""`glu-fast augment`."""

from pathlib import Path
from typing import Annotated

import typer

from ..tables import ReadOptions
from ._console import Force, Json, Seed, print_json, say
from ._table_options import Data, table_options


@table_options
def augment(
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The table to write.")],
    synonyms: Annotated[
        Path, typer.Option(metavar="FILE", help="An Open Multilingual Wordnet .tab file, or a two-column list.")
    ],
    options: ReadOptions,
    copies: Annotated[int | None, typer.Option(metavar="N", help="Copies of every row.  [default: 1]")] = None,
    floor: Annotated[
        int | None, typer.Option(metavar="ROWS", help="Copy only rare label sets, until each has this many rows.")
    ] = None,
    words: Annotated[int, typer.Option(metavar="N", help="Words to replace in each copy.")] = 1,
    stopwords: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Words never to replace, in place of the built-in lists.")
    ] = None,
    seed: Seed = 0,
    force: Force = False,
    json: Json = False,
) -> None:
    """Add copies of rows with words replaced by synonyms."""
    from .. import text

    done = text.augment(
        data,
        output,
        synonyms,
        options,
        copies=copies,
        floor=floor,
        words=words,
        stopwords=stopwords,
        seed=seed,
        force=force,
    )
    if json:
        return print_json({"output": output, "rows": len(done.table), "added": done.added, "missing": done.missing})
    say(f"Wrote {len(done.table):,} rows to {output}, of which {done.added:,} are synthetic.")
    if done.missing:
        say(f"{done.missing:,} more were wanted, but their texts have no synonym left to use.")
