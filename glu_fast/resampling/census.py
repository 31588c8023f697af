"""The first pass: count label sets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from glu_serving.errors import GluError

from .._arrays import offsets, sum_by
from ..labels import Labels
from .executors import Executor, Handle
from .filters import Filters
from .sources import Part

DROPPED = -1  # the label set of a row that a filter dropped


@dataclass(frozen=True)
class Census:
    """The label sets of the rows that pass the filters, and where each part's rows belong."""

    sets: Labels
    sizes: np.ndarray
    dropped: dict[str, int]
    part_starts: np.ndarray
    local_sets: list[Handle]  # for each part, each row's label set in the part's own numbering
    renumberings: list[np.ndarray]  # for each part, from its own numbering to `sets`; the last entry is DROPPED

    @property
    def calls(self) -> list[tuple[Any, ...]]:
        """For each part: its first row's position, its rows' local label sets, and their renumbering."""
        return list(zip(self.part_starts[:-1].tolist(), self.local_sets, self.renumberings, strict=True))


def take_census(parts: Sequence[Part], filters: Filters, executor: Executor) -> Census:
    """Read the labels of every part, and the texts only if a filter needs them."""
    counted = list(executor.map(_count_part, [(part, filters) for part in parts], "Counting label sets"))
    tallies, n_rows, drops = zip(*(summary for _, summary in counted), strict=True)
    (sets, sizes), renumberings = _merge(tallies)
    dropped = {name: sum(drop[name] for drop in drops) for name in filters.names}
    if not len(sets):
        raise GluError("No rows are left to resample after the filters." if sum(n_rows) else "There are no rows.")
    return Census(sets, sizes, dropped, offsets(np.array(n_rows)), [handle for handle, _ in counted], renumberings)


Tally = tuple[Labels, np.ndarray]  # distinct label sets and their sizes


def _count_part(part: Part, filters: Filters) -> tuple[np.ndarray, tuple[Tally, int, dict[str, int]]]:
    dropped = dict.fromkeys(filters.names, 0)
    tallies, rows = [], []
    for batch in part.batches(texts=filters.needs_texts):
        passed = filters.apply(batch.texts, batch.labels, dropped)
        sets, set_of_row = (batch.labels if passed.all() else batch.labels.take(np.flatnonzero(passed))).label_sets()
        tallies.append((sets, np.bincount(set_of_row, minlength=len(sets))))
        rows.append(np.full(len(passed), DROPPED, np.int32))
        rows[-1][passed] = set_of_row
    tally, renumberings = _merge(tallies)
    local = np.concatenate([np.zeros(0, np.int32), *map(np.take, renumberings, rows)])
    return local, (tally, len(local), dropped)


def _merge(tallies: Sequence[Tally]) -> tuple[Tally, list[np.ndarray]]:
    if not tallies:
        return (Labels(np.zeros(1, np.int64), np.zeros(0, np.int32), ()), np.zeros(0, np.int64)), []
    sets, merged = Labels.concat([sets for sets, _ in tallies]).label_sets()
    sizes = sum_by(merged, np.concatenate([sizes for _, sizes in tallies]), len(sets))
    ends = np.cumsum([len(sets) for sets, _ in tallies])
    return (sets, sizes), [np.append(some, np.int32(DROPPED)) for some in np.split(merged, ends[:-1])]
