"""What a run and a bundle share: how a text becomes tokens, and how logits become labels."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from .errors import GluError

Task = Literal["multilabel", "single-label"]
Kind = Literal["encoder", "bilstm", "compact"]


@dataclass(frozen=True)
class WindowRule:
    """How a text longer than the model's input is read: in overlapping windows, whose highest logits count."""

    max_length: int = 128  # tokens in a window, special tokens included
    overlap: int = 0  # tokens that a window repeats from the one before
    max_windows: int | None = None  # None reads the whole text; 1 truncates it
    trained_windows: int = 1  # how many windows a long training text had
    discount: float = 0.0  # how far a highest logit is lowered in a text that has more; see `pooling`

    def __post_init__(self) -> None:
        if not 0 <= self.overlap < self.max_length or (self.max_windows is not None and self.max_windows < 1):
            raise GluError(f"Windows need 0 <= overlap < max_length, and max_windows of 1 or more; got {self}.")
        if self.trained_windows < 1 or not self.discount >= 0:
            raise GluError(f"Windows need trained_windows of 1 or more, and a discount of 0 or more; got {self}.")


@dataclass(frozen=True)
class Manifest:
    """Everything besides the weights and the tokenizer that decides a model's answers."""

    labels: tuple[str, ...]
    thresholds: tuple[float, ...]  # in the order of `labels`; a single-label task takes its highest score instead
    task: Task = "multilabel"
    pair: bool = False  # whether an input is two texts
    window: WindowRule | None = WindowRule()  # None for a model that reads a text of any length at once
    cleaning: dict[str, Any] | None = None  # `cleaning.Recipe.to_dict()`
    pad_id: int = 0
    reading: dict[str, Any] | None = None  # the table flags that the training labels were read with
    aspects: tuple[tuple[int, ...], ...] = ()  # the columns of each aspect's values, of which a text gets one at most

    def __post_init__(self) -> None:
        object.__setattr__(self, "labels", tuple(map(str, self.labels)))
        object.__setattr__(self, "thresholds", tuple(map(float, self.thresholds)))
        object.__setattr__(self, "aspects", tuple(tuple(map(int, columns)) for columns in self.aspects))
        if self.task not in ("multilabel", "single-label"):
            raise GluError(f"The task must be multilabel or single-label; got {self.task!r}.")
        if not self.labels or len(set(self.labels)) < len(self.labels):
            raise GluError("A model needs at least one label, and a different name for each.")
        if len(self.thresholds) != len(self.labels):
            raise GluError(f"There are {len(self.labels)} labels but {len(self.thresholds)} thresholds.")
        if not all(columns and min(columns) >= 0 and max(columns) < len(self.labels) for columns in self.aspects):
            raise GluError("An aspect needs values, and each must be one of the labels.")
        for label, threshold in zip(self.labels, self.thresholds, strict=True):
            if not 0 <= threshold <= 1:
                raise GluError(f"A threshold must be between 0 and 1, but that of {label} is {threshold}.")

    def to_dict(self) -> dict[str, Any]:
        """The manifest as JSON values."""
        lists = {"labels": list(self.labels), "thresholds": list(self.thresholds)}
        return asdict(self) | lists | {"aspects": list(map(list, self.aspects))}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Manifest:
        """The inverse of `to_dict`."""
        try:
            values = values | {"window": values["window"] and WindowRule(**values["window"])}
            return cls(**values)
        except (KeyError, TypeError, ValueError) as error:
            raise GluError(f"The manifest is damaged: {error}") from None
