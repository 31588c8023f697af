"""The folder of `run`: one process at a time, and a record of the stages that have finished."""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from glu_fast._support.output import check_output, whole_output
from glu_serving.errors import GluError

_log = logging.getLogger(__name__)
_RECORD, _LOCK = "stages.json", ".lock"
_FORMAT = 2
# What is stale once a stage runs again.
_LATER = {"train": ("export", "train compact", "export compact"), "train compact": ("export compact",)}

Plan = dict[str, Any]  # everything that decides a stage's result


class Stages:
    """The finished stages, each with the plan that it followed and what it returned."""

    def __init__(self, folder: Path, force: bool) -> None:
        self._path, self._force = folder / _RECORD, force
        try:
            stored = dict(json.loads(self._path.read_bytes())) if self._path.is_file() else {"format_version": _FORMAT}
        except TypeError, ValueError:
            raise GluError(f"{self._path} is damaged. Delete it, and start afresh with --force.") from None
        self.format = stored.pop("format_version", 1)
        if self.format > _FORMAT:
            raise GluError(f"{folder} has format {self.format}, and this glu-fast reads up to {_FORMAT}. Upgrade it.")
        self._done: dict[str, Any] = stored

    def adopt(self, stage: str, as_stored: Plan | None, plan: Plan) -> None:
        """Count a stage of format 1 as finished under `plan`, if it followed that plan in the form `as_stored`."""
        if stage in self._done and self._done[stage]["plan"] == _plain(as_stored):
            self._done[stage]["plan"] = _plain(plan)

    def result(self, stage: str) -> Any:
        """What a stage returned when it last finished, or None."""
        return self._done.get(stage, {}).get("result")

    def guard(self, stage: str, plan: Plan) -> None:
        """Refuse to replace what `stage` made under another plan."""
        plan = _plain(plan)
        earlier = self._done.get(stage, {"plan": plan})["plan"]
        changed = [name for name in plan | earlier if plan.get(name) != earlier.get(name)]
        if changed and not self._force:
            raise GluError(
                f"{self._path.parent} holds a result that differs in: {', '.join(changed)}. "
                "Choose another output, or replace it with --force."
            )

    def do(self, stage: str, plan: Plan, work: Callable[[], Any], intact: Callable[[Any], bool]) -> Any:
        """Run `work`, unless it has finished under this plan and what it made is `intact`, given what it returned."""
        plan, earlier = _plain(plan), self._done.get(stage)
        if earlier and earlier["plan"] == plan and intact(earlier["result"]):
            _log.info(f"Skipping {stage}: it has finished.")
            return earlier["result"]
        for stale in (stage, *_LATER.get(stage, ())):
            self._done.pop(stale, None)
        self._save()
        self._done[stage] = {"plan": plan, "result": work()}
        self._save()
        return self._done[stage]["result"]

    def _save(self) -> None:
        with whole_output(self._path, force=True) as draft:
            draft.write_text(json.dumps({"format_version": _FORMAT} | self._done, indent=1))


@contextmanager
def claim(folder: Path, inputs: list[Any], force: bool) -> Iterator[Stages]:
    """Hold `folder` against other processes, before anything in it is read or replaced."""
    from filelock import FileLock, Timeout

    if folder.is_file():
        raise GluError(f"{folder} is a file. Name a folder.")
    check_output(folder, inputs=inputs, force=force or (folder / _RECORD).is_file() or (folder / _LOCK).is_file())
    existed = folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout:
        raise GluError(f"Another process is running into {folder}. Wait for it, or choose another output.") from None
    with lock:
        try:
            yield Stages(folder, force)
        finally:
            if not existed and not (folder / _RECORD).exists():
                with suppress(OSError):
                    (folder / _LOCK).unlink()
                    folder.rmdir()


def _plain(plan: Plan | None) -> Any:
    return json.loads(json.dumps(plan))
