"""The one page that `glu-fast run` writes."""

from __future__ import annotations

import shlex
from pathlib import Path

from glu_fast.comparison.report import comparison_blocks
from glu_fast.reports.evaluation import evaluation_blocks
from glu_fast.reports.page import Block, Code, Heading, Table, Text, write_page
from glu_training.curves import curve_blocks

from .result import Result


def stage_table(result: Result) -> Table:
    """A line for each stage."""
    run, export, test = result.run, result.export, result.test
    bundle = f"{export['precision']}, {export['size'] / 1e6:,.0f} MB, fp32 within {export['parity']:.0e} of PyTorch"
    if check := export["validation"]:
        bundle += f"; validation macro-F1 {check['macro_f1']:.3f} against {check['macro_f1_fp32']:.3f} in fp32"
    accuracy = "" if test.accuracy is None else f"accuracy {test.accuracy:.3f}, "
    lines = {
        "split": "{train:,} training, {valid:,} validation and {test:,} test rows".format(**result.rows),
        "resample": f"{run.rows['train']:,} rows. {result.subset}",
        "train": f"{run.settings.model}, epoch {run.best_epoch} of {len(run.history)}, "
        f"validation macro-F1 {run.scores['macro_f1']:.3f}{' (collapsed)' * run.collapsed}",
        "export": bundle,
        "test": f"{accuracy}macro-F1 {test.macro_f1:.3f}, micro-F1 {test.micro_f1:.3f}",
    }
    return Table(["Stage", "Result"], list(lines.items()))


def write_report(path: Path, result: Result) -> None:
    """The stages, the bundle's test scores, and then how the rows and the epoch were chosen."""
    blocks: list[Block] = [
        stage_table(result),
        Text("The test scores are the exported bundle's, on rows that no other stage has seen. To serve it:"),
        Code(shlex.join(["glu-fast", "serve", str(result.folder / "bundle")])),
        *evaluation_blocks({"The bundle": result.test}),
        *(Heading("Training"), *curve_blocks(result.run)),
    ]
    if result.comparison:
        blocks += [Heading("Which rows to train on"), *comparison_blocks(result.comparison)]
    write_page(path, "From data to a bundle", blocks, force=True)
