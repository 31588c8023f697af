"""What a model trains on, epoch by epoch: fixed rows, fresh rows, or a teacher's lessons."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from glu_fast.core.labels import Labels
from glu_serving.inputs import Text

from ._choices import choose_epochs
from ._continuing import Continuation
from ._examples import Targets, Truth
from .corpus import HeldCorpus
from .data import TrainingData
from .settings import TrainSettings
from .validation import corpus_fingerprint

_log = logging.getLogger(__name__)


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
    if settings.teacher:
        return _lessons(data, settings, work)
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
    fingerprint = corpus_fingerprint(HeldCorpus(rows))
    texts = rows.model_inputs()
    return Course(texts, texts, rows.labels, targets, epochs, draws.shape[1], draws.__getitem__, fingerprint)


def _lessons(data: TrainingData, settings: TrainSettings, work: Path) -> Course:
    from .teaching import prepare_lessons

    work.mkdir(exist_ok=True)
    lessons = prepare_lessons(data, settings, work)
    epochs, draw = choose_epochs(settings, lessons.epoch_rows), partial(lessons.draw, settings.seed)
    real = lessons.texts[: lessons.real]
    return Course(
        lessons.texts, real, lessons.labels, lessons.targets, epochs, lessons.epoch_rows, draw, lessons.fingerprint
    )
