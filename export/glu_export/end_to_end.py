"""The whole path in one call: split, resample, train, export, and evaluate the bundle."""

import hashlib
import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from glu_fast._support.output import PathLike
from glu_fast.evaluation import Evaluation, score_model
from glu_fast.samplers.methods import Resampling
from glu_fast.splitting import split_files
from glu_fast.tables import Dataset, ReadOptions, rereadable
from glu_fast.text import load_recipe
from glu_serving.bundle import Precision
from glu_serving.errors import GluError, require
from glu_training.corpus import Corpus, HeldCorpus, open_corpus
from glu_training.format_1 import settings_as_stored
from glu_training.parts import ThreeParts, read_parts, unseen_parts
from glu_training.run import RECORD, Run
from glu_training.settings import TrainSettings
from glu_training.sources import source_fingerprints
from glu_training.training import train
from glu_training.validation import MOST_VALID, VALID_SHARE, fingerprint, rows_fingerprint

from ._stages import Plan, Stages, claim
from .exporting import export
from .result import Result, Student

_log = logging.getLogger(__name__)
MOST_TEST = 100_000
MOST_ROWS_AN_EPOCH = 250_000  # unless the user says which rows to train on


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
    trim_vocabulary: bool = False,
    compact: bool = False,
    force: bool = False,
) -> Result:
    """Write data/, run/, bundle/ and report.html under `output`. Calling again goes on from where it stopped.

    `data` is split 80/10/10, unless `valid` and `test` are given. Without `settings.resampling` or `all_rows`, a
    huge corpus gets a budget of fresh rows for each epoch. `compact` adds compact/, the bundle of a compact model that
    the first one teaches. `force` lets changed data or settings replace a trained model or a bundle; stages that the
    change does not touch are kept.
    """
    if (valid is None) != (test is None) or (valid is not None and group is not None):
        raise GluError("Give both --valid and --test, or neither; --group applies only when there is neither.")
    if all_rows and settings.resampling:
        raise GluError("Give --all-rows or resampling flags, not both.")
    if compact and settings.model == "compact":
        raise GluError("--compact adds a compact student to a larger model. With --model compact, leave it out.")
    require("export", "torch", "transformers", "accelerate", "optimum", "onnx", "onnxruntime")
    data, settings = rereadable(data), replace(settings, unlabelled=tuple(map(rereadable, settings.unlabelled)))
    folder, corpus = Path(output), open_corpus(data, options)
    given = None if valid is None else read_parts(corpus, valid, test)
    student = _student_settings(settings, folder) if compact else None
    if compact and not settings.teacher:
        settings = replace(settings, unlabelled=(), teacher_budget=None)
    inputs = [*corpus.inputs, *(given.valid.inputs + given.test.inputs if given else ())]
    with claim(folder, inputs, force) as stages:
        sources = [corpus, *(map(HeldCorpus, given[1:]) if given else ())]
        plans = _plan(stages, sources, settings, group, all_rows, precision, trim_vocabulary)
        stages.guard("train", plans.train)
        stages.guard("export", plans.export)
        if given is None:
            n_rows, options = len(corpus), corpus.options
            del corpus, sources  # a huge corpus's labels take room that splitting needs
            given = _split(stages, plans.split, data, folder / "data", options, n_rows, settings, group)
        parts = unseen_parts(given, settings)
        if not all_rows:
            settings = _with_budget(settings, len(parts.train))
        path = _Path(stages, folder, parts, force)
        trained = path.train("train", plans.train, "run", settings)
        exported = path.export("export", plans.export, trained, "bundle", precision, trim_vocabulary)
        rows = {"train": len(parts.train), "valid": len(parts.valid), "test": len(parts.test)}
        result = Result(folder, rows, trained, exported, path.test("bundle", settings))
        if student:
            own = replace(student, teacher=None)  # a new teacher makes it stale in any case
            plan = plans.train | {"the student's settings": own.changed()}
            plan |= source_fingerprints(own, parts.train.options)
            stages.guard("train compact", plan)
            taught = path.train("train compact", plan, "compact-run", student)
            exported = path.export("export compact", plan, taught, "compact", "fp32", False)
            result = replace(result, compact=Student(taught, exported, path.test("compact", settings)))

        from ._run_report import write_report

        write_report(folder / "report.html", result)
    return result


@dataclass(frozen=True)
class _Plans:
    split: Plan
    train: Plan
    export: Plan


def _plan(
    stages: Stages,
    sources: list[Corpus],
    settings: TrainSettings,
    group: str | None,
    all_rows: bool,
    precision: Precision,
    trim_vocabulary: bool,
) -> _Plans:
    """What each stage is to do. A plan holds only the settings that are not at their defaults."""
    slang = load_recipe(settings.clean, settings.slang).slang if settings.clean else None
    choices = {"all_rows": all_rows, "slang": slang}
    split = {"data": [rows_fingerprint(source.batches()) for source in sources], "group": group, "seed": settings.seed}
    split |= {name: value for name, value in settings.changed().items() if name == "near_copies"}
    training = split | settings.changed() | choices | source_fingerprints(settings, sources[0].options)
    plans = _Plans(split, training, training | {"export precision": precision, "trimming": trim_vocabulary})
    if stages.format == 1:
        wholes = (source.take(np.arange(len(source))) for source in sources)
        old_split = {"data": list(map(fingerprint, wholes)), "group": group, "seed": settings.seed}
        stages.adopt("split", old_split, plans.split)
        if stored := settings_as_stored(settings):
            stages.adopt("train", old_split | stored | choices, plans.train)
            old_export = old_split | stored | choices | {"export precision": precision}
            stages.adopt("export", None if trim_vocabulary else old_export, plans.export)
    return plans


def _split(
    stages: Stages,
    plan: Plan,
    data: Any,
    folder: Path,
    options: ReadOptions,
    n_rows: int,
    settings: TrainSettings,
    group: str | None,
) -> ThreeParts:
    """Write the three parts, or find them as they were written."""

    earlier = stages.result("split")

    def split() -> dict[str, Any]:
        if earlier and "sha256" not in earlier:  # format 1 left no other record that its parts are ours to replace
            for name in earlier.values():
                (folder / Path(name).name).unlink(missing_ok=True)
        valid, test = (min(VALID_SHARE, most / n_rows) for most in (MOST_VALID, MOST_TEST))
        files = split_files(
            data,
            folder,
            options,
            sizes=(1 - valid - test, valid, test),
            group=group,
            near_copies=settings.near_copies,
            random_state=settings.seed,
            force=True,
        ).files
        names = {part: path.name for part, path in files.items()}
        return names | {"sha256": {path.name: _checksum(path) for path in files.values()}}

    def intact(stored: dict[str, Any]) -> bool:
        if not all((folder / stored[part]).is_file() for part in ThreeParts._fields):
            return False
        for name, checksum in stored.get("sha256", {}).items():  # format 1 has none
            if _checksum(folder / name) != checksum:
                raise GluError(
                    f"{folder / name} has changed since it was split, so test rows may have been trained on. "
                    f"Delete {folder} to write it again, or name your own parts with --valid and --test."
                )
        return True

    names = stages.do("split", plan, split, intact)
    training = open_corpus(folder / names["train"], replace(options, sheet=None))
    return read_parts(training, folder / names["valid"], folder / names["test"])


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _with_budget(settings: TrainSettings, n_rows: int) -> TrainSettings:
    if settings.resampling or settings.teacher or n_rows <= MOST_ROWS_AN_EPOCH:
        return settings
    _log.info(
        f"{n_rows:,} training rows would take long, so each epoch draws {MOST_ROWS_AN_EPOCH:,} of them. "
        "Choose another number with --keep, or use --all-rows."
    )
    return replace(settings, resampling=Resampling(keep=MOST_ROWS_AN_EPOCH, seed=settings.seed))


def _student_settings(settings: TrainSettings, folder: Path) -> TrainSettings:
    """The student shares the settings that are about the data and the machine, not those about the model."""
    of_data = ("seed", "clean", "slang", "keep_case", "near_copies", "thresholds", "unlabelled", "teacher_budget")
    values = {name: getattr(settings, name) for name in (*of_data, "device", "precision", "trust_remote_code")}
    return TrainSettings(model="compact", teacher=str(folder / "run"), **values)


@dataclass(frozen=True)
class _Path:
    """The stages that take one model from the parts to its test scores."""

    stages: Stages
    folder: Path
    parts: ThreeParts
    force: bool

    def train(self, stage: str, plan: Plan, name: str, settings: TrainSettings) -> Run:
        target, (rows, valid, test) = self.folder / name, self.parts

        def work() -> None:
            train(rows, target, valid=valid, test=test, settings=settings, force=self.force)

        self.stages.do(stage, plan, work, lambda _: (target / RECORD).exists())
        return Run.load(target, trust_remote_code=settings.trust_remote_code)

    def export(self, stage: str, plan: Plan, model: Run, name: str, precision: Precision, trim: bool) -> dict[str, Any]:
        valid: Dataset | None = self.parts.valid if trim or precision != "fp32" else None

        def work() -> dict[str, Any]:
            target = self.folder / name
            return export(model, target, precision=precision, valid=valid, trim_vocabulary=trim, force=True).to_dict()

        return self.stages.do(stage, plan, work, lambda _: (self.folder / name).exists())

    def test(self, name: str, settings: TrainSettings) -> Evaluation:
        from glu_serving import Classifier

        _log.info(f"Scoring {self.folder / name} on the test rows.")
        return score_model(Classifier.load(self.folder / name, device=settings.device), self.parts.test)
