"""From a batch of rows to its loss, in bounded memory."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from glu_fast.core.labels import Labels
from glu_serving.windows import Windows

from .hardware import autocast, tensors, token_budget
from .losses import Loss


@dataclass(frozen=True, eq=False)
class Examples:
    """Tokenised rows and their labels."""

    windows: Windows
    labels: Labels

    def batches(self, size: int, processes: int, seed: int, epoch: int) -> list[np.ndarray]:
        """One epoch's rows, a step at a time. A step's rows are of about one length, so there is little padding."""
        random = np.random.default_rng([seed, epoch])
        tokens = np.diff(self.windows.offsets[self.windows.firsts])
        order = np.argsort(tokens * random.uniform(0.95, 1.05, len(tokens)), kind="stable")
        sizes = np.full(self.steps(size, processes), size * processes)
        sizes[random.integers(len(sizes))] -= sizes.sum() - len(order)  # the short step is not always the longest texts
        steps = np.split(order, sizes.cumsum()[:-1])
        return [np.resize(steps[at], max(processes, len(steps[at]))) for at in random.permutation(len(steps))]

    def steps(self, size: int, processes: int) -> int:
        """How many steps an epoch has."""
        return -(-len(self.labels) // (size * processes))


class Objective(nn.Module):
    """The module that the Trainer optimises: positions of training rows in, their loss out."""

    def __init__(self, model: Any, loss: Loss, examples: Examples, precision: str) -> None:
        super().__init__()
        self.model, self.loss, self.examples, self.precision = model, loss, examples, precision

    def forward(self, rows: np.ndarray) -> dict[str, Tensor]:
        windows, device = self.examples.windows, self.loss.weights.device
        chosen, owners = windows.of_texts(rows)
        lengths = windows.offsets[chosen + 1] - windows.offsets[chosen]
        at_once = max(1, token_budget(device, *self.model.size) // int(lengths.max()))
        *early, last = np.split(chosen, range(at_once, len(chosen), at_once))
        with autocast(device, self.precision):
            # Windows beyond the budget are computed again in the backward pass, not kept. The gradient is the same.
            parts = [checkpoint(self.model, use_reentrant=False, **tensors(windows, part, device)) for part in early]
            logits = torch.cat([*parts, self.model(**tensors(windows, last, device))]).float()
        if len(chosen) > len(rows):  # as Windows.pool does: each label's highest logit
            logits = torch.stack([text.amax(0) for text in logits.split(np.bincount(owners).tolist())])
        targets = torch.from_numpy(self.examples.labels.take(rows).to_dense()).to(device, non_blocking=True)
        return {"loss": self.loss(logits, targets)}


@contextmanager
def only_used_words(embedding: Any, used: np.ndarray) -> Iterator[None]:
    """Shrink the word embeddings to the rows in `used`, and write those back afterwards.

    No other row would ever get a gradient, so the result is the same. But in a multilingual model those rows are most
    of the weights, and they would be most of each optimiser step and of each checkpoint.
    """
    if type(embedding) is not nn.Embedding:
        yield
        return
    whole, padding = embedding.weight, embedding.padding_idx
    rows = torch.from_numpy(np.union1d(used, [padding or 0]).astype(np.int64))
    slots = torch.zeros(len(whole), dtype=torch.int64)
    slots[rows] = torch.arange(len(rows))
    embedding.weight = nn.Parameter(whole.detach()[rows])
    embedding.padding_idx = None if padding is None else int(slots[padding])
    embedding.register_buffer("slots", slots, persistent=False)
    hook = embedding.register_forward_pre_hook(lambda module, inputs: (module.slots[inputs[0]],))
    try:
        yield
    finally:
        hook.remove()
        del embedding.slots
        whole.data[rows] = embedding.weight.detach().cpu()
        embedding.weight, embedding.padding_idx = whole, padding
