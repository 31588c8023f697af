"""Settling how a data set is read: its text and label columns, their layout, and the rows that count."""

from __future__ import annotations

import logging
import os
import shlex
from collections import Counter
from dataclasses import replace
from itertools import islice
from typing import Any

import pyarrow as pa

from glu_serving.errors import GluError, listing

from ..core.arrow import as_strings, from_strings, lengths
from ._cells import value_key
from ._detection import abbreviate, check_header, detect_labels, detect_texts, thin
from ._doubts import raise_doubts
from ._entries import PUNCTUATION
from ._label_layout import Findings, choose_reader
from ._merging import merge_rows
from ._opening import Opened, open_data
from ._part import Reading, synthetic_rows
from ._renaming import Renaming
from ._scan import Scan
from .columns import find_column, find_columns, name_key, tidy, with_column
from .exports import recognise
from .exports.answers import Export, tally
from .nested import objects_of, root_of
from .options import ReadOptions, join_names, split_names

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
    data = data.with_fields(_paths(data, export))
    texts = _text_columns(data, export)
    data = data.with_fields(texts)
    if data.parts[0].describe().format in ("csv", "tsv", "xlsx"):
        check_header(data.sample, texts[0], data.name, asked)
    if export and wants_labels:
        data = _with_answers(data, export, texts)
    data = _with_unannotated_columns(data)
    labels = _label_columns(data, texts, need_labels)
    _check_columns(data.sample, texts, labels)
    findings = choose_reader(data.sample, labels, data.options) if labels else None
    if merges:
        data = _merged(data, texts, findings)
        findings = choose_reader(data.sample, labels, data.options) if labels else None
    if findings and need_labels and not asked.as_written:
        by_folder = any(key in labels for key, _ in data.parts[0].file.partitions)  # there, an empty value is meant
        raise_doubts(data.sample, texts, findings._replace(blank_rows=0) if by_folder else findings, data.options)
    _log_detected(asked, texts, labels, data.sample.column_names)
    scan = _scan(data, texts, findings)
    return _without_left_out(scan, findings, warn=not asked.settled) if findings else scan


def _listed(names: str | None) -> list[str]:
    return split_names(tidy(names or ""))


def _paths(data: Opened, export: Export | None) -> list[str]:
    """The names in the options that lead into a column of objects. A tool's questions are no such names."""
    options = data.options
    labels = [name for name in _listed(options.labels) if not (export and export.question(name))]
    names = [*filter(None, [options.text, options.text_pair, options.merge_by]), *labels]
    return [tidy(name) for name in names if root_of(name, data.sample.column_names)]


def _text_columns(data: Opened, export: Export | None) -> list[str]:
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
        taken = set(_named_labels(data))
    return (detect_texts(thin(sample), {*taken, *texts}, within) + texts)[:2]


def _with_text_fields(sample: pa.Table, column: str) -> pa.Table:
    """The first rows, with a column for each field of text in a column of objects."""
    head = sample.slice(0, 2_000)
    records = [cell if isinstance(cell, dict) else {} for cell in objects_of(head[column])]
    for key in dict.fromkeys(key for record in records for key, value in record.items() if isinstance(value, str)):
        if f"{column}.{key}" not in head.column_names:
            head = with_column(head, f"{column}.{key}", from_strings([str(row.get(key) or "") for row in records]))
    return head


def _named_labels(data: Opened) -> dict[str, str]:
    data = _with_unannotated_columns(data, warn=False)
    named = data.options.labels
    return {} if named is None else find_columns(data.sample.column_names, named, "--labels")


def _with_unannotated_columns(data: Opened, warn: bool = True) -> Opened:
    """Under --partial-labels, all the files may lack a label that is named, as old validation rows lack a new one."""
    if not data.options.partial_labels:
        return data
    present = set(map(name_key, data.sample.column_names))
    named = _listed(data.options.labels)
    missing = [name for name in named if name_key(name) not in present and not name.isdigit() and ".." not in name]
    if len(missing) == len(named):
        return data
    if missing and warn:
        _log.warning("%s has no column for %s, so no row is annotated for that.", data.name, listing(missing))
    sample = data.sample
    for name in missing:
        sample = sample.append_column(name, pa.nulls(len(sample)))
    return replace(data, sample=sample)


def _with_answers(data: Opened, export: Export, texts: list[str]) -> Opened:
    """A row for each text that people answered about. If --labels names no question, the records stay as they are."""
    options = data.options
    if export.any_column:
        taken = {*texts, *export.bookkeeping}
        questions = list(
            _named_labels(data) or detect_labels(_answers_only(data.sample, export, taken), taken, options)
        )
    elif options.labels is None:
        questions = [_only_question(export, data.name)]
    else:
        questions = list(filter(None, map(export.question, _listed(options.labels))))
        if len(questions) < len(_listed(options.labels)):
            return data
    counted = tally(export, data.with_lines(), texts, questions)
    _log.info("Reading an export of %s%s.", export.tool, _counts({**counted.skipped, "merged by text": counted.merged}))
    if not len(counted.table):
        raise GluError(f"{data.name} has no answer to learn from{_counts(counted.skipped)}.")
    added = [name for name in questions if name not in data.sample.column_names]
    separator = export.separator if options.separator is None else options.separator
    options = replace(options, labels=join_names(questions), separator=separator)
    return replace(data.replaced(counted.table), options=options, added=(*data.added, *added), skipped=counted.skipped)


def _answers_only(sample: pa.Table, export: Export, taken: set[str]) -> pa.Table:
    """Some rows, with each column's answers written as plain names, in which label columns can be recognised."""
    few = sample.slice(0, 2_000)
    for name in (name for name in few.column_names if name not in taken):
        cells = [",".join(answer.chosen) for answer in islice(export.answers(name), len(few))]
        few = with_column(few, name, from_strings(cells))
    return few


def _only_question(export: Export, source: str) -> str:
    if not export.questions:
        raise GluError(f"{source} is an export of {export.tool}, but no question in it has labels for answers.")
    if len(export.questions) > 1:
        choices = " or ".join(f"--labels {shlex.quote(name)}" for name in export.questions[:8])
        raise GluError(f"{source} is an export of {export.tool} with several questions. Choose with {choices}.")
    return export.questions[0]


def _counts(counts: dict[str, int]) -> str:
    shown = [f"{count:,} {reason}" for reason, count in counts.items() if count]
    return f" (records: {', '.join(shown)})" if shown else ""


def _label_columns(data: Opened, texts: list[str], needed: bool) -> dict[str, str]:
    if data.options.labels is not None or not needed:
        return _named_labels(data)
    taken = set(texts)
    if data.options.merge_by is not None:
        taken.add(find_column(data.sample.column_names, data.options.merge_by, "--merge-by"))
    return {name: tidy(name) for name in detect_labels(thin(data.sample), taken, data.options)}


def _check_columns(sample: pa.Table, texts: list[str], labels: dict[str, str]) -> None:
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


def _log_detected(asked: ReadOptions, texts: list[str], labels: dict[str, str], columns: list[str]) -> None:
    detected = []
    if asked.text is None:
        detected += [f"{option} {tidy(name)}" for option, name in zip(("--text", "--text-pair"), texts, strict=False)]
    if asked.labels is None and labels:
        detected.append(f"--labels {abbreviate(list(labels), columns)}")
    if detected:
        _log.info("Reading with %s", " ".join(detected))


def _scan(data: Opened, texts: list[str], findings: Findings | None, skips: bool = True) -> Scan:
    """The options that it carries hold all that was decided, so that another file or a part is read alike."""
    options, reader = data.options, findings.reader if findings else None
    options = replace(
        options,
        text=tidy(texts[0]),
        text_pair=tidy(texts[1]) if len(texts) > 1 else None,
        labels=join_names(list(_named_labels(data).values() or map(tidy, reader.columns if reader else ()))) or None,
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


def _without_left_out(scan: Scan, findings: Findings, warn: bool) -> Scan:
    """Drop the rare labels, then count the rows that are left out. Either takes a pass over the labels."""
    options, reader = scan.options, findings.reader
    if warn:
        _warn_of_unused_rules(options, findings)
    if options.min_label_rows is not None:
        counts: Counter[str] = Counter()
        for batch in scan.map(lambda part: part.batches(texts=False), "Counting labels"):
            counts.update(dict(zip(batch.labels.names, batch.labels.counts.tolist(), strict=True)))
        rare = sorted(name for name, count in counts.items() if count < options.min_label_rows)
        if len(rare) == len(counts):
            most = max(counts.values(), default=0)
            raise GluError(
                f"--min-label-rows {options.min_label_rows} leaves no label. The commonest has {most:,} rows."
            )
        if rare:
            names = listing([f"{name} ({counts[name]:,})" for name in rare], 20)
            _log.warning("Dropped the labels with fewer than %d rows: %s.", options.min_label_rows, names)
        options = replace(options, min_label_rows=None, drop_labels=(*options.drop_labels, *rare))
        reader = replace(reader, renaming=Renaming.of(options))
    drops_classes = bool(options.drop_labels) or not all(options.mapping().values())
    if warn and drops_classes and findings.one_class and not findings.blank_rows and options.absent is None:
        options = replace(options, skip_unlabelled=True)  # or the task would become multilabel
    reading = replace(scan.reading, labels=reader, skips_unlabelled=options.skip_unlabelled)
    scan = replace(scan, options=options).read_as(reading)
    if not (reading.skips_unlabelled or reading.skips_unannotated):
        return scan
    left_out = sum(scan.map(lambda part: [part.count_rows()], "Counting rows"), Counter[str]())
    if not left_out.pop("", 0):
        raise GluError(f"{reading.first_file} has no row with labels{_counts(left_out)}.")
    if left_out:
        _log.info("Left out %s.", " and ".join(f"{count:,} {reason} row(s)" for reason, count in left_out.items()))
    return replace(scan, skipped={**scan.skipped, **left_out})


def _warn_of_unused_rules(options: ReadOptions, findings: Findings) -> None:
    reader = findings.reader
    seen = [*findings.values, *reader.columns.values(), *reader.spellings.values(), *map(str, range(reader.width))]
    keys = set(map(value_key, seen)) if options.map else set()
    if unused := [old for old in options.mapping() if value_key(old) not in keys]:
        _log.warning("--map names %s, which no label or value seen so far matches.", listing(unused))
