"""Resample files into a file: streamed for GLU, on this machine or a cluster."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from glu_serving.errors import GluError

from .._support.output import PathLike, check_output
from ..glu.cluster import connect
from ..glu.executors import LocalExecutor
from ..glu.filters import Filters
from ..glu.passes import Selection, select_rows
from ..glu.report import Report
from ..tables import ReadOptions, Scan, check_table_output, gather_labels, scan_dataset
from .methods import Resampling

SPILL_BYTES = 200 << 20  # a larger input's texts and vectors wait on disk between passes


def resample_files(
    source: Any,
    output: PathLike,
    options: ReadOptions | None = None,
    resampling: Resampling | None = None,
    *,
    min_words: int = 0,
    drop_unlabelled: bool = False,
    scheduler: Any = None,
    n_jobs: int | None = -1,
    report: PathLike | None = None,
    force: bool = False,
) -> Report:
    """Write the rows that `resampling` keeps to `output`, unchanged and in input order.

    `source` is paths, globs, folders, URIs or an Arrow dataset. GLU reads it in passes, so it may be larger than
    memory; with `scheduler`, an address or a Dask client, the passes run on that cluster. The other methods hold the
    labels in memory, and the texts if they read them. `report` names an HTML page of before and after.
    """
    resampling, filters = resampling or Resampling(), Filters(min_words, drop_unlabelled)
    if scheduler is not None and resampling.method != "glu":
        raise GluError(f"Only GLU runs on a cluster; leave out --scheduler for the method {resampling.method}.")
    scan = scan_dataset(source, options)
    check_table_output(output, inputs=scan.inputs, force=force)
    if report is not None:
        _check_report(report, output, inputs=scan.inputs, force=force)
    with nullcontext() if scheduler is None else connect(scheduler) as cluster:
        if resampling.method == "glu":
            local = LocalExecutor(n_jobs, spill=sum(part.size for part in scan.parts) > SPILL_BYTES)
            positions, part_rows, outcome = select_rows(scan.parts, resampling.rule(), cluster or local, filters)
        else:
            positions, part_rows, outcome = _select_in_memory(scan, resampling, filters)
        outcome = replace(outcome, label_sets=gather_labels(scan, [outcome.label_sets]))
        scan.write_rows(positions, part_rows, output, force, map=cluster and cluster.stream)
    if report is not None:
        from ..core.imbalance import Imbalance
        from ._report_page import write_resampling_report

        before, after = (Imbalance(outcome.label_sets, sizes) for sizes in (outcome.before, outcome.after))
        write_resampling_report(report, before, after, inputs=scan.inputs, force=force)
    return outcome


def _check_report(report: PathLike, output: PathLike, *, inputs: list[Any], force: bool) -> None:
    if Path(report).resolve() == Path(output).resolve():
        raise GluError(f"The report and the kept rows cannot both go to {output}.")
    check_output(report, inputs=inputs, force=force)


def _select_in_memory(scan: Scan, resampling: Resampling, filters: Filters) -> Selection:
    with_texts = filters.needs_texts or resampling.method in ("nearmiss", "hybrid")
    parts = list(scan.map(lambda part: [list(part.batches(texts=with_texts))], "Reading"))
    batches = [batch for part in parts for batch in part]
    labels = gather_labels(scan, [batch.labels for batch in batches])
    texts = pa.concat_arrays([batch.texts for batch in batches]) if with_texts else pa.nulls(len(labels))
    dropped = dict.fromkeys(filters.names, 0)
    rows = np.flatnonzero(filters.apply(texts, labels, dropped))
    labels = labels.take(rows)
    kept = resampling.sampler().fit(texts.take(rows), labels).sample_indices_
    part_rows = [sum(len(batch.labels) for batch in part) for part in parts]
    return Selection(rows[kept], part_rows, Report.of_rows(labels, kept, dropped))
