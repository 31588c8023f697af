"""Scoring runs and bundles on test data. Bundles need no PyTorch."""

import logging
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from glu_fast._support.display import Displayed
from glu_fast._support.output import PathLike, check_report
from glu_fast.evaluation import REGIME_BOUNDS, Evaluation, mistakes, real_rows, score_model, seen_rows_warning
from glu_fast.tables import Dataset, ReadOptions, TableWriter, check_table_output, rereadable
from glu_serving.errors import GluError
from glu_serving.thresholds import with_thresholds

from .held_out import read_as_trained, seen_rows, trained_options
from .run import RECORD, UNFINISHED, Run

_log = logging.getLogger(__name__)


class Evaluations(Displayed, dict[str, Evaluation]):
    """A dictionary from each model's name to its evaluation."""

    def headline(self) -> str:
        return "; ".join(f"{name}: {result.headline()}" for name, result in self.items())

    def records(self) -> list[dict[str, Any]]:
        scores = ("macro_f1", "micro_f1", "macro_precision", "macro_recall", "subset_accuracy", "calibration_error")
        return [{"model": name} | {score: getattr(result, score) for score in scores} for name, result in self.items()]


def evaluate(
    models: Any,
    data: Any,
    *,
    options: ReadOptions = ReadOptions(),  # noqa: B008
    thresholds: Any = None,
    report: PathLike | None = None,
    report_texts: bool = False,
    errors: PathLike | None = None,
    regime_bounds: tuple[float, float] = REGIME_BOUNDS,
    device: str = "auto",
    trust_remote_code: bool = False,
    force: bool = False,
) -> Evaluations:
    """Score each model on `data`, and return the evaluations by the models' names.

    Args:
        models: The folder of a run or a bundle, or a loaded `Run` or `Classifier`; or a list of them; or a mapping
            from names to them. A folder or a `Run` is named by its path, and a `Classifier` "model 1", "model 2"...
        data: Files, a data frame or a `Dataset`.
        options: How to read `data`. What is left out is read as the model's training data was.
        thresholds: In place of the stored ones: one for all labels, one for each, or a mapping for some by name; or a
            function that makes one of these from a model's labels.
        report: An HTML page to write. It quotes the texts of the worst mistakes only with `report_texts`.
        errors: A table to write, of the wrong rows, with the most confident mistake first.

    >>> evaluate(["run", "bundle"], "test.csv")["bundle"].macro_f1  # doctest: +SKIP
    """
    if report_texts and report is None:
        raise GluError("--report-texts adds texts to the page of --report. Name that page too.")
    opened = {name: open_model(model, device, trust_remote_code) for name, model in _by_name(models).items()}
    limits = {name: _thresholds_for(model, thresholds) for name, model in opened.items()}
    datasets = _read_for_each(opened, data, options)
    inputs = [path for dataset in datasets.values() for path in dataset.inputs]
    check_report(report, beside=errors, inputs=inputs, force=force)
    if errors is not None:
        check_table_output(errors, inputs=inputs, force=force)

    results = Evaluations()
    for name, dataset in datasets.items():
        model = opened.pop(name)  # so that it is let go before the next one's weights are read
        result = score_model(model, dataset, thresholds=limits[name], regime_bounds=regime_bounds)
        results[name] = replace(result, seen_rows=seen_rows(model, dataset))
        if warning := seen_rows_warning(results[name]):
            _log.warning("%s: %s", name, warning)

    if errors is not None:
        with TableWriter(errors, inputs=inputs, force=force) as writer:
            for name, result in results.items():
                writer.write(mistakes(result, datasets[name], model=name if len(results) > 1 else None))
    if report is not None:
        from glu_fast.reports.evaluation import write_evaluation_report

        texts = {name: dataset.whole_texts for name, dataset in datasets.items()} if report_texts else None
        write_evaluation_report(report, results, force=force, inputs=inputs, texts=texts)
    return results


def _by_name(models: Any) -> dict[str, Any]:
    if isinstance(models, Mapping):
        named = {str(name): model for name, model in models.items()}
    else:
        several = isinstance(models, Iterable) and not isinstance(models, str)
        named = {_name(model, number): model for number, model in enumerate(models if several else [models], 1)}
    if not named:
        raise GluError("Name at least one run or bundle to evaluate.")
    return named


def _name(model: Any, number: int) -> str:
    if isinstance(model, str | os.PathLike):
        return str(model)
    return str(model.folder) if isinstance(model, Run) else f"model {number}"


def open_model(model: Any, device: str = "auto", trust_remote_code: bool = False) -> Any:
    """The `Run` or the `Classifier` in a folder. One that is already loaded is returned as it is."""
    if not isinstance(model, str | os.PathLike):
        if not (hasattr(model, "manifest") and hasattr(model, "predict_proba")):
            raise GluError(f"A model must be a folder, a Run or a Classifier; got {type(model).__name__}.")
        return model
    folder = Path(model)
    if not folder.is_dir():
        raise GluError(f"{folder} is not a folder. Name runs or bundles first, and the test file last.")
    if (folder / RECORD).exists() or (folder / UNFINISHED).exists():
        return Run.load(folder, device=device, trust_remote_code=trust_remote_code)
    from glu_serving import Classifier

    return Classifier.load(folder, device=device)


def _thresholds_for(model: Any, thresholds: Any) -> tuple[float, ...] | None:
    if thresholds is None:
        return None
    return with_thresholds(model.manifest, thresholds(model.labels) if callable(thresholds) else thresholds).thresholds


def _read_for_each(models: dict[str, Any], data: Any, options: ReadOptions) -> dict[str, Dataset]:
    """Models with the same labels share one reading, so a bundle gains what only its run remembers."""
    if isinstance(data, Dataset):
        return dict.fromkeys(models, real_rows(data))
    data = rereadable(data)
    trained: dict[frozenset[str], dict[str, Any]] = {}
    for model in models.values():
        labels = frozenset(model.labels)
        trained[labels] = trained_options(model) | trained.get(labels, {})
    datasets = {labels: real_rows(read_as_trained(data, options, stored, labels)) for labels, stored in trained.items()}
    return {name: datasets[frozenset(model.labels)] for name, model in models.items()}
