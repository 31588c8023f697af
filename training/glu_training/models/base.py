"""What training, scoring and export ask of every kind of model."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from tokenizers import Tokenizer
from torch import Tensor, nn

from glu_fast.core.labels import Labels
from glu_serving.errors import GluError
from glu_serving.manifest import Manifest, Task
from glu_serving.windows import Windows

from ..settings import TrainSettings


@dataclass(frozen=True)
class Purpose:
    """What a new model is to learn."""

    labels: tuple[str, ...]
    task: Task
    pair: bool
    texts: Sequence[str]  # those that it will train on, cleaned, for a model that learns a vocabulary


class NewModel(NamedTuple):
    """A model that is ready to train."""

    model: Model
    tokenizer: Tokenizer
    pad_id: int


class Model(nn.Module, ABC):
    """`forward(input_ids, attention_mask, token_type_ids)` gives logits for each row of tokens, padded on the right."""

    output: nn.Linear  # the layer that gives the logits
    embedding: nn.Module  # the token embeddings
    size: tuple[int, int]  # the width and the number of layers, which decide the memory that a token takes
    limit: int | None  # the most tokens that it reads at once; None for any number
    reads_pairs = True  # whether it can relate the two texts of a pair
    takes_types = False  # whether it reads `token_type_ids`
    adversarial_step = 0.0  # how far training moves a window's token vectors against the model; 0 for not at all
    overfits_quickly = False  # whether training on its own rows once more makes it worse
    pretrained = False  # whether what its output layer is given means something before training

    @classmethod
    @abstractmethod
    def create(cls, purpose: Purpose, settings: TrainSettings) -> NewModel:
        """A model with an output for each label."""

    @classmethod
    def check(cls, settings: TrainSettings) -> None:
        """Raise now for what `create` would refuse, without reading any weights."""

    @classmethod
    def default_epochs(cls, rows: int, taught: bool = False) -> int:
        """How many passes to make over this many rows, which a teacher may have scored. Fewer rows need more."""
        return min(30, max(3, round(330 / math.sqrt(rows))))

    @abstractmethod
    def defaults(self, task: Task, rows: int) -> dict[str, Any]:
        """Its values for the settings that are left open, where an epoch has this many rows."""

    @abstractmethod
    def save(self, folder: Path, tokenizer: Tokenizer, manifest: Manifest) -> None:
        """Write config.json, model.safetensors and tokenizer.json."""

    @classmethod
    @abstractmethod
    def load(cls, folder: Path, trust_remote_code: bool = False) -> Self:
        """Read the model that `save` wrote."""

    def head_start(self, windows: Windows, labels: Labels) -> None:
        """Move a new model's first weights toward these texts' labels, if its kind has a quick way to."""

    def rename_labels(self, labels: tuple[str, ...]) -> None:
        """Take note that `output` has been resized to these labels."""

    def plain_logits(self, **tokens: Tensor) -> Tensor:
        """The logits without any shortcut that `forward` takes. An exported graph is checked against these."""
        return self(**tokens)


def check_length(max_length: int | None, limit: int | None) -> None:
    """Refuse to cut texts at more tokens than a model can read."""
    if max_length and limit and max_length > limit:
        raise GluError(f"This model reads at most {limit} tokens. Lower --max-length, or leave it out to read it all.")
