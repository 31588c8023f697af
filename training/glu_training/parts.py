"""Validation and test files that someone else has split off."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from glu_fast.copies import HeldOut
from glu_fast.tables import Dataset, read_dataset
from glu_serving.errors import GluError

from .corpus import Corpus
from .run import RECORD, Run
from .settings import TrainSettings
from .validation import text_keys

_log = logging.getLogger(__name__)


class ThreeParts(NamedTuple):
    """The training, validation and test rows."""

    train: Corpus
    valid: Dataset
    test: Dataset


def read_parts(train: Corpus, valid: Any, test: Any) -> ThreeParts:
    """Read the other two as `train` was read, and find now what would spoil the test scores after training."""
    parts = ThreeParts(train, read_dataset(valid, train.options), read_dataset(test, train.options))
    real = parts.test.take(~parts.test.synthetic)
    if not len(real) or not set(real.labels.names) & set(train.labels.names):
        raise GluError("The test data has no real row, or none of the training data's labels.")
    if HeldOut([parts.valid], near_copies=0).copies(real).all():
        raise GluError("Every test text is also a validation text. Name other test rows.")
    return parts


def unseen_parts(parts: ThreeParts, settings: TrainSettings) -> ThreeParts:
    """The parts without the validation and test rows that a teacher, or a run that is continued, was trained on."""
    for earlier in filter(None, [settings.start_from, settings.teacher]):
        trained = Run.load(earlier).row_keys("train") if (Path(earlier) / RECORD).is_file() else None
        if trained is None:
            _log.warning(
                f"{earlier} has no record of its rows. If they include test rows, the scores will be too high."
            )
            continue
        valid, test = (part.take(~np.isin(text_keys(part), trained)) for part in (parts.valid, parts.test))
        if not len(valid) or not len(test):
            raise GluError(
                f"{earlier} was trained on every validation or test row. Name others with --valid and --test."
            )
        if seen := len(parts.valid) + len(parts.test) - len(valid) - len(test):
            _log.info(f"Left out {seen:,} validation and test rows that {earlier} was trained on.")
        parts = ThreeParts(parts.train, valid, test)
    return parts
