"""Plots of label counts, for one data set or for several with the same labels."""

from collections.abc import Mapping

import numpy as np

from ..core.imbalance import Imbalance
from .page import COLORS, GREY, Figure, plain_log_ticks, plot, shorten

_NAMED_LABELS = 40


def _colors(data: Mapping[str, Imbalance]) -> list[str]:
    return [GREY, COLORS[0]][-len(data) :]


def label_counts(data: Mapping[str, Imbalance]) -> Figure:
    """A bar for each label, in the order of the first data set; a curve by rank where the labels are many."""
    first = next(iter(data.values()))
    order = np.argsort(-first.counts, kind="stable")
    if len(order) > _NAMED_LABELS:
        return _by_rank({name: found.counts for name, found in data.items()}, _colors(data), "Label", 10.0)
    with plot(10.0, 0.9 + len(order) * (0.2 if len(data) == 1 else 0.3)) as axes:
        height = 0.8 / len(data)
        for at, ((name, found), color) in enumerate(zip(data.items(), _colors(data), strict=True)):
            places = np.arange(len(order)) + (at - (len(data) - 1) / 2) * height
            bars = axes.barh(places, found.counts[order], height, color=color, label=name)
            axes.bar_label(bars, fmt="{:,.0f}", padding=3, fontsize=8)
        axes.set_yticks(range(len(order)), [shorten(first.sets.names[at]) for at in order])
        axes.set(xlabel="Rows", ylim=(max(1, len(order)) - 0.4, -0.6))
        axes.margins(x=0.07)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.locator_params("x", integer=True)
        axes.grid(axis="y", visible=False)
        if len(data) > 1:
            axes.legend(loc="lower right")
    return Figure(axes.figure, "Rows with each label.")


def label_set_sizes(data: Mapping[str, Imbalance]) -> Figure:
    return _by_rank({name: found.sizes for name, found in data.items()}, _colors(data), "Label set", 5.0)


def _by_rank(counts: Mapping[str, np.ndarray], colors: list[str], what: str, width: float) -> Figure:
    with plot(width, 3.4) as axes:
        for (name, values), color in zip(counts.items(), colors, strict=True):
            sizes, ties = np.unique(values[values > 0], return_counts=True)  # one step a size keeps the page small
            edges = np.r_[1, 1 + np.cumsum(ties[::-1])]
            axes.stairs(sizes[::-1], edges, baseline=None, color=color, label=name, linewidth=1.8)
        largest = max(int(values.max(initial=1)) for values in counts.values())
        axes.set_xlim(1, 2 + max(map(len, counts.values())))
        axes.set(ylim=(0.8, 1.5 * largest), xscale="log", yscale="log")
        axes.set(xlabel=f"{what}s, from the commonest", ylabel="Rows")
        plain_log_ticks(axes.xaxis)
        plain_log_ticks(axes.yaxis)
        if len(counts) > 1:
            axes.legend()
    return Figure(axes.figure, f"Rows in each {what.lower()}, on logarithmic axes. A flat line is balanced.")


def level_rows(data: Mapping[str, Imbalance]) -> Figure:
    with plot(5.0, 3.4) as axes:
        width = 0.8 / len(data)
        for at, ((name, found), color) in enumerate(zip(data.items(), _colors(data), strict=True)):
            levels = found.levels
            places = np.array([level.level for level in levels]) + (at - (len(data) - 1) / 2) * width
            axes.bar(places, [level.rows for level in levels], width, color=color, label=name)
        axes.set(xlabel="Labels a row", ylabel="Rows")
        axes.locator_params(integer=True, min_n_ticks=1)
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.grid(axis="x", visible=False)
        if len(data) > 1:
            axes.legend()
    return Figure(axes.figure, "Rows at each level.")
