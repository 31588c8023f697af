"""What a run is told to do, and the papers' presets."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from glu_fast.core.near_copies import NEAR_COPIES, check_near_copies
from glu_serving.errors import GluError

if TYPE_CHECKING:
    from glu_fast.samplers.methods import Resampling

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LOSSES = ("bce", "class-balanced", "focal", "asymmetric", "weighted")
THRESHOLDS = ("calibrated", "sweep", "grid")
DEVICES = ("auto", "cpu", "cuda")
PRECISIONS = ("auto", "fp32", "bf16", "fp16")

# The papers train every weight at one rate, with the plain loss, for all of their epochs.
_PLAIN = {"loss": "bce", "head_rate_factor": 1.0, "patience": 0, "redraw": False, "head_start": False}
_COLUMNS = ("model", "epochs", "learning_rate", "batch_size", "max_length", "dropout")
PRESETS: dict[str, dict[str, Any]] = {
    name: _PLAIN | dict(zip(_COLUMNS, row, strict=True))
    for name, row in {
        "glu": ("indolem/indobertweet-base-uncased", 5, 1e-5, 4, None, None),
        "metric-divergence": ("indobenchmark/indobert-base-p1", 5, 2e-5, 32, 128, 0.3),
        "bert-vs-lstm": ("indolem/indobert-base-uncased", 50, 1e-5, 16, 512, None),
        "similarity": ("indobenchmark/indobert-base-p1", 5, 1e-5, 32, 128, None),
    }.items()
}
PRESETS["metric-divergence"] |= {"thresholds": "grid"}


@dataclass(frozen=True, kw_only=True)
class TrainSettings:
    """How to train. A setting left at None is chosen from the model and the data, and recorded in the run.

    >>> TrainSettings.from_dict({"preset": "glu", "batch_size": 8}).learning_rate
    1e-05
    """

    model: str = DEFAULT_MODEL  # a Hugging Face encoder by name or folder, "compact" or "bilstm"
    epochs: int | None = None
    learning_rate: float | None = None
    head_rate_factor: float | None = None  # how many times faster than the encoder the new output layer learns
    head_start: bool = True  # start the new weights from the rows of each label, and not at random
    batch_size: int | None = None  # rows a step, on each process
    loss: str | None = None
    dropout: float | None = None  # before the output layer
    patience: int | None = None  # stop after this many epochs with no better macro-F1; 0 never stops early
    max_length: int | None = None  # cut texts at this many tokens; None reads all of a text, in windows
    thresholds: str = "calibrated"  # see glu_fast.evaluation.tune_thresholds
    seed: int = 0
    resampling: Resampling | None = None
    redraw: bool = True  # under GLU's budget rule, draw fresh rows for each epoch
    near_copies: float = NEAR_COPIES  # the overlap from which a text copies a held-out one; 0 finds exact copies only
    keep_case: bool = False  # let the model tell capitals from small letters
    start_from: str | None = None  # a run to continue, in place of `model`
    forget_labels: tuple[str, ...] = ()  # the labels of `start_from` to leave out
    teacher: str | None = None  # a run or a bundle whose scores the model learns
    unlabelled: tuple[Any, ...] = ()  # files, folders or data frames of further texts for the teacher to score
    teacher_budget: int | None = None  # the most texts that the teacher scores
    clean: str | None = None  # a cleaning preset, or steps separated by commas
    slang: str | None = None  # the slang dictionary file of `clean`
    device: str = "auto"
    precision: str = "auto"
    trust_remote_code: bool = False

    def __post_init__(self) -> None:
        for name in ("model", "slang", "start_from", "teacher"):
            value = getattr(self, name)
            if value is not None:  # a path is welcome, and so is a run
                object.__setattr__(self, name, str(getattr(value, "folder", value)))
        object.__setattr__(self, "forget_labels", tuple(map(str, _several(self.forget_labels))))
        sources = (str(source) if isinstance(source, os.PathLike) else source for source in _several(self.unlabelled))
        object.__setattr__(self, "unlabelled", tuple(sources))
        self._check_choices()
        self._check_numbers()
        self._check_combinations()

    def _check_choices(self) -> None:
        choices = {"loss": LOSSES, "thresholds": THRESHOLDS, "device": DEVICES, "precision": PRECISIONS}
        for name, value in self.changed().items():
            if name in choices and value not in choices[name]:
                raise GluError(f"{name} must be one of {', '.join(choices[name])}; got {value!r}.")

    def _check_numbers(self) -> None:
        check_near_copies(self.near_copies)
        lowest = {"epochs": 1, "batch_size": 1, "patience": 0, "max_length": 8, "seed": 0, "teacher_budget": 1}
        for name, value in self.changed().items():
            if name in lowest:
                if not isinstance(value, Integral) or not lowest[name] <= int(value) < 2**32:
                    raise GluError(f"{name} must be a whole number of at least {lowest[name]}; got {value!r}.")
                object.__setattr__(self, name, int(value))
        for name in ("learning_rate", "head_rate_factor"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 0 < float(value) < math.inf):
                raise GluError(f"{name} must be a number above 0; got {value!r}.")
        if self.dropout is not None and not (isinstance(self.dropout, Real) and 0 <= self.dropout < 1):
            raise GluError(f"dropout must be at least 0 and below 1; got {self.dropout!r}.")

    def _check_combinations(self) -> None:
        if self.slang and not self.clean:
            raise GluError("A slang dictionary is used only in cleaning. Name the steps with --clean.")
        if self.forget_labels and not self.start_from:
            raise GluError("--forget-label applies to the labels of --from.")

    @property
    def redraws(self) -> bool:
        """Whether each epoch gets fresh rows. Any choice of rows but GLU's plain budget rule is made once."""
        rule = self.resampling
        return self.redraw and rule is not None and rule.method == "glu" and bool(rule.keep) and rule.select == "auto"

    def changed(self) -> dict[str, Any]:
        """The settings that are not at their defaults.

        Stored plans are compared by these, so that a setting which a later release adds makes no finished work stale.
        """
        values = changed_fields(self.storable())
        return values | {"resampling": changed_fields(self.resampling)} if self.resampling else values

    def storable(self) -> TrainSettings:
        """These settings, with only a mention of each data frame in `unlabelled`."""
        if all(isinstance(source, str) for source in self.unlabelled):
            return self
        names = (source if isinstance(source, str) else "a data frame" for source in self.unlabelled)
        return replace(self, unlabelled=tuple(names))

    def to_dict(self) -> dict[str, Any]:
        """The settings as JSON values."""
        return asdict(self.storable())

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> TrainSettings:
        """Read `to_dict`'s result, or any part of it. The key "preset" supplies the values that are not given."""
        given = dict(values)
        preset = given.pop("preset", None)
        if preset is not None and preset not in PRESETS:
            raise GluError(f"preset must be one of {', '.join(PRESETS)}; got {preset!r}.")
        names = [field.name for field in fields(cls)]
        if unknown := [name for name in given if name not in names]:
            raise GluError(f"{unknown[0]!r} is not a training setting. Choose from preset, {', '.join(names)}.")
        if isinstance(given.get("resampling"), Mapping):
            from glu_fast.samplers.methods import Resampling

            given["resampling"] = Resampling(**given["resampling"])
        return cls(**PRESETS.get(preset, {}) | given)


def changed_fields(settings: Any) -> dict[str, Any]:
    """The fields of a dataclass that are not at their defaults."""
    values = {field.name: getattr(settings, field.name) for field in fields(settings)}
    return {field.name: values[field.name] for field in fields(settings) if values[field.name] != field.default}


def _several(value: Any) -> list[Any] | tuple[Any, ...]:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]
