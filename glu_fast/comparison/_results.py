"""What `compare` found, and which subset that speaks for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._support.terminal import table_lines
from ..samplers.methods import Resampling
from ._trial import Trial

_LEAST_SAVING = 0.2  # of the rows; a subset that drops fewer is not worth making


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
class Comparison:
    """The result of `compare`."""

    all_rows: Candidate
    candidates: Sequence[Candidate]  # the paper's rule, then the budget rule from small to large
    sweep: Sequence[Candidate]  # the paper's rule under other settings
    held_out_rows: int
    tolerance: float
    command: str | None = None  # the `resample` command for `recommended`, if the data came from files

    @cached_property
    def choice(self) -> Candidate | None:
        """The smallest subset that trains well enough, or None if that takes all rows.

        Its macro-F1 is within `tolerance` of the best one's, and of all rows' with a standard error to spare.
        Its micro-F1 is within twice `tolerance` of all rows', and it drops a fifth of the rows or more.
        """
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

    def table(self) -> tuple[list[str], list[list[Any]]]:
        """A header, and a line for all rows, for each candidate and for its random counterpart."""
        shown = [self.all_rows, *(some for each in self.candidates for some in (each, each.random) if some)]
        lines = [
            [
                some.name,
                some.rows,
                round(some.mean("label_sets")),
                *(some.mean(), some.spread(), some.mean("micro_f1"), some.spread("micro_f1")),
                "recommended" if some is self.choice else "",
            ]
            for some in shown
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
            "all_rows": self.all_rows.to_dict(),
            "candidates": [some.to_dict() for some in self.candidates],
            "sweep": [some.to_dict() for some in self.sweep],
            "recommended": self.recommended and asdict(self.recommended),
            "verdict": self.verdict,
            "command": self.command,
        }

    def __repr__(self) -> str:
        return "\n".join([*table_lines(*self.table()), self.verdict])
