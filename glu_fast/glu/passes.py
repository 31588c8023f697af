"""Run the passes in order. Memory, disk and cluster runs differ only in their parts and their executor."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from glu_serving.errors import GluError

from ..core.labels import Labels
from .budget import budget_quotas, count_budget
from .caps import capped_sizes, level_caps
from .census import Census, take_census
from .cuts import Cuts, build_scorers, find_cuts, warn_if_slow
from .evidence import add_up, count_block, with_added_labels
from .executors import Executor, Handle, share_value
from .filters import Filters
from .partitions import Partition, read_partitions
from .picking import pick_by_evidence, pick_by_herding, pick_in_order
from .reducible_loss import is_affordable, pick_by_loss
from .report import Report
from .rule import Rule
from .scorers import MEAN_ROW_LIMIT
from .sources import RowSource


class Selection(NamedTuple):
    """The outcome of the passes."""

    positions: np.ndarray  # ascending, in the whole input
    part_rows: list[int]
    report: Report


def select_rows(
    parts: Sequence[RowSource],
    rule: Rule,
    executor: Executor,
    filters: Filters | None = None,
    among: np.ndarray | None = None,
) -> Selection:
    """Group-Level Undersampling of the rows of `parts`, or of those where the mask `among` is true."""
    census = take_census(parts, filters or Filters(), executor, among)
    levels, sizes = census.sets.levels, census.sizes
    caps, references, quotas = None, {}, sizes
    if rule.keep is None:
        caps = level_caps(levels, sizes, rule)
        quotas = capped_sizes(levels, sizes, caps)
        needed = np.isin(levels, levels[quotas < sizes])  # TF-IDF is fitted on each level that is cut
    else:
        budget = count_budget(rule.keep, int(sizes.sum()))
        needed = np.full(len(sizes), budget < sizes.sum())
    if rule.selection == "mean":
        _check_mean_limit(levels[needed], sizes[needed])

    kept = [] if needed.all() else _list_rows(census, ~needed, executor)
    if needed.any():
        read = read_partitions(census, needed, rule.seed, executor, idf_by_level=rule.keep is None)
        if rule.keep is not None:
            quotas = budget_quotas(census.sets, sizes, read.set_hashes, budget)
        references = _references(levels, sizes, quotas, read.set_hashes)
        scorers = build_scorers(read.partitions, references, rule.selection, executor)
        if rule.selection == "nearmiss2":
            warn_if_slow(read.partitions, scorers, levels, sizes, quotas, executor)
        cuts = find_cuts(read, scorers, sizes, quotas * needed, executor)
        kept += _pick_rows(read.partitions, cuts, census, rule, executor)
        if rule.keep is not None and rule.select == "auto" and is_affordable(read, census.sets):
            kept = [pick_by_loss(read, census.sets, np.concatenate(kept), rule.seed, executor)]
    positions = np.concatenate(kept)
    positions.sort()
    report = Report(census.sets, sizes, quotas, caps=caps, references=references).after_filters(census.filtered)
    return Selection(positions, census.part_rows, report)


def _check_mean_limit(levels: np.ndarray, sizes: np.ndarray) -> None:
    most = int(np.bincount(levels, sizes).max(initial=0))
    if most > MEAN_ROW_LIMIT:
        raise GluError(
            f'select="mean" compares every two rows of a level, and takes {MEAN_ROW_LIMIT:,} rows a level at most; '
            f'one level has {most:,}. Use "nearmiss2" or "herding".'
        )


def _list_rows(census: Census, wanted: np.ndarray, executor: Executor) -> list[np.ndarray]:
    """The positions of all rows of the `wanted` label sets."""
    calls = [(group.first_row, group.local_sets, group.renumbering, wanted) for group in census.groups]
    return [positions for _, positions in executor.map(_rows_of, calls, "Listing whole levels")]


def _rows_of(
    first_row: int, local_sets: np.ndarray, renumbering: np.ndarray, wanted: np.ndarray
) -> tuple[None, np.ndarray]:
    locally_wanted = np.append(wanted, False)[renumbering]  # a dropped row reads the last entry
    return None, first_row + np.flatnonzero(locally_wanted[local_sets])


def _references(levels: np.ndarray, sizes: np.ndarray, quotas: np.ndarray, hashes: np.ndarray) -> dict[int, int]:
    """The smallest label set of each level that is cut. Content hashes choose among equally small ones."""
    references = {}
    for level in set(levels[quotas < sizes].tolist()):
        sets = np.flatnonzero(levels == level)
        references[level] = int(sets[np.lexsort((hashes[sets], sizes[sets]))[0]])
    return references


def _pick_rows(
    partitions: list[Partition], cuts: Cuts, census: Census, rule: Rule, executor: Executor
) -> list[np.ndarray]:
    """The fourth pass: the positions that each partition keeps."""
    title, scored = "Picking rows", list(zip(partitions, cuts.scores, strict=True))
    if rule.selection == "random":
        picked = executor.map(pick_in_order, [(p.block, scores, cuts.allowance(p)) for p, scores in scored], title)
    elif rule.selection == "herding" and rule.keep is not None:
        sets = with_added_labels(census.sets)
        pairs, totals = _count_evidence(partitions, sets, census.sizes, executor)
        calls = [
            (p.block, cuts.allowance(p), p.idf, sets.take(p.sets), its_pairs, totals)
            for p, its_pairs in zip(partitions, pairs, strict=True)
        ]
        picked = executor.map(pick_by_evidence, calls, title)
    else:
        herded = [(p.block, scores, cuts.allowance(p), p.idf) for p, scores in scored]
        picked = executor.map(pick_by_herding, herded, title)
    return [positions for _, positions in picked]


def _count_evidence(
    partitions: list[Partition], sets: Labels, sizes: np.ndarray, executor: Executor
) -> tuple[list[Handle], Handle]:
    """Count terms by label. Return the pairs of each partition, and the totals over all of them."""
    calls = [(p.block, sets.take(p.sets)) for p in partitions]
    pairs = []

    def counted() -> Iterator[Any]:  # each block's counts are merged and dropped as they arrive
        for its_pairs, counts in executor.map(count_block, calls, "Counting terms by label"):
            pairs.append(its_pairs)
            yield counts

    totals = share_value(executor, add_up(counted(), sets, sizes))
    return pairs, totals
