"""The page of `glu-fast inspect --report`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from glu_serving.errors import listing

from .._support.output import PathLike
from ..reports.label_plots import label_counts, label_set_sizes, level_rows
from ..reports.page import Block, Figure, Heading, Table, Text, plot, write_page

if TYPE_CHECKING:
    from ._result import Inspection


def write_inspection_report(path: PathLike, inspection: Inspection, *, force: bool = False) -> None:
    """Write the figures of an inspection, with plots. The page holds label names but no text of the data."""
    tables = {title: Table(header, rows) for title, (header, rows) in inspection.tables().items()}
    data = {"Rows": inspection.imbalance}
    blocks: list[Block] = [
        Text(listing([Path(file).name for file in inspection.files])),
        tables["Summary"],
        Heading("Labels"),
        label_counts(data),
        Text("IRLbl is the commonest label's rows over this label's."),
        tables["Labels"],
        Heading("Label sets and levels"),
        Text("A row's label set is its combination of labels, and its level is how many labels that is."),
        label_set_sizes(data),
        level_rows(data),
        tables["Levels"],
        tables["Largest label sets"],
        Heading("Text lengths"),
        _word_counts(inspection.words),
        tables["Text lengths"],
    ]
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
