"""From a batch of rows to its loss, in bounded memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from glu_serving.windows import Windows

from ._adversary import adversarial_loss
from ._examples import Examples
from .hardware import autocast, tensors, windows_at_once
from .losses import Loss

MOST_WINDOWS = 16  # of one text, that one step learns from


class Objective(nn.Module):
    """The module that the Trainer optimises: positions of training rows in, their loss out."""

    def __init__(self, model: Any, loss: Loss, examples: Examples, precision: str) -> None:
        super().__init__()
        self.model, self.loss, self.examples, self.precision = model, loss, examples, precision

    def forward(self, rows: np.ndarray) -> dict[str, Tensor]:
        windows, device = self.examples.windows, self.loss.weights.device
        targets = torch.from_numpy(self.examples.targets[rows]).to(device, non_blocking=True)
        chosen, owners = windows.of_texts(rows)
        counts = np.bincount(owners)
        if counts.max() > MOST_WINDOWS:
            by_text = np.split(chosen, counts.cumsum()[:-1])
            chosen = np.concatenate([self._telling(*text) for text in zip(by_text, targets, strict=True)])
            counts = counts.clip(max=MOST_WINDOWS)

        def compute_loss() -> Tensor:
            logits = self._logits(windows, chosen)
            if len(chosen) > len(rows):  # as in serving, each label takes its highest logit
                logits = torch.stack([text.amax(0) for text in logits.split(counts.tolist())])
            return self.loss(logits, targets)

        if self.model.adversarial_step and self._fit_at_once(windows, chosen):
            return {"loss": adversarial_loss(compute_loss, self.model.embedding, self.model.adversarial_step)}
        return {"loss": compute_loss()}

    def _telling(self, chosen: np.ndarray, targets: Tensor) -> np.ndarray:
        """Of one text's windows, those in which its own labels peak, and then those with the highest logits.

        Only a window in which some label peaks gets a gradient, so for a few labels the rest change nothing.
        """
        if len(chosen) <= MOST_WINDOWS:
            return chosen
        with torch.no_grad():
            logits = self._logits(self.examples.windows, chosen)
        peaks, places = logits.max(0)
        urgency = torch.where(targets >= 0.5, torch.inf, peaks)
        claims = torch.full_like(logits[:, 0], -torch.inf).scatter_reduce(0, places, urgency, "amax")
        return chosen[np.sort(claims.topk(MOST_WINDOWS).indices.cpu().numpy())]

    def _fit_at_once(self, windows: Windows, chosen: np.ndarray) -> bool:
        longest = int((windows.offsets[chosen + 1] - windows.offsets[chosen]).max())
        return len(chosen) <= windows_at_once(self.loss.weights.device, self.model.size, longest)

    def _logits(self, windows: Windows, chosen: np.ndarray) -> Tensor:
        device = self.loss.weights.device
        if self._fit_at_once(windows, chosen):
            with autocast(device, self.precision):
                return self.model(**tensors(windows, chosen, device)).float()
        # Windows beyond the budget are computed again in the backward pass, not kept. The gradient is the same.
        lengths = windows.offsets[chosen + 1] - windows.offsets[chosen]
        order, parts, start = np.argsort(-lengths, kind="stable"), [], 0
        while start < len(order):
            end = start + windows_at_once(device, self.model.size, int(lengths[order[start]]))
            with autocast(device, self.precision):
                tokens = tensors(windows, chosen[order[start:end]], device)
                parts.append(checkpoint(self.model, use_reentrant=False, **tokens).float())
            start = end
        return torch.cat(parts)[torch.from_numpy(order.argsort())]


def distinct_ids(arrays: list[np.ndarray]) -> np.ndarray:
    """The ascending token ids that occur in these arrays, found without copying them."""
    occurs = np.zeros(1 + max(int(ids.max()) for ids in arrays), bool)
    for ids in arrays:
        occurs[ids] = True
    return np.flatnonzero(occurs).astype(np.int32)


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
