"""Run the third pass: find each label set's cut, which is the score of the last row that its quota has room for."""

import logging
from typing import NamedTuple

import numpy as np

from ..core.arrays import sum_by
from .executors import Executor, Handle
from .partitions import Partition, Partitioned
from .picking import Allowance, share_out
from .scorers import MeanScorer, gather, near_miss_scorer
from .scoring import LAST, Histogram, quota_scores, score_likely, score_rest, time_scoring

_PAIRS_WORTH_TIMING = 1e8  # of a row and a reference row; fewer take seconds at worst
_LONG_SECONDS = 10
_SLOW_ROW_SECONDS = 5e-6  # a row that need not meet the whole reference takes under a tenth of this


class Cuts(NamedTuple):
    """The outcome of the third pass."""

    scores: list[Handle | None]  # for each partition; None if no row was scored
    by_set: np.ndarray  # each label set's cut
    shares: np.ndarray  # how many of the rows at the cut each bucket keeps

    def allowance(self, partition: Partition) -> Allowance:
        """What a partition needs of this to pick its rows."""
        return Allowance(self.by_set[partition.sets], self.shares[partition.buckets])


class _ScoreCounts(NamedTuple):
    """The histograms of all partitions, end to end."""

    buckets: np.ndarray
    sets: np.ndarray
    scores: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, histograms: list[Histogram], read: Partitioned) -> _ScoreCounts:
        by_partition = zip(histograms, read.partitions, strict=True)
        buckets = np.concatenate([histogram.buckets + p.buckets.start for histogram, p in by_partition])
        scores = np.concatenate([histogram.scores for histogram in histograms])
        counts = np.concatenate([histogram.counts for histogram in histograms])
        return cls(buckets, read.set_of_bucket[buckets], scores, counts)

    @classmethod
    def tied(cls, read: Partitioned) -> _ScoreCounts:
        """The counts of `Scores.tied`, which need no pass over the rows."""
        rows, empty_rows, _ = read.totals
        buckets = np.tile(np.arange(len(rows)), 2)
        scores = np.repeat([0, LAST], len(rows))
        return cls(buckets, read.set_of_bucket[buckets], scores, np.concatenate([rows - empty_rows, empty_rows]))

    def cuts(self, quotas: np.ndarray) -> np.ndarray:
        return quota_scores(self.sets, self.scores, self.counts, quotas)


def build_scorers(
    partitions: list[Partition], references: dict[int, int], select: str, executor: Executor
) -> dict[int, Handle]:
    """A scorer for each level that is cut, if this way of selecting scores rows."""
    if select not in ("nearmiss2", "mean"):
        return {}
    calls, levels = [], []
    for p in partitions:
        if p.level in references:
            wanted = np.full(len(p.sets), True) if select == "mean" else p.sets == references[p.level]
            if wanted.any():
                calls.append((p.block, p.idf, p.sets, wanted))
                levels.append(p.level)
    gathered: dict[int, list[Handle]] = {level: [] for level in references}
    for (rows, _), level in zip(executor.map(gather, calls, "Gathering references"), levels, strict=True):
        gathered[level].append(rows)
    build = MeanScorer if select == "mean" else near_miss_scorer
    return {level: executor.share(build, rows) for level, rows in gathered.items()}


def warn_if_slow(
    partitions: list[Partition],
    scorers: dict[int, Handle],
    levels: np.ndarray,
    sizes: np.ndarray,
    quotas: np.ndarray,
    executor: Executor,
) -> None:
    """Time a sample of each large level. Long texts must meet the whole reference, which no bound can spare them."""
    contested = (quotas > 0) & (quotas < sizes)
    calls, level_rows = [], []
    for level, scorer in scorers.items():
        rows = int(sizes[contested & (levels == level)].sum())
        if rows * int(sizes[levels == level].min()) >= _PAIRS_WORTH_TIMING:
            p = next(p for p in partitions if p.level == level and contested[p.sets].any())
            calls.append((p.block, p.idf, scorer, p.sets, quotas[p.sets] / sizes[p.sets]))
            level_rows.append(rows)
    if not calls:
        return
    row_seconds = np.array([each for _, each in executor.map(time_scoring, calls, "Timing a sample")])
    seconds = np.dot(row_seconds * (row_seconds >= _SLOW_ROW_SECONDS), level_rows) / executor.threads
    if seconds >= _LONG_SECONDS:
        logging.getLogger(__name__).warning(
            "Scoring will take about %s. Each of these rows overlaps the whole of its level's smallest label set, so "
            "the time grows with the square of the data. With --keep or --select herding it grows in proportion.",
            _roughly(seconds),
        )


def _roughly(seconds: float) -> str:
    if seconds < 100:
        return f"{round(seconds, -1):.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:,.0f} hours"


def find_cuts(
    read: Partitioned, scorers: dict[int, Handle], sizes: np.ndarray, quotas: np.ndarray, executor: Executor
) -> Cuts:
    """Each label set's cut, and how its buckets share the rows that tie there."""
    if scorers:
        scores, counted = _score(read, scorers, sizes, quotas, executor)
    else:
        scores, counted = [None] * len(read.partitions), _ScoreCounts.tied(read)
    cuts = counted.cuts(quotas)
    its_cut = cuts[counted.sets]
    below = sum_by(counted.sets, counted.counts * (counted.scores < its_cut), len(quotas))
    ties = sum_by(counted.buckets, counted.counts * (counted.scores == its_cut), len(read.set_of_bucket))
    return Cuts(scores, cuts, share_out(quotas - below, read.set_of_bucket, ties))


def _score(
    read: Partitioned, scorers: dict[int, Handle], sizes: np.ndarray, quotas: np.ndarray, executor: Executor
) -> tuple[list[Handle], _ScoreCounts]:
    """Score the partitions: first enough rows to fill every quota, then any that might still displace those."""
    partitions = read.partitions
    likely = [(p.block, p.idf, scorers.get(p.level), p.sets, quotas[p.sets] / sizes[p.sets]) for p in partitions]
    scores, histograms = map(list, zip(*executor.map(score_likely, likely, "Scoring"), strict=True))
    cuts = _ScoreCounts.of(histograms, read).cuts(quotas)

    # These cuts can only fall as more rows are scored, so a row whose bound is above them is out for good.
    rest = {
        at: (p.block, p.idf, scorers[p.level], p.sets, scores[at], cuts[p.sets])
        for at, p in enumerate(partitions)
        if (histograms[at].lowest_bounds <= cuts[p.sets]).any()
    }
    if rest:
        rescored = executor.map(score_rest, list(rest.values()), "Scoring rows near the cut")
        for outcome, at in zip(rescored, rest, strict=True):
            scores[at], histograms[at] = outcome
    return scores, _ScoreCounts.of(histograms, read)
