"""What an audit found: the rows to review, and the faults of the labels as a whole."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from glu_serving.errors import listing

from .._support.display import Displayed
from .._support.terminal import counted
from ..core.arrow import from_numpy, from_strings, take
from ..core.labels import Labels
from ..inspection.label_faults import Typo, rare_finding, rare_labels, typo_finding
from ..tables import Dataset
from ..tables.columns import with_new_columns
from ..tables.options import join_names
from ._caps import CapSetter, cap_setters
from ._scores import Scoring
from ._suspicion import SUSPICIOUS

_CAPS_NAMED = 3
_ROWS_NAMED = 5
_ROW_NUMBERS_KEPT = 100
_FEW_ROWS = 200
_BLUNT = 0.5


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Displayed):
    """The result of `audit_files`. Its arrays are in the order of the input, and `rows` is the order of review."""

    dataset: Dataset
    suspicion: np.ndarray  # from 0 to 1
    suggested: Labels
    leaders: np.ndarray  # for each row, the first of its copies
    disputed_rows: np.ndarray  # the positions of the rows whose copies do not all have the same labels
    typos: list[Typo]
    scoring: Scoring
    sharpness: float  # the factor on the model's logits that fits the labels best; low where it has learned nothing
    all_rows: bool = False

    @cached_property
    def _to_review(self) -> np.ndarray:
        chosen = self.suspicion >= SUSPICIOUS
        chosen[self.disputed_rows] = True
        return chosen

    @cached_property
    def rows(self) -> np.ndarray:
        """The positions of the listed rows, from the most suspicious."""
        rows = np.flatnonzero(self._to_review | self.all_rows)
        return rows[np.argsort(-self.suspicion[rows], kind="stable")]

    @cached_property
    def rare_labels(self) -> dict[str, int]:
        """The labels that occur but are too rare to learn, with their rows. Typos are not among them."""
        labels = self.dataset.labels
        counts = zip(labels.names, labels.counts.tolist(), strict=True)
        return rare_labels({name: rows for name, rows in counts if rows}, self.typos)

    @cached_property
    def cap_setters(self) -> list[CapSetter]:
        """The smallest label set of each level that the paper's rule would cut."""
        return cap_setters(self.dataset.labels)

    def table(self) -> pa.Table:
        """The listed rows with their own columns, then `suspicion`, `suggested_labels` and `copy_group`.

        A group of copies goes by the number of its first row, from 1. A new column whose name is taken gets a number.
        """
        rows = self.rows
        sets, set_of_row = self.suggested.take(rows).label_sets()
        suggestions = from_strings([join_names(list(sets.names_of(at))) for at in range(len(sets))])
        firsts = self.leaders[rows].astype(np.int64)
        added = {
            "suspicion": from_numpy(self.suspicion[rows].astype(np.float64).round(4)),
            "suggested_labels": suggestions.take(from_numpy(set_of_row)),
            "copy_group": from_numpy(firsts + 1, missing=np.bincount(self.leaders)[firsts] == 1),
        }
        return with_new_columns(take(self.dataset.table, rows), added)

    def records(self) -> list[dict[str, Any]]:
        """A record for each row of `table()`."""
        return list(self.table().to_pylist())

    def headline(self) -> str:
        n_rows = int(self._to_review.sum())
        return f"{n_rows:,} of {len(self.dataset):,} rows {'is' if n_rows == 1 else 'are'} worth a second look"

    def to_dict(self) -> dict[str, Any]:
        """The counts and the findings as plain values, without any text of the data."""
        return {
            "rows": len(self.dataset),
            "rows_to_review": int(self._to_review.sum()),
            "suspicious_rows": int(np.count_nonzero(self.suspicion >= SUSPICIOUS)),
            "disagreeing_copy_groups": len(np.unique(self.leaders[self.disputed_rows])),
            "disagreeing_copy_rows": len(self.disputed_rows),
            "scoring": self.scoring._asdict(),
            "changes": self._changes,
            "typos": [typo._asdict() for typo in self.typos],
            "rare_labels": self.rare_labels,
            "caps": [_cap_record(setter) for setter in self.cap_setters],
            "findings": self.findings(),
        }

    def findings(self) -> list[str]:
        """What was found, in plain sentences."""
        findings = [
            f"{self.headline()}.",
            self._scoring_finding(),
            self._changes_finding(),
            self._copies_finding(),
            typo_finding(self.typos, self.dataset.options),
            rare_finding(self.rare_labels),
            *(_cap_finding(setter, len(self.dataset)) for setter in self.cap_setters[:_CAPS_NAMED]),
        ]
        return [finding for finding in findings if finding]

    @cached_property
    def _changes(self) -> list[dict[str, Any]]:
        """The ten changes that are suggested most often."""
        rows, own = np.flatnonzero(self._to_review), self.dataset.labels
        old, old_of_row = own.take(rows).label_sets()
        new, new_of_row = self.suggested.take(rows).label_sets()
        pairs, sizes = np.unique(old_of_row.astype(np.int64) << 32 | new_of_row, return_counts=True)
        changes: Counter[tuple[tuple[str, ...], tuple[str, ...]]] = Counter()
        for pair, size in zip(pairs.tolist(), sizes.tolist(), strict=True):
            before, after = set(old.names_of(pair >> 32)), set(new.names_of(pair & 0xFFFFFFFF))
            if before != after:
                changes[tuple(sorted(before - after)), tuple(sorted(after - before))] += size
        return [{"remove": list(lost), "add": list(won), "rows": n} for (lost, won), n in changes.most_common(10)]

    def _changes_finding(self) -> str | None:
        def words(change: dict[str, Any]) -> str:
            lost, won = (listing([" + ".join(change[side])]) for side in ("remove", "add"))
            action = f"{lost} to {won}" if lost and won else f"add {won}" if won else f"remove {lost}"
            return f"{action} ({counted(change['rows'], 'row')})"

        return f"Suggested most often: {'; '.join(map(words, self._changes[:3]))}." if self._changes else None

    def _scoring_finding(self) -> str:
        scoring = self.scoring
        if scoring.out_of_fold is None:
            sentences = [
                "The model scored every row, but it has no record of its training rows, so these scores may not be "
                "out of fold. On rows that it trained on, it repeats the labels and hides their faults. For those, "
                "use its run, or leave out --model."
            ]
        elif not scoring.quick_rows:
            sentences = ["The model scored every row, and it trained on none of them."]
        elif scoring.model_rows:
            sentences = [
                f"The model scored the {counted(scoring.model_rows, 'row')} that it did not train on. A quick model "
                f"scored the other {scoring.quick_rows:,}, each without having seen that row or its copies."
            ]
        else:
            sentences = ["The model trained on all these rows or their copies, so it was not used."] * scoring.has_model
            sentences.append("A quick model scored each row without having seen that row or its copies.")
        if scoring.unknown_labels and scoring.model_rows:
            sentences.append(f"A quick model scored the labels that it lacks: {listing(scoring.unknown_labels, 5)}.")
        if not scoring.model_rows and len(self.dataset) < _FEW_ROWS:
            sentences.append("It learns little from so few rows, so it will miss most faults.")
        elif self.sharpness <= _BLUNT:
            sentences.append(
                "The scores say little about these labels, so most faults will be missed. "
                "Check that the right columns were read, and that the labels belong to their rows."
            )
        return " ".join(sentences)

    def _copies_finding(self) -> str | None:
        if not len(self.disputed_rows):
            return None
        groups = counted(len(np.unique(self.leaders[self.disputed_rows])), "group")
        return (
            f"The labels disagree within {groups} of near copies, with {len(self.disputed_rows):,} rows in all. "
            "Sort by copy_group to see them side by side."
        )


def _cap_record(setter: CapSetter) -> dict[str, Any]:
    numbers = (setter.rows[:_ROW_NUMBERS_KEPT] + 1).tolist()
    return setter._asdict() | {"labels": list(setter.labels), "rows": len(setter.rows), "row_numbers": numbers}


def _cap_finding(setter: CapSetter, n_rows: int) -> str | None:
    """Only for a cap that drops a hundredth of the rows, and would be higher without the smallest label set."""
    if setter.cap_without == setter.cap or setter.dropped < n_rows / 100:
        return None
    numbers = listing(map(str, (setter.rows + 1).tolist()), _ROWS_NAMED)
    rows = f"row {numbers}" if len(setter.rows) == 1 else f"rows {numbers}"
    without = "no cap" if setter.cap_without is None else f"a cap of {setter.cap_without:,}"
    return (
        f"Under the paper's rule, {listing([' + '.join(setter.labels)])} ({rows}) caps every label set with "
        f"{counted(setter.level, 'label')} at {counted(setter.cap, 'row')}, which drops {setter.dropped:,}. "
        f"Without it there would be {without}."
    )
