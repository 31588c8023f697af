"""An experiment's CSV tables and its one HTML page."""

from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from statistics import fmean
from typing import Any

import pyarrow as pa
from matplotlib.ticker import MaxNLocator

from glu_fast.reports.evaluation import evaluation_blocks
from glu_fast.reports.page import COLORS, Block, Figure, Heading, Table, Text, plot, shorten, write_page
from glu_fast.tables import write_table

from .results import METRICS, SIGNIFICANCE, Outcome, Results, Row, best_seed

_WORDS = {"accuracy": "accuracy", "micro_f1": "micro-F1", "macro_f1": "macro-F1"}
_CURVES = {
    "train_loss": "Training loss",
    "valid_loss": "Validation loss",
    "accuracy": "Validation accuracy",
    "macro_f1": "Validation macro-F1",
}


def write_results(folder: Path, results: Results) -> None:
    """Write cells.csv, summary.csv, t-tests.csv and report.html, in place of those of an earlier call."""
    tables = {"cells": [one.row for one in results.outcomes], "summary": results.summary, "t-tests": results.t_tests}
    for name, rows in tables.items():
        if rows:
            write_table(folder / f"{name}.csv", pa.Table.from_pylist(rows), force=True)
        else:
            (folder / f"{name}.csv").unlink(missing_ok=True)
    write_page(folder / "report.html", results.title, _blocks(results), force=True)


def summary_table(results: Results) -> Table:
    """Each arm's winner, with test scores as mean ± standard deviation."""

    def spread(row: Row, name: str) -> Any:
        return row[name] if row[f"{name}_sd"] is None else f"{row[name]:.3f} ± {row[f'{name}_sd']:.3f}"

    header = ["Arm", "Seeds", "Rows", "Seconds", "Validation macro-F1", *(f"Test {_WORDS[name]}" for name in METRICS)]
    rows = [
        [
            ", ".join(filter(None, [row["arm"], row["settings"]])),
            *(row["seeds"], row["rows"], round(row["seconds"]), row["valid_macro_f1"]),
            *(spread(row, f"test_{metric}") for metric in METRICS),
        ]
        for row in results.summary
    ]
    return Table(header, rows, "Means over seeds. Accuracy is the share of rows with every label right.")


def t_test_table(results: Results, metrics: tuple[str, ...] = METRICS) -> Table:
    """The t-tests on these test metrics."""
    rows = [
        [_WORDS[row["metric"]], row["a"], row["b"], row["difference"], row["t"]]
        + [f"{row[name]:.4f}" if row[name] >= 1e-4 else "<0.0001" for name in ("p_value", "p_holm")]
        + [row["conclusion"]]
        for row in results.t_tests
        if row["metric"] in metrics
    ]
    caption = (
        f"Student's t-test over seeds, two-sided; significant means a corrected p below {SIGNIFICANCE}. "
        "It tells a difference from the luck of a seed, not from the luck of this test part."
    )
    return Table(["Test score", "A", "B", "A - B", "t", "p", "p (Holm)", "Conclusion"], rows, caption)


def _blocks(results: Results) -> Iterator[Block]:
    parts, best = results.parts, results.best
    yield Text(
        f"{len(results.outcomes):,} cells on {parts['train']:,} training, {parts['valid']:,} validation and "
        f"{parts['test']:,} test rows. Epochs, thresholds and winners are chosen on validation rows only."
    )
    if best:
        yield Text(f"The best run is {best.cell.name}, in {best.row['run']}.")
        yield from (Heading("The winner of each arm"), summary_table(results), _scores(results), Heading("t-tests"))
        yield t_test_table(results) if results.t_tests else Text("A t-test needs two arms with two seeds or more.")
        yield Heading("Curves")
        yield from (_curve(results, field) for field in _CURVES)
    yield from (Heading("Every cell"), _cells(results.outcomes))
    if faults := [[one.cell.name, one.status, one.cause] for one in results.outcomes if one.cause]:
        yield from (Heading("Cells that failed or collapsed"), Table(["Cell", "Status", "Cause"], faults))
    if best:
        yield Heading("The winners, label by label")
        yield Text("From here on, each arm is shown by its seed with the best validation macro-F1.")
        tests = {arm: best_seed(seeds).test for arm, seeds in results.winners.items()}
        yield from evaluation_blocks({arm: test for arm, test in tests.items() if test})


def _cells(outcomes: list[Outcome]) -> Table:
    columns = {"batch_size": "Batch", "learning_rate": "Learning rate", "epochs": "Epochs"}
    columns |= {"seconds": "Seconds", "train_loss": "Training loss", "valid_loss": "Valid. loss"}
    for part, word in (("valid", "Valid."), ("test", "Test")):
        columns |= {f"{part}_{metric}": f"{word} {_WORDS[metric]}" for metric in METRICS}
    del columns["valid_micro_f1"]  # for the page's width; cells.csv has it
    rows = []
    arms = list(dict.fromkeys((one.cell.arm, one.cell.varied) for one in outcomes))
    for one in sorted(outcomes, key=lambda one: arms.index((one.cell.arm, one.cell.varied))):
        row = one.row
        if one.run:
            row = row | {"learning_rate": f"{row['learning_rate']:g}", "seconds": round(row["seconds"])}
        rows.append([one.cell.name + (f" ({one.status})" if one.cause else ""), *(row[name] for name in columns)])
    return Table(["Cell", *columns.values()], rows, "Losses and scores are those of the epoch that was kept.")


def _scores(results: Results) -> Figure:
    with plot(10, 0.9 + 0.36 * len(results.winners)) as axes:
        for place, (seeds, color) in enumerate(zip(results.winners.values(), cycle(COLORS))):
            scores = [one.row["test_macro_f1"] for one in seeds]
            axes.plot(scores, [place] * len(scores), "o", color=color, alpha=0.7)
            axes.plot(fmean(scores), place, "|", color="black", markersize=16)
        axes.set_yticks(range(len(results.winners)), [shorten(arm, 40) for arm in results.winners])
        axes.set(xlabel="Test macro-F1", ylim=(len(results.winners) - 0.5, -0.5))
    return Figure(axes.figure, "A dot is a seed, and the bar is their mean.")


def _curve(results: Results, field: str) -> Figure:
    with plot(5, 3.4) as axes:
        lines = []
        for number, seeds in enumerate(results.winners.values()):
            dashes, color = divmod(number, len(COLORS))
            style: dict[str, Any] = {"color": COLORS[color], "linestyle": ("-", "--", ":")[dashes % 3]}
            for history in [one.run.history for one in seeds if one.run]:
                values = [getattr(epoch, field) for epoch in history]
                (line,) = axes.plot(range(1, len(values) + 1), values, marker=".", linewidth=1, alpha=0.8, **style)
            lines.append(line)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.set(xlabel="Epoch", ylabel=_CURVES[field])
        axes.legend(lines, [shorten(arm) for arm in results.winners], fontsize="small")
    losses = {one.run.settings.loss for seeds in results.winners.values() for one in seeds if one.run}
    note = " The arms use different losses." if field.endswith("loss") and len(losses) > 1 else ""
    return Figure(axes.figure, f"{_CURVES[field]} by epoch, a line for each seed.{note}")
