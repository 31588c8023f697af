"""glu-fast evaluate"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from glu_serving.errors import GluError

from ..tables import ReadOptions
from ._console import Force, Json, Report, print_json, print_table, say
from ._table_options import table_options

if TYPE_CHECKING:
    from ..evaluation import Evaluation, SideBySide


@table_options
def evaluate(
    models: Annotated[list[Path], typer.Argument(metavar="RUN|BUNDLE...", help="One or more trained models.")],
    data: Annotated[str, typer.Argument(metavar="DATA", help="The test rows: a file, glob or folder.")],
    options: ReadOptions,
    report: Report = None,
    regimes: Annotated[
        str, typer.Option(metavar="LOW,HIGH", help="The F1 at which a label is unstable, and high-confidence.")
    ] = "0.25,0.55",
    device: Annotated[str, typer.Option(metavar="NAME", help="auto, cpu or cuda.")] = "auto",
    trust_remote_code: Annotated[bool, typer.Option("--trust-remote-code", help="Let a run's model run code.")] = False,
    force: Force = False,
    json: Json = False,
) -> None:
    """Score runs or bundles on test data, with their stored thresholds. Two models are also set side by side."""
    import glu_training

    from ..evaluation import comparable, side_by_side

    results = glu_training.evaluate(
        models,
        data,
        options=options,
        report=report,
        regime_bounds=_bounds(regimes),
        device=device,
        trust_remote_code=trust_remote_code,
        force=force,
    )
    first, *others = results.values()
    gaps = side_by_side(first, others[0]) if len(others) == 1 and comparable(first, others[0]) else None
    if json and not others:
        print_json(first.to_dict(intervals=True))
    elif json:
        scored: dict[str, Any] = {"models": {name: result.to_dict(intervals=True) for name, result in results.items()}}
        print_json(scored | {"side_by_side": gaps and gaps.to_dict()})
    else:
        _print(results, gaps)


def _bounds(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        raise GluError(f"--regimes takes two numbers, such as 0.25,0.55; got {text!r}.") from None
    return low, high


def _print(results: dict[str, Evaluation], gaps: SideBySide | None) -> None:
    for name, result in results.items():
        columns = (result.labels, result.support.tolist(), result.precision, result.recall, result.f1, result.regimes)
        print_table(("label", "rows", "precision", "recall", "F1", "regime"), zip(*columns, strict=True), name)
        say()
        if result.confusion is not None:
            rows = [(label, *counts) for label, counts in zip(result.labels, result.confusion.tolist(), strict=True)]
            print_table(("true \\ predicted", *result.labels), rows)
            say()
    print_table(
        ("model", "rows", "macro-F1", "micro-F1", "accuracy (whole label set)"),
        [(name, each.rows, each.macro_f1, each.micro_f1, each.subset_accuracy) for name, each in results.items()],
    )
    if gaps is not None:
        gap = gaps.macro_f1
        say()
        say(f"Macro-F1, first minus second: {gap.difference:+.3f} (95% interval {gap.low:+.3f} to {gap.high:+.3f}).")
