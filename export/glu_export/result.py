"""What `run` came to."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from glu_fast.comparison import Comparison
from glu_fast.evaluation import Evaluation
from glu_training.run import Run


@dataclass(frozen=True)
class Result:
    """What each stage came to. `test` holds the bundle's scores on rows that no earlier stage has seen."""

    folder: Path
    rows: dict[str, int]
    subset: str  # which training rows were used and why, in words
    comparison: Comparison | None
    run: Run
    export: dict[str, Any]
    test: Evaluation

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values, with the test scores at the top level."""
        stages = {"parts": self.rows, "subset": self.subset, "training": self.run.summary(), "export": self.export}
        places = {"bundle": str(self.folder / "bundle"), "report": str(self.folder / "report.html")}
        return self.test.to_dict() | places | stages | {"comparison": self.comparison and self.comparison.to_dict()}
