"""Tokenised rows, what the model should answer for each, and the batches of each epoch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from glu_fast.core.labels import Labels
from glu_serving.windows import Windows


class Targets(Protocol):
    """Indexed by row positions, it gives float32 rows x labels from 0 to 1. A NaN counts in no loss."""

    def __getitem__(self, rows: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Truth:
    """The targets that the rows' own labels give."""

    labels: Labels
    unannotated: Labels | None = None

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        targets = self.labels.take(rows).to_dense().astype(np.float32)
        if self.unannotated is not None:
            targets[self.unannotated.take(rows).to_dense()] = np.nan
        return targets


@dataclass(frozen=True, eq=False)
class Examples:
    """What a model trains on. `draw(epoch)` gives the positions of an epoch's rows, of which there are `epoch_rows`."""

    windows: Windows
    labels: Labels  # those whose target is a half or more
    targets: Targets
    epoch_rows: int
    draw: Callable[[int], np.ndarray]

    def batches(self, size: int, processes: int, seed: int, epoch: int) -> list[np.ndarray]:
        """One epoch's rows, a step at a time. A step's rows are of about one length, so there is little padding."""
        random, rows = np.random.default_rng([seed, epoch]), self.draw(epoch)
        tokens = np.diff(self.windows.offsets[self.windows.firsts])[rows]
        order = rows[np.argsort(tokens * random.uniform(0.95, 1.05, len(rows)), kind="stable")]
        sizes = np.full(self.steps(size, processes), size * processes)
        sizes[random.integers(len(sizes))] -= sizes.sum() - len(order)  # the short step is not always the longest texts
        steps = np.split(order, sizes.cumsum()[:-1])
        return [np.resize(steps[at], max(processes, len(steps[at]))) for at in random.permutation(len(steps))]

    def steps(self, size: int, processes: int) -> int:
        """How many steps an epoch has."""
        return -(-self.epoch_rows // (size * processes))
