"""Check a grid against its data and models, then run the cells that have no result yet."""

import hashlib
import json
import logging
import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from glu_fast._support.output import PathLike, whole_output
from glu_fast.core.near_copies import NEAR_COPIES
from glu_fast.evaluation import Evaluation, score_model
from glu_fast.samplers.methods import Resampling
from glu_fast.splitting import split_dataset
from glu_fast.tables import Dataset, ReadOptions, read_dataset
from glu_fast.text import load_recipe
from glu_serving.errors import GluError, require

from ..corpus import HeldCorpus
from ..data import prepare
from ..format_1 import settings_as_stored
from ..models import kind_of, model_class
from ..parts import read_parts
from ..run import FORMAT_VERSION, RECORD, Run
from ..settings import TrainSettings
from ..sources import source_fingerprints
from ..training import train
from ..validation import fingerprint
from .grid import PARTS, Cell, Grid, read_grid
from .report import write_results
from .results import Outcome, Results

_log = logging.getLogger(__name__)
_CELLS, _RECORD, _TEST_SCORES = "cells", "experiment.json", "test-scores.npy"


@dataclass(frozen=True)
class Plan:
    """A grid whose data, subsets and models have all been tried."""

    title: str
    parts: dict[str, Dataset]
    cells: list[Cell]
    rows: list[int]  # how many each cell trains on


def run_experiment(grid: PathLike | Grid, output: PathLike) -> Results:
    """Train and score every cell of `grid` under `output`, and write the tables and report.html there.

    A cell that has finished with the same settings and data is not trained again. One that fails is recorded, and
    tried again by the next call.
    """
    output = Path(output)
    if output.exists() and not (output / _CELLS).is_dir() and (output.is_file() or any(output.iterdir())):
        raise GluError(f"{output} exists and is not an experiment's folder. Choose another output.")
    plan = check_grid(grid, output)
    data = [fingerprint(part) for part in plan.parts.values()]
    record = {"format_version": FORMAT_VERSION, "near_copies": _split_bound(output)}
    (output / _CELLS).mkdir(parents=True, exist_ok=True)
    (output / _RECORD).write_text(json.dumps(record))
    outcomes = []
    for number, cell in enumerate(plan.cells, 1):
        folder = _folder(output / _CELLS, cell, data, plan.parts["train"].options)
        finished = (folder / RECORD).is_file()
        _log.info(f"Cell {number} of {len(plan.cells)}: {cell.name}{' (already finished)' if finished else ''}")
        try:
            outcomes.append(_run_cell(cell, folder, plan.parts))
        except Exception as error:  # out of memory, divergence, a model's own fault: the other cells may be sound
            cause = " ".join(f"{'' if isinstance(error, GluError) else type(error).__name__} {error}".split())
            _log.warning(f"Failed: {cause}")
            outcomes.append(Outcome(cell, folder, "failed", cause))
    results = Results(plan.title, outcomes, {name: len(part) for name, part in plan.parts.items()})
    write_results(output, results)
    return results


def check_grid(grid: PathLike | Grid, output: PathLike | None = None) -> Plan:
    """Raise for anything that can be known to fail without training: settings, files, subsets and model names."""
    grid = grid if isinstance(grid, Grid) else read_grid(grid)
    require("train", "torch", "transformers")
    parts = _read_parts(grid, NEAR_COPIES if output is None else _split_bound(Path(output)))
    recipe = cache(load_recipe)

    @cache
    def rows(resampling: Resampling | None, clean: str | None, slang: str | None, near_copies: float) -> int:
        settings = TrainSettings(resampling=resampling, near_copies=near_copies)
        cleaning = recipe(clean, slang) if clean else None
        data = prepare(parts["train"], parts["valid"], grid.options, settings, cleaning, parts["test"])
        return len(data.subset(settings))

    def size(cell: Cell) -> int:
        settings = cell.settings
        return rows(settings.resampling, settings.clean, settings.slang, settings.near_copies)

    cells, first = [], {cell.subset: cell for cell in reversed(grid.cells)}
    check_model = cache(_check_model)
    logging.getLogger(prepare.__module__).addFilter(_silence)  # training says it all again
    try:
        for cell in grid.cells:
            settings = cell.settings
            try:
                if cell.size_of and settings.resampling:
                    resampling = replace(settings.resampling, keep=size(first[cell.size_of]))
                    cell = replace(cell, settings=replace(settings, resampling=resampling))
                size(cell)
                check_model(replace(settings, seed=0, resampling=None, learning_rate=None, epochs=None, batch_size=1))
            except GluError as error:
                raise GluError(f"{cell.name}: {error}") from None
            cells.append(cell)
    finally:
        logging.getLogger(prepare.__module__).removeFilter(_silence)
    return Plan(grid.title, parts, cells, [size(cell) for cell in cells])


def _silence(record: logging.LogRecord) -> bool:
    return False


def _read_parts(grid: Grid, near_copies: float) -> dict[str, Dataset]:
    first = read_dataset(grid.files["train"], grid.options)
    if "test" in grid.files:
        _, valid, test = read_parts(HeldCorpus(first), grid.files["valid"], grid.files["test"])
        return {"train": first, "valid": valid, "test": test}
    if all(cell.settings.near_copies == 0 for cell in grid.cells):
        near_copies = 0
    positions = split_dataset(first, (0.8, 0.1, 0.1), near_copies=near_copies)
    return dict(zip(PARTS, map(first.take, positions), strict=True))


def _split_bound(output: Path) -> float:
    """The `near_copies` that the folder's cells were split with. Format 1 has no record, and knew only exact copies."""
    if (output / _RECORD).is_file():
        return json.loads((output / _RECORD).read_bytes())["near_copies"]
    return 0 if (output / _CELLS).is_dir() else NEAR_COPIES


def _check_model(settings: TrainSettings) -> None:
    from ..hardware import choose_device, choose_precision

    choose_precision(settings.precision, choose_device(settings.device))
    model_class(kind_of(settings.model)).check(settings)


def _folder(cells: Path, cell: Cell, data: list[str], options: ReadOptions) -> Path:
    """A cell is known by its settings and data, so that renaming an arm or adding a seed repeats no work."""
    settings = cell.settings
    slang = load_recipe("slang", settings.slang).slang if settings.slang else None

    def digest(known_by: dict[str, Any]) -> str:
        known_by = {name: value for name, value in known_by.items() if name != "slang"}
        return hashlib.sha256(json.dumps([known_by, slang, data], sort_keys=True).encode()).hexdigest()[:12]

    if not settings.redraws and (stored := settings_as_stored(settings)):
        for finished in cells.glob(f"*-{digest(stored)}/{RECORD}"):
            return finished.parent
    words = re.sub(r"[^a-z0-9]+", "-", cell.name.lower())[:80].strip("-")
    ending = digest(settings.changed() | source_fingerprints(settings, options))
    return next(cells.glob(f"*-{ending}"), cells / f"{words}-{ending}")


def _run_cell(cell: Cell, folder: Path, parts: dict[str, Dataset]) -> Outcome:
    if not (folder / RECORD).is_file():
        train(parts["train"], folder, valid=parts["valid"], test=parts["test"], settings=cell.settings, force=True)
    run = Run.load(folder)
    test = _score(run, parts["test"], cell.settings)
    if run.collapsed:
        return Outcome(cell, folder, "collapsed", "every validation text gets nearly the same scores", run, test)
    return Outcome(cell, folder, "finished", "", run, test)


def _score(run: Run, test: Dataset, settings: TrainSettings) -> Evaluation:
    """Test scores are kept beside the run, so that a finished cell loads no model."""
    path = run.folder / _TEST_SCORES
    if not path.is_file():
        model = Run.load(run.folder, device=settings.device, trust_remote_code=settings.trust_remote_code)
        with whole_output(path) as draft:
            np.save(draft, model.predict_proba(test.take(~test.synthetic).model_inputs()))
    return score_model(run, test, scores=np.load(path))
