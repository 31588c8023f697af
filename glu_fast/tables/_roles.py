"""Which columns hold the texts and which the labels, from the options or else by detection."""

import logging
from dataclasses import replace

import numpy as np
import pyarrow as pa

from glu_serving.errors import GluError, listing

from ..core.arrow import as_strings, from_strings, lengths, take
from ._label_detection import abbreviate, detect_labels
from ._label_layout import aspect_names
from ._opening import Opened
from ._text_detection import detect_texts
from .columns import find_column, find_columns, name_key, tidy, with_column
from .exports.answers import Export
from .exports.hugging_face import with_class_names
from .nested import objects_of, root_of, with_fields
from .options import ReadOptions

_DETECTION_ROWS = 2_000
_log = logging.getLogger(__name__)


def nested_paths(data: Opened, export: Export | None) -> list[str]:
    """The names in the options that lead into a column of objects. A tool's questions are no such names."""
    options = data.options
    labels = [name for name in options.named_labels if not (export and export.question(name))]
    names = [*filter(None, [options.text, options.text_pair, options.merge_by]), *labels]
    return [tidy(name) for name in names if root_of(name, data.sample.column_names)]


def text_columns(data: Opened, export: Export | None) -> list[str]:
    options, sample = data.options, data.sample
    within = f"{export.texts_within}." if export and export.texts_within else ""
    if export and export.texts_within:
        sample = _with_text_fields(sample, export.texts_within)
    names = sample.column_names
    texts = []
    for option, name in (("--text", options.text), ("--text-pair", options.text_pair)):
        if name is not None:
            is_field = within and name_key(within + name) in map(name_key, names)
            texts.append(find_column(names, within + name if is_field else name, option))
    if options.text is not None:
        return texts
    if export:
        taken = {*export.questions, *export.bookkeeping, *(name for name in names if not name.startswith(within))}
    else:
        taken = set(named_labels(data))
    return (detect_texts(_thin(sample), {*taken, *texts}, within) + texts)[:2]


def _with_text_fields(sample: pa.Table, column: str) -> pa.Table:
    """The first rows, with a column for each field of text in a column of objects."""
    head = with_fields(sample.slice(0, _DETECTION_ROWS), [column])
    records = [cell if isinstance(cell, dict) else {} for cell in objects_of(head[column])]
    for key in dict.fromkeys(key for record in records for key, value in record.items() if isinstance(value, str)):
        if f"{column}.{key}" not in head.column_names:
            head = with_column(head, f"{column}.{key}", from_strings([str(row.get(key) or "") for row in records]))
    return head


def label_columns(data: Opened, texts: list[str], needed: bool) -> dict[str, str]:
    if data.options.labels is not None or not needed:
        return named_labels(data)
    taken = set(texts)
    if data.options.merge_by is not None:
        taken.add(find_column(data.sample.column_names, data.options.merge_by, "--merge-by"))
    sample = _thin(data.sample)
    if len(value_names := aspect_names(data.sample.schema, data.options)) > 1:
        sample = with_class_names(sample, value_names)
    return {name: tidy(name) for name in detect_labels(sample, taken, data.options)}


def check_columns(sample: pa.Table, texts: list[str], labels: dict[str, str]) -> None:
    for text in texts:
        if text in labels:
            raise GluError(f"Column {text!r} cannot be both the text and a label. Change --text or --labels.")
    for name in (*texts, *labels):
        kind = sample[name].type
        if name in texts and pa.types.is_struct(kind) and kind.num_fields:
            raise GluError(f"Column {name!r} holds objects. Name a field, as in --text {name}.{kind.field(0).name}.")
        if "binary" in str(kind) or (name in texts and pa.types.is_nested(kind)):
            raise GluError(f"Column {name!r} holds {kind}, not text. Choose another, or convert it.")
    if not any(lengths(as_strings(chunk)).any() for chunk in sample[texts[0]].chunks):
        _log.warning("The text column %r is empty.", texts[0])


def log_detected(asked: ReadOptions, texts: list[str], labels: dict[str, str], columns: list[str]) -> None:
    detected = []
    if asked.text is None:
        detected += [f"{option} {tidy(name)}" for option, name in zip(("--text", "--text-pair"), texts, strict=False)]
    if asked.labels is None and labels:
        detected.append(f"--labels {abbreviate(list(labels), columns)}")
    if detected:
        _log.info("Reading with %s", " ".join(detected))


def named_labels(data: Opened) -> dict[str, str]:
    data = with_unannotated_columns(data, warn=False)
    named = data.options.labels
    return {} if named is None else find_columns(data.sample.column_names, named, "--labels")


def with_unannotated_columns(data: Opened, warn: bool = True) -> Opened:
    """Under --partial-labels, all the files may lack a label that is named, as old validation rows lack a new one."""
    if not data.options.partial_labels:
        return data
    present = set(map(name_key, data.sample.column_names))
    named = data.options.named_labels
    missing = [name for name in named if name_key(name) not in present and not name.isdigit() and ".." not in name]
    if len(missing) == len(named):
        return data
    if missing and warn:
        _log.warning("%s has no column for %s, so no row is annotated for that.", data.name, listing(missing))
    sample = data.sample
    for name in missing:
        sample = sample.append_column(name, pa.nulls(len(sample)))
    return replace(data, sample=sample)


def _thin(sample: pa.Table) -> pa.Table:
    """Rows from all over the sample."""
    if len(sample) <= _DETECTION_ROWS:
        return sample
    step = len(sample) // _DETECTION_ROWS
    batches = [pa.Table.from_batches([batch]) for batch in sample.to_batches()]
    return pa.concat_tables(take(batch, np.arange(0, len(batch), step)) for batch in batches)
