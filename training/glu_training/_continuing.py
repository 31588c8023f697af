"""Going on from an earlier run, with more rows or more labels."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import nn

from glu_fast.tables import Dataset
from glu_fast.tables.options import join_names, split_names
from glu_serving.errors import GluError, listing
from glu_serving.manifest import Task

from ._examples import Targets
from .data import TrainingData
from .models import model_class
from .models.base import NewModel
from .run import Run
from .settings import TrainSettings

_log = logging.getLogger(__name__)
_MOST_OF_THE_ROWS = 0.8


class Continuation:
    """The run `settings.start_from`, made ready for new data. `data` has the labels of both."""

    def __init__(self, data: TrainingData, settings: TrainSettings) -> None:
        assert settings.start_from
        self.run = run = Run.load(
            settings.start_from, device=settings.device, trust_remote_code=settings.trust_remote_code
        )
        if run.manifest.pair != data.corpus.pair:
            raise GluError(f"{run.folder} and the data must both read pairs of texts, or both single texts.")
        if run.manifest.task == "single-label" != data.task:
            raise GluError(f"{run.folder} gives a text exactly one class, and these rows have several or none.")
        if unknown := [name for name in settings.forget_labels if name not in run.labels]:
            raise GluError(f"--forget-label: {run.folder} has no {listing(unknown)}. It has {listing(run.labels)}.")
        names = tuple(name for name in dict.fromkeys(run.labels + data.labels) if name not in settings.forget_labels)
        self.data = data.with_labels(names, run.manifest.task)
        old_column = {name: column for column, name in enumerate(run.labels)}
        self._old = np.array([old_column.get(name, -1) for name in names])  # each label's column in the earlier run
        self.new = self._old < 0
        # No validation row could tune these again, so they keep their scores and their thresholds.
        self.kept = np.flatnonzero(~self.new & (self.data.valid.labels.counts == 0))
        self.thresholds = {column: run.thresholds[self._old[column]] for column in self.kept.tolist()}
        for message, columns in (("New labels", np.flatnonzero(self.new)), ("Kept as they are", self.kept)):
            if len(columns):
                _log.info(f"{message}: {listing([names[column] for column in columns])}.")

    def would_overfit(self, row_keys: np.ndarray) -> bool:
        """Whether the earlier model has learnt these rows, and is of a kind that a second time would harm."""
        learnt = self.run.row_keys("train")
        if not model_class(self.run.kind).overfits_quickly or learnt is None:
            return False
        has_old_labels = all(threshold >= 1 for threshold in self.thresholds.values())  # all that were ever predicted
        return has_old_labels and bool(np.isin(learnt, row_keys).mean() >= _MOST_OF_THE_ROWS)

    def model(self) -> NewModel:
        """The earlier model, whose output layer has its row for each old label, and a row to fill for each new one."""
        model = replace(self.run).model  # a copy of its own
        layer = model.output
        with torch.no_grad():
            layer.weight, layer.bias = (nn.Parameter(values[self._old]) for values in (layer.weight, layer.bias))
        layer.out_features = len(self._old)
        model.rename_labels(self.data.labels)
        return NewModel(model, replace(self.run).tokenizer, self.run.manifest.pad_id)

    def reading(self, reading: dict[str, Any]) -> dict[str, Any]:
        """The new data's reading options, with the earlier run's label columns too, so that test data gives both."""
        earlier = self.run.manifest.reading or {}
        if "labels" not in reading or "labels" not in earlier or reading.get("settled") != earlier.get("settled"):
            return reading
        columns = dict.fromkeys(split_names(earlier["labels"]) + split_names(reading["labels"]))
        return reading | {"labels": join_names(list(columns))}

    def targets(self, rows: Dataset, truth: Targets) -> Targets:
        """`truth`, with the earlier model's scores for the labels that are kept, so that it does not forget them."""
        if not len(self.kept):
            return truth
        chunks = self.run.score_chunks(rows.model_inputs())
        scores = np.concatenate([chunk[:, self._old[self.kept]].astype(np.float16) for chunk in chunks])
        return _Remembering(truth, self.kept, scores, self.data.task)


@dataclass(frozen=True, eq=False)
class _Remembering:
    truth: Targets
    kept: np.ndarray
    scores: np.ndarray  # rows x kept
    task: Task

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        targets = self.truth[rows]
        targets[:, self.kept] = np.fmax(targets[:, self.kept], self.scores[rows])
        return targets / targets.sum(axis=1, keepdims=True) if self.task == "single-label" else targets
