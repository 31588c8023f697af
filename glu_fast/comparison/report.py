"""The report of `glu-fast compare`."""

from collections.abc import Iterable, Sequence
from itertools import cycle, groupby
from typing import Any

from matplotlib.axes import Axes

from .._support.output import PathLike
from ..reports.page import COLORS, GREY, Block, Code, Figure, Heading, Table, Text, plain_log_ticks, plot, write_page
from ._results import Candidate, Comparison


def write_comparison_report(
    path: PathLike, result: Comparison, *, force: bool = False, inputs: Iterable[PathLike] = ()
) -> None:
    """Write one HTML page: the recommendation, F1 against rows, and the table behind them."""
    write_page(path, "Which subset to train on", comparison_blocks(result), force=force, inputs=inputs)


def comparison_blocks(result: Comparison) -> list[Block]:
    """The report's sections."""
    splits = len(result.all_rows.trials)
    method = (
        f"TF-IDF and logistic regression, trained on each subset and scored on {result.held_out_rows:,} held-out rows. "
        + (f"Means and standard deviations (sd) over {splits} repeats. " if splits > 1 else "")
        + f"A subset may lose {result.tolerance:g} macro-F1 and {2 * result.tolerance:g} micro-F1."
    )
    blocks: list[Block] = [Text(result.verdict), *([Code(result.command)] if result.command else [])]
    blocks += map(Text, result.notes)
    blocks += [Heading("F1 against rows"), _curves(result, "macro_f1"), _curves(result, "micro_f1")]
    blocks.append(Table(*result.table(), method))
    if result.sweep:
        blocks += [Heading("The paper's rule under other settings"), _sweep(result), Table(*result.sweep_table())]
    return blocks


def _curves(result: Comparison, measure: str) -> Figure:
    title = measure.replace("_f1", "-F1")
    whole, (paper, *others) = result.all_rows, result.candidates
    by_method: dict[str, list[Candidate]] = {}
    for some in others:
        by_method.setdefault(some.resampling.method if some.resampling else "", []).append(some)
    budgets = by_method.pop("glu", [])
    randoms = sorted((some.random for some in result.candidates if some.random), key=lambda some: some.rows)
    with plot(5, 4) as axes:
        _line(axes, [*budgets, whole], measure, label="budget rule", color=COLORS[0], marker="o")
        _line(axes, [*randoms, whole], measure, label="random", color=GREY, marker="o")
        _line(axes, [paper], measure, label="paper's rule", color=COLORS[1], marker="D", linestyle="none")
        for (method, points), color in zip(by_method.items(), cycle(COLORS[3:]), strict=False):
            _line(axes, points, measure, label=method, color=color, marker="s")
        axes.axhline(whole.mean(measure), color="#1c2530", linestyle="--", linewidth=0.8, label="all rows")
        if result.choice:
            ring: dict[str, Any] = {"facecolors": "none", "edgecolors": COLORS[2], "linewidths": 2, "zorder": 3}
            axes.scatter(result.choice.rows, result.choice.mean(measure), 220, label="recommended", **ring)
        axes.set(xscale="log", xlabel="training rows", ylabel=title)
        plain_log_ticks(axes.xaxis)
        axes.figure.legend(loc="outside upper center", ncols=3)
    return Figure(
        axes.figure, f"{title.capitalize().replace('f1', 'F1')} on held-out rows, with its standard deviation."
    )


def _line(axes: Axes, points: Sequence[Candidate], measure: str, **style: Any) -> None:
    means, spreads = [some.mean(measure) for some in points], [some.spread(measure) or 0 for some in points]
    axes.errorbar([some.rows for some in points], means, spreads, markersize=5, elinewidth=0.8, **style)


def _sweep(result: Comparison) -> Figure:
    settings = [(rule, some.mean()) for some in result.sweep if (rule := some.resampling)]
    with plot() as axes:
        for at, (ratio, line) in enumerate(groupby(settings, lambda setting: setting[0].ratio_baseline)):
            least, means = zip(*((rule.min_member, mean) for rule, mean in line), strict=True)
            axes.plot(least, means, marker="o", markersize=11 - 2 * at, label=f"ratio_baseline {ratio:g}")
        axes.axhline(result.all_rows.mean(), color="#1c2530", linestyle="--", linewidth=0.8, label="all rows")
        axes.set(xscale="log", xlabel="min_member", ylabel="macro-F1")
        plain_log_ticks(axes.xaxis)
        axes.figure.legend(loc="outside right upper")
    return Figure(axes.figure, "Macro-F1 under each setting. Lines coincide where two settings cut the same levels.")
