"""The first pass: count label sets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from glu_serving.errors import GluError

from ..core.arrays import offsets
from ..core.imbalance import Imbalance
from ..core.labels import Labels
from .executors import Executor, Handle
from .filters import Filtered, Filters
from .sources import RowSource, group_parts

DROPPED = -1  # the label set of a row that takes no part, such as one that a filter dropped


class Group(NamedTuple):
    """Consecutive parts that one task reads. It numbered its label sets before the other groups' were known."""

    parts: list[RowSource]
    first_row: int  # in the whole input
    local_sets: Handle  # each row's label set in the group's own numbering
    renumbering: np.ndarray  # from its own numbering to the census's; the last entry is DROPPED


@dataclass(frozen=True)
class Census:
    """The label sets of the rows that take part, and where the rows of each group of parts belong."""

    sets: Labels
    sizes: np.ndarray
    filtered: Filtered
    part_rows: list[int]
    groups: list[Group]


class _GroupCount(NamedTuple):
    tally: Imbalance
    part_rows: list[int]
    filtered: Filtered


def take_census(
    parts: Sequence[RowSource], filters: Filters, executor: Executor, among: np.ndarray | None = None
) -> Census:
    """Read the labels of every part, and the texts only if a filter needs them. `among` is a mask of the rows."""
    grouped = group_parts(parts, executor.threads)
    calls = [(group, filters) for group in grouped]
    local_sets, counts = zip(*executor.map(_count_group, calls, "Counting label sets"), strict=True)
    tallies: Sequence[Imbalance] = [count.tally for count in counts]
    edges = offsets(np.array([sum(count.part_rows) for count in counts])).tolist()
    if among is not None:
        masks = np.split(checked_mask(among, edges[-1]), edges[1:-1])
        recounts = list(zip(local_sets, tallies, masks, strict=True))
        local_sets, tallies = zip(*executor.map(_count_among, recounts, "Counting label sets"), strict=True)
    total, renumberings = Imbalance.merge(tallies)
    if not total.rows:
        raise GluError("No rows are left to resample after the filters." if edges[-1] else "There are no rows.")
    return Census(
        total.sets,
        total.sizes,
        filtered=Filtered.add_up([count.filtered for count in counts]),
        part_rows=[rows for count in counts for rows in count.part_rows],
        groups=list(map(Group, grouped, edges[:-1], local_sets, map(_with_dropped, renumberings), strict=True)),
    )


def checked_mask(among: np.ndarray, n_rows: int) -> np.ndarray:
    """`among`, once it is sure to hold one boolean a row."""
    if among.dtype != bool or among.shape != (n_rows,):
        raise ValueError(f"Expected a mask of {n_rows:,} booleans; got {among.dtype} of shape {among.shape}.")
    return among


def _count_group(parts: list[RowSource], filters: Filters) -> tuple[np.ndarray, _GroupCount]:
    filtered, part_rows = Filtered.none(filters), [0] * len(parts)
    tallies, batch_sets = [], []
    for at, part in enumerate(parts):
        for batch in part.batches(texts=filters.needs_texts):
            passed = filters.apply(batch.texts, batch.labels, filtered)
            labels = batch.labels if passed.all() else batch.labels.take(np.flatnonzero(passed))
            tally, set_of_row = Imbalance.of_rows(labels)
            tallies.append(tally)
            batch_sets.append(np.full(len(passed), DROPPED, np.int32))
            batch_sets[-1][passed] = set_of_row
            part_rows[at] += len(passed)
    total, renumberings = Imbalance.merge(tallies)
    renumbered = [_with_dropped(new)[old] for new, old in zip(renumberings, batch_sets, strict=True)]
    return np.concatenate([np.zeros(0, np.int32), *renumbered]), _GroupCount(total, part_rows, filtered)


def _count_among(local_sets: np.ndarray, tally: Imbalance, among: np.ndarray) -> tuple[np.ndarray, Imbalance]:
    """A group's rows and tally again, without the rows outside `among` and the label sets that only they had."""
    local_sets = np.where(among, local_sets, DROPPED)
    sizes = np.bincount(local_sets[local_sets != DROPPED], minlength=len(tally.sets))
    left = np.flatnonzero(sizes)
    renumbering = np.full(len(sizes), DROPPED, np.int32)
    renumbering[left] = np.arange(len(left))
    return _with_dropped(renumbering)[local_sets], Imbalance(tally.sets.take(left), sizes[left])


def _with_dropped(renumbering: np.ndarray) -> np.ndarray:
    """A renumbering under which DROPPED, which reads the last entry, stays what it is."""
    return np.append(renumbering, np.int32(DROPPED))
