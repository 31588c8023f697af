"""The figures of the evaluation report, after Putri, Ermatita and Abdiansah (2026)."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..core.arrays import evenly_spaced
from ..evaluation import ENOUGH_ROWS, REGIMES, Evaluation, SideBySide
from .page import COLORS, GREY, Figure, plain_log_ticks, plot, plot_grid, shorten

Evaluations = Mapping[str, Evaluation]
Intervals = Mapping[str, Mapping[str, np.ndarray]]

_HALF = 5.0, 3.6
_MOST_LABELS = 40  # named along one axis
_MOST_CURVES = 15
_CURVE_POINTS = 200


def macro_against_micro(evaluations: Evaluations, intervals: Intervals) -> Figure:
    """Each model's two F1 scores."""
    keys = "macro_f1", "micro_f1"
    with plot(*_HALF) as axes:
        heights = {name: [getattr(result, key) for key in keys] for name, result in evaluations.items()}
        for name, places in zip(evaluations, _bars(axes, heights, ["macro-F1", "micro-F1"]), strict=True):
            spans = np.array([intervals[name][key] for key in keys])
            axes.vlines(places, *spans.T, color="#1c2530")
            _number(axes, places, np.maximum(spans[:, 1], heights[name]), heights[name], len(evaluations))
        axes.set_ylim(0, 1.08)
    return Figure(
        axes.figure, "Macro-F1 weighs every label alike; micro-F1 follows the frequent ones. Lines are 95% intervals."
    )


def f1_against_support(evaluations: Evaluations) -> Figure:
    """A point for each label that has rows."""
    with plot(*_HALF) as axes:
        points = [
            axes.scatter(
                r.support[r.support > 0], r.f1[r.support > 0], 26 if len(r.f1) < 100 else 9, alpha=0.75, linewidths=0
            )
            for r in evaluations.values()
        ]
        for bound in next(iter(evaluations.values())).regime_bounds:
            axes.axhline(bound, color=GREY, linestyle="--", linewidth=0.8)
        supports = np.concatenate([result.support for result in evaluations.values()])
        most = max(supports.max(), 1)
        axes.set_xlim(supports[supports > 0].min(initial=most) / 1.6, most * 1.6)
        axes.axvspan(0.1, ENOUGH_ROWS - 0.5, color=GREY, alpha=0.12, linewidth=0)
        axes.set(xscale="log", ylim=(-0.03, 1.03), xlabel="rows with the label", ylabel="F1")
        plain_log_ticks(axes.xaxis)
        _legend(axes, points, evaluations)
    return Figure(
        axes.figure,
        f"Each label's F1 against its rows. Dashed lines part the regimes. Grey is under {ENOUGH_ROWS} rows.",
    )


def regime_means(evaluations: Evaluations) -> Figure:
    """The mean F1 within each regime."""
    heights = {}
    for name, result in evaluations.items():
        members = [result.f1[np.array(result.regimes) == regime] for regime in REGIMES]
        heights[name] = [some.mean() if len(some) else np.nan for some in members]
    with plot(*_HALF) as axes:
        for means, places in zip(heights.values(), _bars(axes, heights, REGIMES), strict=True):
            _number(axes, places, means, means, len(evaluations))
        axes.set(ylim=(0, 1.08), ylabel="mean F1")
    return Figure(axes.figure, "The mean F1 of each regime's labels.")


def f1_histogram(evaluations: Evaluations) -> Figure:
    """How many labels fall in each tenth of F1."""
    with plot(*_HALF) as axes:
        _, _, bars = axes.hist(
            [r.f1[r.support > 0] for r in evaluations.values()], [n / 10 for n in range(11)], rwidth=0.85
        )
        axes.set(xlabel="F1", ylabel="labels")
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        _legend(axes, bars, evaluations)
    return Figure(axes.figure, "The spread of per-label F1.")


def label_gaps(gaps: SideBySide, first: str, second: str) -> Figure:
    """The labels on which two models differ most."""
    widest = sorted(gaps.per_label.items(), key=lambda item: -abs(item[1].difference))[:_MOST_LABELS]
    labels, shown = zip(*sorted(widest, key=lambda item: -item[1].difference), strict=True)
    differences, lows, highs = np.array([(gap.difference, gap.low, gap.high) for gap in shown]).T
    with plot(10, 1.1 + 0.2 * len(labels)) as axes:
        places = _name_rows(axes, labels)
        axes.barh(places, differences, color=[COLORS[0] if gap > 0 else COLORS[1] for gap in differences])
        axes.hlines(places, lows, highs, color="#1c2530", linewidth=0.9)
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.set_xlabel(f"F1 of {shorten(first)} minus F1 of {shorten(second)}")
    which = "Each label's gap" if len(labels) == len(gaps.per_label) else f"The {len(labels)} widest gaps"
    return Figure(axes.figure, f"{which}, with 95% intervals. An interval that crosses 0 may be chance.")


def precision_and_recall(result: Evaluation) -> Figure:
    """Both scores of the most frequent labels."""
    support = result.support
    shown = _commonest(result, _MOST_LABELS)
    with plot(10, 1.1 + 0.2 * len(shown)) as axes:
        places = _name_rows(axes, [f"{shorten(result.labels[at], 20)} ({support[at]:,})" for at in shown])
        axes.hlines(places, result.precision[shown], result.recall[shown], color=GREY, linewidth=1.2)
        axes.plot(result.precision[shown], places, "o", color=COLORS[2], label="precision")
        axes.plot(result.recall[shown], places, "D", color=COLORS[3], markersize=4.5, label="recall")
        axes.set_xlim(-0.02, 1.02)
        axes.figure.legend(loc="outside upper center", ncols=2)
    which = "each label" if len(shown) == len(result.labels) else f"the {len(shown)} most frequent labels"
    return Figure(axes.figure, f"Precision and recall of {which}, with their rows in brackets.")


def reliability(evaluations: Evaluations) -> Figure:
    """How often a label applies, against the score that it was given."""
    known = {name: result.reliability for name, result in evaluations.items() if result.reliability is not None}
    with plot(*_HALF) as axes:
        axes.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=0.8)
        lines = []
        for bins in known.values():
            filled = bins.counts > 0
            lines += axes.plot(bins.mean_scores[filled], bins.shares_true[filled], "o-", markersize=4.5)
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel="score", ylabel="share of times that the label applies")
        _legend(axes, lines, known)
    caption = "True probabilities lie on the dashed line. Below it, the model is surer than it should be."
    return Figure(axes.figure, caption)


def score_counts(evaluations: Evaluations) -> Figure:
    """How many scores lie behind each point of `reliability`."""
    known = {name: result.reliability for name, result in evaluations.items() if result.reliability is not None}
    with plot(*_HALF) as axes:
        lines = [axes.stairs(bins.counts, np.linspace(0, 1, len(bins.counts) + 1), lw=1.6) for bins in known.values()]
        most = max(bins.counts.max() for bins in known.values())
        axes.set(yscale="log", ylim=(1, 2 * most), xlim=(-0.02, 1.02), xlabel="score", ylabel="scores")
        plain_log_ticks(axes.yaxis)
        _legend(axes, lines, known)
    return Figure(axes.figure, "How many scores each point rests on. A point with few of them is mostly chance.")


def precision_recall_curves(result: Evaluation) -> Figure:
    """A small plot for each of the most frequent labels."""
    support, shown = result.support, _commonest(result, _MOST_CURVES)
    with plot_grid(len(shown), 5, height=1.9) as grid:
        for axes, at in zip(grid, shown, strict=True):
            precision, recall = result.curves[at].precision, result.curves[at].recall
            points = evenly_spaced(len(recall), _CURVE_POINTS)
            axes.step(np.r_[recall[points], 0], np.r_[precision[points], precision[-1]], where="post", linewidth=1.3)
            axes.plot(result.recall[at], result.precision[at], "o", color=COLORS[5], markersize=5)
            axes.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
            axes.set_title(f"{shorten(result.labels[at], 18)} ({support[at]:,})", size=9)
        for axes in grid[::5]:
            axes.set_ylabel("precision")
        for axes in grid[-5:]:
            axes.set_xlabel("recall")
    which = "each label" if len(shown) == len(result.labels) else f"the {len(shown)} most frequent labels"
    caption = f"The precision and recall that other thresholds would give, for {which}. The dot is the model as it is."
    return Figure(grid[0].figure, caption)


def _commonest(result: Evaluation, most: int) -> np.ndarray:
    """The columns of the most frequent labels, among those that some row has."""
    support = result.support
    return np.argsort(-support, kind="stable")[: min(most, np.count_nonzero(support))]


def _bars(axes: Axes, heights: Mapping[str, Sequence[float]], groups: Sequence[str]) -> list[np.ndarray]:
    """Draw a bar for each model in each group, and return each model's places."""
    width = min(0.8 / len(heights), 0.45)
    places = [np.arange(len(groups)) + (at - (len(heights) - 1) / 2) * width for at in range(len(heights))]
    bars = [axes.bar(where, values, width * 0.92) for where, values in zip(places, heights.values(), strict=True)]
    axes.set_xticks(range(len(groups)), groups)
    axes.set_xlim(-0.5, len(groups) - 0.5)
    axes.grid(False, axis="x")
    _legend(axes, bars, heights)
    return places


def _number(axes: Axes, places: np.ndarray, tops: Iterable[float], values: Iterable[float], n_models: int) -> None:
    for place, top, value in zip(places, tops, values, strict=True):
        if np.isfinite(value):
            axes.text(
                place, top + 0.015, f"{value:.3f}", ha="center", va="bottom", size=8, rotation=90 * (n_models > 3)
            )


def _legend(axes: Axes, handles: Any, models: Mapping[str, Any]) -> None:
    if len(models) > 1:
        axes.figure.legend(handles, list(map(shorten, models)), loc="outside upper center", ncols=2)


def _name_rows(axes: Axes, names: Sequence[str]) -> np.ndarray:
    axes.set_yticks(range(len(names)), list(map(shorten, names)))
    axes.set_ylim(len(names) - 0.4, -0.6)
    return np.arange(len(names))
