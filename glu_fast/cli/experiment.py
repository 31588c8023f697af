"""`glu-fast experiment`."""

from pathlib import Path
from typing import Annotated

import typer

from glu_serving.errors import GluError

from ._console import Json, print_json, print_table, say


def experiment(
    grid: Annotated[Path, typer.Argument(metavar="GRID", help="A TOML file; see docs/experiments.md.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Where to run it. Without it, the grid is only checked."),
    ] = None,
    json: Json = False,
) -> None:
    """Train a grid of subsets, models, hyperparameters and seeds, and compare them."""
    from glu_training.experiment import check_grid, run_experiment
    from glu_training.experiment.report import summary_table, t_test_table

    if output is None:
        plan = check_grid(grid)
        cells = [(cell.name, rows) for cell, rows in zip(plan.cells, plan.rows, strict=True)]
        if json:
            return print_json({"title": plan.title, "cells": [{"cell": name, "rows": rows} for name, rows in cells]})
        print_table(["Cell", "Rows"], cells)
        return say(f"The grid is sound. Run its {len(cells):,} cells with -o DIR.")
    results = run_experiment(grid, output)
    if json:
        print_json(results.to_dict())
    else:
        for table in (summary_table(results), t_test_table(results, ("macro_f1",))):
            if table.rows:
                print_table(table.header, table.rows)
                say()
        for outcome in results.outcomes:
            if outcome.cause:
                say(f"{outcome.cell.name} {outcome.status}: {outcome.cause}")
        if results.best:
            say(f"Best on validation data: {results.best.cell.name}, in {results.best.folder}")
        say(f"Report: {output / 'report.html'}")
    if all(outcome.status == "failed" for outcome in results.outcomes):
        raise GluError("Every cell failed.")
