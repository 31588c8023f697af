"""How imbalanced a multilabel data set is, in the measures of Charte et al. (2015, 2019)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .arrays import offsets, sum_by
from .labels import Labels


@dataclass(frozen=True)
class Level:
    """The rows that have the same number of labels."""

    level: int
    rows: int
    label_sets: int
    ratio: float  # rows a label set
    smallest: int  # the rows of its smallest label set
    largest: int


@dataclass(frozen=True)
class Spread:
    """Some label sets, such as those of one level, and the minimum, maximum, mean and deviation of their sizes."""

    rows: int = 0
    label_sets: int = 0
    min: int = 0
    max: int = 0
    mean: float = 0.0
    std: float = 0.0

    @classmethod
    def of(cls, sizes: np.ndarray) -> Spread:
        """Describe the label sets of these sizes. One with no rows does not count."""
        sizes = sizes[sizes > 0]
        if not len(sizes):
            return cls()
        rows, smallest, largest = int(sizes.sum()), int(sizes.min()), int(sizes.max())
        return cls(rows, len(sizes), smallest, largest, float(sizes.mean()), float(sizes.std()))


@dataclass(frozen=True, eq=False)
class Imbalance:
    """The distinct label sets of a data set and how many rows each has, from which every measure follows."""

    sets: Labels
    sizes: np.ndarray

    @classmethod
    def of(cls, labels: Labels) -> Imbalance:
        """Count the label sets of some rows."""
        return cls.of_rows(labels)[0]

    @classmethod
    def of_rows(cls, labels: Labels) -> tuple[Imbalance, np.ndarray]:
        """Count the label sets of some rows, and give each row's position among them."""
        sets, set_of_row = labels.label_sets()
        return cls(sets, np.bincount(set_of_row, minlength=len(sets))), set_of_row

    @classmethod
    def merge(cls, parts: Sequence[Imbalance]) -> tuple[Imbalance, list[np.ndarray]]:
        """Add up the counts of several batches, matching labels by name.

        For each part, the list gives the position of each of its label sets among the merged ones.
        """
        if not parts:
            return cls(Labels(np.zeros(1, np.int64), np.zeros(0, np.int32), ()), np.zeros(0, np.int64)), []
        sets, positions = Labels.concat([part.sets for part in parts]).label_sets()
        sizes = sum_by(positions, np.concatenate([part.sizes for part in parts]), len(sets))
        edges = offsets(np.array([len(part.sets) for part in parts]))
        return cls(sets, sizes), np.split(positions, edges[1:-1])

    @property
    def rows(self) -> int:
        return int(self.sizes.sum())

    @property
    def counts(self) -> np.ndarray:
        """How many rows each label has."""
        return self.sets.weighted_counts(self.sizes)

    @property
    def irlbl(self) -> np.ndarray:
        """The commonest label's rows over each label's; NaN for a label without rows."""
        counts = self.counts
        return counts.max(initial=0) / np.where(counts > 0, counts, np.nan)

    @property
    def scumbles(self) -> np.ndarray:
        """For each label set, 1 less the geometric mean of its labels' imbalance ratios over their arithmetic mean."""
        sets = self.sets
        ratios, several = self.irlbl[sets.indices], sets.levels > 1
        arithmetic = np.bincount(sets.rows, ratios, len(sets))[several] / sets.levels[several]
        geometric = np.exp(np.bincount(sets.rows, np.log(ratios), len(sets))[several] / sets.levels[several])
        scumbles = np.zeros(len(sets))
        scumbles[several] = np.maximum(1 - geometric / arithmetic, 0)
        return scumbles

    @property
    def levels(self) -> list[Level]:
        found, levels = [], self.sets.levels
        for level in np.unique(levels).tolist():
            spread = Spread.of(self.sizes[levels == level])
            found.append(Level(level, spread.rows, spread.label_sets, spread.mean, spread.min, spread.max))
        return found

    def largest_sets(self, count: int) -> list[tuple[tuple[str, ...], int]]:
        """The names and rows of the commonest label sets."""
        return [(self.sets.names_of(at), int(self.sizes[at])) for at in np.argsort(-self.sizes, kind="stable")[:count]]

    def measures(self) -> dict[str, Any]:
        """The summary figures. Labels without rows have no ratio, so MeanIR and CVIR leave them out."""
        irlbl, levels = self.irlbl, self.sets.levels
        ratios = irlbl[~np.isnan(irlbl)]
        cardinality = float(levels @ self.sizes / max(1, self.rows))
        return {
            "rows": self.rows,
            "labels": len(self.sets.names),
            "label_sets": len(self.sets),
            "single_row_label_sets": int((self.sizes == 1).sum()),
            "unlabelled_rows": int(self.sizes[levels == 0].sum()),
            "cardinality": cardinality,
            "density": cardinality / max(1, len(self.sets.names)),
            "mean_ir": float(ratios.mean()) if len(ratios) else None,
            "max_ir": float(ratios.max()) if len(ratios) else None,
            "cvir": float(ratios.std(ddof=1) / ratios.mean()) if len(ratios) > 1 else None,
            "scumble": float(self.scumbles @ self.sizes / max(1, self.rows)),
        }


# The name and meaning of each measure, for people.
MEASURES = {
    "rows": ("Rows", ""),
    "labels": ("Labels", ""),
    "label_sets": ("Label sets", "distinct combinations of labels"),
    "single_row_label_sets": ("Label sets of one row", ""),
    "unlabelled_rows": ("Rows with no label", ""),
    "cardinality": ("Cardinality", "labels a row"),
    "density": ("Density", "cardinality over the number of labels"),
    "mean_ir": ("MeanIR", "mean IRLbl; 1 is balanced"),
    "max_ir": ("MaxIR", "the commonest label's rows over the rarest's"),
    "cvir": ("CVIR", "how much IRLbl varies between labels"),
    "scumble": ("SCUMBLE", "0 to 1; how much rare labels share rows with common ones"),
}
