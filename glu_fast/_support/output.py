"""Output that appears whole or not at all, never replaces an input, and deletes only what glu-fast wrote."""

import hashlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from glu_serving.errors import GluError, listing

PathLike = str | os.PathLike[str]

SHARDS = ("part-*.parquet",)
WRITTEN = ".glu-fast-files"  # in an output folder: the name and fingerprint of each file that glu-fast put there
_SCRATCH_LOCK = "glu-fast.lock"
_FINGERPRINTED_BYTES = 1 << 20


@dataclass(frozen=True)
class SearchedInput(os.PathLike[str]):
    """A folder or glob that was given as input. An output that it finds would be read as input the next time."""

    name: str
    finds: Callable[[Path], bool]

    def __fspath__(self) -> str:
        return self.name


def check_output(
    path: PathLike, *, inputs: Iterable[PathLike] = (), force: bool = False, replaces: Sequence[str] = ()
) -> Path:
    """Refuse an output that is or holds an input, or that exists without `force`. Call it before long work.

    `replaces` is as for `whole_output`.
    """
    target, inputs = Path(path).resolve(), list(inputs)
    exists = target.exists()
    for source in map(Path, inputs if exists else ()):
        if source.exists() and (source.samefile(target) or source.resolve().is_relative_to(target)):
            raise GluError(f"Writing {path} would overwrite the input {source}. Choose another output.")
    for searched in inputs:
        if isinstance(searched, SearchedInput) and searched.finds(target):
            raise GluError(
                f"{path} lies within the input {searched.name}, so it would be read as input the next time. "
                "Choose an output outside it."
            )
    if not exists:
        return target
    if not (target.is_file() or target.is_dir()):
        raise GluError(f"{path} is not a regular file or folder. Choose another output.")
    if not force and not (target.is_dir() and all(entry.name == WRITTEN for entry in target.iterdir())):
        raise GluError(f"{path} already exists. Choose another output, or replace it with --force.")
    own_files(path, replaces)
    return target


def check_report(
    report: PathLike | None, *, beside: PathLike | None = None, inputs: Iterable[PathLike] = (), force: bool = False
) -> None:
    """`check_output` for a page, if one is asked for. `beside` is the table that the same command writes."""
    if report is None:
        return
    if beside is not None and Path(report).resolve() == Path(beside).resolve():
        raise GluError(f"The report and the rows cannot both go to {report}. Give each a file of its own.")
    check_output(report, inputs=inputs, force=force)


@contextmanager
def whole_output(
    path: PathLike, *, inputs: Iterable[PathLike] = (), force: bool = False, replaces: Sequence[str] = ()
) -> Iterator[Path]:
    """Yield a path of the same name in a hidden folder, to make a file or folder at; it moves to `path` on success.

    When a folder replaces a folder, entries of the old one that the new one does not have are kept, except those that
    match a glob in `replaces`, such as `SHARDS`. Those would be mistaken for part of the new output. They are deleted
    if an earlier call wrote them, and otherwise the output is refused.
    """
    inputs = list(inputs)
    target = check_output(path, inputs=inputs, force=force, replaces=replaces)
    target.parent.mkdir(parents=True, exist_ok=True)
    with _scratch_folder(target.parent) as scratch:
        draft = scratch / "new" / Path(path).absolute().name
        draft.parent.mkdir()
        try:
            yield draft
        except GluError as error:  # the user knows the output by its own name
            error.args = (str(error).replace(str(draft), str(path)),)
            raise
        check_output(path, inputs=inputs, force=force, replaces=replaces)  # another run may have finished first
        if target.exists() and target.is_dir() != draft.is_dir():
            raise GluError(f"{path} is a {'folder' if target.is_dir() else 'file'}. Choose another output.")
        if replaces and draft.is_dir():
            record_files(draft, replaces)
        if target.is_dir() and any(target.iterdir()):
            _merge_into(target, draft, scratch, replaces)
        else:
            if target.is_dir():
                target.rmdir()
            draft.replace(target)


def _merge_into(target: Path, draft: Path, scratch: Path, replaces: Sequence[str]) -> None:
    for old in own_files(target, replaces):
        if not (draft / old.name).exists():
            old.unlink()
    if (draft / WRITTEN).exists():  # another kind of output may share the folder
        _save_record(draft, _load_record(target) | _load_record(draft))
    for entry in draft.iterdir():
        if (target / entry.name).is_dir():
            (target / entry.name).rename(scratch / f"old-{entry.name}")
        entry.replace(target / entry.name)


def record_files(folder: PathLike, patterns: Sequence[str]) -> None:
    """Note in `folder` that glu-fast wrote its files that match these globs."""
    written = {file.name: _fingerprint(file) for file in _matching(folder, patterns)}
    _save_record(folder, _load_record(folder) | written)


def own_files(folder: PathLike, patterns: Sequence[str]) -> list[Path]:
    """The files of `folder` that match these globs. It is an error if glu-fast did not write one as it now is."""
    files = _matching(folder, patterns)
    record = _load_record(folder) if files else {}
    if others := [file.name for file in files if record.get(file.name) != _fingerprint(file)]:
        raise GluError(
            f"{folder} holds {listing(others, 3)}, which glu-fast has no record of writing, and --force replaces "
            "only its own files. Move or delete what is named, or choose another output."
        )
    return files


def _matching(folder: PathLike, patterns: Sequence[str]) -> list[Path]:
    return sorted({file for pattern in patterns for file in Path(folder).glob(pattern)})


def _fingerprint(file: Path) -> str:
    """The size, and a hash of both ends. It survives a copy of the folder, and is quick for any size."""
    if not file.is_file():
        return ""
    size = file.stat().st_size
    with file.open("rb") as stream:
        digest = hashlib.sha256(stream.read(_FINGERPRINTED_BYTES))
        stream.seek(max(stream.tell(), size - _FINGERPRINTED_BYTES))
        digest.update(stream.read())
    return f"{size}-{digest.hexdigest()[:32]}"


def _load_record(folder: PathLike) -> dict[str, str]:
    try:
        return dict(json.loads(Path(folder, WRITTEN).read_bytes()))
    except OSError, ValueError, TypeError:
        return {}


def _save_record(folder: PathLike, record: dict[str, str]) -> None:
    Path(folder, WRITTEN).write_text(json.dumps(record, indent=0, sort_keys=True))


@contextmanager
def _scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder that is locked while in use. A killed process loses its lock, so its folder can be cleared."""
    for lock_path in parent.glob(f".partial-*/{_SCRATCH_LOCK}"):
        with suppress(OSError), lock_path.open("r+b") as lock:
            if _try_lock(lock):
                shutil.rmtree(lock_path.parent, ignore_errors=True)
    scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=parent))
    try:
        with (scratch / "unlocked").open("wb") as lock:
            if _try_lock(lock):  # only then does it get the name that others look for
                (scratch / "unlocked").rename(scratch / _SCRATCH_LOCK)
            yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _try_lock(file: IO[bytes]) -> bool:
    """False if someone else holds the lock, or the system has no such locks."""
    if sys.platform == "win32":
        return False
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True
