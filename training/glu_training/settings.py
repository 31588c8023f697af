"""What a run is told to do, and the papers' presets."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from glu_serving.errors import GluError

if TYPE_CHECKING:
    from glu_fast.samplers.methods import Resampling

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LOSSES = ("bce", "class-balanced", "focal", "asymmetric")
THRESHOLDS = ("calibrated", "sweep", "grid")
DEVICES = ("auto", "cpu", "cuda")
PRECISIONS = ("auto", "fp32", "bf16", "fp16")

# The papers train every weight at one rate, with the plain loss, for all of their epochs.
_PLAIN = {"loss": "bce", "head_rate_factor": 1.0, "patience": 0}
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

    model: str = DEFAULT_MODEL  # a Hugging Face encoder by name or folder, or "bilstm"
    epochs: int | None = None
    learning_rate: float | None = None
    head_rate_factor: float | None = None  # how many times faster than the encoder the new output layer learns
    batch_size: int | None = None  # rows a step, on each process
    loss: str | None = None
    dropout: float | None = None  # before the output layer
    patience: int | None = None  # stop after this many epochs with no better macro-F1; 0 never stops early
    max_length: int | None = None  # cut texts at this many tokens; None reads all of a text, in windows
    thresholds: str = "calibrated"  # see glu_fast.evaluation.tune_thresholds
    seed: int = 0
    resampling: Resampling | None = None
    clean: str | None = None  # a cleaning preset, or steps separated by commas
    slang: str | None = None  # the slang dictionary file of `clean`
    device: str = "auto"
    precision: str = "auto"
    trust_remote_code: bool = False

    def __post_init__(self) -> None:
        for name in ("model", "slang"):
            if getattr(self, name) is not None:  # paths are welcome
                object.__setattr__(self, name, str(getattr(self, name)))
        for name, choices in (
            ("loss", LOSSES),
            ("thresholds", THRESHOLDS),
            ("device", DEVICES),
            ("precision", PRECISIONS),
        ):
            if getattr(self, name) not in choices and not (name == "loss" and self.loss is None):
                raise GluError(f"{name} must be one of {', '.join(choices)}; got {getattr(self, name)!r}.")
        for name, least in (("epochs", 1), ("batch_size", 1), ("patience", 0), ("max_length", 8), ("seed", 0)):
            value = getattr(self, name)
            if value is None and name != "seed":
                continue
            if not isinstance(value, Integral) or not least <= int(value) < 2**32:
                raise GluError(f"{name} must be a whole number of at least {least}; got {value!r}.")
            object.__setattr__(self, name, int(value))
        for name in ("learning_rate", "head_rate_factor"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 0 < float(value) < math.inf):
                raise GluError(f"{name} must be a number above 0; got {value!r}.")
        if self.dropout is not None and not (isinstance(self.dropout, Real) and 0 <= self.dropout < 1):
            raise GluError(f"dropout must be at least 0 and below 1; got {self.dropout!r}.")
        if self.slang and not self.clean:
            raise GluError("A slang dictionary is used only in cleaning. Name the steps with --clean.")

    def to_dict(self) -> dict[str, Any]:
        """The settings as JSON values."""
        return asdict(self)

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
