"""Settling how a data set is read: its text and label columns, their layout, and the rows that count."""

import logging
import os
from dataclasses import replace
from typing import Any

from glu_serving.errors import GluError

from ._answers import with_answers
from ._doubts import raise_doubts
from ._entries import PUNCTUATION
from ._label_layout import Findings, choose_reader
from ._left_out import without_left_out
from ._merging import merge_rows
from ._opening import Opened, open_data
from ._part import Reading, synthetic_rows
from ._roles import (
    check_columns,
    label_columns,
    log_detected,
    named_labels,
    nested_paths,
    text_columns,
    with_unannotated_columns,
)
from ._scan import Scan
from ._text_detection import check_header
from .columns import find_column, tidy
from .exports import recognise
from .options import ReadOptions, join_names

_log = logging.getLogger(__name__)


def scan_dataset(source: Any, options: ReadOptions | None = None, *, need_labels: bool = True) -> Scan:
    """Open whatever `read_dataset` takes, for passes over its texts and labels in bounded memory."""
    return settle(open_data(source, options, texts_only=not need_labels), need_labels)


def settle(data: Opened, need_labels: bool) -> Scan:
    if not len(data.sample) and not any(len(table) for part in data.parts for table in part.tables()):
        raise GluError(f"{data.name} has no rows.")
    asked = data.options
    wants_labels = need_labels or asked.labels is not None
    export = None if data.is_settled or asked.as_written else recognise(data.sample)
    merges = asked.merge_by is not None and not data.is_settled
    if not data.is_whole and (merges or (export and wants_labels)):
        return settle(data.whole(), need_labels)
    data = data.with_fields(nested_paths(data, export))
    texts = text_columns(data, export)
    data = data.with_fields(texts)
    if data.parts[0].describe().format in ("csv", "tsv", "xlsx"):
        check_header(data.sample, texts[0], data.name, asked)
    if export and wants_labels:
        data = with_answers(data, export, texts)
    data = with_unannotated_columns(data)
    labels = label_columns(data, texts, need_labels)
    check_columns(data.sample, texts, labels)
    findings = choose_reader(data.sample, labels, data.options) if labels else None
    if merges:
        data = _merged(data, texts, findings)
        findings = choose_reader(data.sample, labels, data.options) if labels else None
    if findings and need_labels and not asked.as_written:
        by_folder = any(key in labels for key, _ in data.parts[0].file.partitions)  # there, an empty value is meant
        raise_doubts(data.sample, texts, findings._replace(blank_rows=0) if by_folder else findings, data.options)
    log_detected(asked, texts, labels, data.sample.column_names)
    scan = _scan(data, texts, findings)
    return without_left_out(scan, findings, is_first_reading=not asked.settled) if findings else scan


def _merged(data: Opened, texts: list[str], findings: Findings | None) -> Opened:
    column = find_column(data.sample.column_names, data.options.merge_by or "", "--merge-by")
    scan = _scan(data, texts, findings, skips=False)
    if column in scan.reading.label_columns:
        raise GluError(
            f"--merge-by {column} names a label column. Name the column that tells which rows belong together."
        )
    table = scan.table()  # reading the labels first names the file and row of a fault
    merged = merge_rows(table, column, synthetic_rows(table, scan.reading), scan.reading.labels)
    _log.info("Merged %s rows into %s by %s.", f"{len(table):,}", f"{len(merged):,}", tidy(column))
    return replace(data.replaced(merged), added=())


def _scan(data: Opened, texts: list[str], findings: Findings | None, skips: bool = True) -> Scan:
    """The options that it carries hold all that was decided, so that another file or a part is read alike."""
    options, reader = data.options, findings.reader if findings else None
    options = replace(
        options,
        text=tidy(texts[0]),
        text_pair=tidy(texts[1]) if len(texts) > 1 else None,
        labels=join_names(list(named_labels(data).values() or map(tidy, reader.columns if reader else ()))) or None,
        label_names=os.path.abspath(options.names_file) if options.names_file else options.label_names,
        settled=options.settled or (reader.kind if reader else None),
    )
    if findings and findings.reader.kind == "names":
        options = _with_separator(options, findings)
    skips = skips and reader is not None
    reading = Reading(
        tuple(data.sample.column_names),
        data.name,
        tuple(texts),
        reader,
        nested=data.nested,
        added=data.added,
        skips_unlabelled=skips and options.skip_unlabelled,
        skips_unannotated=skips and bool(reader and reader.unjudged),
    )
    inputs = [*data.inputs, *filter(None, [options.names_file])]
    return Scan(data.parts, options, reading, data.sample.schema, data.files, inputs, data.skipped).read_as(reading)


def _with_separator(options: ReadOptions, findings: Findings) -> ReadOptions:
    """Name the separator where a few of the rows might suggest another."""
    separators = findings.reader.separators
    if not separators.detected or len(separators.marks) > 1:
        return options
    within_names = any(mark in name for name in findings.values for mark in PUNCTUATION)
    if separators.marks[0] in PUNCTUATION and not within_names:
        return options
    kept_whole = [f"{name}={name}" for name in separators.whole_names if name not in options.mapping()]
    return replace(options, separator=separators.marks[0], map=(*options.map, *kept_whole))
