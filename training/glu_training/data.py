"""From the user's tables to the rows that train and the rows that validate."""

import logging
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from glu_fast._support.threads import thread_map
from glu_fast.copies import HeldOut, with_synthetic_copies
from glu_fast.core.labels import Labels
from glu_fast.glu.budget import count_budget
from glu_fast.tables import Dataset, ReadOptions, read_dataset
from glu_serving.cleaning import Recipe
from glu_serving.errors import GluError, listing
from glu_serving.manifest import Manifest, Task

from ._hold_out import earlier_test_rows, hold_out
from .corpus import Corpus, open_corpus
from .drawing import draw_epochs
from .settings import TrainSettings
from .validation import point_to, text_keys

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The validation rows, and the rows of a corpus that a model may train on."""

    corpus: Corpus
    usable: np.ndarray  # the ascending positions of the rows that are not held out and copy no row that is
    valid: Dataset  # with the columns of `labels`
    held_out: HeldOut  # tells whether any other text copies a validation or test row
    test_keys: np.ndarray  # the `text_keys` of the test rows
    labels: tuple[str, ...]
    task: Task
    validation: dict[str, Any]  # for Run.validation
    repeated: int  # how many rows were left out as copies
    seed: int

    def sample(self, most: int) -> Dataset:
        """All the usable rows if there are at most this many, and otherwise this many under GLU's quotas."""
        if most >= len(self.usable):
            return self.take(self.usable)
        return self.take(np.sort(self.draws(most, 1)[0]))

    def draws(self, budget: int, epochs: int) -> np.ndarray:
        """Positions in the corpus, epochs x budget: fresh rows for each epoch."""
        return draw_epochs(self.corpus.labels, self.usable, budget, epochs, self.seed)

    def subset(self, settings: TrainSettings) -> np.ndarray:
        """The positions of the rows that `settings` trains on when it does not redraw."""
        if settings.resampling is None:
            return self.usable
        among = np.zeros(len(self.corpus), bool)
        among[self.usable] = True
        kept = self.corpus.resample(settings.resampling, among)
        _log.info(f"Resampled {len(self.usable):,} training rows to {len(kept):,}.")
        return kept

    def budget(self, settings: TrainSettings) -> int | None:
        """How many rows `settings` draws for each epoch; None if every epoch has the same rows."""
        if not (settings.redraws and settings.resampling and settings.resampling.keep):
            return None
        budget = count_budget(settings.resampling.keep, len(self.usable))
        return budget if budget < len(self.usable) else None

    def take(self, positions: np.ndarray) -> Dataset:
        """The corpus's rows at these ascending positions, with the columns of `labels`."""
        return _aligned(self.corpus.take(positions), self.labels)

    def aspects(self, earlier: Manifest | None = None) -> tuple[tuple[int, ...], ...]:
        """The columns of each aspect's values, here or in an `earlier` model, unless some row has two of them."""
        column_of = {name: column for column, name in enumerate(self.labels)}
        named = {name for values in self.valid.aspects for name in values}
        named |= {earlier.labels[column] for values in earlier.aspects for column in values} if earlier else set()
        owners = {name.rpartition("=")[0] for name in named}
        aspects = []
        for aspect in sorted(owners):
            values = [name for name in self.labels if name.rpartition("=")[0] == aspect]
            if len(values) > 1 and self.corpus.labels.align(values).levels.max() <= 1:
                aspects.append(tuple(column_of[name] for name in values))
        return tuple(aspects)

    def with_labels(self, labels: tuple[str, ...], task: Task) -> TrainingData:
        """The same rows, for a model that has these labels."""
        return replace(self, valid=_aligned(self.valid, labels), labels=labels, task=task)


def prepare(
    data: Any,
    valid: Any,
    options: ReadOptions | None,
    settings: TrainSettings,
    recipe: Recipe | None,
    test: Any = None,
) -> TrainingData:
    """Hold validation rows out unless some are given, and leave out every copy of a validation or test row."""
    corpus = open_corpus(data, options)
    corpus_keys = cache(lambda: np.concatenate(list(map(text_keys, corpus.batches()))))
    if valid is None:
        held, positions = hold_out(corpus, corpus_keys, settings)
    else:
        held, positions = _read_like(valid, corpus), np.zeros(0, np.int64)
    if test is None:
        tested, test_keys = earlier_test_rows(corpus, corpus_keys, settings)
    else:
        tested = [_read_like(test, corpus)]
        test_keys = np.unique(text_keys(tested[0]))
    guard = HeldOut([held, *tested], near_copies=settings.near_copies, clean=recipe)
    repeated = _copies(corpus, guard, positions)
    usable = ~repeated
    usable[positions] = False
    if not usable.any():
        raise GluError("Every training text copies a validation or test text. Name others with --valid or --test.")
    if repeated.any():
        _log.info(f"Removed {repeated.sum():,} training rows that copy a {'held-out' if tested else 'validation'} row.")

    kept = ~held.synthetic
    if tested:
        kept &= ~HeldOut(tested, near_copies=settings.near_copies, clean=recipe).copies(held)
    if not kept.any():
        raise GluError(
            "No rows are left for validation; synthetic rows and copies of test rows do not count. "
            "Add rows, or use --valid."
        )
    held = held.take(kept)
    pointer = point_to(held, corpus, positions[kept]) if len(positions) else point_to(held)
    rows = np.flatnonzero(usable)
    names = corpus.labels.names
    counts = corpus.labels.counts - corpus.labels.take(np.flatnonzero(~usable)).counts
    _check_labels(dict(zip(names, counts.tolist(), strict=True)), len(rows), held.labels)
    task: Task = "single-label" if corpus.single_label and (held.labels.levels == 1).all() else "multilabel"
    return TrainingData(
        corpus, rows, _aligned(held, names), guard, test_keys, names, task, pointer, int(repeated.sum()), settings.seed
    )


def _read_like(data: Any, corpus: Corpus) -> Dataset:
    rows = data if isinstance(data, Dataset) else read_dataset(data, corpus.options)
    if (rows.pair_texts is not None) != corpus.pair:
        raise GluError("The training and held-out data must both hold pairs of texts, or both single texts.")
    return rows


def _copies(corpus: Corpus, guard: HeldOut, held: np.ndarray) -> np.ndarray:
    """Which rows copy a held-out row or were made from such a row. `held` are the held-out rows' own positions."""

    def examine(rows: Dataset) -> tuple[np.ndarray, np.ndarray]:
        return guard.to_remove(rows), rows.sources

    copies, sources = map(np.concatenate, zip(*thread_map(examine, corpus.batches()), strict=True))
    copies |= np.isin(sources, sources[held]) & (sources != 0)
    copies = with_synthetic_copies(copies, sources, corpus.synthetic)
    copies[held] = False
    return copies


def _aligned(rows: Dataset, names: tuple[str, ...]) -> Dataset:
    unannotated = None if rows.unannotated is None else rows.unannotated.align(names)
    return replace(rows, labels=rows.labels.align(names), unannotated=unannotated)


def _check_labels(rows_with: dict[str, int], n_rows: int, valid: Labels) -> None:
    """`rows_with` says how many of the `n_rows` training rows have each label."""
    if set(rows_with.values()) <= {0, n_rows}:
        raise GluError("Every training row has the same labels, so there is nothing to learn. Check --labels.")
    trained = {name for name, count in rows_with.items() if count}
    checked = {valid.names[at] for at in np.flatnonzero(valid.counts)}
    if not trained & checked:
        raise GluError("No validation row has a label of the training rows. Check --labels, or add rows.")
    if checked - trained:
        _log.warning(f"In the validation rows only, so not learnt: {listing(sorted(checked - trained))}.")
