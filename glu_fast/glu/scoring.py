"""The third pass: score rows, and find the score at which each label set's quota runs out.

Scores are whole millionths, so equal ones tie exactly. Only histograms of them return to the caller. A row is scored
exactly only if its lower bound leaves it a chance of staying.
"""

import time
from typing import NamedTuple

import numpy as np

from ..core.arrays import offsets, run_starts
from .blocks import Block
from .scorers import Scorer

_UNIT = 1e6
_SAMPLE_ROWS = 512
_SCORE_BITS = 22
LAST = (1 << _SCORE_BITS) - 1  # the score of a row with no term: above every distance


class Scores(NamedTuple):
    """For each row of a block: its score, or a lower bound of it."""

    values: np.ndarray
    exact: np.ndarray

    @classmethod
    def tied(cls, block: Block) -> Scores:
        """The scores of rows that are measured against nothing: all that have a term tie, and the others come last."""
        empty = block.rows.empty
        return cls(np.where(empty, np.int32(LAST), np.int32(0)), np.ones(len(empty), bool))


class Histogram(NamedTuple):
    """How many rows of each bucket have each exact score, and each bucket's lowest bound among its other rows."""

    buckets: np.ndarray
    scores: np.ndarray
    counts: np.ndarray
    lowest_bounds: np.ndarray


def score_likely(
    block: Block, idf: np.ndarray, scorer: Scorer | None, sets: np.ndarray, fractions: np.ndarray
) -> tuple[Scores, Histogram]:
    """Bound every row, and score exactly the most promising `fractions` of each bucket: enough to fill every quota.

    Without a scorer, and in a bucket that is kept whole or not at all, all rows with a term tie.
    """
    buckets = block.buckets
    scores = Scores.tied(block)
    contested = np.flatnonzero(((fractions > 0) & (fractions < 1))[buckets] & (scores.values == 0))
    if scorer is not None and len(contested):
        any_bound = np.full(len(contested), -np.inf)
        bounds, exact = scorer.score(block, idf, contested, sets[buckets[contested]], any_bound)
        scores.values[contested], scores.exact[contested] = _rounded(bounds), exact
        if not exact.all():
            wanted = np.ceil(fractions * np.diff(block.bucket_starts)).astype(np.int64)
            reach = quota_scores(buckets, scores.values, np.ones(len(buckets), np.int64), wanted)
            todo = np.flatnonzero(~scores.exact & (scores.values <= reach[buckets]))
            values, _ = scorer.score(block, idf, todo, sets[buckets[todo]], np.full(len(todo), np.inf))
            scores.values[todo], scores.exact[todo] = _rounded(values), True
    return scores, _histogram(buckets, scores, len(sets))


def score_rest(
    block: Block, idf: np.ndarray, scorer: Scorer, sets: np.ndarray, scores: Scores, cuts: np.ndarray
) -> tuple[Scores, Histogram]:
    """Settle every row whose bound does not exceed its bucket's cut."""
    buckets = block.buckets
    todo = np.flatnonzero(~scores.exact & (scores.values <= cuts[buckets]))
    values, exact = scorer.score(block, idf, todo, sets[buckets[todo]], (cuts[buckets[todo]] + 1) / _UNIT)
    scores = Scores(scores.values.copy(), scores.exact.copy())
    scores.values[todo], scores.exact[todo] = _rounded(values), exact
    return scores, _histogram(buckets, scores, len(sets))


def time_scoring(
    block: Block, idf: np.ndarray, scorer: Scorer, sets: np.ndarray, fractions: np.ndarray
) -> tuple[None, float]:
    """The processor seconds that scoring takes for each further row, to judge by a sample of the contested rows."""
    contested = np.flatnonzero((fractions > 0) & (fractions < 1))
    largest = contested[np.diff(block.bucket_starts)[contested].argmax()]
    rows = np.arange(block.bucket_starts[largest], block.bucket_starts[largest + 1])[:_SAMPLE_ROWS]

    def seconds(some: np.ndarray) -> float:
        sample, wanted = block.take(some), np.zeros(len(sets), np.int64)
        wanted[largest] = np.ceil(fractions[largest] * len(some))
        started = time.thread_time()
        scores, histogram = score_likely(sample, idf, scorer, sets, fractions)
        score_rest(sample, idf, scorer, sets, scores, quota_scores(*histogram[:3], wanted))
        return time.thread_time() - started

    seconds(rows)  # builds the reference's index
    return None, max(0, seconds(rows) - seconds(rows[:1])) / max(1, len(rows) - 1)


def quota_scores(groups: np.ndarray, scores: np.ndarray, counts: np.ndarray, quotas: np.ndarray) -> np.ndarray:
    """For each group, the score of its quota-th lowest row, or -1 if its quota is 0. An entry is `counts` rows."""
    keys = groups << _SCORE_BITS | scores
    order = np.argsort(keys)
    before = offsets(counts[order])
    starts = np.searchsorted(keys[order], np.arange(len(quotas)) << _SCORE_BITS)
    cuts = np.full(len(quotas), -1)
    cuts[quotas > 0] = scores[order[np.searchsorted(before, (before[starts] + quotas)[quotas > 0]) - 1]]
    return cuts


def _rounded(scores: np.ndarray) -> np.ndarray:
    return np.rint(scores * _UNIT)


def _histogram(buckets: np.ndarray, scores: Scores, n_buckets: int) -> Histogram:
    keys = np.sort((buckets << _SCORE_BITS | scores.values)[scores.exact])
    starts = run_starts(keys)
    keys = keys[starts[:-1]]
    lowest = np.full(n_buckets, LAST + 1, np.int32)
    np.minimum.at(lowest, buckets[~scores.exact], scores.values[~scores.exact])
    return Histogram(keys >> _SCORE_BITS, (keys & LAST).astype(np.int32), np.diff(starts), lowest)
