"""Rows and label sets per level, before and after resampling: the GLU paper's Tables X and XI."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..core.imbalance import Spread
from ..core.labels import Labels


@dataclass(frozen=True)
class LevelChange:
    """One level. Where the paper's rule cut it, `cap` comes from its `smallest` label set or from `min_member`."""

    level: int
    before: Spread
    after: Spread
    cap: int | None
    smallest: tuple[str, ...] | None


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """What resampling did. Print it, or read `levels` or `to_dict()`."""

    label_sets: Labels
    before: np.ndarray  # rows of each label set, once the filters have run
    after: np.ndarray
    filtered: dict[str, int] = field(default_factory=dict)
    caps: np.ndarray | None = None  # by level
    references: dict[int, int] = field(default_factory=dict)  # the smallest label set of each level that was cut
    copies: int = 0  # rows of `after` that repeat another

    @classmethod
    def of_rows(cls, labels: Labels, kept: np.ndarray, filtered: dict[str, int] | None = None) -> Report:
        """The report for any method that keeps these ascending positions."""
        sets, set_of_row = labels.label_sets()
        before, after = (np.bincount(rows, minlength=len(sets)) for rows in (set_of_row, set_of_row[kept]))
        return cls(sets, before, after, filtered or {}, copies=int((kept[1:] == kept[:-1]).sum()))

    @cached_property
    def levels(self) -> list[LevelChange]:
        """The levels that have rows, from the lowest."""
        levels, found = self.label_sets.levels, []
        for level in np.flatnonzero(np.bincount(levels)).tolist():
            cap = smallest = None
            if self.caps is not None and level in self.references:
                cap, smallest = int(self.caps[level]), self.label_sets.names_of(self.references[level])
            before, after = (Spread.of(sizes[levels == level]) for sizes in (self.before, self.after))
            found.append(LevelChange(level, before, after, cap, smallest))
        return found

    def to_dict(self) -> dict[str, Any]:
        """Plain values. `rows` = `kept` - `copies` + `dropped` + the counts in `filtered`."""
        sets = self.label_sets
        before, after = (sets.weighted_counts(sizes) for sizes in (self.before, self.after))
        return {
            "rows": int(self.before.sum()) + sum(self.filtered.values()),
            "kept": int(self.after.sum()),
            "copies": self.copies,
            "dropped": int(self.before.sum() - self.after.sum()) + self.copies,
            "filtered": self.filtered,
            "label_sets": len(sets),
            "label_sets_lost": int((self.after == 0).sum()),
            "label_counts": dict(zip(sets.names, before.tolist(), strict=True)),
            "label_counts_kept": dict(zip(sets.names, after.tolist(), strict=True)),
            "levels": [asdict(level) for level in self.levels],
        }

    def table(self) -> tuple[list[str], list[list[Any]]]:
        """A header, and a line for each level."""
        header = ["level", "label sets", "sets kept", "rows", "rows kept", "set sizes", "sizes kept"]
        lines: list[list[Any]] = []
        for level in self.levels:
            before, after = level.before, level.after
            ranges = [f"{s.min:,}" if s.min == s.max else f"{s.min:,} to {s.max:,}" for s in (before, after)]
            lines.append([level.level, before.label_sets, after.label_sets, before.rows, after.rows, *ranges])
            if self.caps is not None:
                source = " + ".join(level.smallest) + f" ({before.min:,})" if level.smallest else "kept whole"
                lines[-1] += [level.cap, source]
        return header + ["cap", "smallest label set (rows)"] * (self.caps is not None), lines

    def summary(self) -> str:
        """One sentence that accounts for every row."""
        facts = self.to_dict()
        n_sets, lost = facts["label_sets"], facts["label_sets_lost"]
        sets = f"{n_sets - lost:,} of {n_sets:,}" if lost else f"all {n_sets:,}"
        fates = [f"{facts['dropped']:,} dropped by the method"]
        fates += [f"{count:,} by --{name.replace('_', '-')}" for name, count in self.filtered.items()]
        fates += [f"{self.copies:,} copies added, for {facts['kept']:,} rows"] * (self.copies > 0)
        return (
            f"Kept {facts['kept'] - self.copies:,} of {facts['rows']:,} rows and {sets} label sets; {', '.join(fates)}."
        )

    def __repr__(self) -> str:
        from .._support.terminal import table_lines

        return "\n".join([*table_lines(*self.table()), self.summary()])
