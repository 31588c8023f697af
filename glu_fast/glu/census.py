"""The first pass: count label sets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from glu_serving.errors import GluError

from ..core.arrays import offsets, sum_by
from ..core.labels import Labels
from .executors import Executor, Handle
from .filters import Filters
from .sources import RowSource, group_parts

DROPPED = -1  # the label set of a row that a filter dropped


@dataclass(frozen=True)
class Census:
    """The label sets of the rows that pass the filters, and where the rows of each group of parts belong."""

    sets: Labels
    sizes: np.ndarray
    dropped: dict[str, int]
    part_rows: list[int]
    groups: list[list[RowSource]]
    local_sets: list[Handle]  # for each group, each row's label set in the group's own numbering
    renumberings: list[np.ndarray]  # for each group, from its own numbering to `sets`; the last entry is DROPPED

    @property
    def calls(self) -> list[tuple[Any, ...]]:
        """For each group: its first row's position, its rows' local label sets, and their renumbering."""
        firsts = offsets(np.array(self.part_rows))[offsets(np.array(list(map(len, self.groups))))[:-1]]
        return list(zip(firsts.tolist(), self.local_sets, self.renumberings, strict=True))


def take_census(parts: Sequence[RowSource], filters: Filters, executor: Executor) -> Census:
    """Read the labels of every part, and the texts only if a filter needs them."""
    groups = group_parts(parts, executor.threads)
    counted = list(executor.map(_count_group, [(group, filters) for group in groups], "Counting label sets"))
    tallies, n_rows, drops = zip(*(summary for _, summary in counted), strict=True)
    part_rows = [count for counts in n_rows for count in counts]
    (sets, sizes), renumberings = _merge(tallies)
    dropped = {name: sum(drop[name] for drop in drops) for name in filters.names}
    if not len(sets):
        raise GluError("No rows are left to resample after the filters." if any(part_rows) else "There are no rows.")
    return Census(sets, sizes, dropped, part_rows, groups, [handle for handle, _ in counted], renumberings)


Tally = tuple[Labels, np.ndarray]  # distinct label sets and their sizes


def _count_group(
    parts: list[RowSource], filters: Filters
) -> tuple[np.ndarray, tuple[Tally, list[int], dict[str, int]]]:
    dropped, part_rows = dict.fromkeys(filters.names, 0), [0] * len(parts)
    tallies, rows = [], []
    for at, part in enumerate(parts):
        for batch in part.batches(texts=filters.needs_texts):
            passed = filters.apply(batch.texts, batch.labels, dropped)
            labels = batch.labels if passed.all() else batch.labels.take(np.flatnonzero(passed))
            sets, set_of_row = labels.label_sets()
            tallies.append((sets, np.bincount(set_of_row, minlength=len(sets))))
            rows.append(np.full(len(passed), DROPPED, np.int32))
            rows[-1][passed] = set_of_row
            part_rows[at] += len(passed)
    tally, renumberings = _merge(tallies)
    return np.concatenate([np.zeros(0, np.int32), *map(np.take, renumberings, rows)]), (tally, part_rows, dropped)


def _merge(tallies: Sequence[Tally]) -> tuple[Tally, list[np.ndarray]]:
    if not tallies:
        return (Labels(np.zeros(1, np.int64), np.zeros(0, np.int32), ()), np.zeros(0, np.int64)), []
    sets, merged = Labels.concat([sets for sets, _ in tallies]).label_sets()
    sizes = sum_by(merged, np.concatenate([sizes for _, sizes in tallies]), len(sets))
    ends = np.cumsum([len(sets) for sets, _ in tallies])
    return (sets, sizes), [np.append(some, np.int32(DROPPED)) for some in np.split(merged, ends[:-1])]
