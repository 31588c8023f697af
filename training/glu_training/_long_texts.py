"""Measuring how far to discount the highest window of a text that is longer than the training texts."""

from dataclasses import replace

import numpy as np

from glu_fast.tables import Dataset
from glu_serving.decisions import log_odds
from glu_serving.manifest import Manifest, WindowRule
from glu_serving.windows import Windower

from .hardware import window_logits
from .models.base import Model

_TOKENS = 12_288  # of filler
_LENGTHS = (4, 16, 64)  # of the imagined texts, in windows
_DISCOUNTS = np.arange(0, 1.55, 0.1).round(1)


def with_discount(
    model: Model, windower: Windower, manifest: Manifest, valid: Dataset, logits: np.ndarray, trained_windows: int
) -> WindowRule | None:
    """The window rule whose discount has the best F1 on long texts. `logits` are those of the rows `valid`.

    In each imagined text, one window is a validation row, and the others are filler: validation rows, joined, that
    lack the label in question. Too small a discount lets the filler fire, and too large a one silences the row.
    """
    rule = manifest.window
    if rule is None or rule.max_windows or manifest.task == "single-label" or not len(valid.labels.indices):
        return rule
    cuts = log_odds(manifest.thresholds)
    rows, columns = valid.labels.rows, valid.labels.indices
    true_margins = logits[rows, columns] - cuts[columns]
    filler_logits, lacks_label = _filler(model, windower, valid, rule.max_length)
    labels_a_row = len(rows) / len(valid)

    def f1(discount: float, n_windows: int) -> float:
        lowered = discount * np.log(n_windows)
        fires = (filler_logits - cuts >= lowered) & lacks_label
        rates = fires.sum(axis=0) / lacks_label.sum(axis=0).clip(min=1)
        false = (1 - (1 - rates) ** n_windows).sum()
        true = labels_a_row * (true_margins >= lowered).mean()
        return 2 * true / (true + false + labels_a_row)

    best = max(_DISCOUNTS, key=lambda discount: sum(f1(discount, n_windows) for n_windows in _LENGTHS))
    return replace(rule, trained_windows=trained_windows, discount=float(best))


def _filler(model: Model, windower: Windower, valid: Dataset, length: int) -> tuple[np.ndarray, np.ndarray]:
    """The logits of windows that are filled with random rows, and which labels each of them lacks."""
    texts = valid.texts.to_pylist()
    rows_a_window = int(np.ceil(length / windower(texts[:256]).lengths.mean()))
    members = np.random.default_rng(0).integers(len(texts), size=(_TOKENS // length, rows_a_window))
    windows = windower([" ".join(texts[row][: 20 * length] for row in rows) for rows in members])
    has_label = [valid.labels.take(rows).counts > 0 for rows in members]
    return window_logits(model, windows)[windows.firsts[:-1]], ~np.array(has_label)
