"""What a model trains on, epoch by epoch: fixed rows, fresh rows, or a teacher's lessons."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glu_fast.core.labels import Labels
from glu_serving.errors import GluError
from glu_serving.inputs import Text, rows_at_once

from ._choices import choose_epochs
from ._continuing import Continuation
from ._examples import Targets, Truth
from .data import TrainingData
from .models import kind_of, model_class
from .settings import TrainSettings
from .teaching import Lessons, prepare_lessons
from .validation import rows_fingerprint

_log = logging.getLogger(__name__)
_TRUTH_SHARE = 0.3  # of a training row's target, beside the teacher's score


@dataclass(frozen=True, eq=False)
class Course:
    """Every text of every epoch. The other fields are those of `Examples`."""

    texts: list[Text]
    real_texts: list[Text]  # those that were not made up for a teacher to score
    labels: Labels
    targets: Targets
    epochs: int
    epoch_rows: int
    draw: Callable[[int], np.ndarray]
    fingerprint: str


def plan_course(data: TrainingData, settings: TrainSettings, work: Path, earlier: Continuation | None) -> Course:
    """Read the rows that `settings` trains on, and no others. A teacher keeps its scores in the folder `work`."""
    if data.corpus.pair and not model_class(kind_of(settings.model)).reads_pairs:
        raise GluError(
            f"The {settings.model} model reads single texts: it cannot relate one text of a pair to the other. "
            "Choose an encoder with --model. A large encoder can teach a small one with --teacher."
        )
    if settings.teacher:
        return _lessons(data, settings, work, earlier)
    budget = data.budget(settings)
    if budget is None:
        positions = data.subset(settings)
        epochs = choose_epochs(settings, len(positions))
        draws = np.broadcast_to(np.arange(len(positions)), (epochs, len(positions)))
    else:
        epochs = choose_epochs(settings, len(data.usable), budget)
        positions, draws = np.unique(data.draws(budget, epochs), return_inverse=True)
        draws = draws.reshape(epochs, budget)
        _log.info(f"Each epoch draws {budget:,} of {len(data.usable):,} rows; {epochs} see {len(positions):,} in all.")
    rows = data.take(positions)
    truth = Truth(rows.labels, rows.unannotated)
    targets = earlier.targets(rows, truth) if earlier else truth
    fingerprint = rows_fingerprint([rows])
    texts = rows.model_inputs()
    return Course(texts, texts, rows.labels, targets, epochs, draws.shape[1], draws.__getitem__, fingerprint)


def _lessons(data: TrainingData, settings: TrainSettings, work: Path, earlier: Continuation | None) -> Course:
    work.mkdir(exist_ok=True)
    lessons = prepare_lessons(data, settings, work)
    truth = Truth(lessons.rows.labels, lessons.rows.unannotated)
    targets = _Blend(lessons, earlier.targets(lessons.rows, truth) if earlier else truth)
    texts, everything = lessons.texts, np.arange(len(lessons.texts))
    return Course(
        texts=texts,
        real_texts=texts[: lessons.real],
        labels=_likely_labels(targets, len(texts), data.labels),
        targets=targets,
        epochs=choose_epochs(settings, len(texts)),
        epoch_rows=len(texts),
        draw=lambda epoch: everything,
        fingerprint=lessons.fingerprint,
    )


@dataclass(frozen=True, eq=False)
class _Blend:
    """The teacher's scores with some of the truth mixed in. Where only one of the two is known, it stands alone."""

    lessons: Lessons
    truth: Targets  # of the training rows, which are the first lessons

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        taught = self.lessons.scores_of(rows)
        true = np.full_like(taught, np.nan)
        labelled = rows < len(self.lessons.rows)
        true[labelled] = self.truth[rows[labelled]]
        mixed = (1 - _TRUTH_SHARE) * taught + _TRUTH_SHARE * true
        return np.where(np.isnan(mixed), np.fmax(taught, true), mixed)


def _likely_labels(targets: Targets, n_rows: int, names: tuple[str, ...]) -> Labels:
    """The labels whose target is at least 0.5."""
    step = rows_at_once(len(names))
    chunks = np.split(np.arange(n_rows), range(step, n_rows, step))
    cells = np.concatenate([np.flatnonzero(targets[rows] >= 0.5) + rows[0] * len(names) for rows in chunks])
    return Labels.from_pairs(*np.divmod(cells, len(names)), n_rows, names)
