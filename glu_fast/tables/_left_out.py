"""The labels and rows that the options leave out."""

import logging
from collections import Counter
from dataclasses import replace

from glu_serving.errors import GluError, listing

from ._answers import record_counts
from ._cells import value_key
from ._label_layout import Findings
from ._renaming import Renaming
from ._scan import Scan
from .options import ReadOptions

_log = logging.getLogger(__name__)


def without_left_out(scan: Scan, findings: Findings, is_first_reading: bool) -> Scan:
    """Drop the rare labels, then count the rows that are left out. Either takes a pass over the labels."""
    options, reader = scan.options, findings.reader
    if is_first_reading:
        _warn_of_unused_rules(options, findings)
    if options.min_label_rows is not None:
        rare = _rare_labels(scan, options.min_label_rows)
        options = replace(options, min_label_rows=None, drop_labels=(*options.drop_labels, *rare))
        reader = replace(reader, renaming=Renaming.of(options))
    drops_classes = bool(options.drop_labels) or not all(options.mapping().values())
    if is_first_reading and drops_classes and findings.one_class and not findings.blank_rows and options.absent is None:
        options = replace(options, skip_unlabelled=True)  # or the task would become multilabel
    reading = replace(scan.reading, labels=reader, skips_unlabelled=options.skip_unlabelled)
    scan = replace(scan, options=options).read_as(reading)
    if not (reading.skips_unlabelled or reading.skips_unannotated):
        return scan
    left_out = sum(scan.map(lambda part: [part.count_rows()], "Counting rows"), Counter[str]())
    if not left_out.pop("", 0):
        raise GluError(f"{reading.first_file} has no row with labels{record_counts(left_out)}.")
    if left_out:
        _log.info("Left out %s.", " and ".join(f"{count:,} {reason} row(s)" for reason, count in left_out.items()))
    return replace(scan, skipped={**scan.skipped, **left_out})


def _rare_labels(scan: Scan, fewest_rows: int) -> list[str]:
    counts: Counter[str] = Counter()
    for batch in scan.map(lambda part: part.batches(texts=False), "Counting labels"):
        counts.update(dict(zip(batch.labels.names, batch.labels.counts.tolist(), strict=True)))
    rare = sorted(name for name, count in counts.items() if count < fewest_rows)
    if len(rare) == len(counts):
        most = max(counts.values(), default=0)
        raise GluError(f"--min-label-rows {fewest_rows} leaves no label. The commonest has {most:,} rows.")
    if rare:
        names = listing([f"{name} ({counts[name]:,})" for name in rare], 20)
        _log.warning("Dropped the labels with fewer than %d rows: %s.", fewest_rows, names)
    return rare


def _warn_of_unused_rules(options: ReadOptions, findings: Findings) -> None:
    reader = findings.reader
    seen = [*findings.values, *reader.columns.values(), *reader.spellings.values(), *map(str, range(reader.width))]
    keys = set(map(value_key, seen)) if options.map else set()
    if unused := [old for old in options.mapping() if value_key(old) not in keys]:
        _log.warning("--map names %s, which no label or value seen so far matches.", listing(unused))
