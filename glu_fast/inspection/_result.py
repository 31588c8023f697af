"""What a data set holds: its labels and their imbalance, its duplicates and its text lengths."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ..core.imbalance import MEASURES, Imbalance
from ..tables import ReadOptions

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

    def tables(self) -> dict[str, tuple[list[str], list[list[Any]]]]:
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


def _spread(values: np.ndarray) -> dict[str, float]:
    at_most = np.cumsum(np.bincount(values))
    ranks = np.maximum(1, np.ceil(np.array(list(_PERCENTILES.values())) * len(values) / 100))
    return {
        "mean": float(values.mean()),
        **dict(zip(_PERCENTILES, np.searchsorted(at_most, ranks).tolist(), strict=True)),
    }
