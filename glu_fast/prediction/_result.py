"""What a run of `predict_files` did and noticed."""

from dataclasses import dataclass
from typing import Any

from glu_serving.drift import Drift

from .._support.display import Displayed
from .._support.terminal import table_lines

_MOST_LABELS_SHOWN = 40


@dataclass(frozen=True, repr=False)
class Labelled(Displayed):
    """How many rows were labelled, and how they compare with the model's validation rows."""

    rows: int
    resumed_rows: int  # those whose labels an interrupted run had saved
    drift: Drift

    @property
    def warning(self) -> str | None:
        """A sentence on how the texts are unlike the training data, or None if they are alike."""
        return self.drift.warning

    def headline(self) -> str:
        return f"{self.rows:,} rows" + (", unlike the training data" if self.warning else "")

    def records(self) -> list[dict[str, Any]]:
        """For each label, the share of rows that got it, and that share among the validation rows."""
        return [
            {"label": figure.name, "rate": figure.observed, "expected": figure.expected} for figure in self.drift.labels
        ]

    def rate_lines(self) -> list[str]:
        """The rates of the most frequent labels, as a table for a terminal."""
        shown = self.drift.labels
        if len(shown) > _MOST_LABELS_SHOWN:
            shown = [figure for figure in shown[:_MOST_LABELS_SHOWN] if figure.observed]
        rows = [[figure.name, round(figure.observed * self.rows), figure.observed, figure.expected] for figure in shown]
        width = 4 if any(figure.expected is not None for figure in shown) else 3
        lines = table_lines(["label", "rows", "rate", "expected"][:width], [row[:width] for row in rows])
        if len(shown) < len(self.drift.labels):
            lines.append(f"These are the {len(shown)} most frequent of {len(self.drift.labels):,} labels.")
        return lines
