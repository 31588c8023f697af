"""What an export returns."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from glu_fast._support.display import Displayed
from glu_serving.bundle import Precision
from glu_serving.manifest import Task

if TYPE_CHECKING:
    from glu_fast.evaluation import PrecisionThresholds


@dataclass(frozen=True)
class Validation:
    """The bundle against the whole model in fp32, on the same rows with the same thresholds."""

    rows: int
    macro_f1_fp32: float
    macro_f1: float
    micro_f1_fp32: float
    micro_f1: float
    changed: float  # the share of texts whose labels differ


@dataclass(frozen=True)
class Vocabulary:
    """What trimming did."""

    tokens_before: int
    tokens: int
    respelled: float  # the share of validation texts that have a word whose tokens changed


@dataclass(frozen=True)
class Footprint:
    """What a fresh process needed in order to load the bundle and label some texts."""

    device: str
    threads: int
    memory_mib: float | None  # the whole process at its peak; None where the system does not tell
    load_seconds: float
    latency_ms: float  # the median for one text
    texts_a_second: float  # in bulk


@dataclass(frozen=True, repr=False)
class Export(Displayed):
    """A bundle that was written, and what its checks measured."""

    folder: Path
    precision: Precision
    size: int  # bytes of weights
    parity: float  # the largest difference between the fp32 graph's probabilities and PyTorch's
    validation: Validation | None  # for int8, fp16 and a trimmed vocabulary
    size_on_disk: int  # bytes of all its files
    task: Task
    task_guessed: bool  # whether a Hugging Face model left its task unsaid
    vocabulary: Vocabulary | None
    min_precision: PrecisionThresholds | None
    footprint: Footprint | None

    def headline(self) -> str:
        return f"{self.folder}, {self.task}, {self.precision}, {self.size_on_disk / 1e6:,.1f} MB"

    def records(self) -> list[dict[str, Any]]:
        figures: dict[str, Any] = {"size_on_disk": self.size_on_disk, "parity": self.parity}
        for part in (self.validation, self.vocabulary, self.footprint):
            figures |= asdict(part) if part else {}
        if raised := self.min_precision:
            figures |= {"recall_before": raised.recall_before, "recall_after": raised.recall_after}
        return [{"measure": name, "value": value} for name, value in figures.items()]

    def to_dict(self) -> dict[str, Any]:
        """The record as JSON values."""
        parts = {"validation": self.validation, "vocabulary": self.vocabulary, "footprint": self.footprint}
        return {
            **vars(self),
            **{name: part and asdict(part) for name, part in parts.items()},
            "folder": str(self.folder),
            "min_precision": self.min_precision and self.min_precision.to_dict(),
        }
