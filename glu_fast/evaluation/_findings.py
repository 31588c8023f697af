"""What an evaluation shows, in plain words, and what to do about it. The terminal and the page say the same."""

from collections.abc import Iterator

import numpy as np

from glu_serving.errors import listing

from ._result import ENOUGH_ROWS, REGIMES, UNPROVEN, Evaluation
from ._thresholds import QUIET

_NAMED = 8  # labels in one sentence
_NOTABLE_SEEN = 0.02  # the share of rows that a model has met; below it, they are short stock phrases
_NOTABLE_SWAPS = 5  # rows, and a tenth of the missed label's
_ENOUGH_SCORES = 100  # above 0.1, to say anything of calibration
_CALIBRATED = 0.07  # the error above 0.1 up to which scores pass as probabilities


def findings(result: Evaluation) -> list[str]:
    """A few sentences on how good the model is, which labels to rely on, and what would make it better."""
    found = [_overall(result), _aspects(result), *_labels(result), _confusion(result), _probabilities(result)]
    return [finding for finding in found if finding]


def seen_rows_warning(result: Evaluation) -> str | None:
    """Why the scores are too good, if a notable share of the rows trained or tuned the model."""
    seen = result.seen_rows or {}
    if sum(seen.values()) < _NOTABLE_SEEN * result.rows:
        return None
    parts = [f"{rows:,} are among its {part} rows" for part, rows in seen.items() if rows]
    return (
        f"The model has met these texts before: of {result.rows:,} rows, {' and '.join(parts)}. "
        "Its scores here are higher than on new texts. Evaluate on a test part that training never saw."
    )


def _overall(result: Evaluation) -> str:
    if result.single_label:
        return (
            f"The model gives the right class to {result.subset_accuracy:.1%} of the rows. "
            f"Always giving the commonest class would be right for {result.support.max() / result.rows:.1%}."
        )
    return (
        f"The model finds {result.micro_recall:.0%} of the true labels, and {result.micro_precision:.0%} of the labels "
        f"that it gives are right. It gets every label right in {result.subset_accuracy:.0%} of the rows."
    )


def _aspects(result: Evaluation) -> str | None:
    if result.aspects is None or result.aspects.overall.polarity_accuracy is None:
        return None
    overall = result.aspects.overall
    return (
        f"It notices {overall.recall:.0%} of the mentions of an aspect, "
        f"and gives {overall.polarity_accuracy:.0%} of those the right value."
    )


def _labels(result: Evaluation) -> Iterator[str]:
    members, (low, high) = result.labels_by_regime(), result.regime_bounds
    reliable, unproven = members[REGIMES[0]], members[UNPROVEN]
    rule = f"an F1 of {high:g} or more on at least {ENOUGH_ROWS} rows"
    if reliable:
        yield f"Labels to rely on, with {rule} ({len(reliable):,} of {len(result.labels):,}): {_some(reliable)}."
    else:
        yield f"No label can be relied on yet: none has {rule}."
    if unproven:
        yield f"Good so far, but on too few rows to tell: {_some(unproven)}. Add test rows before you rely on them."

    quiet = np.zeros(len(result.labels), bool) if result.thresholds is None else result.thresholds >= QUIET
    failing = (np.array(result.regimes) == REGIMES[2]) & ~quiet
    if failing.any():
        yield (
            f"Not working, with an F1 below {low:g}: {_commonest(result, failing)}. "
            "Add training rows for them, or merge them into related labels."
        )
    if quiet.any():
        yield (
            f"Never given, because their threshold is 1: {_commonest(result, quiet)}. Training silences a label that "
            "no validation row has, and so does a least precision that the label cannot reach."
        )


def _confusion(result: Evaluation) -> str | None:
    support = dict(zip(result.labels, result.support.tolist(), strict=True))
    for true, predicted, rows in result.confusions():
        if rows >= max(_NOTABLE_SWAPS, support[true] / 10):
            return (
                f"The model takes {listing([true])} for {listing([predicted])} in {rows:,} of its {support[true]:,} "
                "rows. Read some of them: the two may overlap, or be labelled inconsistently."
            )
    return None


def _probabilities(result: Evaluation) -> str | None:
    reliability = result.reliability
    if reliability is None or reliability.counts[1:].sum() < _ENOUGH_SCORES:
        return None
    error = reliability.error(first_bin=1)
    if error <= _CALIBRATED:
        return f"Scores can be read as probabilities: those above 0.1 are off by {error:.2f} on average."
    worst = 1 + (reliability.counts * np.abs(reliability.mean_scores - reliability.shares_true))[1:].argmax()
    return (
        f"Do not read scores as probabilities on this data: a score near {reliability.mean_scores[worst]:.2f} is "
        f"right {reliability.shares_true[worst]:.0%} of the time. Train again with validation rows like these."
    )


def _commonest(result: Evaluation, chosen: np.ndarray) -> str:
    order = np.argsort(-result.support, kind="stable")
    return _some([result.labels[at] for at in order[chosen[order]]])


def _some(labels: list[str]) -> str:
    return listing(labels, _NAMED)
