"""What `compare` found, and which subset that speaks for."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._support.display import Displayed
from .._support.terminal import table_lines
from ..samplers.methods import Resampling
from ._trial import Trial

_LEAST_SAVING = 0.2  # of the rows; a subset that drops fewer is not worth making
_LEAST_LEAD = 0.02  # in macro-F1, of all rows over a blind guess


@dataclass(frozen=True, eq=False)
class Candidate:
    """One way to choose training rows, with a trial for each split."""

    name: str
    resampling: Resampling | None  # None: all rows
    trials: Sequence[Trial]
    random: Candidate | None = None  # random subsets of the same sizes

    @property
    def rows(self) -> int:
        """The mean size of the subset."""
        return round(self.mean("rows"))

    def values(self, measure: str) -> np.ndarray:
        """A field of `Trial`, split by split."""
        return np.array([getattr(trial, measure) for trial in self.trials])

    def mean(self, measure: str = "macro_f1") -> float:
        """The mean over the splits."""
        return float(self.values(measure).mean())

    def spread(self, measure: str = "macro_f1") -> float | None:
        """The standard deviation over the splits, if there are several."""
        return float(self.values(measure).std(ddof=1)) if len(self.trials) > 1 else None

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values."""
        result: dict[str, Any] = {"name": self.name, "resampling": self.resampling and asdict(self.resampling)}
        result |= {"rows": self.rows, "label_sets": round(self.mean("label_sets"))}
        for measure in ("macro_f1", "micro_f1"):
            result |= {measure: self.mean(measure), f"{measure}_sd": self.spread(measure)}
            result[f"{measure}_runs"] = self.values(measure).tolist()
        return result | {"random": self.random and self.random.to_dict()}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayed):
    """The result of `compare`."""

    all_rows: Candidate
    candidates: Sequence[Candidate]  # the paper's rule, then the budget rule from small to large, then other methods
    sweep: Sequence[Candidate]  # the paper's rule under other settings
    held_out_rows: int
    tolerance: float
    command: str | None = None  # the `resample` command for `recommended`, if the data came from files
    blind_macro_f1: float | None = None  # of predicting from the labels' shares alone
    removed_copies: int = 0  # training rows that were left out because they copy a validation row

    @property
    def learns(self) -> bool:
        """Whether all rows clearly beat a blind guess. If not, every subset would seem as good as all rows.

        The lead must be about twice the standard error of an F1 score on this many rows.
        """
        if self.blind_macro_f1 is None:
            return True
        return self.all_rows.mean() - self.blind_macro_f1 > max(_LEAST_LEAD, self.held_out_rows**-0.5)

    @cached_property
    def choice(self) -> Candidate | None:
        """The smallest subset that trains well enough, or None if that takes all rows or nothing was learnt.

        Its macro-F1 is within `tolerance` of the best one's. It is also within `tolerance` of all rows', even if the
        gap is one standard error wider than measured. Its micro-F1 is within twice `tolerance` of all rows', and it
        drops a fifth of the rows or more.
        """
        if not self.learns:
            return None
        whole = self.all_rows
        subsets = [some for each in (*self.candidates, *self.sweep) for some in (each, each.random) if some]
        subsets = [some for some in subsets if self._saves_rows(some)]
        subsets = [some for some in subsets if some.mean("micro_f1") >= whole.mean("micro_f1") - 2 * self.tolerance]
        best = max(some.mean() for some in (whole, *subsets))

        def suffices(some: Candidate) -> bool:
            gaps = some.values("macro_f1") - whole.values("macro_f1")
            error = gaps.std(ddof=1) / np.sqrt(len(gaps)) if len(gaps) > 1 else 0
            return some.mean() >= best - self.tolerance and gaps.mean() - error >= -self.tolerance

        return min(filter(suffices, subsets), key=lambda some: (some.rows, -some.mean()), default=None)

    def _saves_rows(self, candidate: Candidate) -> bool:
        return candidate.rows <= round((1 - _LEAST_SAVING) * self.all_rows.rows)

    @property
    def recommended(self) -> Resampling | None:
        """The settings of `choice`."""
        return self.choice.resampling if self.choice else None

    @property
    def verdict(self) -> str:
        """The recommendation and its grounds, in words."""
        whole = self.all_rows
        if not self.learns:
            return (
                f"No recommendation: on all rows the quick model scores macro-F1 {whole.mean():.3f}, which is not "
                f"clearly above the {self.blind_macro_f1:.3f} of predicting from the labels' shares alone, so it "
                "cannot tell a good subset from a bad one. Check the text and label columns, or train on all rows."
            )
        smaller = [some for some in (*self.candidates, *self.sweep) if self._saves_rows(some)]
        shown = self.choice or max(smaller, key=Candidate.mean, default=None)
        if shown is None:
            return "Resampling does not help here: train on all rows."
        facts = (
            f"({shown.name}) keeps {shown.rows / whole.rows:.0%} of the rows and scores macro-F1 {shown.mean():.3f}, "
            f"against {whole.mean():.3f} for all rows"
        )
        facts += f" and {shown.random.mean():.3f} for a random subset of that size." if shown.random else "."
        if self.choice:
            return f"Resample the training rows. The smallest subset that trains well enough {facts}"
        return f"Resampling does not help here: no subset reliably matches all rows. The closest {facts}"

    @property
    def notes(self) -> list[str]:
        """What a reader of the scores should know of the data."""
        if not self.removed_copies:
            return []
        return [f"Training rows that were left out because they copy a validation row: {self.removed_copies:,}."]

    def headline(self) -> str:
        whole = f"{self.all_rows.mean():.3f} on all {self.all_rows.rows:,} rows"
        if self.choice is None:
            return f"no subset recommended; macro-F1 {whole}"
        return f"{self.choice.name} recommended; macro-F1 {self.choice.mean():.3f}, against {whole}"

    def records(self) -> list[dict[str, Any]]:
        return [
            {
                "subset": some.name,
                "rows": some.rows,
                "label_sets": round(some.mean("label_sets")),
                "macro_f1": some.mean(),
                "macro_f1_sd": some.spread(),
                "micro_f1": some.mean("micro_f1"),
                "micro_f1_sd": some.spread("micro_f1"),
                "recommended": some is self.choice,
            }
            for some in self._shown()
        ]

    def _shown(self) -> list[Candidate]:
        """All rows, each candidate, and one random counterpart of each size."""
        shown = {(self.all_rows.name, self.all_rows.rows): self.all_rows}
        for candidate in self.candidates:
            for some in filter(None, (candidate, candidate.random)):
                shown.setdefault((some.name, some.rows), some)
        return list(shown.values())

    def table(self) -> tuple[list[str], list[list[Any]]]:
        """A header, and a line for all rows, for each candidate and for its random counterpart."""
        lines = [
            [*figures, "recommended" if recommended else ""]
            for *figures, recommended in (record.values() for record in self.records())
        ]
        return ["subset", "rows", "label sets", "macro-F1", "sd", "micro-F1", "sd", ""], lines

    def sweep_table(self) -> tuple[list[str], list[list[Any]]]:
        """A header, and a line for each setting of the paper's rule."""
        lines = [
            [
                *(rule.ratio_baseline, rule.min_member, some.rows),
                *(some.mean(), some.spread(), some.mean("micro_f1"), (some.random or some).mean()),
                "recommended" if some is self.choice else "",
            ]
            for some in self.sweep
            if (rule := some.resampling)
        ]
        return ["ratio_baseline", "min_member", "rows", "macro-F1", "sd", "micro-F1", "random: macro-F1", ""], lines

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values."""
        return {
            "splits": len(self.all_rows.trials),
            "held_out_rows": self.held_out_rows,
            "tolerance": self.tolerance,
            "removed_copies": self.removed_copies,
            "blind_macro_f1": self.blind_macro_f1,
            "all_rows": self.all_rows.to_dict(),
            "candidates": [some.to_dict() for some in self.candidates],
            "sweep": [some.to_dict() for some in self.sweep],
            "recommended": self.recommended and asdict(self.recommended),
            "verdict": self.verdict,
            "command": self.command,
        }

    def __str__(self) -> str:
        return "\n".join([*table_lines(*self.table()), *self.notes, self.verdict])
