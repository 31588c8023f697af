"""Run the passes in order. Memory, disk and cluster runs differ only in their parts and their executor."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from glu_serving.errors import GluError

from ..core.arrays import sum_by
from ..core.terms import Vocabulary
from .buckets import BucketPlan, scatter, vectorise
from .budget import budget_quotas, count_budget
from .caps import level_caps
from .census import Census, take_census
from .evidence import add_up, count_block, with_added_labels
from .executors import Executor, Handle
from .filters import Filters
from .picking import pick, share_out
from .report import Report
from .rule import Rule
from .scorers import MEAN_ROW_LIMIT, MeanScorer, NearMissScorer, gather
from .scoring import Histogram, quota_scores, score_likely, score_rest
from .sources import RowSource


class Selection(NamedTuple):
    """The outcome of the passes."""

    positions: np.ndarray  # ascending, in the whole input
    part_rows: list[int]
    report: Report


@dataclass
class _Partition:
    """What the caller knows of one partition."""

    buckets: slice
    sets: np.ndarray  # of its buckets
    level: int
    block: Handle
    idf: np.ndarray
    scores: Handle = None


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
    select = rule.select.replace("auto", "nearmiss2" if rule.keep is None else "herding")
    if rule.keep is None:
        caps = level_caps(levels, sizes, rule)
        quotas = np.where(caps[levels] > 0, np.minimum(sizes, caps[levels]), sizes)
        needed = np.isin(levels, levels[quotas < sizes])  # TF-IDF is fitted on each level that is cut
    else:
        budget = count_budget(rule.keep, int(sizes.sum()))
        needed = np.full(len(sizes), budget < sizes.sum())
    if select == "mean" and (most := np.bincount(levels, sizes * needed).max()) > MEAN_ROW_LIMIT:
        raise GluError(
            f'select="mean" compares every two rows of a level, and takes {MEAN_ROW_LIMIT:,} rows a level at most; '
            f'one level has {int(most):,}. Use "nearmiss2" or "herding".'
        )

    kept = []
    if not needed.all():
        calls = [(g.first_row, g.local_sets, g.renumbering, ~needed) for g in census.groups]
        kept += [positions for _, positions in executor.map(_rows_of, calls, "Listing whole levels")]
    if needed.any():
        row_bytes = sum(part.size for part in parts) / sum(census.part_rows)
        layout = BucketPlan.plan(levels, sizes, needed, row_bytes, executor.threads)
        partitions, hashes = _vectorise(census, layout, rule, executor)
        if rule.keep is not None:
            quotas = budget_quotas(census.sets, sizes, hashes, budget)
        for level in set(levels[quotas < sizes].tolist()):
            sets = np.flatnonzero(levels == level)
            references[level] = int(sets[np.lexsort((hashes[sets], sizes[sets]))[0]])
        scorers = _scorers(partitions, references, select, executor)
        cuts, shares = _find_cuts(partitions, layout, scorers, quotas * needed, sizes, executor)
        herding = select != "random"
        calls = [(p.block, p.idf, p.scores, cuts[p.sets], shares[p.buckets], herding) for p in partitions]
        if rule.keep is not None and select == "herding":
            calls = [call + more for call, more in zip(calls, _evidence(partitions, census, executor), strict=True)]
        kept += [positions for _, positions in executor.map(pick, calls, "Picking rows")]
    positions = np.concatenate(kept)
    positions.sort()
    report = Report(census.sets, sizes, quotas, census.dropped, caps, references)
    return Selection(positions, census.part_rows, report)


def _rows_of(position: int, local: np.ndarray, renumbering: np.ndarray, wanted: np.ndarray) -> tuple[None, np.ndarray]:
    return None, position + np.flatnonzero(np.append(wanted, False)[renumbering][local])


def _vectorise(
    census: Census, layout: BucketPlan, rule: Rule, executor: Executor
) -> tuple[list[_Partition], np.ndarray]:
    """The partitions with their terms' idf, and the content hash of each label set."""
    shared = executor.share(_same, layout)
    calls = [(g.parts, g.first_row, g.local_sets, g.renumbering, shared, rule.seed) for g in census.groups]
    spans = layout.partitions
    pieces = executor.shuffle(scatter, calls, len(spans), "Reading texts")
    calls = [(some, span.stop - span.start, rule.seed) for some, span in zip(pieces, spans, strict=True)]
    levels = census.sets.levels[layout.set_of_bucket[layout.partition_starts[:-1]]].tolist()
    of_all = Vocabulary()
    vocabularies = {level: Vocabulary() if rule.keep is None else of_all for level in set(levels)}
    partitions, hashes = [], []
    for (block, summary), span, level in zip(
        executor.map(vectorise, calls, "Counting terms"), spans, levels, strict=True
    ):
        ids = vocabularies[level].merge(summary.keys, summary.frequency, summary.rows)
        partitions.append(_Partition(span, layout.set_of_bucket[span], level, block, ids))
        hashes.append(summary.bucket_hashes)
    for partition in partitions:  # the ids become weights once every block is counted
        partition.idf = vocabularies[partition.level].idf(partition.idf)
    return partitions, sum_by(layout.set_of_bucket, np.concatenate(hashes), len(census.sizes))


def _same(value: Any) -> Any:
    return value


def _evidence(partitions: list[_Partition], census: Census, executor: Executor) -> list[tuple[Any, ...]]:
    """Count terms by label. For each partition, return its buckets' labels, its pairs and the totals."""
    sets = with_added_labels(census.sets)
    calls = [(p.block, sets.take(p.sets)) for p in partitions]
    held = []

    def counted() -> Iterator[Any]:  # each block's counts are merged and dropped as they arrive
        for pairs, counts in executor.map(count_block, calls, "Counting terms by label"):
            held.append(pairs)
            yield counts

    totals = executor.share(_same, add_up(counted(), sets, census.sizes))
    return [(labels, pairs, totals) for (_, labels), pairs in zip(calls, held, strict=True)]


def _scorers(
    partitions: list[_Partition], references: dict[int, int], select: str, executor: Executor
) -> dict[int, Handle]:
    """A scorer for each level that is cut, if the rule scores rows."""
    if select not in ("nearmiss2", "mean"):
        return {}
    whole_level = select == "mean"
    wanted = [(p, (p.sets == references[p.level]) | whole_level) for p in partitions if p.level in references]
    wanted = [(p, buckets) for p, buckets in wanted if buckets.any()]
    calls = [(p.block, p.idf, p.sets, buckets) for p, buckets in wanted]
    rows: dict[int, list[Handle]] = {level: [] for level in references}
    for (handle, _), (p, _) in zip(executor.map(gather, calls, "Gathering references"), wanted, strict=True):
        rows[p.level].append(handle)
    return {level: executor.share(MeanScorer if whole_level else NearMissScorer, rows[level]) for level in rows}


def _find_cuts(
    partitions: list[_Partition],
    layout: BucketPlan,
    scorers: dict[int, Handle],
    quotas: np.ndarray,
    sizes: np.ndarray,
    executor: Executor,
) -> tuple[np.ndarray, np.ndarray]:
    """Score the partitions. Return each label set's cut, and how many rows at the cut each bucket keeps."""
    histograms: dict[int, Histogram] = {}

    def run(function: Callable[..., Any], calls: dict[int, tuple[Any, ...]], title: str) -> tuple[np.ndarray, ...]:
        for (scores, histogram), at in zip(executor.map(function, list(calls.values()), title), calls, strict=True):
            partitions[at].scores = scores
            histograms[at] = histogram._replace(buckets=histogram.buckets + partitions[at].buckets.start)
        buckets, scores, counts = (np.concatenate([h[field] for h in histograms.values()]) for field in range(3))
        return quota_scores(layout.set_of_bucket[buckets], scores, counts, quotas), buckets, scores, counts

    common = [(p.block, p.idf, scorers.get(p.level), p.sets) for p in partitions]
    calls: dict[int, tuple[Any, ...]]
    calls = {at: (*common[at], quotas[p.sets] / sizes[p.sets]) for at, p in enumerate(partitions)}
    cuts, buckets, scores, counts = run(score_likely, calls, "Scoring")
    # These cuts can only fall as more rows are scored, so a row whose bound is above them is out for good.
    calls = {
        at: (*common[at], p.scores, cuts[p.sets])
        for at, p in enumerate(partitions)
        if (histograms[at].lowest_bounds <= cuts[p.sets]).any()
    }
    if calls:
        cuts, buckets, scores, counts = run(score_rest, calls, "Scoring rows near the cut")
    sets = layout.set_of_bucket[buckets]
    below = sum_by(sets, counts * (scores < cuts[sets]), len(quotas))
    ties = sum_by(buckets, counts * (scores == cuts[sets]), len(layout.set_of_bucket))
    return cuts, share_out(quotas - below, layout.set_of_bucket, ties)
