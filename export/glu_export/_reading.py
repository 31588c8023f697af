"""Opening what an export is given, before PyTorch is imported: the run, the labelled rows and the further texts."""

from pathlib import Path
from typing import Any

from glu_fast._support.output import PathLike
from glu_fast.tables import Dataset, ReadOptions, Scan, is_paths, read_dataset
from glu_serving.bundle import is_bundle
from glu_serving.errors import GluError
from glu_training.held_out import read_for, scan_texts, trained_options
from glu_training.run import RECORD, UNFINISHED, Run

_TEXT_OPTIONS = ("text", "text_pair", "header", "sheet", "format", "encoding")


def find_run(model: Run | PathLike, trust_remote_code: bool) -> Run | None:
    """The run that `model` is or names, or None for a Hugging Face model."""
    if isinstance(model, Run):
        return model
    if is_bundle(model):
        raise GluError(f"{model} is a bundle already. Export the run that it was made from.")
    if any((Path(model) / name).exists() for name in (RECORD, UNFINISHED)):
        return Run.load(model, trust_remote_code=trust_remote_code)
    return None


def read_labelled(data: Any, options: ReadOptions | None, run: Run | None) -> Dataset:
    """Labelled rows, read as the run's training rows were unless `options` says otherwise."""
    return read_for(run, data, options) if run else read_dataset(data, options)


def scan_sources(data: Any, options: ReadOptions | None, run: Run | None) -> list[Scan]:
    """A scan of the texts in each file, glob or folder, which need not have the same columns."""
    given = ReadOptions(**{name: getattr(options or ReadOptions(), name) for name in _TEXT_OPTIONS})
    trained = ReadOptions(**trained_options(run) if run else {})
    sources = data if isinstance(data, list | tuple) and is_paths(data) else [data]
    return [scan_texts(source, given, trained) for source in sources]
