"""Run the second pass, and describe the partitions that it leaves with the executor."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.arrays import sum_by
from ..core.terms import Vocabulary
from .blocks import BlockSummary, BucketTotals, build_block, decode_block, index_block
from .buckets import BucketPlan, scatter
from .census import Census
from .counts import commonest_terms
from .executors import Executor, Handle, share_value
from .sources import RowSource


@dataclass(frozen=True)
class Partition:
    """What the caller knows of one partition."""

    buckets: slice
    sets: np.ndarray  # of its buckets
    level: int
    block: Handle
    idf: np.ndarray  # of the block's columns


class Partitioned(NamedTuple):
    """The outcome of the second pass."""

    partitions: list[Partition]
    set_of_bucket: np.ndarray
    totals: BucketTotals  # of all buckets
    set_hashes: np.ndarray  # the sum of each label set's content hashes
    n_entries: int  # each text's distinct terms, added up; 0 for features


def read_partitions(
    census: Census, needed: np.ndarray, seed: int, executor: Executor, *, idf_by_level: bool
) -> Partitioned:
    """Count the terms of the `needed` label sets. TF-IDF is fitted on each level alone, or on all of them."""
    levels = census.sets.levels
    row_bytes = sum(part.size for group in census.groups for part in group.parts) / sum(census.part_rows)
    plan = BucketPlan.plan(levels, census.sizes, needed, row_bytes, executor.threads)
    spans = plan.partitions
    common = None if executor.in_memory else share_value(executor, _common_terms(census, executor))
    shared_plan = share_value(executor, plan)
    scatters = [(g.parts, g.first_row, g.local_sets, g.renumbering, shared_plan, seed, common) for g in census.groups]
    pieces = executor.shuffle(scatter, scatters, len(spans), "Reading texts")
    built = _build_blocks(pieces, spans, seed, common, executor)

    partition_levels = levels[plan.set_of_bucket[plan.partition_starts[:-1]]].tolist()
    by_level: dict[int | None, Vocabulary] = defaultdict(Vocabulary)
    vocabularies = [by_level[level if idf_by_level else None] for level in partition_levels]
    blocks, term_ids, block_totals = [], [], []
    for (block, summary), terms in zip(built, vocabularies, strict=True):
        blocks.append(block)
        term_ids.append(terms.merge(summary.keys, summary.frequency, summary.n_texts))
        block_totals.append(summary.buckets)
    partitions = [
        Partition(span, plan.set_of_bucket[span], level, block, terms.idf(ids))
        for span, level, block, terms, ids in zip(spans, partition_levels, blocks, vocabularies, term_ids, strict=True)
    ]
    totals = BucketTotals(*map(np.concatenate, zip(*block_totals, strict=True)))
    set_hashes = sum_by(plan.set_of_bucket, totals.hashes, len(census.sizes))
    n_entries = sum(int(terms.frequency.sum()) for terms in by_level.values())
    return Partitioned(partitions, plan.set_of_bucket, totals, set_hashes, n_entries)


def _build_blocks(
    pieces: list[Handle], spans: list[slice], seed: int, common: Handle | None, executor: Executor
) -> Iterator[tuple[Handle, BlockSummary]]:
    n_buckets = [span.stop - span.start for span in spans]
    if common is None:
        builds = [(some, count, seed) for some, count in zip(pieces, n_buckets, strict=True)]
        yield from executor.map(build_block, builds, "Counting terms")
    else:
        indexings = [(some, count, seed, common) for some, count in zip(pieces, n_buckets, strict=True)]
        for (index, summary), some in zip(executor.map(index_block, indexings, "Sorting rows"), pieces, strict=True):
            yield executor.derive(decode_block, index, some), summary


def _common_terms(census: Census, executor: Executor) -> np.ndarray:
    """The commonest terms of a batch from the start of the input and one from its middle."""
    sampled = sorted({0, len(census.groups) // 2})
    terms = Vocabulary()
    for _, (keys, frequency) in executor.map(_sample_terms, [(census.groups[at].parts,) for at in sampled], "Sampling"):
        terms.merge(keys, frequency, 0)
    return commonest_terms(terms)


def _sample_terms(parts: list[RowSource]) -> tuple[None, tuple[np.ndarray, np.ndarray]]:
    terms = Vocabulary()
    if (batch := next((batch for part in parts for batch in part.batches(True, labels=False)), None)) is not None:
        terms.count([(batch.texts, np.arange(len(batch.texts)))])
    return None, (terms.keys, terms.frequency)
