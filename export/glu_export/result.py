"""What `run` came to."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from glu_fast._support.display import Displayed
from glu_fast.evaluation import Evaluation
from glu_serving.errors import listing
from glu_training.run import Run


@dataclass(frozen=True, repr=False)
class Student:
    """The compact model that the main one taught: its run, what its export measured, and its test scores."""

    run: Run
    export: dict[str, Any]
    test: Evaluation


@dataclass(frozen=True, repr=False)
class Result(Displayed):
    """What each stage came to. `test` holds the bundle's scores on rows that no earlier stage has seen."""

    folder: Path
    rows: dict[str, int]
    run: Run
    export: dict[str, Any]
    test: Evaluation
    compact: Student | None = None

    @property
    def subset(self) -> str:
        """Which training rows were used, in words."""
        settings, rows = self.run.settings, self.run.rows
        if settings.resampling is None:
            return "Uses all training rows."
        flags = " ".join(settings.resampling.flags())
        if settings.redraws and rows["distinct"] > rows["train"]:
            return f"Each epoch drew fresh rows ({flags}), {rows['distinct']:,} in all."
        return f"Uses a subset ({flags})."

    def headline(self) -> str:
        return f"{self.folder / 'bundle'}, test macro-F1 {self.test.macro_f1:.3f}"

    def records(self) -> list[dict[str, Any]]:
        """A line for each stage."""
        run, test = self.run, self.test
        accuracy = "" if test.accuracy is None else f"accuracy {test.accuracy:.3f}, "
        lines = {
            "split": "{train:,} training, {valid:,} validation and {test:,} test rows".format(**self.rows),
            "resample": f"{run.rows['train']:,} rows. {self.subset}",
            "train": f"{run.settings.model}, epoch {run.best_epoch} of {len(run.history)}, "
            f"validation macro-F1 {run.scores['macro_f1']:.3f}{' (collapsed)' * run.collapsed}",
            "export": _export_line(self.export),
            "test": f"{accuracy}macro-F1 {test.macro_f1:.3f}, micro-F1 {test.micro_f1:.3f}",
        }
        if run.quiet_labels:
            lines["quiet"] = f"never predicted, for want of validation rows: {listing(run.quiet_labels)}"
        if student := self.compact:
            lines["compact"] = (
                f"{student.export['size'] / 1e6:,.1f} MB, test macro-F1 {student.test.macro_f1:.3f}, "
                f"micro-F1 {student.test.micro_f1:.3f}"
            )
        return [{"stage": stage, "result": line} for stage, line in lines.items()]

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values, with the test scores at the top level."""
        stages = {"parts": self.rows, "subset": self.subset, "training": self.run.summary(), "export": self.export}
        places = {"bundle": str(self.folder / "bundle"), "report": str(self.folder / "report.html")}
        compact = self.compact and self.compact.test.to_dict() | {
            "bundle": str(self.folder / "compact"),
            "training": self.compact.run.summary(),
            "export": self.compact.export,
        }
        return self.test.to_dict() | places | stages | {"compact": compact}


def _export_line(export: dict[str, Any]) -> str:
    line = f"{export['precision']}, {export['size'] / 1e6:,.1f} MB, fp32 within {export['parity']:.0e} of PyTorch"
    if check := export["validation"]:
        line += f"; validation macro-F1 {check['macro_f1']:.3f} against {check['macro_f1_fp32']:.3f} in fp32"
    return line
