"""`glu-fast inspect`."""

from typing import Annotated

import typer

from ..core.near_copies import NEAR_COPIES
from ..tables import ReadOptions
from ._console import Force, Json, Report, print_json, print_table, say
from ._near_copies import NearCopies
from ._table_options import Data, table_options

_MOST_LINES = 40


@table_options
def inspect(
    data: Data,
    options: ReadOptions,
    no_labels: Annotated[bool, typer.Option("--no-labels", help="Look at the texts alone.")] = False,
    near_copies: NearCopies = NEAR_COPIES,
    report: Report = None,
    json: Json = False,
    force: Force = False,
) -> None:
    """Show a data set's labels, imbalance, copies and text lengths, and what to do next."""
    from ..inspection import inspect_files

    inspection = inspect_files(data, options, no_labels=no_labels, near_copies=near_copies, report=report, force=force)
    if json:
        print_json(inspection.to_dict())
        return
    for finding in inspection.findings():
        say(finding)
    say()
    for step in inspection.next_steps():
        say(step.purpose)
        say(f"  {step.command}")
    for title, (header, rows) in inspection.tables().items():
        say()
        shown = rows[: _MOST_LINES if title == "Labels" else None]
        print_table(header, shown, title)
        if len(shown) < len(rows):
            say(f"and {len(rows) - len(shown):,} rarer labels, which --json and --report list")
    if report:
        say()
        say(f"Wrote {report}")
