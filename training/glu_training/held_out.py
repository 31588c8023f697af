"""Reading further data as a model's training data was read, and noticing rows that the model has met."""

import logging
import shlex
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from glu_fast.tables import Dataset, ReadOptions, Scan, read_dataset, read_table, rereadable, scan_dataset
from glu_fast.tables.columns import name_key
from glu_fast.tables.options import join_names, split_names
from glu_serving.errors import GluError

from .run import Run
from .settings import changed_fields
from .validation import fingerprint, text_keys

_log = logging.getLogger(__name__)
_OPTIONS = [field.name for field in fields(ReadOptions)]
_NOT_INHERITED = ("sheet", "format", "encoding", "min_label_rows")  # they describe one file, not its labels
_NAME_A_COLUMN = ("text", "text_pair", "merge_by")


def read_for(model: Any, data: Any, options: ReadOptions | None = None) -> Dataset:
    """Read labelled data as the training data of `model` was read. `model` is anything that has a `manifest`."""
    if isinstance(data, Dataset):
        return data
    return read_as_trained(rereadable(data), options or ReadOptions(), trained_options(model), model.manifest.labels)


def trained_options(model: Any) -> dict[str, Any]:
    """The reading options, other than defaults, that a run or a bundle was trained with."""
    stored = dict(model.manifest.reading or {})
    if isinstance(model, Run):
        stored = (model.validation["options"] or {}) | stored
    trained = ReadOptions(**{name: stored[name] for name in _OPTIONS if name in stored and name not in _NOT_INHERITED})
    if trained.names_file and not Path(trained.names_file).is_file():
        trained = replace(trained, label_names=None)
    return changed_fields(trained)


def read_as_trained(data: Any, options: ReadOptions, trained: dict[str, Any], labels: Collection[str]) -> Dataset:
    """Read `data`, taking from `trained` each option that the caller left out. `labels` are the model's."""
    given = changed_fields(options)
    inherited = {name: value for name, value in trained.items() if name not in given}
    if "labels" not in inherited:
        inherited.pop("settled", None)  # the layout of the training data's label columns
    if not inherited:
        return read_dataset(data, options)
    with suppress(GluError):
        dataset = read_dataset(data, replace(options, **inherited))
        if "header" not in inherited or not _has_header(dataset, labels):
            return _announced(dataset, inherited)

    # The data is laid out in another way, or has a fault that the next reading will meet again.
    inherited.pop("header", None)
    inherited = _for_columns(inherited, read_table(data, options).arrow.column_names, options)
    try:
        return _announced(read_dataset(data, replace(options, **inherited)), inherited)
    except GluError:
        if "labels" in inherited:
            raise
    return read_dataset(data, options)  # the labels are in other columns, and written in another way


def _has_header(dataset: Dataset, labels: Collection[str]) -> bool:
    """Whether data that was read without a header has one: a label of its first row is then known nowhere else."""
    rows_with = dict(zip(dataset.labels.names, dataset.labels.counts, strict=True))
    return dataset.layout.header or any(rows_with[n] == 1 and n not in labels for n in dataset.labels.names_of(0))


def _for_columns(inherited: dict[str, Any], columns: Sequence[str], options: ReadOptions) -> dict[str, Any]:
    """Without the column names that this data lacks, or that the caller has given another role."""
    given = [options.text, options.text_pair, *split_names(options.labels or "")]
    free = set(map(name_key, columns)) - {name_key(name) for name in given if name}

    def is_free(name: str) -> bool:
        return name_key(name) in free or name_key(name.partition(".")[0]) in free

    kept = {name: value for name, value in inherited.items() if name not in _NAME_A_COLUMN or is_free(value)}
    if label_columns := list(filter(is_free, split_names(kept.pop("labels", "")))):
        kept["labels"] = join_names(label_columns)
    else:
        kept.pop("settled", None)
    return kept


def _announced(dataset: Dataset, inherited: dict[str, Any]) -> Dataset:
    if "label_names" in inherited:
        inherited = inherited | {"label_names": "..."}  # there may be thousands
    if inherited:
        _log.info("Reading as the model was trained to: %s", shlex.join(ReadOptions(**inherited).flags()))
    return dataset


def scan_texts(source: Any, given: ReadOptions, trained: ReadOptions) -> Scan:
    """Texts that need no labels: in the training data's text column if `source` has it, and otherwise detected.

    Any table has a column at a given position. So where the training data had no header, detection comes first.
    """
    source = rereadable(source)
    if given.text is not None or trained.text is None:
        return scan_dataset(source, given, need_labels=False)
    alike = replace(given, text=trained.text, text_pair=trained.text_pair, header=given.header and trained.header)
    first, second = (alike, given) if trained.header else (given, alike)
    with suppress(GluError):
        return scan_dataset(source, first, need_labels=False)
    return scan_dataset(source, second, need_labels=False)


def seen_rows(model: Any, dataset: Dataset) -> dict[str, int] | None:
    """How many rows have the text of a training row, and of a validation row. None if the model cannot tell."""
    if not isinstance(model, Run):
        return None
    training_keys, validation_keys = model.row_keys("train"), model.row_keys("valid")
    if training_keys is None or validation_keys is None:
        return _seen_by_pointer(model.validation, dataset)
    keys = text_keys(dataset)
    trained = np.isin(keys, training_keys)
    return {"training": int(trained.sum()), "validation": int(np.isin(keys[~trained], validation_keys).sum())}


def _seen_by_pointer(pointer: dict[str, Any], dataset: Dataset) -> dict[str, int] | None:
    """A run of format 1 knows only its validation rows, and where they lay in the data that it was trained on."""
    rows = np.arange(len(dataset)) if pointer["rows"] is None else np.array(pointer["rows"], np.int64)
    if rows.max(initial=0) >= len(dataset) or fingerprint(dataset.take(rows)) != pointer["fingerprint"]:
        return None
    return {"training": len(dataset) - len(rows), "validation": len(rows)}
