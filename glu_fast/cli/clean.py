"""`glu-fast clean`."""

from pathlib import Path
from typing import Annotated

import typer

from glu_serving.cleaning import STEPS

from ..tables import ReadOptions
from ._console import Force, Json, print_json, say
from ._table_options import Data, table_options

_RECIPE = f"Presets (bert-vs-lstm, similarity) or steps ({', '.join(STEPS)}), with commas between."


@table_options
def clean(
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The table to write.")],
    recipe: Annotated[str, typer.Option("--recipe", metavar="RECIPE", help=_RECIPE)],
    options: ReadOptions,
    slang: Annotated[Path | None, typer.Option(metavar="FILE", help="Informal words and their replacements.")] = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Add a cleaned copy of the text column."""
    from .. import text

    done = text.clean(data, output, recipe, options, slang=slang, force=force)
    counts = {"rows": len(done.table), "changed": done.changed, "emptied": done.emptied}
    if json:
        return print_json({"output": output, "columns": done.columns, "steps": done.steps, **counts})
    say(f"Steps: {', '.join(done.steps)}. {done.changed:,} texts changed, and {done.emptied:,} are now empty.")
    say(f"Wrote {len(done.table):,} rows to {output}, with the cleaned text in {' and '.join(done.columns)}.")
