"""Fine-tuning, from a table to a run folder."""

from __future__ import annotations

import logging
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from glu_fast._support.output import PathLike
from glu_fast.tables import ReadOptions
from glu_fast.text import load_recipe
from glu_serving.errors import require

from .data import Data, prepare
from .run import Run
from .settings import TrainSettings

_log = logging.getLogger(__name__)


def train(
    data: Data,
    output: PathLike,
    *,
    valid: Data | None = None,
    options: ReadOptions = ReadOptions(),  # noqa: B008
    settings: TrainSettings = TrainSettings(),  # noqa: B008
    force: bool = False,
) -> Run:
    """Train a classifier on `data`, which is files or a `Dataset`, and write it to the folder `output`.

    Without `valid`, a tenth of the rows is held out. The validation rows choose the epoch and the thresholds.
    Calling again after an interruption resumes. `force` replaces a run, once the new one is complete.

    >>> run = train("reviews.csv", "run", settings=TrainSettings(epochs=3))  # doctest: +SKIP
    >>> run.scores["macro_f1"]                                               # doctest: +SKIP
    """
    require("train", "torch", "transformers", "accelerate")
    recipe = load_recipe(settings.clean, settings.slang) if settings.clean else None
    parts = prepare(data, valid, options, settings, recipe)

    # These take seconds to import, so a mistake in the data is reported first.
    from accelerate import PartialState
    from accelerate.utils import broadcast_object_list

    from . import _workspace
    from ._job import TrainingJob
    from .hardware import choose_device, choose_precision

    output, device = Path(output), choose_device(settings.device)
    settings = replace(settings, device=device, precision=choose_precision(settings.precision, device))
    processes = PartialState(cpu=device == "cpu")
    if not processes.is_main_process:
        logging.getLogger(__package__).setLevel(logging.ERROR)
    with ExitStack() as stack:
        if processes.is_main_process:
            inputs = [*parts.train.files, *parts.valid.files, settings.model]
            stack.enter_context(_workspace.claim(output, inputs, force))
        job = TrainingJob(parts, settings, recipe)
        plan = job.plan() | {"processes": processes.num_processes}
        [last] = broadcast_object_list([_workspace.resume(output, plan, force) if processes.is_main_process else None])
        job.train(output, last, processes.is_main_process)
        processes.wait_for_everyone()
    run = Run.load(output, device=device, trust_remote_code=settings.trust_remote_code)
    if run.collapsed:
        _log.warning("The model gives every validation text nearly the same scores. Try another --learning-rate.")
    return run
