"""A run: the folder that training leaves, and the model in it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from glu_fast._support.display import Displayed
from glu_fast._support.output import PathLike
from glu_serving.errors import GluError, require
from glu_serving.manifest import Kind, Manifest

from .format_1 import upgraded_record
from .models import model_class
from .settings import TrainSettings

if TYPE_CHECKING:
    import numpy as np
    from tokenizers import Tokenizer

    from glu_fast.tables import Dataset
    from glu_serving.inputs import Text
    from glu_serving.windows import Windower

FORMAT_VERSION = 2
RECORD = "run.json"
USED_TOKENS, ROW_KEYS = "used-tokens.npy", "row-keys.npz"
UNFINISHED = "unfinished-training"  # the folder of checkpoints, while there is one
_LONG = ("manifest", "validation", "profile", "probes")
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


@dataclass(frozen=True, eq=False, repr=False)
class Run(Displayed):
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
    rows: dict[str, int]  # read, repeated (copies of held-out rows), train (an epoch), distinct, valid and cut
    validation: dict[str, Any]  # where the validation rows are, and their fingerprint
    versions: dict[str, str]
    files: tuple[str, ...]  # what training wrote beside run.json
    profile: dict[str, Any] | None = None  # aggregate figures of the validation rows, for the bundle
    probes: dict[str, Any] | None = None  # made-up texts and their logits, which are checked when the model loads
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
                record = upgraded_record(record) if version == 1 else record
                record["manifest"] = Manifest.from_dict(record["manifest"])
                record["settings"] = TrainSettings.from_dict(record["settings"])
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
        """The record without its long parts, such as the cleaning word lists and the validation rows' positions."""
        record = {name: value for name, value in self.to_dict().items() if name not in _LONG}
        thresholds = dict(zip(self.labels, self.thresholds, strict=True))
        return {
            "run": str(self.folder),
            "task": self.manifest.task,
            "thresholds": thresholds,
            "quiet_labels": self.quiet_labels,
            **record,
        }

    def headline(self) -> str:
        return f"{self.settings.model}, {len(self.labels):,} labels, validation macro-F1 {self.scores['macro_f1']:.3f}"

    def records(self) -> list[dict[str, Any]]:
        return [asdict(epoch) for epoch in self.history]

    @property
    def quiet_labels(self) -> list[str]:
        """The labels that are never predicted, because no validation row could tell where their threshold lies."""
        return [label for label, threshold in zip(self.labels, self.thresholds, strict=True) if threshold >= 1]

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
        from ._probes import check_probes
        from .models.encoder import loading

        with loading(str(self.folder)):
            model = model_class(self.kind).load(self.folder, self.trust_remote_code).eval()
        if self.probes:
            check_probes(self.probes, model, self._windower, self.versions)
        return model

    def predict_proba(self, texts: Text | Iterable[Text]) -> np.ndarray:
        """float32 scores, texts x labels, computed in fp32. A pair task takes 2-tuples."""
        import numpy as np

        return np.concatenate([np.empty((0, len(self.labels)), np.float32), *self.score_chunks(texts)])

    def score_chunks(self, texts: Text | Iterable[Text]) -> Iterator[np.ndarray]:
        """`predict_proba`'s rows, a few thousand at a time."""
        model = self.model
        from glu_serving.decisions import probabilities
        from glu_serving.inputs import chunks

        from .hardware import choose_device, window_logits

        model.to(choose_device(self.device))
        for chunk in chunks(texts, self.manifest.pair, len(self.labels)):
            windows = self._windower(chunk)
            yield probabilities(windows.pool(window_logits(model, windows)), self.manifest.task)

    def row_keys(self, part: str) -> np.ndarray | None:
        """The sorted `text_keys` of the part "train", "valid" or "test"; None if the run has no record of it."""
        import numpy as np

        if ROW_KEYS not in self.files:
            return None
        with np.load(self.folder / ROW_KEYS) as stored:
            return stored.get(part)

    def trained_on(self, dataset: Dataset) -> np.ndarray | None:
        """A mask of the rows that have the text of a training row. A run of format 1 does not know them."""
        import numpy as np

        from .validation import text_keys

        keys = self.row_keys("train")
        return None if keys is None else np.isin(text_keys(dataset), keys)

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
