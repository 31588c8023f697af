"""`glu-fast inspect`."""

from __future__ import annotations

from ..tables import ReadOptions
from ._console import Force, Json, Report, print_json, print_table, say
from ._table_options import Data, table_options

_SHOWN = {"Labels": 40, "Largest label sets": 10}


@table_options
def inspect(data: Data, options: ReadOptions, report: Report = None, json: Json = False, force: Force = False) -> None:
    """Show a data set's labels, imbalance, duplicates and text lengths."""
    from ..inspection import inspect_files

    inspection = inspect_files(data, options, report=report, force=force)
    if json:
        print_json(inspection.to_dict())
        return
    for title, (header, rows) in inspection.tables().items():
        shown = rows[: _SHOWN.get(title)]
        print_table(header, shown, title)
        if title == "Labels" and len(shown) < len(rows):
            say(f"and {len(rows) - len(shown):,} rarer labels, which --json and --report list")
        say()
    if report:
        say(f"Wrote {report}")
