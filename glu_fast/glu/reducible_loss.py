"""On small data, the budget rule fills its quotas with the rows that a model has most to gain from.

A row's reducible loss is its loss under the quick model of the rows kept so far, less its loss under a model of all
other rows. It is low for a row that the subset already explains, and for one that nothing explains, such as a
mislabelled one. The rows are put in an order that their content decides, so their order in the input changes nothing.
"""

from typing import NamedTuple

import numpy as np

from ..core.arrays import ranks_in_runs, scramble, sum_by
from ..core.labels import Labels
from ..core.terms import Vocabulary
from ..core.vectors import Csr
from ..linear import LANES, fit_predict, out_of_fold_logits, prior_logits
from .blocks import Block
from .executors import Executor
from .partitions import Partitioned

MOST_WORK = 300_000  # terms of all texts, times the blocks of labels that are fitted; larger data gains nothing
_FOLDS, _ROUNDS = 5, 16
_FIRST_SHARE = 1 / 8  # of the budget, which is taken from herding's rows
_UNIT = 1 << 24  # losses are summed over labels as whole numbers, so the order of labels cannot change them


class _Rows(NamedTuple):
    vectors: Csr
    sets: np.ndarray
    positions: np.ndarray  # in the whole input


def is_affordable(read: Partitioned, sets: Labels) -> bool:
    """Whether these are labelled texts, and few enough to fit the quick model on many times."""
    n_labels = np.count_nonzero(sets.counts)
    work = max(read.n_entries, read.totals.rows.sum()) * -(-n_labels // LANES)
    return bool(read.n_entries and 0 < work <= MOST_WORK and read.totals.rows.sum() >= _FOLDS)


def pick_by_loss(read: Partitioned, sets: Labels, herded: np.ndarray, seed: int, executor: Executor) -> np.ndarray:
    """As many rows of each label set as `herded` has. Both are positions in the whole input."""
    rows = _gather(read, sets, executor)
    labels = sets.align([name for name, count in zip(sets.names, sets.counts, strict=True) if count]).take(rows.sets)
    random = np.random.default_rng(seed)
    is_herded, is_empty = np.isin(rows.positions, herded), np.diff(rows.vectors.indptr) == 0
    quotas = np.bincount(rows.sets[is_herded], minlength=len(sets))
    kept = is_herded & (is_empty | (quotas == np.bincount(rows.sets))[rows.sets])
    first = random.permutation(np.flatnonzero(is_herded & ~kept))
    if not len(first):
        return herded
    kept[first[: max(1, int(len(first) * _FIRST_SHARE))]] = True

    truth, folds = labels.to_dense(), random.permutation(len(labels)) % _FOLDS
    best_logits = np.column_stack([*out_of_fold_logits(rows.vectors, labels, folds, n_jobs=1)])
    weights = _UNIT / np.sqrt(labels.counts)
    whole_prior = _prior(truth)
    for number in range(1, _ROUNDS + 1):
        is_offered = (random.random(len(kept)) < 0.5) | (number == _ROUNDS)
        share = _FIRST_SHARE + (1 - _FIRST_SHARE) * number / _ROUNDS
        room = np.ceil(quotas * share) - np.bincount(rows.sets[kept], minlength=len(sets))
        chosen, offered = np.flatnonzero(kept), np.flatnonzero(is_offered & ~kept & ~is_empty & (room > 0)[rows.sets])
        logits = fit_predict(rows.vectors.take(chosen), labels.take(chosen), rows.vectors.take(offered))
        shift = _prior(truth[chosen]) - whole_prior  # the subset has other label shares
        losses = _loss(logits, truth[offered]) - _loss(best_logits[offered] + shift, truth[offered])
        ranked = offered[np.argsort(-(losses * weights).astype(np.int64).sum(axis=1), kind="stable")]
        wanted = (len(herded) - len(chosen)) // (_ROUNDS + 1 - number)
        kept[ranked[_fit_in(rows.sets[ranked], room)][:wanted]] = True
    return rows.positions[kept]


def _gather(read: Partitioned, sets: Labels, executor: Executor) -> _Rows:
    """All rows: label set by label set in the order of their hashes, and each set's rows as its blocks hold them."""
    terms, parts = Vocabulary(), []
    calls = [(p.block, p.idf, p.sets) for p in read.partitions]
    for _, (keys, part) in executor.map(_whole_block, calls, "Gathering rows"):
        parts.append(part._replace(vectors=part.vectors.renumbered(terms.add(keys), terms.size)))
    row_sets = np.concatenate([part.sets for part in parts])
    label_hashes = sum_by(sets.indices, scramble(read.set_hashes)[sets.rows], len(sets.names))
    set_keys = read.set_hashes + sum_by(sets.rows, scramble(label_hashes)[sets.indices], len(sets))
    order = np.lexsort((row_sets, set_keys[row_sets]))
    vectors = Csr.stack([part.vectors for part in parts], terms.size).take(order)
    return _Rows(vectors, row_sets[order], np.concatenate([part.positions for part in parts])[order])


def _whole_block(block: Block, idf: np.ndarray, sets: np.ndarray) -> tuple[None, tuple[np.ndarray, _Rows]]:
    return None, (block.keys, _Rows(block.counts().weighted(idf), sets[block.buckets], block.positions))


def _prior(truth: np.ndarray) -> np.ndarray:
    return prior_logits(truth.sum(axis=0), (~truth).sum(axis=0))


def _loss(logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return np.logaddexp(0, np.where(truth, -logits, logits))


def _fit_in(sets: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Which of these rows their label set has `room` for, if they come in this order."""
    by_set = np.argsort(sets, kind="stable")
    fits = np.empty(len(sets), bool)
    fits[by_set] = ranks_in_runs(sets[by_set]) < room[sets[by_set]]
    return fits
