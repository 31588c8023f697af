"""Choosing the validation and test rows when the user names none."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from glu_fast.splitting import split_dataset, stratified_split
from glu_fast.tables import Dataset
from glu_serving.errors import GluError

from .corpus import Corpus, HeldCorpus
from .run import RECORD, Run
from .settings import TrainSettings
from .validation import MOST_VALID, VALID_SHARE

_log = logging.getLogger(__name__)
_MOST_CANDIDATES = 2_000_000  # random rows, among which the validation rows are chosen


Keys = Callable[[], np.ndarray]  # gives the `text_keys` of a corpus, which take a pass over it


def hold_out(corpus: Corpus, corpus_keys: Keys, settings: TrainSettings) -> tuple[Dataset, np.ndarray]:
    """The validation rows, and their positions in the corpus if they come from it.

    A teacher, or a run that is continued, knows its own training rows too well for them to validate anything.
    """
    share = min(VALID_SHARE, MOST_VALID / len(corpus))
    earlier = settings.start_from or settings.teacher
    if earlier and (Path(earlier) / RECORD).is_file():
        run = Run.load(earlier)
        unseen = _unseen_rows(corpus, corpus_keys, run, share, settings)
        if len(unseen) >= share * len(corpus) / 2:
            return corpus.take(unseen), unseen
        with suppress(GluError):
            rows = run.validation_data()
            if set(corpus.labels.names) <= set(run.labels):
                _log.info(f"Validating on the rows that validated {earlier}.")
                return rows, np.zeros(0, np.int64)
    if earlier:
        _log.warning(
            f"If {earlier} was trained on these rows, the validation scores will be too high and the thresholds off. "
            "Name rows that it has not trained on with --valid."
        )
    positions = _stratified(corpus, np.arange(len(corpus)), share, settings)
    return corpus.take(positions), positions


def earlier_test_rows(corpus: Corpus, corpus_keys: Keys, settings: TrainSettings) -> tuple[list[Dataset], np.ndarray]:
    """The corpus's rows that a teacher, or a run that is continued, kept for testing, and the keys of all such texts.

    They stay test rows, so that the two models can still be compared on them.
    """
    folders = [name for name in (settings.start_from, settings.teacher) if name and (Path(name) / RECORD).is_file()]
    stored = [keys for folder in folders if (keys := Run.load(folder).row_keys("test")) is not None]
    if not stored:
        return [], np.zeros(0, np.uint64)
    keys = np.unique(np.concatenate(stored))
    positions = np.flatnonzero(np.isin(corpus_keys(), keys))
    if not len(positions):
        return [], keys
    _log.info(
        f"{len(positions):,} rows are test rows of {' or '.join(folders)}, and stay out of training. "
        "To train on them, name other test rows with --test."
    )
    return [corpus.take(positions)], keys


def _unseen_rows(corpus: Corpus, corpus_keys: Keys, run: Run, share: float, settings: TrainSettings) -> np.ndarray:
    """The rows that validated `run`, and a share of the rows that are new to it."""
    trained, validated = run.row_keys("train"), run.row_keys("valid")
    if trained is None or validated is None:
        return np.zeros(0, np.int64)
    keys = corpus_keys()
    again = np.isin(keys, validated)
    new = np.flatnonzero(~again & ~np.isin(keys, trained))
    some_new = _stratified(corpus, new, share, settings) if share * len(new) >= 1 else new[:0]
    return np.union1d(np.flatnonzero(again), some_new)


def _stratified(corpus: Corpus, rows: np.ndarray, share: float, settings: TrainSettings) -> np.ndarray:
    """A share of `rows` with its share of each label. The copies that a streamed corpus keeps are removed later."""
    if isinstance(corpus, HeldCorpus):
        data, sizes = corpus.take(rows), (1 - share, share)
        return rows[split_dataset(data, sizes, near_copies=settings.near_copies, random_state=settings.seed)[1]]
    if len(rows) > _MOST_CANDIDATES:
        share *= len(rows) / _MOST_CANDIDATES
        rows = np.sort(np.random.default_rng(settings.seed).choice(rows, _MOST_CANDIDATES, replace=False))
    return rows[stratified_split(corpus.labels.take(rows), (1 - share, share), random_state=settings.seed)[1]]
