"""What resampling did: in plain words, and level by level as in the GLU paper's Tables X and XI."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from glu_serving.errors import listing

from .._support.display import Displayed
from .._support.terminal import counted, plain, skipped_records, table_lines
from ..core.imbalance import Imbalance, Spread
from ..core.labels import Labels

if TYPE_CHECKING:
    from .filters import Filtered

NEXT_STEP = "Train on the kept rows, but validate and test on rows that were not resampled."
COMMAND_LEAD = "To see what a subset costs in F1 on this data, and which size is enough, run:"


@dataclass(frozen=True)
class LevelChange:
    """One level. Where the paper's rule cut it, `cap` comes from its `smallest` label set or from `min_member`."""

    level: int
    before: Spread
    after: Spread
    cap: int | None
    smallest: tuple[str, ...] | None


@dataclass(frozen=True, eq=False, repr=False)
class Report(Displayed):
    """What resampling did. Print it, or read `findings()`, `levels`, `to_dict()` or `to_frame()`."""

    label_sets: Labels
    before: np.ndarray  # rows of each label set, once the filters have run
    after: np.ndarray
    filtered: dict[str, int] = field(default_factory=dict)
    caps: np.ndarray | None = None  # by level
    references: dict[int, int] = field(default_factory=dict)  # the smallest label set of each level that was cut
    copies: int = 0  # rows of `after` that repeat another
    filtered_labels: frozenset[str] = frozenset()  # the labels of the rows that the filters dropped
    skipped: dict[str, int] = field(default_factory=dict)  # records of the input that gave no row or label, by reason
    command: str | None = None  # the `compare` command for the same files

    @classmethod
    def of_rows(cls, labels: Labels, kept: np.ndarray) -> Report:
        """The report for any method that keeps these ascending positions."""
        before, set_of_row = Imbalance.of_rows(labels)
        after = np.bincount(set_of_row[kept], minlength=len(before.sets))
        return cls(before.sets, before.sizes, after, copies=int((kept[1:] == kept[:-1]).sum()))

    def after_filters(self, filtered: Filtered) -> Report:
        """The same report, with the rows that the filters dropped before the method saw them."""
        return replace(self, filtered=filtered.rows, filtered_labels=frozenset(filtered.labels))

    @cached_property
    def lost_labels(self) -> list[str]:
        """The labels that some row of the input has and no kept row has, from the commonest."""
        names, before, after = self.label_sets.names, *self._label_counts
        lost = [label for label in np.argsort(-before, kind="stable").tolist() if not after[label]]
        return [names[label] for label in lost if before[label] or names[label] in self.filtered_labels]

    @cached_property
    def _label_counts(self) -> tuple[np.ndarray, np.ndarray]:
        return self.label_sets.weighted_counts(self.before), self.label_sets.weighted_counts(self.after)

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
        before, after = self._label_counts
        return {
            "rows": int(self.before.sum()) + sum(self.filtered.values()),
            "kept": int(self.after.sum()),
            "copies": self.copies,
            "dropped": int(self.before.sum() - self.after.sum()) + self.copies,
            "filtered": self.filtered,
            "skipped": self.skipped,
            "label_sets": len(sets),
            "label_sets_lost": int((self.after == 0).sum()),
            "labels_lost": self.lost_labels,
            "label_counts": dict(zip(sets.names, before.tolist(), strict=True)),
            "label_counts_kept": dict(zip(sets.names, after.tolist(), strict=True)),
            "levels": [asdict(level) for level in self.levels],
            "findings": self.findings(),
            "command": self.command,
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

    def records(self) -> list[dict[str, Any]]:
        """A record for each level."""
        return [
            {
                "level": level.level,
                "label_sets": level.before.label_sets,
                "label_sets_kept": level.after.label_sets,
                "rows": level.before.rows,
                "rows_kept": level.after.rows,
                "largest_set": level.before.max,
                "largest_set_kept": level.after.max,
                "cap": level.cap,
            }
            for level in self.levels
        ]

    def headline(self) -> str:
        rows = int(self.before.sum()) + sum(self.filtered.values())
        n_sets, kept_sets = np.count_nonzero(self.before), np.count_nonzero(self.after[self.before > 0])
        sets = f"{kept_sets:,} of {n_sets:,}" if kept_sets < n_sets else f"all {n_sets:,}"
        return f"Kept {int(self.after.sum()) - self.copies:,} of {rows:,} rows and {sets} label sets"

    def summary(self) -> str:
        """One sentence that accounts for every row, and another if whole labels were lost."""
        kept = int(self.after.sum())
        fates = [f"{int(self.before.sum()) - kept + self.copies:,} dropped by the method"]
        fates += [f"{count:,} by --{name.replace('_', '-')}" for name, count in self.filtered.items()]
        if self.copies:
            fates.append(f"{self.copies:,} copies added, for {kept:,} rows")
        account = f"{self.headline()}; {', '.join(fates)}."
        if not (lost := self.lost_labels):
            return account
        n_labels = np.count_nonzero(self._label_counts[1]) + len(lost)
        verb, them = ("was", "it") if len(lost) == 1 else ("were", "them")
        return (
            f"{account} {len(lost):,} of {n_labels:,} labels {verb} lost altogether, so a model cannot learn {them}: "
            f"{listing(lost, 5)}. Keep more rows to keep {them}."
        )

    def findings(self) -> list[str]:
        """What happened, in plain sentences. The first is the summary."""
        findings = self.summary(), skipped_records(self.skipped), self._balance(), self._tightest_cap()
        return [finding for finding in findings if finding]

    def _balance(self) -> str | None:
        before, after = self._label_counts
        kept = (before > 0) & (after > 0)
        if kept.sum() < 2 or (before == after).all():
            return None
        was, now = (counts[kept].max() / counts[kept].min() for counts in (before, after))
        subject = "Among the labels left, the commonest" if self.lost_labels else "The commonest label"
        return f"{subject} had {was:,.1f} times as many rows as the rarest, and now has {now:,.1f} times as many."

    def _tightest_cap(self) -> str | None:
        """Under the paper's rule, where the cap that dropped the most rows came from."""
        if self.caps is None:
            return None
        advice = "To choose the size yourself, use --keep."
        cut = [level for level in self.levels if level.smallest]
        if not cut:
            return f"The paper's rule found no label set (combination of labels) that is too large. {advice}"
        level = max(cut, key=lambda level: level.before.rows - level.after.rows)
        names, rows = " + ".join(level.smallest or ()), counted(level.before.min, "row")
        return (
            f"Among rows with {counted(level.level, 'label')}, the smallest label set (combination of labels) is "
            f"{names}, with {rows}. The paper's rule therefore cut the others to {counted(level.cap or 0, 'row')} "
            f"at most. {advice}"
        )

    def __str__(self) -> str:
        return "\n".join([*table_lines(*self.table()), plain(self.summary())])
