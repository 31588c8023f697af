"""`predict_files`."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import pyarrow as pa

from glu_serving.classifier import Classifier, as_classifier
from glu_serving.drift import Monitor
from glu_serving.errors import GluError

from .._support.output import PathLike
from .._support.progress import track
from ..core.arrow import content, join
from ..tables import ReadOptions, TableWriter, check_table_output
from ..tables.files import extension_of
from ..tables.formats.records import json_rows
from ._inputs import Input, open_input
from ._labeller import Labeller, Outcome, Request
from ._result import Labelled
from ._saved import SavedSteps

_log = logging.getLogger(__name__)


def predict_files(
    model: Classifier | PathLike,
    data: Any = (),
    output: PathLike | None = None,
    *,
    options: ReadOptions | None = None,
    all_scores: bool = False,
    explain: bool = False,
    source_column: str | None = None,
    scheduler: Any = None,
    force: bool = False,
) -> Labelled:
    """Copy the rows of `data` to `output`, with `predicted_labels` and `predicted_scores` added.

    A run that was interrupted resumes when it is repeated with the same `output`.

    Args:
        model: A loaded model, or the folder of a bundle.
        data: Paths, globs, folders or a data frame; standard input if left out. Standard input and .txt files hold
            one text a line, unless `options` says otherwise.
        output: The table to write. JSON Lines are printed if it is left out.
        all_scores: Add a column `score_LABEL` for every label.
        explain: Add a column `explanation`, with the words behind each predicted label.
        source_column: Add a column of this name, with the file that each row came from.
        scheduler: The address of a Dask scheduler, or a client. Its workers write `output`, a folder of shards.
    """
    if scheduler is not None and (output is None or extension_of(output)):
        raise GluError("With --scheduler each worker writes its own shard. Give -o a folder: a name without a dot.")
    if source_column is not None and not source_column.strip():
        raise GluError("--source-column needs a name for the new column.")
    model = as_classifier(model)
    with ExitStack() as stack:
        rows = open_input(data, options or ReadOptions(), model.manifest.pair, stack)
        if rows.is_piped and (scheduler is not None or source_column is not None):
            raise GluError(f"{'--source-column' if scheduler is None else '--scheduler'} needs files, not a pipe.")
        saved = None
        if output is not None:
            check_table_output(output, inputs=rows.files, force=force)
            saved = SavedSteps.beside(output, model, {"all_scores": all_scores, "explain": explain})
            stack.enter_context(_resumable(saved))
        request = Request(
            texts=rows.texts,
            derived=rows.derived,
            all_scores=all_scores,
            explain=explain,
            source_column=source_column,
            is_json=rows.layout is not None and rows.layout.format in ("json", "jsonl"),
            saved=saved,
        )
        if scheduler is None or output is None:
            outcome = _label_here(Labeller(model, request), rows, output, force)
        else:
            from ._cluster import label_on_cluster

            outcome = label_on_cluster(model, rows, request, output, scheduler, force)
    drift = Monitor(model.manifest, model.bundle.profile).compare(outcome.tally)
    result = Labelled(outcome.tally.texts, outcome.resumed_rows, drift)
    if output is not None:
        resumed = f" ({result.resumed_rows:,} resumed)" if result.resumed_rows else ""
        place = model.device if scheduler is None else "the cluster"
        _log.info("Wrote %s rows%s to %s, using %s.", f"{result.rows:,}", resumed, output, place)
    if output is not None or not rows.is_piped:
        for line in result.rate_lines():
            _log.info("%s", line)
    if result.warning:
        _log.warning("%s", result.warning)
    return result


@contextmanager
def _resumable(saved: SavedSteps) -> Iterator[None]:
    if saved.files():
        _log.info("Resuming: rows that this model labelled in the unfinished run are not scored again.")
    try:
        yield
    except BaseException:
        if saved.files():
            _log.warning("The labels so far are kept in %s. Repeat the command to resume.", saved.folder)
        raise
    saved.discard()


def _label_here(labeller: Labeller, rows: Input, output: PathLike | None, force: bool) -> Outcome:
    with closing(labeller.label(rows.sources, eager=rows.is_piped and output is None)) as tables:
        if output is None:
            for table in tables:
                _print(table)
        else:
            with TableWriter(output, like=rows.layout, inputs=rows.files, force=force) as writer:
                for table in track(tables, "Predicting"):
                    writer.write(table)
    return labeller.outcome


def _print(table: pa.Table) -> None:
    sys.stdout.buffer.write(content(join(json_rows(table), "\n")).data)
    sys.stdout.buffer.flush()
