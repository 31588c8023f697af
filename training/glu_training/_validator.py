"""Scoring a model on the validation rows, in memory that does not grow with rows times labels."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from glu_fast.core.arrays import evenly_spaced
from glu_fast.evaluation import calibrate, evaluate, tune_thresholds
from glu_fast.tables import Dataset
from glu_serving.decisions import decide, probabilities
from glu_serving.errors import GluError
from glu_serving.inputs import rows_at_once
from glu_serving.manifest import Manifest
from glu_serving.windows import Windower, Windows

from ._examples import Truth
from .losses import Loss

BLOCK_CELLS = 2**25  # the most logits that are held at once

WindowLogits = Callable[[Windows], np.ndarray]


@dataclass(frozen=True, eq=False)
class Assessment:
    """What the validation rows say of a model. The first three arrays have a value for each label."""

    slopes: np.ndarray  # a calibrated logit is slope x logit + intercept
    intercepts: np.ndarray
    thresholds: np.ndarray
    loss: float
    scores: dict[str, float]  # accuracy, micro_f1 and macro_f1
    spread: float  # the most that a label's score differs between two texts, before calibration


class _Block(NamedTuple):
    columns: slice
    logits: np.ndarray  # every row, for these labels


class Validator:
    """The tokenised validation rows. With very many labels, their logits wait in a file in the folder `scratch`.

    `kept` has the thresholds of the labels that an earlier run tuned and that these rows say nothing about. Those
    labels are neither calibrated nor scored.
    """

    def __init__(
        self, rows: Dataset, windower: Windower, manifest: Manifest, method: str, scratch: Path, kept: dict[int, float]
    ) -> None:
        self._manifest, self._method, self._scratch, self._kept = manifest, method, scratch, kept
        self._unscored = np.zeros(len(manifest.labels), bool)
        self._unscored[list(kept)] = manifest.task == "multilabel"  # a row's class rules out every other
        n_labels = len(manifest.labels)
        if manifest.task == "single-label" and len(rows) * n_labels > BLOCK_CELLS:  # a softmax needs whole rows
            rows = rows.take(evenly_spaced(len(rows), BLOCK_CELLS // n_labels))
        self.rows = rows
        texts, step = rows.model_inputs(), rows_at_once(n_labels)
        self.chunks = [windower(texts[start : start + step]) for start in range(0, len(texts), step)]

    def assess(self, window_logits: WindowLogits, loss: Loss, calibrated: bool = False) -> Assessment:
        """Tune thresholds for a model's logits, calibrate them if asked to, and score the model."""
        n_rows, n_labels = len(self.rows), len(self._manifest.labels)
        slopes, intercepts, thresholds = np.ones(n_labels), np.zeros(n_labels), np.full(n_labels, 0.5)
        task, single = self._manifest.task, self._manifest.task == "single-label"
        losses: list[float] = []
        right = np.ones(n_rows, bool)
        hits, misses, n_scored, f1_sum, spread = 0, 0, 0, 0.0, 0.0
        for columns, logits in self._blocks(window_logits, loss, losses):
            names = self._manifest.labels[columns]
            truth, annotated = self.rows.labels.align(names), self._annotated(columns)
            aspects = self._manifest.aspects if len(names) == n_labels else ()
            scores = probabilities(logits, task)
            spread = max(spread, float(np.ptp(scores, axis=0).max()))
            if not single:
                thresholds[columns] = tune_thresholds(truth, scores, method=self._method, annotated=annotated)
            if calibrated:
                found = calibrate(truth, logits, single_label=single, annotated=annotated)
                if not single:  # the same rows then reach each threshold as before
                    thresholds[columns] = found.convert(thresholds[columns])
                if not (single and self._kept):  # one class cannot move without the others
                    slopes[columns], intercepts[columns] = found.slopes, found.intercepts
                kept = list(self._kept)
                slopes[kept], intercepts[kept], thresholds[kept] = 1, 0, list(self._kept.values())
                scores = probabilities(logits * slopes[columns] + intercepts[columns], task)
            cuts = thresholds[columns]
            n_scored += len(names) if annotated is None else int(annotated.any(axis=0).sum())
            if annotated is None or annotated.any():
                result = evaluate(truth, scores, cuts, single_label=single, annotated=annotated, aspects=aspects)
                f1_sum += float(result.f1.sum())
            chosen, counted = decide(scores, cuts, task, aspects), True if annotated is None else annotated
            wrong = (chosen != truth.to_dense()) & counted
            right &= ~wrong.any(axis=1)
            hits += int((chosen & ~wrong & counted).sum())
            misses += int(wrong.sum())
        micro_f1 = 2 * hits / max(1, 2 * hits + misses)
        results = {"accuracy": float(right.mean()), "micro_f1": micro_f1, "macro_f1": f1_sum / max(1, n_scored)}
        return Assessment(slopes, intercepts, thresholds, sum(losses) / n_rows, results, spread)

    def _annotated(self, columns: slice) -> np.ndarray | None:
        """Which cells of these labels count; None if all do."""
        unannotated, unscored = self.rows.unannotated, self._unscored[columns]
        if unannotated is not None:
            return ~(unannotated.align(self._manifest.labels[columns]).to_dense() | unscored)
        return np.tile(~unscored, (len(self.rows), 1)) if unscored.any() else None

    def _blocks(self, window_logits: WindowLogits, loss: Loss, losses: list[float]) -> Iterator[_Block]:
        """The model gives a few rows' logits at a time, and tuning needs a few labels'. `losses` gains each sum."""
        n_rows, n_labels = len(self.rows), len(self._manifest.labels)
        n_blocks = -(-n_rows * n_labels // BLOCK_CELLS)
        edges = np.linspace(0, n_labels, min(n_blocks, n_labels) + 1).astype(int).tolist()
        blocks = list(map(slice, edges[:-1], edges[1:], strict=True))
        truth, first = Truth(self.rows.labels, self.rows.unannotated), 0
        with tempfile.TemporaryFile(dir=self._scratch) as file:
            for windows in self.chunks:
                logits = windows.pool(window_logits(windows))
                if not np.isfinite(logits).all():
                    raise GluError("Training diverged: the scores are no longer numbers. Lower --learning-rate.")
                targets = truth[np.arange(first, first + len(logits))]
                targets[:, self._unscored] = np.nan
                on_device = [torch.from_numpy(array).to(loss.weights.device) for array in (logits, targets)]
                losses.append(float(loss(*on_device)) * len(logits))
                for block in blocks:
                    file.seek(4 * (n_rows * block.start + first * (block.stop - block.start)))
                    file.write(logits[:, block].tobytes())
                first += len(logits)
            for block in blocks:
                file.seek(4 * n_rows * block.start)
                stored = file.read(4 * n_rows * (block.stop - block.start))
                yield _Block(block, np.frombuffer(stored, np.float32).reshape(n_rows, -1))
