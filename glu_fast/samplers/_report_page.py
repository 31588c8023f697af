"""The page of `glu-fast resample --report`."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._support.output import PathLike
from ..core.imbalance import MEASURES, Imbalance
from ..glu.report import COMMAND_LEAD, NEXT_STEP, Report
from ..reports.label_plots import label_counts, label_set_sizes, level_rows
from ..reports.page import Block, Bullets, Code, Heading, Table, Text, write_page


def write_resampling_report(
    path: PathLike, report: Report, *, force: bool = False, inputs: Iterable[PathLike] = ()
) -> None:
    """Write the findings, then the labels, label sets and levels before and after resampling."""
    before, after = _with_rows(report, report.before), _with_rows(report, report.after)
    data = {"Before": before, "After": after}
    blocks: list[Block] = [Bullets(report.findings()), Heading("What to do next"), Text(NEXT_STEP)]
    if report.command:
        blocks += [Text(COMMAND_LEAD), Code(report.command)]
    header, levels = report.table()
    blocks += [
        Heading("Labels"),
        label_counts(data),
        _label_table(before, after),
        Heading("Label sets and levels"),
        Text("A row's label set is its combination of labels, and its level is how many labels that is."),
        label_set_sizes(data),
        level_rows(data),
        Table([title.capitalize() for title in header], levels),
        Heading("Measures of imbalance"),
        _measure_table(before, after),
    ]
    write_page(path, "Resampling", blocks, force=force, inputs=inputs)


def _with_rows(report: Report, sizes: np.ndarray) -> Imbalance:
    present = np.flatnonzero(sizes)
    return Imbalance(report.label_sets.take(present), sizes[present])


def _label_table(before: Imbalance, after: Imbalance) -> Table:
    columns = zip(before.sets.names, before.counts, after.counts, before.irlbl, after.irlbl, strict=True)
    rows: list[list[Any]] = [
        [name, had, has, has / had if had else np.nan, *ratios] for name, had, has, *ratios in columns
    ]
    return Table(
        ["Label", "Rows before", "Rows after", "After / before", "IRLbl before", "IRLbl after"],
        sorted(rows, key=lambda row: -row[1]),
        "IRLbl is the commonest label's rows over this label's.",
    )


def _measure_table(before: Imbalance, after: Imbalance) -> Table:
    was, now = before.measures(), after.measures()
    rows = [[name, was[key], now[key], meaning] for key, (name, meaning) in MEASURES.items()]
    return Table(["Measure", "Before", "After", "Meaning"], rows)
