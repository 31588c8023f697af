"""From rows to the same rows with their predictions, on this machine or on a cluster's worker."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from glu_serving.decisions import ranked
from glu_serving.drift import Monitor, Tally
from glu_serving.inputs import Text, rows_at_once

from ..core.arrow import from_strings
from . import _columns
from ._inputs import Source
from ._saved import Predictions, SavedSteps, load, save
from ._steps import Step, steps

if TYPE_CHECKING:
    from glu_serving.classifier import Classifier, PendingScores

_STEP_ROWS = 4096
_EXPLAINED_STEP_ROWS = 128  # explaining a text takes as long as scoring dozens


@dataclass(frozen=True, kw_only=True)
class Request:
    """What is asked of a model, for all the rows."""

    texts: Sequence[str]  # the text column, or the two of a pair
    derived: Sequence[str]  # columns to leave out
    all_scores: bool
    explain: bool
    source_column: str | None
    is_json: bool  # whether the input's records keep their spelling
    saved: SavedSteps | None  # None if the run cannot be resumed


class Outcome(NamedTuple):
    tally: Tally
    resumed_rows: int


class _Started(NamedTuple):
    step: Step
    file: Path | None  # where its predictions are saved
    resumed: Predictions | None
    texts: list[Text]
    pending: PendingScores | None


class Labeller:
    """Labels rows, and keeps their tally."""

    def __init__(self, model: Classifier, request: Request) -> None:
        self._tally = Tally.empty(len(model.labels))
        self._resumed_rows = 0
        self._model, self._request = model, request
        self._monitor = Monitor(model.manifest, model.bundle.profile)
        self._labels = from_strings(model.labels)

    @property
    def outcome(self) -> Outcome:
        """Of the rows so far."""
        return Outcome(self._tally, self._resumed_rows)

    def label(self, sources: Iterable[Source], *, eager: bool = False) -> Generator[pa.Table]:
        """The rows with the new columns, in order.

        The model works on one step while the next is read and the last is written. With `eager` no step waits for
        further input, so that a pipe is answered line by line.
        """
        most_rows = _EXPLAINED_STEP_ROWS if self._request.explain else _STEP_ROWS
        most_rows = min(most_rows, rows_at_once(len(self._labels)))
        running: list[_Started] = []
        try:
            for step in steps(sources, self._request.texts, most_rows, eager=eager):
                running.append(self._start(step))
                if eager or len(running) > 1:
                    yield from self._finish(running[0])
                    del running[0]
            if running:
                yield from self._finish(running[0])
        finally:
            for started in running:
                if started.pending is not None:
                    started.pending.abandon()

    def without_rows(self, schema: pa.Schema) -> pa.Table:
        """The columns that `label` gives for input of this schema."""
        nothing = self._predictions([], np.zeros((0, len(self._labels)), np.float32))
        return self._joined(pa.Table.from_batches([], schema), nothing.columns, "")

    def _start(self, step: Step) -> _Started:
        file = self._request.saved.file_of(step) if self._request.saved else None
        if file is not None and (resumed := load(file)) is not None:
            return _Started(step, file, resumed, [], None)
        texts = step.texts()
        return _Started(step, file, None, texts, self._model.start(texts))

    def _finish(self, started: _Started) -> Iterator[pa.Table]:
        if started.resumed is not None:
            predictions = started.resumed
            self._resumed_rows += started.step.rows
        else:
            assert started.pending is not None
            predictions = self._predictions(started.texts, started.pending.finish())
            if started.file is not None:
                save(started.file, predictions)
        self._tally += predictions.tally
        start = 0
        for piece in started.step.pieces:
            yield self._joined(piece.table, predictions.columns.slice(start, len(piece.table)), piece.source)
            start += len(piece.table)

    def _predictions(self, texts: list[Text], scores: np.ndarray) -> Predictions:
        model, manifest = self._model, self._model.manifest
        rows, columns = ranked(scores, model.thresholds, manifest.task, manifest.aspects)
        added = _columns.label_columns(self._labels, scores, rows, columns, manifest.task == "single-label")
        if self._request.explain:
            added |= _columns.explanation_column(model, texts)
        if self._request.all_scores:
            added |= _columns.score_columns(model.labels, scores)
        table = pa.Table.from_arrays(list(added.values()), names=list(added))
        return Predictions(table, self._monitor.measure(texts, scores, columns))

    def _joined(self, table: pa.Table, added: pa.Table, source: str) -> pa.Table:
        table = table.drop_columns([name for name in self._request.derived if name in table.column_names])
        added = _columns.renamed_apart(added, table.column_names)
        if self._request.source_column is not None:
            added = _columns.with_source(added, self._request.source_column, source, table.column_names)
        return _columns.extended(table, added, self._request.is_json)
