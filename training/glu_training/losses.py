"""The losses, for several labels a row (sigmoid) and for exactly one (softmax)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from glu_serving.manifest import Task

_BETA = 0.999  # class-balanced: Cui et al., 2019
_GAMMA = 2  # focal: Lin et al., 2017
_NEGATIVE_GAMMA, _MARGIN = 4, 0.05  # asymmetric: Ridnik et al., 2021


class Loss(nn.Module):
    """The mean loss of logits against targets from 0 to 1, both rows x labels. A NaN target counts for nothing.

    `counts` is each label's number of `rows`. The targets of the labels `copied` are another model's scores, which only
    the plain loss brings the logits back to.
    """

    def __init__(self, name: str, task: Task, counts: np.ndarray, rows: int, copied: Sequence[int] = ()) -> None:
        super().__init__()
        self.name, self.task, self.copied = name, task, list(copied)
        weights = np.ones(len(counts))
        if name == "class-balanced":
            weights = 1 / (1 - _BETA ** np.maximum(counts, 1))
            weights *= counts.sum() / (weights @ counts)  # the weight of all positives together stays the same
        if name == "weighted" and task == "multilabel":
            weights = np.sqrt(np.maximum(rows - counts, 1) / np.maximum(counts, 1))
        share = torch.tensor((counts + 0.5) / (rows + 1), dtype=torch.float32)
        # The logits that are best before any text is read. Starting there spares the model from learning them.
        self.prior = (share.log() if task == "single-label" else share.logit()) + torch.tensor(weights).float().log()
        self.register_buffer("weights", torch.tensor(weights, dtype=torch.float32), persistent=False)

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        known, targets = ~targets.isnan(), targets.float().nan_to_num()
        single = self.task == "single-label"
        log_present = logits.log_softmax(1) if single else functional.logsigmoid(logits)
        positive = -log_present * self.weights
        if self.name == "focal":
            positive = positive * (1 - log_present.exp()) ** _GAMMA
        if single:  # softmax has no negative term, so the asymmetric loss is the plain one
            return (positive * targets).sum(1).mean()
        if self.name == "asymmetric":
            shifted = (logits.sigmoid() - _MARGIN).clamp(min=0)
            negative = -torch.log1p(-shifted) * shifted**_NEGATIVE_GAMMA
        else:
            negative = -functional.logsigmoid(-logits)
            if self.name == "focal":
                negative = negative * logits.sigmoid() ** _GAMMA
        losses = targets * positive + (1 - targets) * negative
        if self.copied:
            losses[:, self.copied] = functional.binary_cross_entropy_with_logits(
                logits[:, self.copied], targets[:, self.copied], reduction="none"
            )
        return (losses * known).mean()
