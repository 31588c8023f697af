"""The evaluation report: how one or more models behave, overall and label by label."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from glu_serving.errors import listing

from .._support.output import PathLike
from ..evaluation import REGIMES, Evaluation, comparable, side_by_side
from . import _evaluation_figures as figures
from .page import Block, Heading, Table, Text, write_page

_SCORES = {
    "Macro-F1": "macro_f1",
    "Micro-F1": "micro_f1",
    "Divergence (macro-F1 minus micro-F1)": "divergence",
    "Macro precision": "macro_precision",
    "Macro recall": "macro_recall",
    "Micro precision": "micro_precision",
    "Micro recall": "micro_recall",
    "Subset accuracy (every label of a row right)": "subset_accuracy",
    "Per-label accuracy": "label_accuracy",
    "Hamming loss": "hamming_loss",
}
_MOST_CLASSES = 40  # in a confusion matrix


def write_evaluation_report(
    path: PathLike, evaluations: Mapping[str, Evaluation], force: bool = False, *, inputs: Iterable[PathLike] = ()
) -> None:
    """Write one HTML page about the named evaluations."""
    write_page(path, "Evaluation", evaluation_blocks(evaluations), force=force, inputs=inputs)


def evaluation_blocks(evaluations: Mapping[str, Evaluation]) -> list[Block]:
    """The report's sections. Each later model that was scored on the first one's rows is set beside it."""
    if not evaluations:
        return []
    intervals = {name: result.intervals() for name, result in evaluations.items()}
    blocks = [*_overall(evaluations, intervals), *_regimes(evaluations), *_gaps(evaluations)]
    for name, result in evaluations.items():
        blocks += _labels(name, result, intervals[name]["f1"])
    return blocks


def _overall(evaluations: Mapping[str, Evaluation], intervals: figures.Intervals) -> Iterator[Block]:
    yield Heading("Overall")
    for name, result in evaluations.items():
        notes = [f"{name}, on {result.rows:,} rows and {len(result.labels):,} labels.", result.reading]
        if absent := int((result.support == 0).sum()):
            notes.append(f"Untested labels, which no row has and which count as F1 0 in macro-F1: {absent:,}.")
        if result.unknown_labels:
            notes.append(f"Not scored, because the model does not have them: {listing(result.unknown_labels, 30)}.")
        yield Text(" ".join(notes))
    titles = dict(_SCORES)
    if all(result.accuracy is not None for result in evaluations.values()):
        titles = {"Accuracy": "subset_accuracy", **dict(list(titles.items())[:5])}
    rows = [
        [
            title,
            *(
                cell
                for name, result in evaluations.items()
                for cell in (getattr(result, key), _span(intervals[name][key]))
            ),
        ]
        for title, key in titles.items()
    ]
    rows.append(
        ["Macro average precision", *(cell for r in evaluations.values() for cell in (r.macro_average_precision, ""))]
    )
    yield Table(["", *(cell for name in evaluations for cell in (name, "95% interval"))], rows)
    yield figures.macro_against_micro(evaluations, intervals)
    yield figures.f1_against_support(evaluations)


def _regimes(evaluations: Mapping[str, Evaluation]) -> Iterator[Block]:
    yield Heading("Which labels can be relied on")
    rows = []
    for name, result in evaluations.items():
        low, high = result.regime_bounds
        regimes, best_first = result.regimes, (-result.f1).argsort(kind="stable")
        for regime, bounds in zip(REGIMES, (f"{high:g} and up", f"{low:g} to {high:g}", f"below {low:g}"), strict=True):
            members = [result.labels[at] for at in best_first if regimes[at] == regime]
            rows.append([name, regime, bounds, len(members), listing(members, 30)])
    yield Table(["Model", "Regime", "F1", "Labels", "Best first"], rows)
    yield figures.regime_means(evaluations)
    yield figures.f1_histogram(evaluations)


def _gaps(evaluations: Mapping[str, Evaluation]) -> Iterator[Block]:
    (first, a), *others = evaluations.items()
    for second, b in others:
        if not comparable(a, b):
            yield Text(
                f"{first} and {second} were scored on different rows or labels, so they are not set side by side."
            )
            continue
        gaps = side_by_side(a, b)
        yield Heading(f"{first} against {second}")
        rows = []
        for title, gap in (("Macro-F1", gaps.macro_f1), ("Micro-F1", gaps.micro_f1)):
            ahead = first if gap.low > 0 else second if gap.high < 0 else "neither clearly"
            rows.append([title, gap.difference, _span((gap.low, gap.high)), gap.p_value, ahead])
        caption = "A paired bootstrap over the rows. It covers the luck of these rows, not that of a training seed."
        yield Table(["", "Difference", "95% interval", "p", "Ahead"], rows, caption)
        yield figures.label_gaps(gaps, first, second)


def _labels(name: str, result: Evaluation, f1_intervals: Iterable[Iterable[float]]) -> Iterator[Block]:
    yield Heading(f"{name}, label by label")
    yield figures.precision_and_recall(result)
    columns = {"Rows": "support", "Precision": "precision", "Recall": "recall", "F1": "f1", "95% interval": "span"}
    columns |= {"AP": "average_precision", "TP": "tp", "FP": "fp", "FN": "fn", "TN": "tn"}
    columns |= {"Threshold": "threshold"} if result.confusion is None else {}
    columns |= {"Regime": "regime"}
    rows = [
        [label, *map((facts | {"span": _span(span)}).get, columns.values())]
        for (label, facts), span in zip(result.to_dict()["per_label"].items(), f1_intervals, strict=True)
    ]
    caption = "AP is average precision. TP, FP, FN and TN count true and false positives and negatives."
    yield Table(["Label", *columns], sorted(rows, key=lambda row: -row[1]), caption)
    if result.confusion is not None and len(result.labels) <= _MOST_CLASSES:
        rows = [[label, *counts] for label, counts in zip(result.labels, result.confusion.tolist(), strict=True)]
        yield Table(["True class", *result.labels], rows, "The confusion matrix; columns are the predicted classes.")


def _span(bounds: Iterable[float]) -> str:
    return "\N{NO-BREAK SPACE}to\N{NO-BREAK SPACE}".join(f"{bound:.3f}" for bound in bounds)
