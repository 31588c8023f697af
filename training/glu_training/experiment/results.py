"""What a grid's cells came to: each arm's winner, chosen on validation scores only, and t-tests between arms."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from statistics import fmean, stdev
from typing import TYPE_CHECKING, Any

from glu_fast.evaluation import Evaluation, t_test

from .grid import Cell

if TYPE_CHECKING:
    from ..run import Run

Row = dict[str, Any]
METRICS = ("accuracy", "micro_f1", "macro_f1")
SIGNIFICANCE = 0.05
_MEASURES = (
    *("rows", "batch_size", "learning_rate", "epochs", "best_epoch", "seconds", "train_loss", "valid_loss"),
    *(f"{part}_{metric}" for part in ("valid", "test") for metric in METRICS),
)


@dataclass(frozen=True)
class Outcome:
    """How one cell ended: "finished", "collapsed" (it has scores, but learnt nothing) or "failed" (it has none)."""

    cell: Cell
    folder: Path
    status: str
    cause: str
    run: Run | None = None
    test: Evaluation | None = None

    @cached_property
    def row(self) -> Row:
        """The cell's line of the GLU paper's Tables XII and XIII."""
        cell, run, test = self.cell, self.run, self.test
        measures: list[Any] = [None] * len(_MEASURES)
        if run and test:
            measures = [run.rows["train"], run.settings.batch_size, run.settings.learning_rate, len(run.history)]
            measures += [run.best_epoch, run.seconds, run.best.train_loss, run.best.valid_loss]
            measures += [
                *(run.scores[metric] for metric in METRICS),
                test.subset_accuracy,
                test.micro_f1,
                test.macro_f1,
            ]
        names = {"subset": cell.subset, "model": cell.model, "settings": cell.varied, "seed": cell.settings.seed}
        ending = {"status": self.status, "cause": self.cause, "run": f"cells/{self.folder.name}" if run else None}
        return names | dict(zip(_MEASURES, measures, strict=True)) | ending


@dataclass(frozen=True)
class Results:
    """The outcome of every cell, in the order in which they ran."""

    title: str
    outcomes: list[Outcome]
    parts: dict[str, int]  # the rows of train, valid and test

    @cached_property
    def winners(self) -> dict[str, list[Outcome]]:
        """For each arm, the scored seeds of the hyperparameters with the best mean validation macro-F1.

        A collapsed seed counts with the score that it got. Settings with a failed seed rank behind those with none.
        """
        arms: dict[str, dict[str, list[Outcome]]] = defaultdict(lambda: defaultdict(list))
        for outcome in self.outcomes:
            arms[outcome.cell.arm][outcome.cell.varied].append(outcome)
        winners = {}
        for arm, settings in arms.items():
            best = max(settings.values(), key=_merit)
            if _merit(best)[0]:
                winners[arm] = [outcome for outcome in best if outcome.run]
        return winners

    @property
    def best(self) -> Outcome | None:
        """The best seed of the best arm, both by validation macro-F1."""
        return best_seed(max(self.winners.values(), key=_merit)) if self.winners else None

    @cached_property
    def summary(self) -> list[Row]:
        """Each arm's winner: means over its seeds, and the standard deviations of its test scores."""
        rows = []
        for arm, seeds in self.winners.items():
            row: Row = {"arm": arm, "settings": seeds[0].cell.varied, "seeds": len(seeds)}
            row["rows"] = round(fmean(_column(seeds, "rows")))
            row |= {name: fmean(_column(seeds, name)) for name in ("seconds", "valid_macro_f1")}
            for metric in METRICS:
                scores = _column(seeds, f"test_{metric}")
                row |= {f"test_{metric}": fmean(scores), f"test_{metric}_sd": stdev(scores) if scores[1:] else None}
            rows.append(row)
        return rows

    @cached_property
    def t_tests(self) -> list[Row]:
        """The paper's Table XIV for each two arms with several seeds. Holm's method allows for the many pairs."""
        arms = [arm for arm, seeds in self.winners.items() if len(seeds) > 1]
        rows = []
        for metric in reversed(METRICS):
            scores = {arm: _column(self.winners[arm], f"test_{metric}") for arm in arms}
            tests = [
                {"metric": metric, "a": a, "b": b, **t_test(scores[a], scores[b]).to_dict()}
                for a, b in combinations(arms, 2)
            ]
            corrected = 0.0
            for rank, test in enumerate(sorted(tests, key=lambda test: test["p_value"])):
                corrected = min(1.0, max(corrected, (len(tests) - rank) * test["p_value"]))
                test |= {
                    "p_holm": corrected,
                    "conclusion": ("" if corrected < SIGNIFICANCE else "not ") + "significant",
                }
            rows += tests
        return rows

    def to_dict(self) -> dict[str, Any]:
        """Everything as plain JSON values."""
        cells = [outcome.row for outcome in self.outcomes]
        best = self.best.row if self.best else None
        return {"title": self.title, "cells": cells, "summary": self.summary, "t_tests": self.t_tests, "best": best}


def best_seed(seeds: list[Outcome]) -> Outcome:
    """The run with the best validation macro-F1."""
    return max(seeds, key=lambda outcome: outcome.row["valid_macro_f1"])


def _column(seeds: list[Outcome], name: str) -> list[float]:
    return [outcome.row[name] for outcome in seeds if outcome.run]


def _merit(seeds: list[Outcome]) -> tuple[bool, bool, float]:
    statuses = {outcome.status for outcome in seeds}
    return "finished" in statuses, "failed" not in statuses, fmean(_column(seeds, "valid_macro_f1") or [0.0])
