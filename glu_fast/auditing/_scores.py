"""Scores for every row from a model that has not trained on it."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from glu_serving.decisions import log_odds
from glu_serving.errors import GluError

from ..core.vectors import tfidf
from ..evaluation import check_fit
from ..linear import COST, LANES, out_of_fold_logits
from ..tables import Dataset
from ..tables.columns import name_key

_SINGLE_LABEL_COST = 1.5  # a wrong class misleads two regressions, so each should follow its rows less closely
_FOLDS = 5, 10
_ROWS_A_CALL = 1 << 15


class Scoring(NamedTuple):
    """Which model scored how many rows."""

    folds: int
    quick_rows: int  # scored by the quick model, out of fold
    has_model: bool = False  # whether the user gave one
    model_rows: int = 0  # scored by the user's model
    out_of_fold: bool | None = True  # None if the user's model cannot tell which rows it trained on
    unknown_labels: tuple[str, ...] = ()  # those that the user's model lacks, and that the quick model scored


class Scores(NamedTuple):
    """Every row's logit, for one label after another."""

    logits: Iterator[np.ndarray]
    scoring: Scoring


def quick_scores(dataset: Dataset, leaders: np.ndarray, seed: int) -> Scores:
    """The quick model's scores, out of fold. Rows that have the same entry in `leaders` lie in one fold."""
    n_folds = int(np.clip(LANES // len(dataset.labels.names), *_FOLDS))  # few labels leave room for more folds
    firsts = np.random.default_rng(seed).permutation(np.flatnonzero(leaders == np.arange(len(leaders))))
    fold_of_leader = np.zeros(len(leaders), np.int32)
    fold_of_leader[firsts] = np.arange(len(firsts)) % n_folds
    folds = fold_of_leader[leaders]

    def logits() -> Iterator[np.ndarray]:
        vectors, cost = tfidf(dataset.whole_texts), _SINGLE_LABEL_COST if dataset.single_label else COST
        yield from out_of_fold_logits(vectors, dataset.labels, folds, dataset.unannotated, cost=cost, seed=seed)

    return Scores(logits(), Scoring(min(n_folds, len(firsts)), len(dataset)))


def loaded(model: Any) -> Any:
    """A `Run` or a `Classifier` as it is, or the classifier in a bundle's folder."""
    if hasattr(model, "manifest") and hasattr(model, "predict_proba"):
        return model
    if not isinstance(model, str | os.PathLike):
        raise GluError(f"A model must be a bundle's folder, a Classifier or a Run; got {type(model).__name__}.")
    if (Path(model) / "run.json").exists():
        raise GluError(f"{model} is a run. Open it first, with glu_training.Run.load.")
    from glu_serving import Classifier

    return Classifier.load(model)


def model_scores(model: Any, dataset: Dataset, leaders: np.ndarray, seed: int) -> Scores:
    """A trained model's scores. The quick model stands in for its training rows, their copies, and labels it lacks."""
    check_fit(model, dataset)
    columns = _model_columns(model, dataset)
    trained = model.trained_on(dataset) if hasattr(model, "trained_on") else None
    is_seen = np.zeros(len(dataset), bool) if trained is None else np.isin(leaders, leaders[trained])
    rows = np.flatnonzero(~is_seen)
    own = _logits(model, dataset, rows, list(columns.values()))
    quick = quick_scores(dataset, leaders, seed)
    unknown = tuple(name for name in dataset.labels.names if name not in columns)
    scoring = quick.scoring._replace(
        quick_rows=int(is_seen.sum()),
        has_model=True,
        model_rows=len(rows),
        out_of_fold=None if trained is None else True,
        unknown_labels=unknown,
    )
    if not is_seen.any() and not unknown:
        return Scores(iter(own), scoring)

    def logits() -> Iterator[np.ndarray]:
        own_by_name = dict(zip(columns, own, strict=True))
        for name, label_logits in zip(dataset.labels.names, quick.logits, strict=True):
            if name in own_by_name:
                label_logits[rows] = own_by_name[name]
            yield label_logits

    return Scores(logits(), scoring)


def _model_columns(model: Any, dataset: Dataset) -> dict[str, int]:
    """The model's column for each of the data's labels that it has."""
    column_of = {name_key(name): column for column, name in enumerate(model.labels)}
    return {name: column_of[name_key(name)] for name in dataset.labels.names if name_key(name) in column_of}


def _logits(model: Any, dataset: Dataset, rows: np.ndarray, columns: list[int]) -> np.ndarray:
    """Labels x rows."""
    logits = np.empty((len(columns), len(rows)), np.float32)
    for start in range(0, len(rows), _ROWS_A_CALL):
        batch = slice(start, start + _ROWS_A_CALL)
        logits[:, batch] = log_odds(model.predict_proba(dataset.take(rows[batch]).model_inputs())[:, columns].T)
    return logits
