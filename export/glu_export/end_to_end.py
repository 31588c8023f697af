"""The whole path in one call: split, resample, train, export, and evaluate the bundle."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from glu_fast._support.output import PathLike, check_output, whole_output
from glu_fast.comparison import Candidate, Comparison, Trial, compare_dataset
from glu_fast.evaluation import score_model
from glu_fast.samplers.methods import Resampling
from glu_fast.splitting import split_files
from glu_fast.tables import Dataset, ReadOptions, read_dataset
from glu_fast.text import load_recipe
from glu_serving.bundle import Precision
from glu_serving.errors import GluError, require
from glu_training.parts import read_parts
from glu_training.run import RECORD, Run
from glu_training.settings import TrainSettings
from glu_training.training import train
from glu_training.validation import fingerprint

from .exporting import export
from .result import Result

_log = logging.getLogger(__name__)
_STAGES = "stages.json"


def run(
    data: Any,
    output: PathLike,
    *,
    options: ReadOptions | None = None,
    settings: TrainSettings = TrainSettings(),  # noqa: B008
    valid: Any = None,
    test: Any = None,
    group: str | None = None,
    all_rows: bool = False,
    precision: Precision = "fp32",
    force: bool = False,
) -> Result:
    """Write data/, run/, bundle/ and report.html under `output`. Calling again goes on from where it stopped.

    `data` is split 80/10/10, unless `valid` and `test` are given. Without `settings.resampling` or `all_rows`, the
    model trains on the subset that `compare` recommends. `force` lets changed data or settings replace a trained model
    or a bundle; stages that the change does not touch are kept.
    """
    folder = Path(output)
    if (valid is None) != (test is None) or (valid is not None and group is not None):
        raise GluError("Give both --valid and --test, or neither; --group applies only when there is neither.")
    if all_rows and settings.resampling:
        raise GluError("Give --all-rows or resampling flags, not both.")
    require("export", "torch", "transformers", "accelerate", "optimum", "onnx", "onnxruntime")
    recipe = load_recipe(settings.clean, settings.slang) if settings.clean else None
    given = {"train": read_dataset(data, options)} if valid is None else read_parts(data, valid, test, options)
    whole = given["train"]
    stages = _Stages(folder, [file for part in given.values() for file in part.files], force)

    splitting = {"data": [fingerprint(part) for part in given.values()], "group": group, "seed": settings.seed}
    training = splitting | settings.to_dict() | {"all_rows": all_rows, "slang": recipe and recipe.slang}
    exporting = training | {"export precision": precision}
    stages.guard("train", training)
    stages.guard("export", exporting)

    def split() -> dict[str, str]:
        done = split_files(data, folder / "data", whole.options, group=group, random_state=settings.seed, force=True)
        return {part: path.name for part, path in done.files.items()}

    parts = given
    if valid is None:
        names = stages.do("split", splitting, split, folder / "data")
        parts = {part: read_dataset(folder / "data" / name, whole.options) for part, name in names.items()}
    comparison, subset = None, "Uses all training rows, as asked."
    if settings.resampling:
        subset = f"Resampled as asked: {' '.join(settings.resampling.flags())}."
    elif not all_rows:
        saved = stages.do("compare", splitting, lambda: _compare(parts, settings.seed))
        comparison = _comparison(saved) if isinstance(saved, dict) else None
        subset = _verdict(comparison) if comparison else f"Uses all training rows. {saved}"
        settings = replace(settings, resampling=comparison.recommended if comparison else None)
        _log.info(subset)

    def fit() -> None:
        train(parts["train"], folder / "run", valid=parts["valid"], settings=settings, force=force)

    def convert() -> dict[str, Any]:
        rows, trust = None if precision == "fp32" else parts["valid"], settings.trust_remote_code
        places = folder / "run", folder / "bundle"
        return export(*places, precision=precision, valid=rows, trust_remote_code=trust, force=True).to_dict()

    stages.do("train", training, fit, folder / "run" / RECORD)
    exported = stages.do("export", exporting, convert, folder / "bundle")

    from glu_serving import Classifier

    from .run_report import write_report

    _log.info("Scoring the bundle on the test rows.")
    scores = score_model(Classifier.load(folder / "bundle", device=settings.device), parts["test"])
    rows = {name: len(part) for name, part in parts.items()}
    result = Result(folder, rows, subset, comparison, Run.load(folder / "run"), exported, scores)
    write_report(folder / "report.html", result)
    return result


class _Stages:
    """The record of finished stages, each with the plan that it followed and what it returned."""

    def __init__(self, folder: Path, inputs: list[Any], force: bool) -> None:
        self._path, self._force = folder / _STAGES, force
        if folder.is_file():
            raise GluError(f"{folder} is a file. Name a folder.")
        check_output(folder, inputs=inputs, force=force or self._path.is_file())
        try:
            self._done: dict[str, Any] = dict(json.loads(self._path.read_bytes())) if self._path.is_file() else {}
        except (TypeError, ValueError):
            raise GluError(f"{self._path} is damaged. Delete it, and start afresh with --force.") from None

    def guard(self, stage: str, plan: dict[str, Any]) -> None:
        """Refuse to replace what `stage` made under another plan."""
        earlier = self._done.get(stage, {"plan": plan})["plan"]
        if (changed := [name for name in plan if plan[name] != earlier.get(name)]) and not self._force:
            raise GluError(
                f"{self._path.parent} holds a result that differs in: {', '.join(changed)}. "
                "Choose another output, or replace it with --force."
            )

    def do(self, stage: str, plan: dict[str, Any], work: Callable[[], Any], made: Path | None = None) -> Any:
        """Run `work`, unless it has finished under this plan and what it `made` is still there."""
        if self._done.get(stage, {}).get("plan") == plan and (made is None or made.exists()):
            _log.info(f"Skipping {stage}: it has finished.")
            return self._done[stage]["result"]
        self._done.pop(stage, None)
        if stage == "train":
            self._done.pop("export", None)
        self._save()
        self._done[stage] = {"plan": plan, "result": work()}
        self._save()
        return self._done[stage]["result"]

    def _save(self) -> None:
        with whole_output(self._path, force=True) as draft:
            draft.write_text(json.dumps(self._done, indent=1))


def _compare(parts: dict[str, Dataset], seed: int) -> dict[str, Any] | str:
    """The comparison as JSON values, or why this data is outside its limits."""
    _log.info("Comparing subsets of the training rows on the validation rows.")
    try:
        return json.loads(json.dumps(asdict(compare_dataset(parts["train"], valid=parts["valid"], seed=seed))))
    except GluError as error:
        return str(error)


def _comparison(saved: dict[str, Any]) -> Comparison:
    def candidate(one: dict[str, Any]) -> Candidate:
        resampling = one["resampling"] and Resampling(**one["resampling"])
        trials = [Trial(*trial) for trial in one["trials"]]
        return Candidate(one["name"], resampling, trials, one["random"] and candidate(one["random"]))

    lists = {name: [candidate(one) for one in saved[name]] for name in ("candidates", "sweep")}
    return Comparison(**saved | lists | {"all_rows": candidate(saved["all_rows"])})


def _verdict(comparison: Comparison) -> str:
    if (choice := comparison.choice) is None:
        return "Uses all training rows: no subset did about as well on the validation rows."
    whole = comparison.all_rows
    return (
        f"Uses a subset ({choice.name}), the smallest that did about as well as all rows on the validation "
        f"rows: a linear model's macro-F1 was {choice.mean():.3f} against {whole.mean():.3f}."
    )
