"""One training job: a model made ready for its rows, trained, calibrated, and written as a run."""

import json
import logging
import platform
import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import PartialState

from glu_fast.core.arrays import evenly_spaced
from glu_fast.tables import with_names_inside
from glu_serving import drift
from glu_serving.cleaning import Recipe
from glu_serving.decisions import probabilities
from glu_serving.inputs import rows_at_once
from glu_serving.manifest import Manifest
from glu_serving.windows import Windower

from . import _workspace
from ._choices import choose_windows, fill_in
from ._continuing import Continuation
from ._course import Course, plan_course
from ._examples import Examples
from ._head import start_head
from ._long_texts import with_discount
from ._objective import Objective, distinct_ids
from ._probes import take_probes
from ._trainer import fit
from ._validator import Assessment, Validator
from .curves import write_curves
from .data import TrainingData
from .hardware import window_logits
from .losses import Loss
from .models import kind_of, model_class
from .models.base import NewModel, Purpose
from .models.spelling import fold_case
from .run import RECORD, ROW_KEYS, UNFINISHED, USED_TOKENS, Epoch, Run
from .settings import TrainSettings, changed_fields
from .validation import text_keys, whole_text

_log = logging.getLogger(__name__)
_LIBRARIES = ("glu-fast", "torch", "transformers", "accelerate", "tokenizers", "numpy")
_ABOUT_FILES = ("sheet", "format", "encoding")  # table flags that say nothing of other files


class TrainingJob:
    """A model that is ready to train, and its tokenised rows."""

    def __init__(self, data: TrainingData, settings: TrainSettings, recipe: Recipe | None, output: Path) -> None:
        self.output = output
        self.earlier = Continuation(data, settings) if settings.start_from else None
        self.data = data = self.earlier.data if self.earlier else data
        course = plan_course(data, settings, output / UNFINISHED / _workspace.LESSONS, self.earlier)
        aspects = data.aspects(self.earlier.run.manifest if self.earlier else None)
        data.corpus.release()
        torch.manual_seed(settings.seed)
        self.fingerprint, self.row_keys = course.fingerprint, text_keys(course.real_texts)  # the texts are let go
        again = self.earlier is not None and self.earlier.would_overfit(self.row_keys)
        self.new = np.ones(len(data.labels), bool)  # the labels whose weights have yet to be learnt
        if self.earlier is None:
            self.model, self.tokenizer, pad_id = _new_model(data, course, settings, recipe)
        elif again and (settings.teacher or not self.earlier.run.settings.teacher):  # no teacher's lessons are lost
            _log.info(f"The data holds the rows that {settings.start_from} learnt, so the weights start afresh.")
            as_before = replace(settings, dropout=self.earlier.run.settings.dropout)
            self.model, self.tokenizer, pad_id = _new_model(data, course, as_before, recipe)
        else:
            self.model, self.tokenizer, pad_id = self.earlier.model()
            self.new = self.earlier.new
        if not settings.keep_case:
            fold_case(self.tokenizer)
        options = changed_fields(with_names_inside(data.valid.options))
        reading = {name: value for name, value in options.items() if name not in _ABOUT_FILES}
        manifest = Manifest(
            labels=data.labels,
            thresholds=(0.5,) * len(data.labels),
            task=data.task,
            pair=data.corpus.pair,
            cleaning=recipe.to_dict() if recipe else None,
            pad_id=pad_id,
            reading=self.earlier.reading(reading) if self.earlier else reading,
            aspects=aspects,
        )
        limit = self.model.limit
        rule, windows, self.cut = choose_windows(course.texts, self.tokenizer, manifest, limit, settings.max_length)
        self.manifest = replace(manifest, window=rule)
        self.windower = Windower(self.tokenizer, self.manifest)
        self.examples = Examples(windows, course.labels, course.targets, course.epoch_rows, course.draw)
        kept = self.earlier.thresholds if self.earlier else {}
        self.valid = Validator(data.valid, self.windower, self.manifest, settings.thresholds, output / UNFINISHED, kept)
        settings, gently = replace(settings, epochs=course.epochs), again and not self.new.all()
        self.settings = fill_in(settings, self.model, data.task, course.epoch_rows, gently)

    def plan(self) -> dict[str, Any]:
        """All that must be the same for a checkpoint to be continued."""
        return self.settings.changed() | {
            "training rows": self.fingerprint,
            "validation rows": self.data.validation["fingerprint"],
            "labels and text handling": self.manifest.to_dict(),
            "the run that it continues": self.earlier and self.earlier.run.probes,
        }

    def train(self, last: Path | None, writes: bool, check_interrupts: Callable[[], None]) -> None:
        """Train from the checkpoint `last`, or from the start, and write the run if this process `writes`."""
        settings, examples, task = self.settings, self.examples, self.manifest.task
        processes = PartialState().num_processes
        fresh = " rows an epoch" if examples.epoch_rows < len(examples.labels) else " rows"
        _log.info(
            f"Training {settings.model} on {examples.epoch_rows:,}{fresh} with {len(self.manifest.labels):,} labels "
            f"({task}), validating on {len(self.data.valid):,}; {settings.device}, {settings.precision}"
            + (f", {processes} processes." if processes > 1 else ".")
        )
        assert settings.loss
        first_epoch = examples.labels.take(examples.draw(0))
        kept = self.earlier.kept.tolist() if self.earlier else ()
        loss = Loss(settings.loss, task, first_epoch.counts, len(first_epoch), kept)
        if last is None:
            start_head(self.model, examples, loss.prior, settings, self.new)
        objective = Objective(self.model, loss, examples, settings.precision)
        history, best = fit(objective, self.valid, settings, self.output / UNFINISHED, last, check_interrupts)
        if writes:
            found = self._calibrate(loss)
            check_interrupts()
            self._write(history, best, found)

    def _calibrate(self, loss: Loss) -> Assessment:
        """Score the validation rows in fp32, as the saved model will, and fold the calibration into the weights."""
        self.model.to(self.settings.device)
        found = self.valid.assess(partial(window_logits, self.model), loss, calibrated=True)
        layer = self.model.output
        slopes, intercepts = (torch.tensor(values).to(layer.bias) for values in (found.slopes, found.intercepts))
        with torch.no_grad():
            layer.weight *= slopes[:, None]
            layer.bias.copy_(layer.bias * slopes + intercepts)
        return found

    def _finish_manifest(self, found: Assessment) -> tuple[Manifest, dict[str, Any]]:
        """The manifest with its thresholds and its rule for long texts, and the profile of the validation rows."""
        manifest, rows = replace(self.manifest, thresholds=tuple(found.thresholds)), self.valid.rows
        sample = rows.take(evenly_spaced(len(rows), min(2000, rows_at_once(len(manifest.labels)))))
        texts = sample.model_inputs()
        windows = self.windower(texts)
        logits = windows.pool(window_logits(self.model, windows))
        longest_valid = max(np.diff(chunk.firsts).max() for chunk in self.valid.chunks)
        trained_windows = int(max(longest_valid, np.percentile(np.diff(self.examples.windows.firsts), 99)))
        manifest = replace(
            manifest, window=with_discount(self.model, self.windower, manifest, sample, logits, trained_windows)
        )
        return manifest, drift.profile(texts, probabilities(logits, manifest.task), manifest)

    def _write(self, history: list[Epoch], best: int, found: Assessment) -> None:
        manifest, profile = self._finish_manifest(found)
        data, model = self.data, self.model.cpu()
        rows = {"read": len(data.corpus), "repeated": data.repeated, "train": self.examples.epoch_rows}
        rows |= {"distinct": len(self.row_keys), "valid": len(data.valid), "cut": self.cut}
        with _workspace.publish(self.output) as draft:
            model.save(draft, self.tokenizer, manifest)
            np.save(draft / USED_TOKENS, distinct_ids([self.examples.windows.ids]))
            trained = [self.row_keys, self.earlier.run.row_keys("train") if self.earlier else None]
            trained_keys = np.unique(np.concatenate([keys for keys in trained if keys is not None]))
            row_keys = {"train": trained_keys, "valid": np.unique(text_keys(data.valid)), "test": data.test_keys}
            np.savez(
                draft / ROW_KEYS, allow_pickle=False, **{part: keys for part, keys in row_keys.items() if len(keys)}
            )
            run = Run(
                folder=self.output,
                kind=kind_of(self.settings.model),
                manifest=manifest,
                settings=self.settings.storable(),
                history=tuple(history),
                best_epoch=best,
                scores=found.scores,
                collapsed=found.spread < 0.01,
                rows=rows,
                validation=data.validation,
                versions={"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
                files=(*sorted(entry.name for entry in draft.iterdir()), "curves.html"),
                profile=profile,
                probes=take_probes(model, self.tokenizer, self.windower, manifest.pair),
            )
            write_curves(draft / "curves.html", run)
            (draft / RECORD).write_text(json.dumps(run.to_dict(), indent=1))
            for entry in draft.iterdir():  # safetensors writes a file that only its owner can read
                shutil.copymode(draft / RECORD, entry)


def _new_model(data: TrainingData, course: Course, settings: TrainSettings, recipe: Recipe | None) -> NewModel:
    whole = list(map(whole_text, course.real_texts))
    purpose = Purpose(data.labels, data.task, data.corpus.pair, recipe(whole) if recipe else whole)
    return model_class(kind_of(settings.model)).create(purpose, settings)
