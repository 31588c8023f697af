"""What a data set holds: its labels and their imbalance, its duplicates and its text lengths, in one streamed pass."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc

from ._kernels.words import count_words
from .imbalance import MEASURES, Imbalance
from .labels import Labels
from .output import PathLike, check_output
from .tables import Part, ReadOptions, gather_labels, scan_dataset
from .tables._arrow import to_numpy
from .tables._identity import identities
from .texts import buffers

Rows = list[list[Any]]
_PERCENTILES = {"min": 0, "median": 50, "p95": 95, "p99": 99, "max": 100}


@dataclass(frozen=True, eq=False)
class Inspection:
    """The result of `inspect_files`."""

    files: list[str]
    options: ReadOptions
    imbalance: Imbalance
    empty_texts: int
    duplicate_rows: int  # rows whose text an earlier row has
    conflicting_texts: int  # distinct texts whose copies differ in labels
    conflicting_rows: int  # all rows with such a text
    words: np.ndarray  # of each text, between white space
    characters: np.ndarray

    def to_dict(self) -> dict[str, Any]:
        """Every figure, as plain values."""
        names, imbalance = self.imbalance.sets.names, self.imbalance
        return {
            **imbalance.measures(),
            "label_counts": dict(zip(names, imbalance.counts.tolist(), strict=True)),
            "irlbl": {
                name: float(ratio) if ratio > 0 else None for name, ratio in zip(names, imbalance.irlbl, strict=True)
            },
            "levels": [asdict(level) for level in imbalance.levels],
            "largest_label_sets": [
                {"labels": list(labels), "rows": rows} for labels, rows in imbalance.largest_sets(20)
            ],
            "empty_texts": self.empty_texts,
            "duplicate_rows": self.duplicate_rows,
            "conflicting_texts": self.conflicting_texts,
            "conflicting_rows": self.conflicting_rows,
            "text_lengths": {"words": _spread(self.words), "characters": _spread(self.characters)},
        }

    def tables(self) -> dict[str, tuple[list[str], Rows]]:
        """The same figures for people: each table's title, header and rows."""
        found = self.to_dict()
        summary = [[name, found[key], meaning] for key, (name, meaning) in MEASURES.items()] + [
            ["Empty texts", self.empty_texts, ""],
            ["Duplicates", self.duplicate_rows, "rows that repeat an earlier text"],
            ["Conflicting duplicates", self.conflicting_texts, "texts whose copies have different labels"],
        ]
        counts = sorted(found["label_counts"].items(), key=lambda item: -item[1])
        labels = [[name, count, count / found["rows"], found["irlbl"][name]] for name, count in counts]
        levels = [list(level.values()) for level in found["levels"]]
        sets = [[" + ".join(entry["labels"]) or "(no label)", entry["rows"]] for entry in found["largest_label_sets"]]
        spreads = [[unit.title(), *spread.values()] for unit, spread in found["text_lengths"].items()]
        return {
            "Summary": (["Measure", "Value", "Meaning"], summary),
            "Labels": (["Label", "Rows", "Share", "IRLbl"], labels),
            "Levels": (["Labels a row", "Rows", "Label sets", "Rows a set", "Smallest set", "Largest set"], levels),
            "Largest label sets": (["Label set", "Rows"], sets),
            "Text lengths": (["Unit", "Mean", "Min", "Median", "95%", "99%", "Max"], spreads),
        }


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
        from .reports.inspection import write_inspection_report

        write_inspection_report(report, inspection, force=force)
    return inspection


def _measure(part: Part) -> Iterator[tuple[Labels, np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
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


def _spread(values: np.ndarray) -> dict[str, float]:
    at_most = np.cumsum(np.bincount(values))
    ranks = np.maximum(1, np.ceil(np.array(list(_PERCENTILES.values())) * len(values) / 100))
    return {
        "mean": float(values.mean()),
        **dict(zip(_PERCENTILES, np.searchsorted(at_most, ranks).tolist(), strict=True)),
    }
