"""`compare` on a data set, with its report and the command that it recommends."""

from __future__ import annotations

import os
import shlex
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np

from glu_serving.errors import GluError

from .._support.output import PathLike, check_output
from ..core.near_copies import NEAR_COPIES
from ..samplers.methods import Resampling
from ..splitting import split_dataset
from ..tables import Dataset, ReadOptions, read_dataset
from ._compare import compare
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
    """`compare`, with its `settings`, on files or a `Dataset`. `report` names an HTML page to write.

    Identical texts, a row and its synthetic copies, and rows that share a value of the column `group` stay on one side
    of each split. Synthetic rows are trained on but never scored.
    """
    if valid is not None and group is not None:
        raise GluError("--group steers the split, and with --valid there is none; give one or the other.")
    dataset = data if isinstance(data, Dataset) else read_dataset(data, options)
    held_out = valid if valid is None or isinstance(valid, Dataset) else read_dataset(valid, dataset.options)
    inputs = [*dataset.files, *(() if held_out is None else held_out.files)]
    inputs += filter(None, [dataset.options.label_names])
    if report is not None:
        check_output(report, inputs=inputs, force=force)
    if held_out is not None:
        held_out = held_out.take(~held_out.synthetic)
        settings["valid"] = held_out.whole_texts, held_out.labels
    single_label = dataset.single_label and (held_out is None or held_out.single_label)
    split = partial(_split, dataset, group)
    result = compare(dataset.whole_texts, dataset.labels, single_label=single_label, split=split, **settings)
    paths = data if isinstance(data, list | tuple) else [data]
    if result.recommended and all(isinstance(path, str | os.PathLike) for path in paths):
        output = f"subset{dataset.layout.extension}"
        result = replace(result, command=_command(paths, options or ReadOptions(), result.recommended, output))
    if report is not None:
        from .report import write_comparison_report

        write_comparison_report(report, result, force=force, inputs=inputs)
    return result


def _split(dataset: Dataset, group: str | None, sizes: Any, random_state: int) -> tuple[np.ndarray, ...]:
    train, held_out = split_dataset(dataset, sizes, group=group, random_state=random_state)
    return train, held_out[~dataset.synthetic[held_out]]


def _command(paths: Any, options: ReadOptions, rule: Resampling, output: str) -> str:
    words = ["glu-fast", "resample", *("./" * path.startswith("-") + path for path in map(os.fspath, paths))]
    for field in fields(options):
        value, name = getattr(options, field.name), field.name.replace("_", "-")
        if value != field.default:
            words += [f"--{name}"] if value is True else [f"--no-{name}"] if value is False else [f"--{name}", value]
    return shlex.join([*words, *rule.flags(), *(["--seed", str(rule.seed)] if rule.seed else []), "-o", output])
