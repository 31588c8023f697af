"""Labelling on a Dask cluster. Each worker reads its part of the input and writes its own shard of the output."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from glu_serving.drift import Tally
from glu_serving.errors import GluError

from .._support.output import SHARDS, PathLike, whole_output
from ..glu.cluster import connect
from ..tables import TableWriter
from ._inputs import Input, Source
from ._labeller import Labeller, Outcome, Request

if TYPE_CHECKING:
    from glu_serving import Classifier


def label_on_cluster(
    model: Classifier, rows: Input, request: Request, output: PathLike, scheduler: Any, force: bool
) -> Outcome:
    """Write a folder of Parquet shards, one for each part of the input.

    The input is read through once first. That takes little beside the scoring, and finds a bad line at once.
    """
    with connect(scheduler) as cluster, whole_output(output, inputs=rows.files, force=force, replaces=SHARDS) as draft:
        draft.mkdir()
        checks = cluster.map(_check, [(source, draft) for source in rows.sources], "Checking")
        filled = [source for source, (_, has_rows) in zip(rows.sources, checks, strict=True) if has_rows]
        if not filled:
            raise GluError(f"There is nothing to write to {output}.")
        # A task has one of its worker's threads, so the model must not start more.
        shared = cluster.share(_open, type(model), model.__getstate__() | {"threads": 1})
        digits = max(5, len(str(len(filled))))
        calls = [
            (shared, request, source, rows.schema, draft / f"part-{number:0{digits}d}.parquet")
            for number, source in enumerate(filled)
        ]
        tally, resumed_rows = Tally.empty(len(model.labels)), 0
        for _, outcome in cluster.map(_write_shard, calls, "Predicting"):
            tally += outcome.tally
            resumed_rows += outcome.resumed_rows
        _remove_drafts(draft)
    return Outcome(tally, resumed_rows)


def _open(classifier: type[Classifier], state: dict[str, Any]) -> Classifier:
    return classifier(**state)


def _check(source: Source, folder: Path) -> tuple[None, bool]:
    if not folder.is_dir():
        raise GluError("A worker cannot see the output's folder. Choose one that all machines mount at the same path.")
    return None, sum(map(len, source.tables())) > 0


def _write_shard(
    model: Classifier, request: Request, source: Source, schema: pa.Schema, shard: Path
) -> tuple[None, Outcome]:
    def check_wanted() -> None:
        if not shard.parent.is_dir():  # Dask cannot stop a task that has begun
            raise GluError("The run has been stopped.")

    labeller = Labeller(model, request)
    check_wanted()
    with TableWriter(shard, force=True) as writer:  # a task may run twice
        writer.write(labeller.without_rows(schema))  # so that every shard has the same types
        for table in labeller.label([source]):
            check_wanted()
            writer.write(table)
    return None, labeller.outcome


def _remove_drafts(folder: Path) -> None:
    """A worker that died has left its half-written shard."""
    for draft in folder.glob(".partial-*"):
        shutil.rmtree(draft, ignore_errors=True)
