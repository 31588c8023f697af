"""From the records of a labelling tool to a row for each text."""

import logging
import shlex
from dataclasses import replace
from itertools import islice

import pyarrow as pa

from glu_serving.errors import GluError, listing

from ..core.arrow import from_strings
from ._doubts import doubt_unseen_texts
from ._label_detection import detect_labels, named_as_labels
from ._opening import Opened
from ._roles import named_labels
from .columns import with_column
from .exports.answers import Export, tally
from .options import join_names

_log = logging.getLogger(__name__)


def with_answers(data: Opened, export: Export, texts: list[str]) -> Opened:
    """A row for each text that people answered about. If --labels names no question, the records stay as they are."""
    options = data.options
    questions = _questions(data, export, texts)
    if not questions:
        return data
    counted = tally(export, data.with_lines(), texts, questions)
    reasons = {**counted.skipped, "merged by text": counted.merged}
    _log.info("Reading an export of %s%s.", export.tool, record_counts(reasons))
    if not len(counted.table):
        raise GluError(f"{data.name} has no answer to learn from{record_counts(counted.skipped)}.")
    if not counted.names_labels and not options.settled:
        raise GluError(f"{data.name} has no answer to {listing(questions)} that labels a whole text.")
    if export.lists_unseen:
        doubt_unseen_texts(export.tool, counted.table[questions[0]], options)
    added = [name for name in questions if name not in data.sample.column_names]
    separator = export.separator if options.separator is None else options.separator
    options = replace(options, labels=join_names(questions), separator=separator)
    return replace(data.replaced(counted.table), options=options, added=(*data.added, *added), skipped=counted.skipped)


def _questions(data: Opened, export: Export, texts: list[str]) -> list[str]:
    """Those that --labels names, or else the only one. There are none if --labels names something else."""
    options = data.options
    if options.labels is not None:
        if export.any_column:
            return list(named_labels(data))
        named = list(filter(None, map(export.question, options.named_labels)))
        return named if len(named) == len(options.named_labels) else []
    questions = list(export.questions)
    if export.any_column:
        taken = {*texts, *export.bookkeeping, *questions}
        others = [name for name in data.sample.column_names if name not in taken]
        if not questions:
            return detect_labels(_plain_answers(data.sample, export, others), taken, options)
        questions += named_as_labels(others)
    if not questions:
        raise GluError(f"{data.name} is an export of {export.tool}, but none of its answers label a whole text.")
    if len(questions) > 1:
        choices = " or ".join(f"--labels {shlex.quote(name)}" for name in questions[:8])
        raise GluError(f"{data.name} is an export of {export.tool} with several questions. Choose with {choices}.")
    return questions


def _plain_answers(sample: pa.Table, export: Export, columns: list[str]) -> pa.Table:
    """The first rows, with the answers in these columns as bare names, among which labels can be recognised."""
    head = sample.slice(0, 2_000)
    for name in columns:
        cells = [",".join(answer.chosen) for answer in islice(export.answers(name), len(head))]
        head = with_column(head, name, from_strings(cells))
    return head


def record_counts(counts: dict[str, int]) -> str:
    shown = [f"{count:,} {reason}" for reason, count in counts.items() if count]
    return f" (records: {', '.join(shown)})" if shown else ""
