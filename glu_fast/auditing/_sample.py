"""What the scores of some rows say about the model as a whole."""

import numpy as np

from ..core.arrays import evenly_spaced
from ..core.labels import Labels

_ROWS = 2_000
_LABELS = 20  # the commonest, on which sharpness is measured
_FACTORS = 0.25, 0.5, 0.75, 1.0, 1.25, 1.5, 2.0, 2.5
_RANDOM_SHARE = 0.03  # of the labels, so that wrong ones do not make a sure and right model look too bold
_STEADYING = 8.0  # how strongly sharpness is held at 1, which matters only for a handful of rows


class Sample:
    """The scores of evenly spaced rows, taken a label at a time."""

    def __init__(self, labels: Labels, unannotated: Labels | None) -> None:
        self.rows = evenly_spaced(len(labels), _ROWS)
        self._labels, self._unannotated = labels, unannotated
        self._level_chances = np.zeros((labels.levels.max() + 2, len(self.rows)))
        self._level_chances[0] = 1
        self._commonest = np.argsort(-labels.counts, kind="stable")[:_LABELS].tolist()
        self._logits: dict[int, np.ndarray] = {}

    def add(self, label: int, logits: np.ndarray) -> None:
        """Take one label's logits for `rows`, and update each row's chance of having 0, 1, 2... labels."""
        moved = self._level_chances / (1 + np.exp(-logits))
        self._level_chances -= moved
        self._level_chances[1:] += moved[:-1]
        if label in self._commonest:
            self._logits[label] = logits

    def level_weights(self) -> np.ndarray:
        """How much commoner each level is than if labels were independent. Some data has no row without a label."""
        if self._unannotated is not None:  # a row's level then says how much of it was annotated
            return np.ones(len(self._level_chances))
        expected = self._level_chances.mean(axis=1) * len(self._labels)
        return (np.bincount(self._labels.levels, minlength=len(expected)) + 1) / (expected + 1)

    def sharpness(self) -> float:
        """The factor on the logits, around each label's own rate, that best fits the labels.

        It is above 1 for a model that is right more often than it claims, and near 0 for one that has learned nothing.
        """
        names = [self._labels.names[label] for label in self._logits]
        truth = self._labels.take(self.rows).align(names).to_dense().T
        is_known = np.ones_like(truth)
        if self._unannotated is not None:
            is_known = ~self._unannotated.take(self.rows).align(names).to_dense().T
        positives, negatives = (cells.sum(axis=1, keepdims=True) + 0.5 for cells in (truth, is_known & ~truth))
        rates = (positives / (positives + negatives)).astype(np.float32)
        centres = np.log(rates / (1 - rates))
        spreads = (np.stack(list(self._logits.values())) - centres) * is_known
        signs = np.where(truth, np.float32(-1), np.float32(1))
        by_chance = np.float32(_RANDOM_SHARE) * np.where(truth, rates, 1 - rates)

        def fit(factor: float) -> float:
            by_model = (1 - _RANDOM_SHARE) / (1 + np.exp(signs * (centres + factor * spreads)))
            return float(np.log(by_model + by_chance).sum(dtype=np.float64) - _STEADYING * np.log(factor) ** 2)

        return max(_FACTORS, key=fit)
