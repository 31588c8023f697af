"""The page of `glu-fast resample --report`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._support.output import PathLike
from ..core.imbalance import MEASURES, Imbalance
from ..core.labels import Labels
from ..reports.label_plots import label_counts, label_set_sizes, level_rows
from ..reports.page import Block, Heading, Table, Text, write_page


def write_resampling_report(
    path: PathLike,
    before: Labels | Imbalance,
    after: Labels | Imbalance,
    *,
    force: bool = False,
    inputs: Iterable[PathLike] = (),
) -> None:
    """Write the label statistics of a data set before and after resampling, side by side."""
    old, new = (Imbalance.of(labels) if isinstance(labels, Labels) else labels for labels in (before, after))
    new = Imbalance(new.sets.align(old.sets.names), new.sizes)
    data = {"Before": old, "After": new}
    was, now = old.measures(), new.measures()
    summary = [[name, was[key], now[key], meaning] for key, (name, meaning) in MEASURES.items()]
    columns = zip(old.sets.names, old.counts, new.counts, old.irlbl, new.irlbl, strict=True)
    labels: list[list[Any]] = [
        [name, had, has, has / had if had else np.nan, *ratios] for name, had, has, *ratios in columns
    ]
    kept = {level.level: (level.rows, level.label_sets, level.largest) for level in new.levels}
    levels = []
    for level in old.levels:
        rows, sets, largest = kept.get(level.level, (0, 0, 0))
        levels.append([level.level, level.rows, rows, level.label_sets, sets, level.largest, largest])
    blocks: list[Block] = [
        Text(f"{old.rows:,} rows in {len(old.sets):,} label sets became {new.rows:,} rows in {len(new.sets):,}."),
        Table(["Measure", "Before", "After", "Meaning"], summary),
        Heading("Labels"),
        label_counts(data),
        Table(
            ["Label", "Rows before", "Rows after", "After / before", "IRLbl before", "IRLbl after"],
            sorted(labels, key=lambda row: -row[1]),
        ),
        Heading("Label sets and levels"),
        label_set_sizes(data),
        level_rows(data),
        Table(
            ["Level", "Rows before", "Rows after", "Sets before", "Sets after", "Largest before", "Largest after"],
            levels,
        ),
    ]
    write_page(path, "Resampling", blocks, force=force, inputs=inputs)
