"""The one page that `glu-fast run` writes."""

import shlex
from pathlib import Path

from glu_fast.reports.evaluation import evaluation_blocks
from glu_fast.reports.page import Block, Code, Heading, Table, Text, write_page
from glu_training.curves import curve_blocks

from .result import Result


def write_report(path: Path, result: Result) -> None:
    """The stages, the bundles' test scores, and then how the epoch was chosen."""
    tests = {"bundle": result.test}  # by the names of their folders
    if result.compact:
        tests["compact"] = result.compact.test
    blocks: list[Block] = [
        Table(["Stage", "Result"], [list(line.values()) for line in result.records()]),
        Text("Each exported bundle is scored on test rows, which no other stage has seen. To serve one:"),
        Code("\n".join(shlex.join(["glu-fast", "serve", str(result.folder / name)]) for name in tests)),
        *evaluation_blocks(tests),
        *(Heading("Training"), *curve_blocks(result.run)),
    ]
    if result.compact:
        blocks += [Heading("Training the compact model"), *curve_blocks(result.compact.run)]
    write_page(path, "From data to a bundle", blocks, force=True)
