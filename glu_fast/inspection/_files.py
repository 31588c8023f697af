"""Measure a data set in one streamed pass."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow.compute as pc

from .._kernels.words import count_words
from .._support.output import PathLike, check_output
from ..core.arrow import to_numpy
from ..core.identity import identities
from ..core.imbalance import Imbalance
from ..core.labels import Labels
from ..core.texts import buffers
from ..tables import FilePart, ReadOptions, gather_labels, scan_dataset
from ._result import Inspection


def inspect_files(
    paths: Any, options: ReadOptions | None = None, *, report: PathLike | None = None, force: bool = False
) -> Inspection:
    """Measure a data set of any size, holding a hash and three counts a row. `report` names an HTML page to write."""
    scan = scan_dataset(paths, options)
    if report is not None:
        check_output(report, inputs=scan.inputs, force=force)
    batch_sets, batch_set_of_row, *others = zip(*scan.map(_measure, "Inspecting"), strict=True)
    hashes, words, characters = map(np.concatenate, others)
    sets, merged = gather_labels(scan, list(batch_sets)).label_sets()
    firsts = np.cumsum([0, *map(len, batch_sets)])
    set_of_row = np.concatenate([merged[first:][local] for first, local in zip(firsts, batch_set_of_row, strict=False)])
    del others, batch_set_of_row
    imbalance = Imbalance(sets, np.bincount(set_of_row, minlength=len(sets)))
    empty, files = int((hashes == 0).sum()), [str(file) for file in scan.files]
    inspection = Inspection(files, scan.options, imbalance, empty, *_duplicates(hashes, set_of_row), words, characters)
    if report is not None:
        from ._report import write_inspection_report

        write_inspection_report(report, inspection, force=force)
    return inspection


def _measure(part: FilePart) -> Iterator[tuple[Labels, np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
    for texts, labels in part.batches():
        characters = to_numpy(pc.utf8_length(texts)).astype(np.int32)
        sets, set_of_row = labels.label_sets()
        yield sets, set_of_row, identities(texts), count_words(*buffers(texts)), characters


def _duplicates(hashes: np.ndarray, set_of_row: np.ndarray) -> tuple[int, int, int]:
    """Rows that repeat a text, texts whose copies differ in labels, and the rows with those. Empty texts are none."""
    order = np.argsort(hashes)[int((hashes == 0).sum()) :]
    hashes, sets = hashes[order], set_of_row[order]
    repeats = hashes[1:] == hashes[:-1]
    conflicts = np.unique(hashes[1:][repeats & (sets[1:] != sets[:-1])])
    rows = np.searchsorted(hashes, conflicts, "right") - np.searchsorted(hashes, conflicts, "left")
    return int(repeats.sum()), len(conflicts), int(rows.sum())
