"""Output that appears whole or not at all, and never replaces an input."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from glu_serving.errors import GluError

PathLike = str | os.PathLike[str]


def check_output(path: PathLike, *, inputs: Iterable[PathLike] = (), force: bool = False) -> Path:
    """Refuse an output that is or holds an input, or that exists without `force`. Call it before long work."""
    target = Path(path).resolve()
    if not target.exists():
        return target
    for source in map(Path, inputs):
        if source.exists() and (source.samefile(target) or source.resolve().is_relative_to(target)):
            raise GluError(f"Writing {path} would overwrite the input {source}. Choose another output.")
    if not (target.is_file() or target.is_dir()):
        raise GluError(f"{path} is not a regular file or folder. Choose another output.")
    if not force and not (target.is_dir() and not any(target.iterdir())):
        raise GluError(f"{path} already exists. Choose another output, or replace it with --force.")
    return target


@contextmanager
def whole_output(path: PathLike, *, inputs: Iterable[PathLike] = (), force: bool = False) -> Iterator[Path]:
    """Yield a path of the same name in a hidden folder, to make a file or folder at; it moves to `path` on success.

    When a folder replaces a folder, entries of the old one that the new one does not have are kept.
    """
    inputs = list(inputs)
    target = check_output(path, inputs=inputs, force=force)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=target.parent))
    try:
        draft = scratch / "new" / Path(path).absolute().name
        draft.parent.mkdir()
        try:
            yield draft
        except GluError as error:  # the user knows the output by its own name
            error.args = (str(error).replace(str(draft), str(path)),)
            raise
        check_output(path, inputs=inputs, force=force)  # another run may have finished first
        if target.exists() and target.is_dir() != draft.is_dir():
            raise GluError(f"{path} is a {'folder' if target.is_dir() else 'file'}. Choose another output.")
        if target.is_dir() and any(target.iterdir()):
            for entry in draft.iterdir():
                if (target / entry.name).is_dir():
                    (target / entry.name).rename(scratch / f"old-{entry.name}")
                entry.replace(target / entry.name)
        else:
            if target.is_dir():
                target.rmdir()
            draft.replace(target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
