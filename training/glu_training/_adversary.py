"""Adversarial training on token vectors (Miyato et al., 2017), which keeps a model from leaning on single tokens."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional


def adversarial_loss(compute_loss: Callable[[], Tensor], embedding: nn.Module, step: float) -> Tensor:
    """The mean of a batch's loss, and of its loss once each window's vectors have moved `step` the way that raises it.

    `compute_loss` must call `embedding` once, for vectors of the shape windows x tokens x width.
    """
    seen: list[Tensor] = []
    with embedding.register_forward_hook(lambda _module, _ids, vectors: seen.append(vectors)):
        plain = compute_loss()
    [slope] = torch.autograd.grad(plain, seen, retain_graph=True)
    uphill = functional.normalize(slope.flatten(1), eps=1e-20).view_as(slope)

    def move(_module: nn.Module, _ids: Tensor, vectors: Tensor) -> Tensor:
        return vectors + step * uphill * vectors.any(-1, keepdim=True)  # padding stays at zero

    with embedding.register_forward_hook(move):
        return (plain + compute_loss()) / 2
