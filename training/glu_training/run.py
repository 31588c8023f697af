"""A run: the folder that training leaves, and the model in it."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from glu_fast._support.output import PathLike
from glu_serving.errors import GluError, require
from glu_serving.manifest import Kind, Manifest

from .models import kind_of, model_class
from .settings import TrainSettings

if TYPE_CHECKING:
    import numpy as np
    from tokenizers import Tokenizer

    from glu_fast.tables import Dataset
    from glu_serving.inputs import Text
    from glu_serving.windows import Windower

FORMAT_VERSION = 2
RECORD = "run.json"
USED_TOKENS = "used-tokens.npy"
UNFINISHED = "unfinished-training"  # the folder of checkpoints, while there is one
_NOT_STORED = ("folder", "device", "trust_remote_code")


@dataclass(frozen=True)
class Epoch:
    """One pass over the training rows, and the validation scores after it, with thresholds tuned for that epoch."""

    epoch: int
    train_loss: float
    valid_loss: float
    accuracy: float  # the share of rows whose whole label set is right
    micro_f1: float
    macro_f1: float
    seconds: float  # of training, without validation and checkpoints


@dataclass(frozen=True, eq=False)
class Run:
    """A trained model and its record. The weights are read on first use.

    >>> run = Run.load("run")                                    # doctest: +SKIP
    >>> run.predict_proba(["Kamarnya bersih."]) >= run.thresholds  # doctest: +SKIP
    """

    folder: Path
    kind: Kind
    manifest: Manifest
    settings: TrainSettings  # as used: what was left to be chosen is filled in
    history: tuple[Epoch, ...]
    best_epoch: int  # the epoch whose weights these are, from 1
    scores: dict[str, float]  # accuracy, micro_f1 and macro_f1 on the validation rows, which tuned the thresholds
    collapsed: bool  # whether every validation text gets nearly the same scores
    rows: dict[str, int]  # how many were read, repeated validation texts, were cut, and were used to train and validate
    validation: dict[str, Any]  # where the validation rows are, and their fingerprint
    versions: dict[str, str]
    files: tuple[str, ...]  # what training wrote beside run.json
    profile: dict[str, Any] | None = None  # aggregate figures of the validation rows, for the bundle
    device: str = field(default="auto", repr=False)  # where `predict_proba` computes
    trust_remote_code: bool = field(default=False, repr=False)  # the caller's word, never the folder's

    @classmethod
    def load(cls, folder: PathLike, *, device: str = "auto", trust_remote_code: bool = False) -> Run:
        """Open a run folder."""
        folder = Path(folder)
        if not (folder / RECORD).is_file():
            if (folder / UNFINISHED).is_dir():
                raise GluError(f"Training into {folder} has not finished. Repeat the train command to resume it.")
            raise GluError(f"{folder} is not a run: it has no {RECORD}. Make one with glu-fast train.")
        try:
            record = json.loads((folder / RECORD).read_bytes())
            version = record.pop("format_version")
            if version <= FORMAT_VERSION:
                record["manifest"] = Manifest.from_dict(record["manifest"])
                record["settings"] = TrainSettings.from_dict(record["settings"])
                if version == 1:
                    record["kind"] = kind_of(record["settings"].model)
                record["history"] = tuple(Epoch(**epoch) for epoch in record["history"])
                return cls(
                    folder,
                    **record | {"files": tuple(record["files"])},
                    device=device,
                    trust_remote_code=trust_remote_code,
                )
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise GluError(f"{folder / RECORD} is damaged: {error}") from None
        raise GluError(
            f"{folder} has run format {version}, and this glu-fast reads up to {FORMAT_VERSION}. Upgrade it."
        )

    def to_dict(self) -> dict[str, Any]:
        """The content of run.json."""
        record = {name: value for name, value in asdict(self).items() if name not in _NOT_STORED}
        return {"format_version": FORMAT_VERSION, **record, "manifest": self.manifest.to_dict()}

    def summary(self) -> dict[str, Any]:
        """The record without its long parts: the cleaning word lists and the positions of the validation rows."""
        record = {name: value for name, value in self.to_dict().items() if name not in ("manifest", "validation")}
        thresholds = dict(zip(self.labels, self.thresholds, strict=True))
        return {"run": str(self.folder), "task": self.manifest.task, "thresholds": thresholds, **record}

    @property
    def labels(self) -> tuple[str, ...]:
        """The label names, in the order of the scores' columns."""
        return self.manifest.labels

    @property
    def thresholds(self) -> tuple[float, ...]:
        """The score from which each label applies."""
        return self.manifest.thresholds

    @property
    def best(self) -> Epoch:
        """The epoch that was kept."""
        return self.history[self.best_epoch - 1]

    @property
    def seconds(self) -> float:
        """The training time of all epochs."""
        return sum(epoch.seconds for epoch in self.history)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        """The tokenizer of tokenizer.json."""
        require("train", "tokenizers")
        from tokenizers import Tokenizer

        try:
            return Tokenizer.from_file(str(self.folder / "tokenizer.json"))
        except Exception as error:  # tokenizers raises nothing narrower
            raise GluError(f"{self.folder / 'tokenizer.json'} is missing or damaged: {error}") from None

    @cached_property
    def model(self) -> Any:
        """The torch module, on the CPU until `predict_proba` moves it: token arrays in, each window's logits out."""
        require("train", "torch", "transformers")
        from .models.encoder import loading

        with loading(str(self.folder)):
            return model_class(self.kind).load(self.folder, self.trust_remote_code).eval()

    def predict_proba(self, texts: Iterable[Text]) -> np.ndarray:
        """float32 scores, texts x labels, computed in fp32. A pair task takes 2-tuples."""
        model = self.model
        from glu_serving.decisions import probabilities

        from .hardware import choose_device, window_logits

        texts = [texts] if isinstance(texts, str) else texts.to_pylist() if hasattr(texts, "to_pylist") else texts
        windows = self._windower(list(texts))
        logits = window_logits(model.to(choose_device(self.device)), windows)
        return probabilities(windows.pool(logits), self.manifest.task)

    def used_tokens(self) -> np.ndarray | None:
        """The ascending ids of the tokens in the training rows. A run of format 1 does not know them."""
        import numpy as np

        return np.load(self.folder / USED_TOKENS) if USED_TOKENS in self.files else None

    def validation_data(self) -> Dataset:
        """The rows that chose the epoch and the thresholds, read again from their files."""
        from .validation import read_again

        return read_again(self.validation)

    @cached_property
    def _windower(self) -> Windower:
        from glu_serving.windows import Windower

        return Windower(self.tokenizer, self.manifest)
