"""Measure a data set in one streamed pass."""

import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from glu_serving.errors import GluError

from .._kernels.words import count_words
from .._support.output import PathLike, check_report
from .._support.terminal import path_arguments
from ..copies import CopyFinder
from ..core.arrays import offsets
from ..core.arrow import as_strings, to_numpy
from ..core.identity import identities
from ..core.imbalance import Imbalance
from ..core.labels import Labels
from ..core.near_copies import NEAR_COPIES
from ..core.texts import buffers
from ..tables import FilePart, NoLabelsError, ReadOptions, Scan, gather_labels, rereadable, scan_dataset
from ._result import Copies, Inspection

_MOST_PATHS_SHOWN = 5


class _Measures(NamedTuple):
    """What is kept of a batch of rows."""

    label_sets: Labels
    set_of_row: np.ndarray
    hashes: np.ndarray
    words: np.ndarray
    characters: np.ndarray


def inspect_files(
    paths: Any,
    options: ReadOptions | None = None,
    *,
    no_labels: bool = False,
    near_copies: float = NEAR_COPIES,
    report: PathLike | None = None,
    force: bool = False,
) -> Inspection:
    """Measure a data set of any size, with or without labels. Its texts are never held in memory.

    Args:
        paths: Files, a data frame or a `Dataset`.
        no_labels: Look at the texts alone, even if some column looks like labels.
        near_copies: The overlap of word pairs from which two texts are copies. With 0, they are not looked for.
        report: An HTML page to write.
    """
    finder = CopyFinder(near_copies) if near_copies != 0 else None
    paths = rereadable(paths)
    scan = _scan(paths, options, no_labels)
    check_report(report, inputs=scan.inputs, force=force)
    found = _measure(scan, finder)
    labels, set_of_row = found.label_sets, found.set_of_row
    groups = finder.groups(labels.take(set_of_row)) if finder else None
    inspection = Inspection(
        [str(file) for file in scan.files],
        scan.options,
        Imbalance(labels, np.bincount(set_of_row, minlength=len(labels))),
        int((found.hashes == 0).sum()),
        *_duplicates(found.hashes, set_of_row),
        found.words,
        found.characters,
        copies=Copies(groups.copies, groups.large_groups, groups.template_rows) if groups else None,
        skipped={reason: count for reason, count in scan.skipped.items() if count},
        arguments=_arguments(paths, options or ReadOptions()),
    )
    if report is not None:
        from ._report import write_inspection_report

        write_inspection_report(report, inspection, force=force)
    return inspection


def _scan(paths: Any, options: ReadOptions | None, no_labels: bool) -> Scan:
    """Data in which nothing looks like labels is unlabelled. Any other fault of the labels is an error."""
    if no_labels:
        if options and options.labels is not None:
            raise GluError("--no-labels and --labels contradict each other. Give one of them.")
        return scan_dataset(paths, options, need_labels=False)
    try:
        return scan_dataset(paths, options)
    except GluError as error:
        scan = scan_dataset(paths, options, need_labels=False)
        is_plain_lines = scan.layout.format == "fasttext" and "labels" in scan.reading.added
        if (is_plain_lines and scan.options.header) or isinstance(error, NoLabelsError):
            return scan
        raise


def _measure(scan: Scan, finder: CopyFinder | None) -> _Measures:
    """The measures of all rows. The same pass adds their texts to `finder`."""

    def measure(part: FilePart) -> Iterator[tuple[_Measures, np.ndarray | None]]:
        for table, (texts, labels) in part.rows(texts=True, labels=True):
            assert texts is not None
            words, characters = count_words(*buffers(texts)), to_numpy(pc.utf8_length(texts)).astype(np.int32)
            is_pair = len(scan.reading.texts) > 1
            sides = [as_strings(table[name]) for name in scan.reading.texts] if is_pair else [texts]
            sketches = finder.sketch(*sides) if finder else None
            sets, set_of_row = labels.label_sets()
            yield _Measures(sets, set_of_row, identities(texts), words, characters), sketches

    batches = []
    for batch, sketches in scan.map(measure, "Inspecting"):
        batches.append(batch)
        if finder and sketches is not None:
            finder.add(sketches)
    sets, merged = gather_labels(scan, [batch.label_sets for batch in batches]).label_sets()
    firsts = offsets(np.array([len(batch.label_sets) for batch in batches]))[:-1]
    return _Measures(
        sets,
        np.concatenate([merged[first:][batch.set_of_row] for first, batch in zip(firsts, batches, strict=True)]),
        np.concatenate([batch.hashes for batch in batches]),
        np.concatenate([batch.words for batch in batches]),
        np.concatenate([batch.characters for batch in batches]),
    )


def _arguments(source: Any, options: ReadOptions) -> str:
    """What names the same data on a command line. DATA stands for a data frame, or for many files."""
    names = path_arguments(source, _MOST_PATHS_SHOWN) or ["DATA"]
    return shlex.join([*names, *options.flags()])


def _duplicates(hashes: np.ndarray, set_of_row: np.ndarray) -> tuple[int, int, int]:
    """Rows that repeat a text, texts whose copies differ in labels, and the rows with those. Empty texts are none."""
    order = np.argsort(hashes)[int((hashes == 0).sum()) :]
    hashes, sets = hashes[order], set_of_row[order]
    repeats = hashes[1:] == hashes[:-1]
    conflicts = np.unique(hashes[1:][repeats & (sets[1:] != sets[:-1])])
    rows = np.searchsorted(hashes, conflicts, "right") - np.searchsorted(hashes, conflicts, "left")
    return int(repeats.sum()), len(conflicts), int(rows.sum())
