"""The page of `glu-fast inspect --report`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from glu_serving.errors import listing

from .._support.output import PathLike
from ..reports.label_plots import label_counts, label_set_sizes, level_rows
from ..reports.page import Block, Bullets, Code, Figure, Heading, Table, Text, plot, write_page

if TYPE_CHECKING:
    from ._result import Inspection


def write_inspection_report(path: PathLike, inspection: Inspection, *, force: bool = False) -> None:
    """Write the findings, then the figures with plots. The page holds label names but no text of the data."""
    tables = {title: Table(header, rows) for title, (header, rows) in inspection.tables().items()}
    blocks: list[Block] = [Text(listing([Path(file).name for file in inspection.files]))] if inspection.files else []
    blocks += [Bullets(inspection.findings()), Heading("What to do next")]
    for step in inspection.next_steps():
        blocks += [Text(step.purpose), Code(step.command)]
    data = {"Rows": inspection.imbalance}
    if inspection.has_labels:
        blocks += [
            Heading("Labels"),
            label_counts(data),
            replace(tables["Labels"], caption="IRLbl is the commonest label's rows over this label's."),
        ]
    if "Levels" in tables:
        blocks += [
            Heading("Label sets and levels"),
            Text("A row's label set is its combination of labels, and its level is how many labels that is."),
            label_set_sizes(data),
            level_rows(data),
            tables["Levels"],
            replace(tables["Largest label sets"], caption="The largest label sets."),
        ]
    blocks += [Heading("Texts"), tables["Texts"], _word_counts(inspection.words), tables["Text lengths"]]
    if inspection.has_labels:
        blocks += [Heading("Measures of imbalance"), tables["Measures of imbalance"]]
    write_page(path, "Data inspection", blocks, force=force, inputs=inspection.files)


def _word_counts(words: np.ndarray) -> Figure:
    limit = int(np.percentile(words, 99.5, method="higher"))
    step = 1 + limit // 80
    counts, edges = np.histogram(words, np.arange(0, limit + step + 1, step) - 0.5)
    with plot(10.0, 2.8) as axes:
        axes.stairs(counts, edges, fill=True)
        axes.set(xlabel="Words", ylabel="Texts")
        axes.locator_params(integer=True)
        axes.yaxis.set_major_formatter("{x:,.0f}")
    longer = len(words) - int(counts.sum())
    return Figure(axes.figure, "Words in a text." + (f" The longest {longer:,} are not shown." if longer else ""))
