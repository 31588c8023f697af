"""glu-fast evaluate"""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from glu_serving.command import Threshold
from glu_serving.errors import GluError, listing

from ..tables import ReadOptions
from ._console import Force, Json, Report, TrustRemoteCode, print_json, print_table, say
from ._table_options import table_options

if TYPE_CHECKING:
    from ..evaluation import AspectScores, Evaluation, SideBySide

_MOST_LABELS = 100  # lines of the table of labels
_MOST_CLASSES = 20  # columns of the confusion matrix


@table_options
def evaluate(
    models: Annotated[list[Path], typer.Argument(metavar="RUN|BUNDLE...", help="One or more trained models.")],
    data: Annotated[str, typer.Argument(metavar="DATA", help="The test rows: a file, glob or folder.")],
    options: ReadOptions,
    threshold: Threshold = None,
    report: Report = None,
    report_texts: Annotated[
        bool, typer.Option("--report-texts", help="Quote the texts of the worst mistakes in the page.")
    ] = False,
    errors: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the wrong rows, with the most confident mistake first.")
    ] = None,
    regimes: Annotated[
        str, typer.Option(metavar="LOW,HIGH", help="The F1 at which a label is unstable, and high-confidence.")
    ] = "0.25,0.55",
    device: Annotated[str, typer.Option(metavar="NAME", help="auto, cpu or cuda.")] = "auto",
    trust_remote_code: TrustRemoteCode = False,
    force: Force = False,
    json: Json = False,
) -> None:
    """Score runs or bundles on test data, with their stored thresholds. Two models are also set side by side."""
    import glu_training
    from glu_serving.thresholds import parse_thresholds

    from ..evaluation import comparable, side_by_side

    results = glu_training.evaluate(
        models,
        data,
        options=options,
        thresholds=partial(parse_thresholds, threshold) if threshold else None,
        report=report,
        report_texts=report_texts,
        errors=errors,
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
        for path in filter(None, (errors, report)):
            say(f"Wrote {path}.")


def _bounds(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        raise GluError(f"--regimes takes two numbers, such as 0.25,0.55; got {text!r}.") from None
    return low, high


def _print(results: dict[str, Evaluation], gaps: SideBySide | None) -> None:
    """The long tables come first, so that the findings and the main scores are what stays on the screen."""
    from ..evaluation import findings

    for name, result in results.items():
        _print_labels(name, result)
        if result.aspects is not None:
            _print_aspects(result.aspects)
        for finding in findings(result):
            say(f"- {finding}")
        say()
    print_table(
        ("model", "rows", "macro-F1", "micro-F1", "accuracy (whole label set)", "calibration error"),
        [
            (name, result.rows, result.macro_f1, result.micro_f1, result.subset_accuracy, result.calibration_error)
            for name, result in results.items()
        ],
    )
    if gaps is not None:
        gap = gaps.macro_f1
        say()
        if scope := gaps.scope(*results):
            say(scope)
        say(f"Macro-F1, first minus second: {gap.difference:+.3f} (95% interval {gap.low:+.3f} to {gap.high:+.3f}).")
    elif len(results) == 2:
        say("The models share no label, or read the rows' labels differently, so they are not compared.")


def _print_labels(name: str, result: Evaluation) -> None:
    records = result.records()
    if len(records) > _MOST_LABELS:
        name += f": the {_MOST_LABELS} commonest of {len(records):,} labels; --json has them all"
        records = sorted(records, key=lambda record: -record["support"])[:_MOST_LABELS]
    keys = {"label": "label", "rows": "support", "precision": "precision", "recall": "recall", "F1": "f1"}
    keys |= {"regime": "regime"}
    print_table(list(keys), [[record[key] for key in keys.values()] for record in records], name)
    say()
    if len(result.labels) <= _MOST_CLASSES and (confusion := result.confusion) is not None:
        rows = [(label, *counts) for label, counts in zip(result.labels, confusion.tolist(), strict=True)]
        print_table(("true \\ predicted", *result.labels), rows)
        say()


def _print_aspects(aspects: AspectScores) -> None:
    print_table(("aspect", "mentions", "precision", "recall", "F1", "right value"), aspects.rows())
    say(f"Macro-F1 over {listing(aspects.per_value)}, all aspects together: {aspects.macro_f1:.3f}.")
    say()
