"""Metrics from confusion counts, and those counts under reweightings of the rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from glu_serving.errors import GluError

from ..core.labels import Labels

_WEIGHTS_AT_ONCE = 1 << 21


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, 1)


def label_scores(tp: np.ndarray, fp: np.ndarray, fn: np.ndarray) -> dict[str, np.ndarray]:
    """Precision, recall and F1; each is 0 where it is undefined, as with scikit-learn's `zero_division=0`."""
    return {"precision": _ratio(tp, tp + fp), "recall": _ratio(tp, tp + fn), "f1": _ratio(2 * tp, 2 * tp + fp + fn)}


def metrics(counts: np.ndarray, n_rows: int) -> dict[str, np.ndarray]:
    """Every metric that follows from sums of outcomes (see `outcomes`), which lie along the last axis of `counts`."""
    tp, fp, fn = np.split(counts[..., :-1], 3, axis=-1)
    each = label_scores(tp, fp, fn)
    micro = label_scores(tp.sum(-1), fp.sum(-1), fn.sum(-1))
    hamming = (fp + fn).mean(-1) / n_rows
    return {
        **{f"macro_{name}": values.mean(-1) for name, values in each.items()},
        **{f"micro_{name}": values for name, values in micro.items()},
        "subset_accuracy": 1 - counts[..., -1] / n_rows,
        "label_accuracy": 1 - hamming,
        "hamming_loss": hamming,
        "divergence": each["f1"].mean(-1) - micro["f1"],
        **each,
    }


def outcomes(truth: Labels, predicted: np.ndarray) -> Labels:
    """Each row's true positives, false positives and false negatives, a column a label; last, any error."""
    n_rows, width = predicted.shape
    true_rows = truth.rows
    found = predicted[true_rows, truth.indices]
    spurious = predicted.copy()
    spurious[true_rows, truth.indices] = False
    false_rows, false_columns = np.divmod(np.flatnonzero(spurious), width)
    wrong = np.zeros(n_rows, bool)
    wrong[false_rows] = wrong[true_rows[~found]] = True
    rows = np.r_[true_rows, false_rows, np.flatnonzero(wrong)]
    columns = np.r_[truth.indices + 2 * width * ~found, false_columns + width, np.full(wrong.sum(), 3 * width)]
    return Labels.from_pairs(rows, columns, n_rows, [""] * (3 * width + 1))


def bootstrap(models: Sequence[Labels], resamples: int, seed: int) -> list[dict[str, np.ndarray]]:
    """Each model's metrics under the same random weightings of the rows, given its `outcomes`.

    The weights are Dirichlet (the Bayesian bootstrap). Drawing whole rows instead would often leave a rare label
    with no positive, score it 0 and drag macro-F1 down. Rows with equal outcomes share one gamma draw.
    """
    if resamples < 2:
        raise GluError(f"A bootstrap needs at least 2 resamples; got {resamples}.")
    n_rows, width = len(models[0]), len(models[0].names)
    rows = np.concatenate([model.rows for model in models])
    columns = np.concatenate([model.indices + width * at for at, model in enumerate(models)])
    kinds, kind_of_row = Labels.from_pairs(rows, columns, n_rows, [""] * (width * len(models))).label_sets()
    sizes, matrix = np.bincount(kind_of_row), kinds.to_sparse().T.astype(np.float64)
    random = np.random.default_rng(seed)
    step = max(1, _WEIGHTS_AT_ONCE // len(sizes))
    parts = []
    for done in range(0, resamples, step):
        weights = random.standard_gamma(sizes[:, None], (len(sizes), min(step, resamples - done)))
        parts.append((matrix @ weights * (n_rows / weights.sum(0))).T)
    draws = np.split(np.concatenate(parts), len(models), axis=1)
    return [_centred(metrics(some, n_rows), metrics(m.counts, n_rows)) for some, m in zip(draws, models, strict=True)]


def _centred(draws: dict[str, np.ndarray], observed: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Reweighting lowers each rare label's F1 a little, and in a mean over hundreds of labels that bias adds up."""
    macro_f1 = np.clip(draws["macro_f1"] + (observed["macro_f1"] - draws["macro_f1"].mean()), 0, 1)
    return draws | {"macro_f1": macro_f1, "divergence": macro_f1 - draws["micro_f1"]}


def interval(draws: np.ndarray) -> np.ndarray:
    """The central 95% of `draws` along their first axis, as (low, high) along the last."""
    return np.quantile(draws, [0.025, 0.975], axis=0).T
