"""transformers' Trainer, given our batches, optimiser and validation."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate.utils import broadcast_object_list, gather_object
from safetensors.torch import load_file
from torch.utils.data import DataLoader
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainerState, TrainingArguments

from glu_fast._support.progress import track
from glu_serving.errors import GluError
from glu_serving.windows import Windows

from ._objective import Objective, distinct_ids, only_used_words
from ._validator import Validator
from ._workspace import writing
from .hardware import autocast, steady_kernels, window_logits
from .models.encoder import quiet
from .run import Epoch
from .settings import TrainSettings

_log = logging.getLogger(__name__)
_WARM_UP = 0.1  # of all steps; the rate then falls linearly to zero
_WEIGHT_DECAY = 0.01
_FORECAST_SECONDS = 15.0
CHECKPOINT_SECONDS = 300.0  # within a long epoch; there is also one after every epoch


def fit(
    objective: Objective,
    valid: Validator,
    settings: TrainSettings,
    folder: Path,
    last: Path | None,
    check_interrupts: Callable[[], None],
) -> tuple[list[Epoch], int]:
    """Train from the start or from the checkpoint `last`, leave the best epoch's weights in the model, and name it."""
    train = objective.examples.windows
    used = distinct_ids([train.ids, *(windows.ids for windows in valid.chunks), np.array([train.pad_id])])
    with only_used_words(objective.model.embedding, used), quiet(), steady_kernels():
        trainer = _Trainer(objective, valid, settings, folder, _Clock(check_interrupts))
        state = TrainerState.load_from_json(last / "trainer_state.json") if last else trainer.state
        if not _finished(_history(state), settings):
            try:
                trainer.train(resume_from_checkpoint=str(last) if last else None)
            except torch.OutOfMemoryError:
                raise GluError("The GPU ran out of memory. Lower --batch-size, or choose a smaller model.") from None
            trainer.accelerator.wait_for_everyone()
            state = trainer.state
        history = _history(state)
        best = max(history, key=_merit).epoch
        objective.load_state_dict(load_file(folder / f"checkpoint-{best * trainer.steps}" / "model.safetensors"))
        objective.cpu().eval()
    return history, best


def _history(state: TrainerState) -> list[Epoch]:
    return [Epoch(**entry["record"]) for entry in state.log_history if "record" in entry]


def _merit(epoch: Epoch) -> float:
    """Macro-F1. On a few validation rows it often ties, and then the lower loss wins."""
    return epoch.macro_f1 - 1e-6 * epoch.valid_loss


def _finished(history: list[Epoch], settings: TrainSettings) -> bool:
    if not history:
        return False
    waited = len(history) - max(history, key=_merit).epoch
    return len(history) == settings.epochs or 0 < (settings.patience or 0) <= waited


class _Arguments(TrainingArguments):
    @property
    def n_gpu(self) -> int:
        return min(1, super().n_gpu)  # several GPUs take one process each, never DataParallel


class _Trainer(Trainer):
    def __init__(
        self, objective: Objective, valid: Validator, settings: TrainSettings, folder: Path, clock: _Clock
    ) -> None:
        assert settings.batch_size
        self.batch_size = settings.batch_size
        self.objective, self.valid, self.settings, self.clock = objective, valid, settings, clock
        environment = os.environ.get("ACCELERATE_MIXED_PRECISION")
        os.environ["ACCELERATE_MIXED_PRECISION"] = "no"  # transformers 4 leaves one run's precision here for the next
        try:
            arguments = _Arguments(
                output_dir=str(folder),
                num_train_epochs=settings.epochs,
                per_device_train_batch_size=settings.batch_size,
                seed=settings.seed,
                use_cpu=settings.device == "cpu",
                fp16=settings.precision == "fp16",  # for the loss scaling; Objective does the casting
                eval_strategy="epoch",
                logging_strategy="epoch",
                save_strategy="epoch",
                save_total_limit=2,
                metric_for_best_model="merit",
                greater_is_better=True,
                logging_nan_inf_filter=False,
                ddp_find_unused_parameters=True,
                ddp_broadcast_buffers=False,
                disable_tqdm=True,
                report_to="none",
            )
            super().__init__(objective, arguments, eval_dataset=[], callbacks=[self.clock])
        finally:
            os.environ["ACCELERATE_MIXED_PRECISION"] = environment or "no"
        self.remove_callback(PrinterCallback)
        self.steps = objective.examples.steps(settings.batch_size, arguments.world_size)
        arguments.warmup_steps = int(_WARM_UP * self.steps * arguments.num_train_epochs)
        self.optimizer = self._adamw()

    def _adamw(self) -> torch.optim.AdamW:
        model, rate, factor = self.objective.model, self.settings.learning_rate, self.settings.head_rate_factor
        assert rate and factor
        head = set(model.output.parameters())
        tables = {module.weight for module in model.modules() if isinstance(module, torch.nn.Embedding)}
        body = [weight for weight in model.parameters() if weight not in head]
        decays = {weight: weight.ndim > 1 and weight not in tables for weight in body}
        groups = [
            {"params": [weight for weight in body if decays[weight]], "weight_decay": _WEIGHT_DECAY},
            {"params": [weight for weight in body if not decays[weight]]},
            {"params": list(model.output.parameters()), "lr": rate * factor},
        ]
        return torch.optim.AdamW(groups, lr=rate, weight_decay=0, fused=True)

    def get_train_dataloader(self) -> DataLoader:
        # With a generator of its own the loader leaves the global one alone, so a resumed run draws the same masks.
        positions = range(len(self.objective.examples.labels))
        return DataLoader(positions, batch_sampler=_Batches(self), collate_fn=_collate, generator=torch.Generator())

    def compute_loss(self, model: Any, inputs: dict[str, Any], *_: Any, **__: Any) -> torch.Tensor:
        return model(**inputs)["loss"]

    def _save_checkpoint(self, *arguments: Any, **options: Any) -> None:
        with writing(Path(self.args.output_dir)):
            super()._save_checkpoint(*arguments, **options)

    def evaluate(self, *_arguments: Any, **_options: Any) -> dict[str, float]:
        seconds = self.clock.lap(self.state)
        train_loss = next(entry["loss"] for entry in reversed(self.state.log_history) if "loss" in entry)
        found = self.valid.assess(self._shared_logits, self.objective.eval().loss)
        number = self.state.global_step // self.steps
        epoch = Epoch(number, train_loss, found.loss, seconds=seconds, **found.scores)
        self.state.log_history.append({"record": asdict(epoch)})
        self.control.should_evaluate = False
        self.control.should_training_stop = _finished(_history(self.state), self.settings)
        _log.info(
            f"Epoch {number} of {self.settings.epochs}: loss {train_loss:.4f}, validation loss {epoch.valid_loss:.4f}, "
            f"macro-F1 {epoch.macro_f1:.3f}, micro-F1 {epoch.micro_f1:.3f}, {seconds:,.0f} s"
        )
        return {"eval_merit": _merit(epoch)}

    def _shared_logits(self, windows: Windows) -> np.ndarray:
        share = slice(self.args.process_index, None, self.args.world_size)
        with autocast(self.args.device, self.objective.precision):
            return np.sum(gather_object([window_logits(self.objective.model, windows, share)]), axis=0)


class _Batches:
    """This process's share of each step of the epoch that the trainer is in."""

    def __init__(self, trainer: _Trainer) -> None:
        self.trainer = trainer

    def __len__(self) -> int:
        return self.trainer.steps

    def __iter__(self) -> Iterator[list[int]]:
        trainer, arguments = self.trainer, self.trainer.args
        epoch = trainer.state.global_step // len(self)
        steps = trainer.objective.examples.batches(trainer.batch_size, arguments.world_size, arguments.seed, epoch)
        shares = (rows[arguments.process_index :: arguments.world_size].tolist() for rows in steps)
        return track(shares, f"Epoch {epoch + 1}", len(self)) if arguments.process_index == 0 else shares


def _collate(rows: list[int]) -> dict[str, np.ndarray]:
    return {"rows": np.array(rows)}


class _Clock(TrainerCallback):
    """Times each epoch, and asks for a checkpoint every few minutes of a long one."""

    def __init__(self, check_interrupts: Callable[[], None]) -> None:
        self._check_interrupts = check_interrupts
        self._first: tuple[int, float] | None = None  # the first step that this process ended, and when
        self._has_forecast = False

    def on_epoch_begin(self, *_: Any, **__: Any) -> None:
        self.started = time.perf_counter()

    def on_step_end(self, args: Any, state: TrainerState, control: Any, **_: Any) -> None:
        self._check_interrupts()
        self._forecast(state)
        if state.global_step % 10 == 0 and state.global_step % (state.max_steps // state.num_train_epochs):
            due = time.perf_counter() - self.started >= CHECKPOINT_SECONDS
            if broadcast_object_list([due])[0]:  # every process must agree
                state.log_history.append({"seconds": time.perf_counter() - self.started})
                self.started, control.should_save = time.perf_counter(), True

    def _forecast(self, state: TrainerState) -> None:
        """Say once how long training will take, as soon as its speed is known."""
        self._first = self._first or (state.global_step, time.perf_counter())
        first_step, began = self._first
        seconds, steps = time.perf_counter() - began, state.global_step - first_step
        if not self._has_forecast and seconds > _FORECAST_SECONDS and steps >= 5:
            self._has_forecast = True
            minutes = (state.max_steps - state.global_step) * seconds / steps / 60
            if minutes >= 2:
                duration = f"{minutes / 60:,.1f} hours" if minutes > 90 else f"{minutes:.0f} minutes"
                _log.info(f"At this speed, training will take about {duration} more.")

    def lap(self, state: TrainerState) -> float:
        """The seconds of the epoch that has just ended, those before a kill included."""
        logged = sum(entry.get("seconds", 0) for entry in state.log_history)
        state.log_history[:] = [entry for entry in state.log_history if "seconds" not in entry]
        return logged + time.perf_counter() - self.started
