"""A run's loss and F1 curves."""

from dataclasses import astuple
from pathlib import Path

from matplotlib.ticker import MaxNLocator

from glu_fast.reports.page import GREY, Block, Figure, Table, Text, plot, write_page

from .run import Run

_COLUMNS = ("Epoch", "Training loss", "Validation loss", "Accuracy", "Micro-F1", "Macro-F1", "Seconds")
_CURVES = {
    "Loss": {"training": "train_loss", "validation": "valid_loss"},
    "Validation F1": {"macro": "macro_f1", "micro": "micro_f1"},
}


def curve_blocks(run: Run) -> list[Block]:
    """The two figures and the table of epochs, for a report page."""
    blocks: list[Block] = []
    for title, lines in _CURVES.items():
        with plot(5, 3.2) as axes:
            for name, field in lines.items():
                values = [getattr(epoch, field) for epoch in run.history]
                axes.plot(range(1, len(values) + 1), values, marker="o", markersize=4, label=name)
            axes.axvline(run.best_epoch, color=GREY, linestyle=":", label="epoch kept")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
            axes.set(xlabel="Epoch", ylabel=title)
            axes.legend()
        blocks.append(Figure(axes.figure, f"{title} by epoch."))
    return [*blocks, Table(_COLUMNS, [astuple(epoch) for epoch in run.history])]


def write_curves(path: Path, run: Run) -> None:
    """Write the curves as one page."""
    summary = (
        f"{run.settings.model}, trained on {run.rows['train']:,} rows. Epoch {run.best_epoch} of {len(run.history)} "
        f"was kept, for its macro-F1 on {run.rows['valid']:,} validation rows. Those rows also tuned the thresholds, "
        "so expect lower scores on test data."
    )
    write_page(path, "Training", [Text(summary), *curve_blocks(run)])
