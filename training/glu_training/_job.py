"""One training job: a model made ready for its rows, trained, and written as a run."""

from __future__ import annotations

import json
import logging
import platform
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import PartialState

from glu_serving.decisions import probabilities
from glu_serving.manifest import Manifest
from glu_serving.windows import Windower

from . import _workspace
from ._choices import choose_windows, fill_in
from ._objective import Examples
from ._trainer import fit, tune
from .curves import write_curves
from .data import TrainingData
from .hardware import window_logits
from .models import kind_of, model_class
from .models.base import Purpose
from .run import RECORD, UNFINISHED, USED_TOKENS, Run
from .settings import TrainSettings
from .validation import fingerprint

_log = logging.getLogger(__name__)
_LIBRARIES = ("glu-fast", "torch", "transformers", "accelerate", "tokenizers", "numpy")


class TrainingJob:
    """A model that is ready to train, and its tokenised rows."""

    def __init__(self, parts: TrainingData, settings: TrainSettings, recipe: Any) -> None:
        names, texts = parts.train.labels.names, parts.train.model_inputs()
        pair = parts.train.pair_texts is not None
        torch.manual_seed(settings.seed)
        whole = parts.train.whole_texts.to_pylist()
        purpose = Purpose(names, parts.task, pair, recipe(whole) if recipe else whole)
        self.model, tokenizer, pad_id = model_class(kind_of(settings.model)).create(purpose, settings)
        self.tokenizer = tokenizer
        cleaning = recipe.to_dict() if recipe else None
        manifest = Manifest(names, (0.5,) * len(names), parts.task, pair, cleaning=cleaning, pad_id=pad_id)
        rule, windows, self.cut = choose_windows(texts, tokenizer, manifest, self.model.limit, settings.max_length)
        self.manifest = replace(manifest, window=rule)
        self.examples = Examples(windows, parts.train.labels)
        self.valid = Examples(Windower(tokenizer, self.manifest)(parts.valid.model_inputs()), parts.valid.labels)
        self.parts, self.settings = parts, fill_in(settings, self.model, parts.task, len(texts))

    def plan(self) -> dict[str, Any]:
        """All that must be the same for a checkpoint to be continued."""
        return self.settings.to_dict() | {
            "training rows": fingerprint(self.parts.train),
            "validation rows": self.parts.validation["fingerprint"],
            "labels and text handling": self.manifest.to_dict(),
        }

    def train(self, output: Path, last: Path | None, writes: bool) -> None:
        """Train from the checkpoint `last`, or from the start, and write the run if this process `writes`."""
        settings, rows, task = self.settings, self.parts.rows | {"cut": self.cut}, self.manifest.task
        processes = PartialState().num_processes
        _log.info(
            f"Training {settings.model} on {rows['train']:,} rows with {len(self.manifest.labels):,} labels ({task}), "
            f"validating on {rows['valid']:,}; {settings.device}, {settings.precision}"
            + (f", {processes} processes." if processes > 1 else ".")
        )
        history, best = fit(self.model, self.examples, self.valid, task, settings, output / UNFINISHED, last)
        if not writes:
            return
        windows = self.valid.windows  # scored again in fp32, as the saved model will score them
        scores = probabilities(windows.pool(window_logits(self.model.to(settings.device), windows)), task)
        thresholds, results = tune(self.valid.labels, scores, task, settings.thresholds)
        with _workspace.publish(output) as draft:
            self.model.cpu().save(draft, self.tokenizer, self.manifest)
            np.save(draft / USED_TOKENS, np.flatnonzero(np.bincount(self.examples.windows.ids)).astype(np.int32))
            run = Run(
                folder=output,
                kind=kind_of(settings.model),
                manifest=replace(self.manifest, thresholds=tuple(thresholds)),
                settings=settings,
                history=tuple(history),
                best_epoch=best,
                scores=results,
                collapsed=bool(np.ptp(scores, axis=0).max() < 0.01),
                rows=rows,
                validation=self.parts.validation,
                versions={"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
                files=(*sorted(entry.name for entry in draft.iterdir()), "curves.html"),
            )
            write_curves(draft / "curves.html", run)
            (draft / RECORD).write_text(json.dumps(run.to_dict(), indent=1))
