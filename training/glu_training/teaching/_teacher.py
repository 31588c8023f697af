"""A run or a bundle as a teacher: its scores, kept on disk piece by piece, and the targets that they become."""

import hashlib
import json
import logging
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from glu_fast._support.output import whole_output
from glu_fast._support.progress import track
from glu_serving.bundle import INDEX, is_bundle
from glu_serving.errors import GluError, listing
from glu_serving.inputs import Text, rows_at_once
from glu_serving.manifest import Task

from ..hardware import autocast
from ..run import RECORD, UNFINISHED, Run
from ..scoring import open_model
from ..settings import TrainSettings
from ..sources import model_fingerprint

_log = logging.getLogger(__name__)
_PIECE_TEXTS = 4096  # the most work that an interruption loses
_SUREST = 1e-7  # how near to 0 or 1 a float32 score can be told from it
_LEAST_MARGIN = 2.5
_MEASURED_CELLS = 2**22


class Teacher:
    """The model that `settings.teacher` names, for a student with these labels."""

    def __init__(self, settings: TrainSettings, labels: Sequence[str], task: Task, pair: bool) -> None:
        assert settings.teacher
        self._settings, self._task, self._folder = settings, task, Path(settings.teacher)
        self._model = _open(self._folder, settings)
        self.fingerprint = digest([model_fingerprint(settings.teacher), *labels])
        if self._model.manifest.pair != pair:
            reads, holds = ("single texts", "pairs") if pair else ("pairs of texts", "single texts")
            raise GluError(f"The teacher {self._folder} reads {reads}, and the training data holds {holds}.")

        column_of = {name: column for column, name in enumerate(self._model.labels)}
        self.knows = np.array([name in column_of for name in labels])  # which of the student's labels
        self._columns = [column_of[name] for name in labels if name in column_of]
        unknown = listing([name for name in labels if name not in column_of])
        if not self.knows.any() or (task == "single-label" and not self.knows.all()):
            raise GluError(
                f"The teacher {self._folder} does not know the labels {unknown}. "
                f"Its own are {listing(self._model.labels)}. Read the data with the flags that it was trained with."
            )
        if not self.knows.all():
            _log.warning(f"Learnt from the rows' own labels alone, since the teacher does not know them: {unknown}.")

    def logits(self, texts: list[Text], work: Path) -> np.ndarray:
        """float16, texts x the labels that it `knows`. Pieces that are in the folder `work` are not scored again."""
        logits = np.empty((len(texts), len(self._columns)), np.float16)
        size = min(_PIECE_TEXTS, rows_at_once(len(self._model.labels)))
        pieces = [slice(start, start + size) for start in range(0, len(texts), size)]
        files = [work / f"{digest([self.fingerprint, self._task, *texts[piece]])}.npy" for piece in pieces]
        if kept := sum(len(texts[piece]) for piece, file in zip(pieces, files, strict=True) if file.exists()):
            _log.info(f"Resuming: the teacher has already scored {kept:,} of them.")
        for piece, file in track(zip(pieces, files, strict=True), "The teacher is scoring", len(pieces)):
            if not file.exists():
                found = self._score(texts[piece])
                with whole_output(file) as draft, draft.open("wb") as stream:
                    np.save(stream, found)
            logits[piece] = np.load(file)
        return logits

    def targets(self, logits: np.ndarray, real: int, label_share: float) -> np.ndarray:
        """Turn `logits` into scores from 0 to 1, in place. The first `real` rows are those of real texts.

        One teacher is calibrated, another overconfident, and a third timid. So each is put on one scale, where its
        threshold is 0.5 and its usual score for an absent label is about `label_share`, the share of labels that apply.
        """
        sample = self._margins(logits[: real : 1 + real * logits.shape[1] // _MEASURED_CELLS])
        usual = np.median(np.abs(sample[sample != 0])) if sample.any() else 1.0
        scale = max(_LEAST_MARGIN, -1.15 * np.log(max(label_share, _SUREST))) / usual
        step = rows_at_once(logits.shape[1])
        for start in range(0, len(logits), step):
            scaled = torch.from_numpy(self._margins(logits[start : start + step])) * float(scale)
            logits[start : start + step] = scaled.softmax(1) if self._task == "single-label" else scaled.sigmoid()
        return logits

    def _margins(self, logits: np.ndarray) -> np.ndarray:
        """How far each logit is above its threshold or, where one label applies, above the text's highest."""
        logits = logits.astype(np.float32)
        return logits - (logits.max(axis=1, keepdims=True) if self._task == "single-label" else self._cuts)

    @cached_property
    def _cuts(self) -> np.ndarray:
        """The logits of the thresholds. A label that was set never or always to apply gets the others' median."""
        thresholds = np.array(self._model.thresholds)[self._columns]
        tuned = (thresholds > 0.001) & (thresholds < 0.999)
        return _logit(np.where(tuned, thresholds, np.median(thresholds[tuned]) if tuned.any() else 0.5))

    def _score(self, texts: list[Text]) -> np.ndarray:
        if isinstance(self._model, Run):
            _ = self._model.model  # it checks itself as it loads, which needs full precision
        with autocast(torch.device(self._settings.device), self._settings.precision):
            scores = self._model.predict_proba(texts)[:, self._columns]
        if not np.isfinite(scores).all():
            raise GluError(f"The scores of the teacher {self._folder} are not numbers. Use --precision fp32.")
        return (np.log(scores.clip(_SUREST**4)) if self._task == "single-label" else _logit(scores)).astype(np.float16)


def digest(values: list[Any]) -> str:
    """A fingerprint of JSON values."""
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:32]


def _logit(scores: np.ndarray) -> np.ndarray:
    scores = scores.astype(np.float64).clip(_SUREST**4, 1 - _SUREST)
    return np.log(scores / (1 - scores)).astype(np.float32)


def _open(folder: Path, settings: TrainSettings) -> Any:
    if not any((folder / name).exists() for name in (RECORD, UNFINISHED, INDEX)):
        raise GluError(f"The teacher {folder} is neither a run nor a bundle. Train one with glu-fast train.")
    leaves_choice = is_bundle(folder) and settings.device != "cpu"  # an int8 bundle runs only on the CPU
    return open_model(folder, "auto" if leaves_choice else settings.device, settings.trust_remote_code)
