"""From the user's tables to the rows that train and the rows that validate."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from glu_fast.labels import Labels
from glu_fast.output import PathLike
from glu_fast.splitting import split_dataset
from glu_fast.tables import Dataset, ReadOptions, read_dataset
from glu_serving.cleaning import Recipe
from glu_serving.errors import GluError
from glu_serving.manifest import Task
from glu_serving.windows import Text

from ._validation import point_to
from .settings import TrainSettings

Data: TypeAlias = Dataset | PathLike | Sequence[PathLike]

_log = logging.getLogger(__name__)
_VALID_SHARE, _MOST_VALID = 0.1, 20_000


@dataclass(frozen=True, eq=False)
class Parts:
    """The training and validation rows. Both have the same label columns."""

    train: Dataset
    valid: Dataset
    task: Task
    validation: dict[str, Any]  # for Run.validation
    rows: dict[str, int]  # for Run.rows


def texts_of(data: Dataset) -> list[Text]:
    """What a model reads of each row: a text, or a pair of texts."""
    texts = data.texts.to_pylist()
    return texts if data.pair_texts is None else list(zip(texts, data.pair_texts.to_pylist(), strict=True))


def prepare(
    data: Data, valid: Data | None, options: ReadOptions, settings: TrainSettings, recipe: Recipe | None
) -> Parts:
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
    repeated = _repeated(train, held, recipe)
    held = held.take(np.flatnonzero(~held.synthetic))
    if repeated.all():
        raise GluError("Every training text is also a validation text. Leave --valid out, or name other rows.")
    if repeated.any():
        _log.info(f"Removed {repeated.sum():,} training rows that repeat a validation text or are copies of one.")
        train = train.take(np.flatnonzero(~repeated))
    if settings.resampling is not None:
        sampler = settings.resampling.sampler()
        sampler.fit_resample(
            train.texts if train.pair_texts is None else list(map(" ".join, texts_of(train))), train.labels
        )
        _log.info(f"Resampled {len(train):,} training rows to {len(sampler.sample_indices_):,}.")
        train = train.take(sampler.sample_indices_)
    _check_labels(train.labels, held.labels)
    return Parts(
        train,
        replace(held, labels=held.labels.align(train.labels.names)),
        "single-label" if whole.single_label and (held.labels.levels == 1).all() else "multilabel",
        point_to(held, source),
        {"read": len(whole), "repeated": int(repeated.sum()), "train": len(train), "valid": len(held)},
    )


def _repeated(train: Dataset, valid: Dataset, recipe: Recipe | None) -> np.ndarray:
    """Which training rows the model would read as a validation row, or were made from such a row."""

    def keys(data: Dataset) -> list[Any]:
        columns = [texts.to_pylist() for texts in (data.texts, data.pair_texts) if texts is not None]
        columns = [[" ".join(text.split()) for text in (recipe(texts) if recipe else texts)] for texts in columns]
        return columns[0] if len(columns) == 1 else list(map(frozenset, zip(*columns, strict=True)))

    seen = set(keys(valid))
    repeated = np.array([key in seen for key in keys(train)], bool)
    if "source_row" in train.table.column_names:
        sources = train.table["source_row"].to_pylist()
        leaked = {sources[row] for row in np.flatnonzero(repeated & ~train.synthetic)}
        repeated |= train.synthetic & np.array([source in leaked for source in sources], bool)
    return repeated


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
            more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
            _log.warning(f"{message}: {', '.join(sorted(names)[:5])}{more}.")
