"""`glu-fast ingest`."""

from pathlib import Path
from typing import Annotated

import typer

from ._console import Force, Json, print_json, print_table, say


def ingest(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="PDF, .txt and .md files, subfolders included.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The table to write.")],
    label_sheet: Annotated[Path | None, typer.Option(metavar="FILE", help="A table with a row for each file.")] = None,
    key: Annotated[str | None, typer.Option(metavar="COLUMN", help="Its column that is in the file names.")] = None,
    key_pattern: Annotated[
        str | None, typer.Option(metavar="REGEX", help="Picks the key out of a name that holds several numbers.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The worksheet of an Excel label sheet.")] = None,
    encoding: Annotated[str, typer.Option(metavar="NAME", help="Of text files and a CSV label sheet.")] = "utf-8",
    force: Force = False,
    json: Json = False,
) -> None:
    """Turn a folder of PDF or text files into a table, joined to their labels."""
    from .. import text
    from ..tables import ReadOptions

    options = ReadOptions(sheet=sheet, encoding=encoding)
    done = text.ingest(
        folder, output, label_sheet=label_sheet, key=key, key_pattern=key_pattern, options=options, force=force
    )
    if json:
        problems = [problem._asdict() for problem in done.problems]
        return print_json({"output": output, "files": done.files, "rows": len(done.table), "problems": problems})
    if done.problems:
        rows = [(item, cause, "yes" if kept else "no") for item, cause, kept in done.problems]
        print_table(["file or label row", "problem", "in the table"], rows)
        say()
    say(f"Wrote {len(done.table):,} of {done.files:,} files to {output}.")
