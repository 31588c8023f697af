"""Where the output layer starts. From random weights, a short run spends most of its steps on finding them."""

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor

from glu_fast.core.arrays import ranks_in_runs
from glu_fast.core.labels import Labels

from ._examples import Examples
from .hardware import autocast, tensors
from .models.base import Model
from .settings import TrainSettings

_ROWS_A_LABEL = 8  # at least; a task with few labels gets more
_ROWS = 2048
_MOST_ROWS = 20_000
_NOISE = 0.1  # the variance that dropout adds to a feature, as a share of its square
_SPREAD = 0.5  # the standard deviation of a label's first logits
_AMPLE_ROWS = 8000  # with so many, training outgrows a poor start; with fewer, it overfits to one
_LEAST_AUC = 0.8
_FOLDS, _TRIED_LABELS, _FEWEST_TRIED_ROWS = 4, 200, 5


@torch.no_grad()
def start_head(model: Model, examples: Examples, prior: Tensor, settings: TrainSettings, new: np.ndarray) -> None:
    """Give the output layer its first weights for the labels where the mask `new` is true."""
    layer = model.output
    weight, bias = torch.randn_like(layer.weight) * 0.02, prior.clone()
    rows = _probe_rows(examples, settings.seed)
    wanted = model.pretrained and settings.head_start and new.any() and len(rows) > 1
    if wanted and (features := _features(model, examples, rows, settings)) is not None:
        labels = examples.labels.take(rows)
        if len(examples.labels) >= _AMPLE_ROWS or not is_poorly_separated(features, labels):
            directions = _discriminants(features, labels)
            seen = torch.from_numpy((labels.counts > 0) & (labels.counts < len(rows)))
            weight[seen] = directions[seen]
            bias[seen] -= directions[seen] @ features.mean(0)
    layer.weight[new], layer.bias[new] = weight[new], bias[new]
    if settings.head_start and new.all():
        model.head_start(examples.windows, examples.labels)


def _probe_rows(examples: Examples, seed: int) -> np.ndarray:
    """A few random rows of each label, and some with none. A long text does not say which window earned its label."""
    random, labels = np.random.default_rng(seed), examples.labels
    order = random.permutation(np.flatnonzero(np.diff(examples.windows.firsts) == 1))
    shuffled = labels.take(order)
    each = max(_ROWS_A_LABEL, min(_ROWS, len(labels) // 2) // len(labels.names))
    by_label = np.argsort(shuffled.indices, kind="stable")
    early = by_label[ranks_in_runs(shuffled.indices[by_label]) < each]
    chosen = np.union1d(shuffled.rows[early], np.flatnonzero(shuffled.levels == 0)[:each])
    return order[chosen[:_MOST_ROWS]]


def _features(model: Model, examples: Examples, rows: np.ndarray, settings: TrainSettings) -> Tensor | None:
    """What the output layer is given for each row; None if that is not one vector."""
    windows, device = examples.windows, torch.device(settings.device)
    firsts = windows.firsts[rows]
    lengths = windows.lengths[firsts]
    order = np.argsort(lengths, kind="stable")
    given: list[Tensor] = []
    hook = model.output.register_forward_pre_hook(lambda _, inputs: given.append(inputs[0].float().cpu()))
    model.to(device).eval()
    try:
        with autocast(device, settings.precision):
            for batch in np.split(order, np.flatnonzero(np.diff(lengths[order].cumsum() // 1024)) + 1):
                model(**tensors(windows, firsts[batch], device))
    finally:
        hook.remove()
        model.cpu()
    return torch.cat(given)[order.argsort()] if given[0].ndim == 2 else None


def is_poorly_separated(features: Tensor, labels: Labels) -> bool:
    """Whether a typical label's direction fails on rows that it was not fitted to, by the area under the ROC curve."""
    counts = labels.counts
    enough = np.flatnonzero(np.minimum(counts, len(labels) - counts) >= _FEWEST_TRIED_ROWS)
    if not len(enough):
        return False
    labels = labels.align([labels.names[column] for column in enough[:: 1 + len(enough) // _TRIED_LABELS]])
    folds, scores = np.arange(len(labels)) % _FOLDS, np.empty((len(labels), len(labels.names)), np.float32)
    for fold in range(_FOLDS):
        fitted, held = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        directions = _discriminants(features[fitted], labels.take(fitted))
        scores[held] = ((features[held] - features[fitted].mean(0)) @ directions.T).numpy()
    areas = [roc_auc_score(truth, column) for truth, column in zip(labels.to_dense().T, scores.T, strict=True)]
    return bool(np.median(areas) < _LEAST_AUC)


def _discriminants(features: Tensor, labels: Labels) -> Tensor:
    """For each label, the direction that sets its rows apart: linear discriminant analysis with a ridge."""
    centred = features - features.mean(0)
    covariance = centred.T @ centred / len(centred)
    ridge = torch.eye(len(covariance)) * (covariance.diagonal().mean() + 1e-12)
    in_training = covariance + torch.diag(_NOISE * features.square().mean(0))
    sums = torch.from_numpy(labels.to_sparse().T @ centred.numpy()).float()
    directions = torch.linalg.solve(covariance + ridge, sums.T).T
    spreads = ((directions @ in_training) * directions).sum(1, keepdim=True).sqrt()
    return _SPREAD * directions / spreads.clamp(min=1e-6)
