"""From the user's tables to the rows that train and the rows that validate."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from glu_fast._support.output import PathLike
from glu_fast.copies import HeldOut, with_synthetic_copies
from glu_fast.core.labels import Labels
from glu_fast.splitting import split_dataset
from glu_fast.tables import Dataset, ReadOptions, read_dataset
from glu_serving.cleaning import Recipe
from glu_serving.errors import GluError, listing
from glu_serving.manifest import Task

from .settings import TrainSettings
from .validation import point_to

Data: TypeAlias = Dataset | PathLike | Sequence[PathLike]

_log = logging.getLogger(__name__)
_VALID_SHARE, _MOST_VALID = 0.1, 20_000


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The training and validation rows. Both have the same label columns."""

    train: Dataset
    valid: Dataset
    task: Task
    validation: dict[str, Any]  # for Run.validation
    rows: dict[str, int]  # for Run.rows


def prepare(
    data: Data, valid: Data | None, options: ReadOptions, settings: TrainSettings, recipe: Recipe | None
) -> TrainingData:
    """Read, split a validation part off unless there is one, remove its texts from training, and then resample."""
    whole = data if isinstance(data, Dataset) else read_dataset(data, options)
    if valid is None:
        share = min(_VALID_SHARE, _MOST_VALID / max(1, len(whole)))
        train, held = map(whole.take, split_dataset(whole, (1 - share, share), random_state=settings.seed))
        source = None if isinstance(data, Dataset) else whole
    else:
        train, held = whole, valid if isinstance(valid, Dataset) else read_dataset(valid, whole.options)
        source = None if isinstance(valid, Dataset) else held
    if held.synthetic.all():
        raise GluError("No rows are left for validation; synthetic rows do not count. Add rows, or use --valid.")
    _check_alike(train, held)
    repeated = with_synthetic_copies(HeldOut([held], clean=recipe).copies(train), train.sources, train.synthetic)
    held = held.take(np.flatnonzero(~held.synthetic))
    if repeated.all():
        raise GluError("Every training text is also a validation text. Leave --valid out, or name other rows.")
    if repeated.any():
        _log.info(f"Removed {repeated.sum():,} training rows that repeat a validation text or are copies of one.")
        train = train.take(np.flatnonzero(~repeated))
    if settings.resampling is not None:
        sampler = settings.resampling.sampler()
        sampler.fit_resample(train.whole_texts, train.labels)
        _log.info(f"Resampled {len(train):,} training rows to {len(sampler.sample_indices_):,}.")
        train = train.take(sampler.sample_indices_)
    _check_labels(train.labels, held.labels)
    return TrainingData(
        train,
        replace(held, labels=held.labels.align(train.labels.names)),
        "single-label" if whole.single_label and (held.labels.levels == 1).all() else "multilabel",
        point_to(held, source),
        {"read": len(whole), "repeated": int(repeated.sum()), "train": len(train), "valid": len(held)},
    )


def _check_alike(train: Dataset, valid: Dataset) -> None:
    if (train.pair_texts is None) != (valid.pair_texts is None):
        raise GluError("The training and validation data must both hold pairs of texts, or both single texts.")


def _check_labels(train: Labels, valid: Labels) -> None:
    if len(train.label_sets()[0]) < 2:
        raise GluError("Every training row has the same labels, so there is nothing to learn. Check --labels.")
    trained, checked = ({labels.names[at] for at in np.unique(labels.indices)} for labels in (train, valid))
    if not trained & checked:
        raise GluError("No validation row has a label of the training rows. Check --labels, or add rows.")
    for names, message in (
        (checked - trained, "In the validation rows only, so not learnt"),
        (trained - checked, "In no validation row, so neither checked nor tuned"),
    ):
        if names:
            _log.warning(f"{message}: {listing(sorted(names))}.")
