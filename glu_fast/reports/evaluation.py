"""The evaluation report: what was found and what to do, then how the models behave overall and label by label."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from glu_serving.errors import listing

from .._support.output import PathLike
from ..evaluation import (
    ENOUGH_ROWS,
    REGIMES,
    UNPROVEN,
    UNTESTED,
    AspectScores,
    Evaluation,
    comparable,
    findings,
    seen_rows_warning,
    side_by_side,
)
from . import _evaluation_figures as figures
from .page import Block, Bullets, Code, Heading, Table, Text, write_page

Texts = Mapping[str, Any]  # by a model's name, the text of each row that it was scored on

_F1_SCORES = {
    "Macro-F1 (the mean of the labels' F1)": "macro_f1",
    "Micro-F1 (all labels counted together)": "micro_f1",
    "Divergence (macro-F1 minus micro-F1)": "divergence",
    "Macro precision": "macro_precision",
    "Macro recall": "macro_recall",
}
_MULTILABEL_SCORES = {
    "Micro precision": "micro_precision",
    "Micro recall": "micro_recall",
    "Subset accuracy (every label of a row right)": "subset_accuracy",
    "Per-label accuracy": "label_accuracy",
    "Hamming loss": "hamming_loss",
}
_CALIBRATION_SCORES = {
    "Calibration error, all scores": "calibration_error",
    "Calibration error, scores above 0.1": "calibration_error_above_tenth",
    "Brier score": "brier_score",
}
_MOST_CLASSES = 40  # in a confusion matrix
_MOST_LABELS = 2000  # in the table of labels
_MOST_MISTAKES = 50
_MOST_CHARACTERS = 400  # of a quoted text


def write_evaluation_report(
    path: PathLike,
    evaluations: Mapping[str, Evaluation],
    force: bool = False,
    *,
    inputs: Iterable[PathLike] = (),
    texts: Texts | None = None,
) -> None:
    """Write one HTML page about the named evaluations. It quotes the worst mistakes only if `texts` are given."""
    write_page(path, "Evaluation", evaluation_blocks(evaluations, texts), force=force, inputs=inputs)


def evaluation_blocks(evaluations: Mapping[str, Evaluation], texts: Texts | None = None) -> list[Block]:
    """The report's sections. Each later model that was scored on the first one's rows is set beside it."""
    if not evaluations:
        return []
    intervals = {name: result.intervals() for name, result in evaluations.items()}
    blocks = [*_findings(evaluations), *_gaps(evaluations), *_overall(evaluations, intervals)]
    blocks += [*_regimes(evaluations), *_calibration(evaluations)]
    for name, result in evaluations.items():
        whose = f": {name}" if len(evaluations) > 1 else ""
        if result.aspects is not None:
            blocks += [Heading(f"Aspects and their values{whose}"), *_aspects(result.aspects)]
        if mistakes := [*_confusions(result), *_worst_rows(result, (texts or {}).get(name))]:
            blocks += [Heading(f"Mistakes{whose}"), *mistakes]
        blocks += [Heading(f"Label by label{whose}"), *_labels(result, intervals[name]["f1"])]
    return blocks


def _findings(evaluations: Mapping[str, Evaluation]) -> Iterator[Block]:
    for name, result in evaluations.items():
        yield Heading(f"Findings: {name}")
        yield Bullets([*filter(None, [seen_rows_warning(result)]), *findings(result)])
    if any(result.outcomes.wrong.any() for result in evaluations.values()):
        yield Text("Next, read the most confident mistakes. Some may be wrong labels in the data.")
        yield Code("glu-fast evaluate MODEL DATA --errors mistakes.xlsx")


def _overall(evaluations: Mapping[str, Evaluation], intervals: figures.Intervals) -> Iterator[Block]:
    yield Heading("Overall")
    for name, result in evaluations.items():
        yield Text(" ".join(_notes(name, result)))
    single_label = all(result.single_label for result in evaluations.values())
    titles = {"Accuracy": "subset_accuracy"} | _F1_SCORES if single_label else _F1_SCORES | _MULTILABEL_SCORES
    rows = []
    for title, key in (titles | {"Macro average precision": "macro_average_precision"}).items():
        row: list[Any] = [title]
        for name, result in evaluations.items():
            row += [getattr(result, key), _span(intervals[name].get(key, ()))]
        rows.append(row)
    caption = (
        "Precision is the share of given labels that are right, and recall the share of true labels that are found. "
        "F1 is high only when both are. The interval shows how far a score could move on other rows of this kind."
    )
    yield Table(["", *(cell for name in evaluations for cell in (name, "95% interval"))], rows, caption)
    yield figures.macro_against_micro(evaluations, intervals)
    yield figures.f1_against_support(evaluations)


def _notes(name: str, result: Evaluation) -> Iterator[str]:
    yield f"{name}, on {result.rows:,} rows and {len(result.labels):,} labels. {result.reading}"
    is_annotated = result.outcomes.annotated_rows > 0
    if untested := int((is_annotated & (result.support == 0)).sum()):
        yield f"Untested labels, which no row has and which count as F1 0 in macro-F1: {untested:,}."
    if unannotated := [result.labels[at] for at in np.flatnonzero(~is_annotated)]:
        yield f"Not scored, because no row is annotated for them: {listing(unannotated, 30)}."
    if result.unknown_labels:
        yield f"Not scored, because the model does not have them: {listing(result.unknown_labels, 30)}."


def _regimes(evaluations: Mapping[str, Evaluation]) -> Iterator[Block]:
    yield Heading("Which labels can be relied on")
    rows = []
    for name, result in evaluations.items():
        low, high = result.regime_bounds
        rules = {
            REGIMES[0]: f"F1 of {high:g} and up",
            UNPROVEN: f"the same, on fewer than {ENOUGH_ROWS} rows",
            REGIMES[1]: f"F1 of {low:g} to {high:g}",
            REGIMES[2]: f"F1 below {low:g}",
            UNTESTED: "in no row",
        }
        for regime, members in result.labels_by_regime().items():
            if members or regime in REGIMES:
                rows.append([name, regime, rules[regime], len(members), listing(members, 30)])
    first = 0 if len(evaluations) > 1 else 1
    yield Table(["Model", "Regime", "Rule", "Labels", "Best first"][first:], [row[first:] for row in rows])
    yield figures.regime_means(evaluations)
    yield figures.f1_histogram(evaluations)


def _calibration(evaluations: Mapping[str, Evaluation]) -> Iterator[Block]:
    known = {name: result for name, result in evaluations.items() if result.reliability is not None}
    if not known:
        return
    yield Heading("Whether scores are probabilities")
    rows = [[title, *(getattr(result, key) for result in known.values())] for title, key in _CALIBRATION_SCORES.items()]
    caption = (
        "The calibration error is the mean distance between a score and how often such scores are right. "
        "The Brier score is the mean squared distance between a score and the truth. Lower is better for both."
    )
    yield Table(["", *known], rows, caption)
    yield figures.reliability(known)
    yield figures.score_counts(known)


def _gaps(evaluations: Mapping[str, Evaluation]) -> Iterator[Block]:
    (first, a), *others = evaluations.items()
    for second, b in others:
        if not comparable(a, b):
            yield Text(
                f"{first} and {second} share no label, or were scored on other rows, so they are not set side by side."
            )
            continue
        gaps = side_by_side(a, b)
        yield Heading(f"{first} against {second}")
        if scope := gaps.scope(first, second):
            yield Text(scope)
        rows = []
        for title, gap in (("Macro-F1", gaps.macro_f1), ("Micro-F1", gaps.micro_f1)):
            ahead = first if gap.low > 0 else second if gap.high < 0 else "neither clearly"
            rows.append([title, gap.difference, _span((gap.low, gap.high)), gap.p_value, ahead])
        caption = "The interval covers the luck of these test rows, but not that of training."
        yield Table(["", "Difference", "95% interval", "p", "Ahead"], rows, caption)
        yield figures.label_gaps(gaps, first, second)


def _aspects(aspects: AspectScores) -> Iterator[Block]:
    caption = (
        "Precision, recall and F1 ask only whether the aspect is mentioned. "
        "The last column is the share of the mentions found that got the right value."
    )
    yield Table(["Aspect", "Mentions", "Precision", "Recall", "F1", "Right value"], aspects.rows(), caption)
    rows = [*aspects.per_value.items(), ("Mean (IndoNLU's measure)", aspects.macro_f1)]
    yield Table(["Value", "F1"], rows, "Each value's F1 over all aspects together.")


def _confusions(result: Evaluation) -> Iterator[Block]:
    if len(result.labels) <= _MOST_CLASSES and (matrix := result.confusion) is not None:
        counts = [[label, *row] for label, row in zip(result.labels, matrix.tolist(), strict=True)]
        yield Table(["True class", *result.labels], counts, "The confusion matrix; columns are the predicted classes.")
    if confusions := result.confusions(12):
        support = dict(zip(result.labels, result.support.tolist(), strict=True))
        rows = [[true, predicted, count, count / support[true]] for true, predicted, count in confusions]
        caption = (
            "The labels that are most often confused: one was missed, and the other wrongly given in the same row."
        )
        yield Table(["Missed", "Given instead", "Rows", "Share of the missed label's rows"], rows, caption)


def _worst_rows(result: Evaluation, texts: Any) -> Iterator[Block]:
    worst = result.wrong_rows()[:_MOST_MISTAKES]
    if texts is None or not len(worst):
        return
    quoted = [str(texts[row]) for row in worst.tolist()]
    quoted = [text if len(text) <= _MOST_CHARACTERS else text[:_MOST_CHARACTERS] + "…" for text in quoted]
    names = [[", ".join(labels.names_of(row)) for row in worst] for labels in (result.truth, result.outcomes.predicted)]
    rows = list(zip(quoted, *names, result.mistake_confidence[worst].tolist(), strict=True))
    yield Table(["Text", "True labels", "Given", "Confidence"], rows, "The most confident mistakes.")


def _labels(result: Evaluation, f1_intervals: np.ndarray) -> Iterator[Block]:
    if result.support.any():
        yield figures.precision_and_recall(result)
        yield figures.precision_recall_curves(result)
    columns = {"Label": "label", "Rows": "support", "Precision": "precision", "Recall": "recall", "F1": "f1"}
    columns |= {"95% interval": "span", "AP": "average_precision", "TP": "tp", "FP": "fp", "FN": "fn", "TN": "tn"}
    columns |= {} if result.single_label else {"Threshold": "threshold"}
    columns |= {"Regime": "regime"}
    records, rows = result.records(), []
    for at in np.argsort(-result.support, kind="stable")[:_MOST_LABELS]:
        # A few rows that are all right, or all wrong, would give an interval of no width.
        span = _span(f1_intervals[at]) if records[at]["support"] >= ENOUGH_ROWS else "too few rows"
        rows.append([(records[at] | {"span": span})[key] for key in columns.values()])
    caption = "AP is average precision. TP, FP, FN and TN count true and false positives and negatives."
    if len(rows) < len(records):
        caption += f" These are the {len(rows):,} most frequent of {len(records):,} labels."
    yield Table(list(columns), rows, caption)


def _span(bounds: Iterable[float]) -> str:
    return "\N{NO-BREAK SPACE}to\N{NO-BREAK SPACE}".join(f"{bound:.3f}" for bound in bounds)
