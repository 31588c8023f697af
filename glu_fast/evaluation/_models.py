"""Evaluate a run or a bundle on a data set."""

from __future__ import annotations

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from glu_serving.errors import GluError, listing
from glu_serving.inputs import check_pair
from glu_serving.thresholds import with_thresholds

from ..core.labels import Labels
from ..tables.columns import name_key
from ..tables.options import split_names
from ._metrics import REGIME_BOUNDS, check_regime_bounds, evaluate_checked
from ._result import Evaluation
from ._scores import as_floats, only_annotated, row_chunks
from ._stored import StoredScores

if TYPE_CHECKING:
    from ..tables import Dataset

_log = logging.getLogger(__name__)
_MOST_SCORES_HELD = 1 << 26  # 256 MB; more go to a temporary file


def score_model(
    model: Any,
    dataset: Dataset,
    *,
    thresholds: Any = None,
    scores: Any = None,
    regime_bounds: tuple[float, float] = REGIME_BOUNDS,
) -> Evaluation:
    """Evaluate a `Run` or a `Classifier` on the rows of `dataset` that are not synthetic.

    Labels are matched by name. Those that the model does not have are listed in `unknown_labels` and not scored,
    though in a single-label task their rows count as wrong.

    Args:
        thresholds: In place of the model's: one for all labels, one for each, or a mapping for some by name.
        scores: The model's scores for those rows, if they are at hand. The model is then not run.
    """
    regime_bounds = check_regime_bounds(regime_bounds)
    dataset, names = real_rows(dataset), tuple(model.labels)
    limits = model.thresholds if thresholds is None else with_thresholds(model.manifest, thresholds).thresholds
    single_label = model.manifest.task == "single-label"
    truth = _spelled_as(dataset.labels, names)
    check_fit(model, dataset)
    known = set(names)
    unknown = tuple(name for name, count in zip(truth.names, truth.counts, strict=True) if count and name not in known)
    if unknown:
        _log.warning("Not scored, because the model does not have them: %s.", listing(unknown))
    annotated = None if single_label else _annotated(dataset, names)
    with _model_scores(model, dataset, scores) as held:
        evaluation = evaluate_checked(
            only_annotated(truth.align(names), held, annotated),
            None if single_label else np.array(limits, np.float64),
            aspects=[list(columns) for columns in model.manifest.aspects],
            regime_bounds=regime_bounds,
            whole_truth=truth,
        )
    return replace(evaluation, unknown_labels=unknown)


def real_rows(dataset: Dataset) -> Dataset:
    """The rows that `score_model` scores: those that augmentation did not make."""
    if dataset.synthetic.any():
        dataset = dataset.take(np.flatnonzero(~dataset.synthetic))
    if not len(dataset):
        raise GluError("There are no rows to evaluate on; synthetic rows do not count.")
    return dataset


def _spelled_as(labels: Labels, names: tuple[str, ...]) -> Labels:
    """A label that differs from one of `names` only in letter case or Unicode form takes that name."""
    taken, known = set(labels.names), set(names)
    spellings = {name_key(name): name for name in names if name not in taken}
    return replace(labels, names=tuple(n if n in known else spellings.pop(name_key(n), n) for n in labels.names))


def check_fit(model: Any, dataset: Dataset) -> None:
    """Refuse data that has none of the model's labels, or pairs where the model reads single texts, or the reverse."""
    names = dataset.labels.names
    if set(map(name_key, model.labels)).isdisjoint(map(name_key, names)):
        raise GluError(
            f"The data's labels ({listing(names)}) are not the model's ({listing(model.labels)}). Read it with "
            "the flags that the training data was read with, such as --labels, --label-names or --with-values."
        )
    check_pair(model.manifest.pair, dataset.pair_texts is not None)


def _annotated(dataset: Dataset, names: tuple[str, ...]) -> np.ndarray | None:
    """Whether each row says if each of the model's labels applies; None if all do.

    Where each label or aspect has a column of its own, data without that column says nothing about it.
    """
    columns = {name_key(column) for column in split_names(dataset.options.labels or "")}

    def column_of(label: str) -> str:
        aspect = label.rpartition("=")[0] if dataset.options.with_values else ""
        return name_key(aspect or label)

    has_columns = all(column_of(label) in columns for label in dataset.labels.names)
    no_column = [at for at, label in enumerate(names) if has_columns and column_of(label) not in columns]
    if not no_column and dataset.unannotated is None:
        return None
    annotated = np.ones((len(dataset), len(names)), bool)
    if dataset.unannotated is not None:
        in_data = {column_of(label): at for at, label in enumerate(dataset.unannotated.names)}
        unannotated = dataset.unannotated.to_dense()
        for at, label in enumerate(names):  # a value that the data never has is unannotated where its aspect is
            if column_of(label) in in_data:
                annotated[:, at] = ~unannotated[:, in_data[column_of(label)]]
    if no_column:
        _log.warning("Not scored, because the data has no column for them: %s.", listing(names[at] for at in no_column))
        annotated[:, no_column] = False
    return annotated


@contextmanager
def _model_scores(model: Any, dataset: Dataset, given: Any) -> Iterator[np.ndarray | StoredScores]:
    shape = len(dataset), len(model.labels)
    if given is not None or shape[0] * shape[1] <= _MOST_SCORES_HELD:
        scores = as_floats(model.predict_proba(dataset.model_inputs()) if given is None else given)
        if scores.shape != shape:
            raise GluError(f"The scores must have the shape {shape}, rows x labels; got {scores.shape}.")
        yield scores
        return
    texts = dataset.model_inputs()
    with tempfile.TemporaryFile() as file:
        stored = StoredScores(file, *shape)
        for rows in row_chunks(*shape):
            stored[rows] = as_floats(model.predict_proba(texts[rows]))
        yield stored
