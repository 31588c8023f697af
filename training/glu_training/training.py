"""Fine-tuning, from a table to a run folder."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from glu_fast._support.output import PathLike
from glu_fast.tables import ReadOptions
from glu_fast.text import load_recipe
from glu_serving.cleaning import Recipe
from glu_serving.errors import GluError, listing, require

from ._interrupts import remembered_interrupts
from .data import TrainingData, prepare
from .run import Run
from .settings import DEFAULT_MODEL, TrainSettings

_log = logging.getLogger(__name__)


def train(
    data: Any,
    output: PathLike,
    *,
    valid: Any = None,
    test: Any = None,
    options: ReadOptions = ReadOptions(),  # noqa: B008
    settings: TrainSettings = TrainSettings(),  # noqa: B008
    force: bool = False,
) -> Run:
    """Train a classifier on `data`, which is files, a data frame or a `Dataset`, and write it to the folder `output`.

    Without `valid`, a tenth of the rows is held out. The validation rows choose the epoch, the calibration and the
    thresholds. `test` rows are only kept out: no copy of one is trained or validated on.
    Calling again after an interruption resumes. `force` replaces a run, once the new one is complete.

    >>> run = train("reviews.csv", "run", settings=TrainSettings(epochs=3))  # doctest: +SKIP
    >>> run.scores["macro_f1"]                                               # doctest: +SKIP
    """
    require("train", "torch", "transformers", "accelerate")
    if (settings.unlabelled or settings.teacher_budget) and not settings.teacher:
        raise GluError("--unlabelled and --teacher-budget are for a teacher to score. Name one with --teacher.")
    settings, recipe = _inherit(settings)
    rows = prepare(data, valid, options, settings, recipe, test)
    with remembered_interrupts() as check_interrupts:
        settings = _train(rows, Path(output), settings, recipe, force, check_interrupts)
    run = Run.load(output, device=settings.device, trust_remote_code=settings.trust_remote_code)
    if run.collapsed:
        _log.warning("The model gives every validation text nearly the same scores. Try another --learning-rate.")
    if run.quiet_labels:
        _log.warning(f"Never predicted, for want of validation rows to tune them on: {listing(run.quiet_labels)}.")
    return run


def _inherit(settings: TrainSettings) -> tuple[TrainSettings, Recipe | None]:
    """The settings and the cleaning recipe. A run that is continued keeps its model and the way it reads texts."""
    recipe = load_recipe(settings.clean, settings.slang) if settings.clean else None
    if not settings.start_from:
        return settings, recipe
    earlier = Run.load(settings.start_from)
    if settings.model not in (DEFAULT_MODEL, earlier.settings.model) or settings.dropout is not None:
        raise GluError(f"--from continues the model of {earlier.folder} as it is, so leave out --model and --dropout.")
    if recipe is None and earlier.manifest.cleaning:
        recipe, settings = Recipe.from_dict(earlier.manifest.cleaning), replace(settings, clean=earlier.settings.clean)
    max_length = settings.max_length or earlier.settings.max_length
    keep_case = settings.keep_case or earlier.settings.keep_case
    return replace(settings, model=earlier.settings.model, max_length=max_length, keep_case=keep_case), recipe


def _train(
    rows: TrainingData,
    output: Path,
    settings: TrainSettings,
    recipe: Recipe | None,
    force: bool,
    check_interrupts: Callable[[], None],
) -> TrainSettings:
    # These take seconds to import, so a mistake in the data is reported first.
    from accelerate import PartialState
    from accelerate.utils import broadcast_object_list

    from . import _workspace
    from ._job import TrainingJob
    from .hardware import choose_device, choose_precision

    device = choose_device(settings.device)
    settings = replace(settings, device=device, precision=choose_precision(settings.precision, device))
    processes = PartialState(cpu=device == "cpu")
    if not processes.is_main_process:
        logging.getLogger(__package__).setLevel(logging.ERROR)
    with ExitStack() as stack:
        if processes.is_main_process:
            models = filter(None, [settings.model, settings.start_from, settings.teacher])
            piles = [source for source in settings.unlabelled if isinstance(source, str)]
            inputs = [*rows.corpus.inputs, *rows.valid.inputs, *piles, *models]
            stack.enter_context(_workspace.claim(output, inputs, force))
        with processes.main_process_first():  # the others find its teacher's scores
            job = TrainingJob(rows, settings, recipe, output)
        plan = job.plan() | {"processes": processes.num_processes}
        [last] = broadcast_object_list([_workspace.resume(output, plan, force) if processes.is_main_process else None])
        job.train(last, processes.is_main_process, check_interrupts)
        processes.wait_for_everyone()
    return settings
