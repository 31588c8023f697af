"""`compare` on a data set, with its report and the command that it recommends."""

import shlex
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from glu_serving.errors import GluError

from .._support.output import PathLike, check_report
from .._support.terminal import path_arguments
from ..copies import HeldOut
from ..core.near_copies import NEAR_COPIES, check_near_copies
from ..samplers.methods import Resampling
from ..splitting import dataset_groups, split_groups
from ..tables import Dataset, ReadOptions, read_dataset
from ._compare import check_rows_left, compare
from ._results import Comparison


def compare_dataset(
    data: Any,
    options: ReadOptions | None = None,
    *,
    valid: Any = None,
    group: str | None = None,
    near_copies: float = NEAR_COPIES,
    report: PathLike | None = None,
    force: bool = False,
    **settings: Any,
) -> Comparison:
    """`compare`, with its `settings`, on whatever `read_dataset` takes. `report` names an HTML page to write.

    Copies of a text, a row and its synthetic copies, and rows that share a value of the column `group` stay on one side
    of each split. With `valid`, training rows that copy a validation row are left out. Synthetic rows are trained on
    but never scored.
    """
    if valid is not None and group is not None:
        raise GluError("--group steers the split, and with --valid there is none; give one or the other.")
    check_near_copies(near_copies)
    dataset = read_dataset(data, options)
    held_out = None if valid is None else read_dataset(valid, dataset.options)
    inputs = [*dataset.inputs, *(() if held_out is None else held_out.inputs)]
    check_report(report, inputs=inputs, force=force)
    if held_out is None:
        split = partial(_split, dataset, dataset_groups(dataset, group=group, near_copies=near_copies))
        result = compare(
            dataset.whole_texts, dataset.labels, single_label=dataset.single_label, split=split, **settings
        )
    else:
        result = _compare_on(held_out.take(~held_out.synthetic), dataset, near_copies, settings)
    if result.recommended and (paths := path_arguments(data)):
        output = f"subset{dataset.layout.extension}"
        result = replace(result, command=_command(paths, options or ReadOptions(), result.recommended, output))
    if report is not None:
        from .report import write_comparison_report

        write_comparison_report(report, result, force=force, inputs=inputs)
    return result


def _compare_on(valid: Dataset, dataset: Dataset, near_copies: float, settings: dict[str, Any]) -> Comparison:
    """Copies are taken out here, where pairs and synthetic rows are known, so `compare` need not look for any."""
    copies = HeldOut([valid], near_copies=near_copies).to_remove(dataset)
    check_rows_left(copies)
    train = dataset.take(~copies) if copies.any() else dataset
    result = compare(
        train.whole_texts,
        train.labels,
        valid=(valid.whole_texts, valid.labels),
        single_label=dataset.single_label and valid.single_label,
        near_copies=0,
        **settings,
    )
    return replace(result, removed_copies=int(copies.sum()))


def _split(dataset: Dataset, leaders: np.ndarray, sizes: Any, random_state: int) -> tuple[np.ndarray, ...]:
    train, held_out = split_groups(dataset.labels, leaders, sizes, random_state=random_state)
    return train, held_out[~dataset.synthetic[held_out]]


def _command(paths: list[str], options: ReadOptions, rule: Resampling, output: str) -> str:
    seed = ["--seed", str(rule.seed)] if rule.seed else []
    return shlex.join(["glu-fast", "resample", *paths, *options.flags(), *rule.flags(), *seed, "-o", output])
