"""Scoring runs and bundles on a test file. Bundles need no PyTorch."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from glu_fast._support.output import PathLike, check_output
from glu_fast.evaluation import Evaluation, score_model
from glu_fast.tables import Dataset, ReadOptions, read_dataset
from glu_serving.errors import GluError

from .run import RECORD, UNFINISHED, Run


def evaluate(
    models: PathLike | Sequence[PathLike],
    data: Dataset | PathLike | Sequence[PathLike],
    *,
    options: ReadOptions = ReadOptions(),  # noqa: B008
    report: PathLike | None = None,
    regime_bounds: tuple[float, float] = (0.25, 0.55),
    device: str = "auto",
    trust_remote_code: bool = False,
    force: bool = False,
) -> dict[str, Evaluation]:
    """Score each run or bundle folder on `data` with its stored thresholds. `report` names an HTML page to write.

    >>> evaluate(["run", "bundle"], "test.csv")["bundle"].macro_f1  # doctest: +SKIP
    """
    folders = list(dict.fromkeys(map(str, [models] if isinstance(models, str | os.PathLike) else models)))
    opened = [_open(Path(folder), device, trust_remote_code) for folder in folders]
    dataset = data if isinstance(data, Dataset) else read_dataset(data, options)
    if report is not None:
        check_output(report, inputs=dataset.files, force=force)
    # Each model is let go before the next one's weights are read.
    results = {folder: score_model(opened.pop(0), dataset, regime_bounds=regime_bounds) for folder in folders}
    if report is not None:
        from glu_fast.reports.evaluation import write_evaluation_report

        write_evaluation_report(report, results, force=force, inputs=dataset.files)
    return results


def _open(folder: Path, device: str, trust_remote_code: bool) -> Any:
    if not folder.is_dir():
        raise GluError(f"{folder} is not a folder. Name runs or bundles first, and the test file last.")
    if (folder / RECORD).exists() or (folder / UNFINISHED).exists():
        return Run.load(folder, device=device, trust_remote_code=trust_remote_code)
    from glu_serving import Classifier

    return Classifier.load(folder, device=device)
