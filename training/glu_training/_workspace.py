"""The run folder while training lasts: one writer, checkpoints to resume from, and a run that appears whole."""

import json
import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from glu_fast._support.output import PathLike, check_output
from glu_serving.errors import GluError

from .run import RECORD, UNFINISHED, Run

_log = logging.getLogger(__name__)
LESSONS = "lessons"  # the folder of a teacher's scores


@contextmanager
def claim(output: Path, inputs: Sequence[PathLike], force: bool) -> Iterator[None]:
    """Hold `output` against other training processes. A failure with nothing to resume leaves nothing behind."""
    work, existed = output / UNFINISHED, output.exists()
    if output.is_file():
        raise GluError(f"{output} is a file, and a run is a folder. Choose another output.")
    check_output(output, inputs=inputs, force=force or work.is_dir())
    work.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(work / "lock").acquire(blocking=False)
    except Timeout:
        raise GluError(f"Another process is training into {output}. Wait for it, or choose another output.") from None
    with lock:
        try:
            yield
            _discard(_checkpoints(work))
            shutil.rmtree(work / LESSONS, ignore_errors=True)
        finally:
            _discard_partial(work)
            if not _checkpoints(work) and not any(work.glob(f"{LESSONS}/*")):
                shutil.rmtree(work, ignore_errors=True)
                if not existed:
                    with suppress(OSError):
                        output.rmdir()


def resume(output: Path, plan: dict[str, Any], force: bool) -> Path | None:
    """The last whole checkpoint of an unfinished run with this very plan. Without one, start afresh."""
    work, plan = output / UNFINISHED, json.loads(json.dumps(plan))
    _discard_partial(work)
    whole = _checkpoints(work)
    if whole:
        earlier = _read(work / "plan.json") or {}
        if earlier == plan:
            _log.info(f"Resuming from step {_step(whole[-1]):,}.")
            return whole[-1]
        if not force:
            changed = ", ".join(name for name in plan | earlier if plan.get(name) != earlier.get(name))
            raise GluError(
                f"{output} holds an unfinished run that differs in: {changed}. "
                "Repeat its command to resume it, or start afresh with --force."
            )
        _discard(whole)
    elif not force and any(entry != work for entry in output.iterdir()):
        check_output(output)
    (work / "plan.json").write_text(json.dumps(plan))
    return None


@contextmanager
def publish(output: Path) -> Iterator[Path]:
    """Yield a folder to write a run in; it then replaces the run in `output`. Files that no run wrote stay."""
    draft = output / UNFINISHED / "run"
    draft.mkdir()
    with writing(output):
        yield draft
    with suppress(GluError):
        old = set(Run.load(output).files)
        (output / RECORD).unlink()
        for entry in output.iterdir():
            if entry.name in old and entry.is_file():
                entry.unlink()
    for entry in sorted(draft.iterdir(), key=lambda entry: entry.name == RECORD):  # the record makes it a run: last
        entry.replace(output / entry.name)


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Explain a failed write. torch, safetensors and tokenizers each report a full disk in a way of their own."""
    try:
        yield
    except Exception as error:
        cause, free = str(error).strip().partition("\n")[0], shutil.disk_usage(folder).free // 10**6
        raise GluError(
            f"Cannot write to {folder}, where {free:,} MB are free. Make room, then run it again. The cause: {cause}"
        ) from error


def _checkpoints(work: Path) -> list[Path]:
    """Oldest first. The Trainer writes its state after all else, so a checkpoint with a readable state is whole."""
    return sorted((folder for folder in work.glob("checkpoint-*") if _read(folder / "trainer_state.json")), key=_step)


def _discard(checkpoints: list[Path]) -> None:
    for folder in checkpoints:
        (folder / "trainer_state.json").unlink(missing_ok=True)
        shutil.rmtree(folder)


def _discard_partial(work: Path) -> None:
    _discard(list(set(work.glob("checkpoint-*")) - set(_checkpoints(work))))
    shutil.rmtree(work / "run", ignore_errors=True)


def _step(checkpoint: Path) -> int:
    return int(checkpoint.name.rpartition("-")[2])


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError, ValueError:
        return None
