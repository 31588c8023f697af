"""Resample files into a file: streamed for GLU, on this machine or a cluster."""

import shlex
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from glu_serving.errors import GluError

from .._support.output import PathLike, check_report
from .._support.terminal import path_arguments
from .._support.threads import thread_limit
from ..core.compare_limits import FEWEST_ROWS, MOST_LABELS
from ..glu.census import checked_mask
from ..glu.executors import Executor, LocalExecutor
from ..glu.filters import Filtered, Filters
from ..glu.passes import Selection, select_rows
from ..glu.report import Report
from ..tables import ReadOptions, Scan, check_table_output, gather_labels, scan_dataset
from .methods import Resampling

SPILL_BYTES = 200 << 20  # a larger input's texts and vectors wait on disk between passes
_MOST_PATHS_SHOWN = 20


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

    `source` is paths, globs, folders or URIs, a data frame, or an Arrow table or dataset. GLU reads files in passes,
    so they may be larger than memory; with `scheduler`, an address or a Dask client, the passes run on that cluster.
    The other methods hold the labels in memory, and the texts if they read them. `report` names an HTML page of
    before and after. `n_jobs` is the threads for reading, resampling and writing alike.
    """
    resampling, filters = resampling or Resampling(), Filters(min_words, drop_unlabelled)
    if scheduler is not None and resampling.method != "glu":
        raise GluError(f"Only GLU runs on a cluster; leave out --scheduler for the method {resampling.method}.")
    with thread_limit(n_jobs):
        scan = scan_dataset(source, options)
        scan.check_for_training()
        check_table_output(output, inputs=scan.inputs, force=force)
        check_report(report, beside=output, inputs=scan.inputs, force=force)
        if scheduler is None:
            selection = _select(scan, resampling, filters, n_jobs=n_jobs)
            scan.write_rows(selection.positions, selection.part_rows, output, force)
        else:
            selection = _resample_on_cluster(scan, resampling, filters, output, force, scheduler)
    outcome = replace(selection.report, skipped=scan.skipped)
    if outcome.before.sum() >= FEWEST_ROWS and len(outcome.label_sets.names) <= MOST_LABELS:
        outcome = replace(outcome, command=_compare_command(source, options, resampling))
    if report is not None:
        from ._report_page import write_resampling_report

        write_resampling_report(report, outcome, inputs=scan.inputs, force=force)
    return outcome


def select_positions(
    scan: Scan, resampling: Resampling, among: np.ndarray | None = None, *, n_jobs: int | None = -1
) -> np.ndarray:
    """The ascending positions in `scan` that `resampling` keeps; a position repeats for each copy.

    With `among`, a boolean for each row of the scan, the method sees only the rows where that is true.
    """
    with thread_limit(n_jobs):
        return _select(scan, resampling, Filters(), among, n_jobs).positions


def _resample_on_cluster(
    scan: Scan, resampling: Resampling, filters: Filters, output: PathLike, force: bool, scheduler: Any
) -> Selection:
    from ..glu.cluster import connect
    from ._cluster_output import write_from_cluster

    with connect(scheduler) as cluster:
        selection = _select(scan, resampling, filters, cluster=cluster)
        write_from_cluster(scan, selection, output, force, cluster)
    return selection


def _compare_command(source: Any, options: ReadOptions | None, resampling: Resampling) -> str | None:
    """The command that measures subsets of the same files, if `source` names a few of them."""
    names = path_arguments(source, _MOST_PATHS_SHOWN)
    if names is None:
        return None
    size = ["--keep", str(resampling.keep)] if resampling.method == "glu" and resampling.keep is not None else []
    return shlex.join(["glu-fast", "compare", *names, *(options or ReadOptions()).flags(), *size])


def _select(
    scan: Scan,
    resampling: Resampling,
    filters: Filters,
    among: np.ndarray | None = None,
    n_jobs: int | None = -1,
    cluster: Executor | None = None,
) -> Selection:
    if resampling.method == "glu":
        local = LocalExecutor(n_jobs, spill=sum(part.size for part in scan.parts) > SPILL_BYTES)
        selection = select_rows(scan.parts, resampling.rule(), cluster or local, filters, among)
    else:
        selection = _select_in_memory(scan, resampling, filters, among, n_jobs)
    label_sets = gather_labels(scan, [selection.report.label_sets])
    return selection._replace(report=replace(selection.report, label_sets=label_sets))


def _select_in_memory(
    scan: Scan, resampling: Resampling, filters: Filters, among: np.ndarray | None, n_jobs: int | None
) -> Selection:
    with_texts = filters.needs_texts or resampling.needs_texts
    parts = list(scan.map(lambda part: [list(part.batches(texts=with_texts))], "Reading"))
    batches = [batch for part in parts for batch in part]
    labels = gather_labels(scan, [batch.labels for batch in batches])
    texts = pa.concat_arrays([batch.texts for batch in batches]) if with_texts else pa.nulls(len(labels))
    filtered = Filtered.none(filters)
    passed = filters.apply(texts, labels, filtered)
    rows = np.flatnonzero(passed if among is None else passed & checked_mask(among, len(passed)))
    sampler = resampling.sampler(n_jobs).fit(texts.take(rows), labels.take(rows))
    part_rows = [sum(len(batch.labels) for batch in part) for part in parts]
    return Selection(rows[sampler.sample_indices_], part_rows, sampler.report_.after_filters(filtered))
