"""What a data set holds: its labels and their imbalance, its copies and its text lengths."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._support.display import Displayed
from .._support.terminal import counted
from ..core.imbalance import MEASURES, Imbalance
from ..tables import ReadOptions
from ._findings import Step, findings, next_steps
from .label_faults import likely_typos, rare_labels

_PERCENTILES = {"min": 0, "median": 50, "p95": 95, "p99": 99, "max": 100}


class Copies(NamedTuple):
    """The near copies, as `split` finds them."""

    rows: int  # those that copy an earlier row, exactly or nearly
    large_groups: list[int]
    template_rows: int


@dataclass(frozen=True, eq=False, repr=False)
class Inspection(Displayed):
    """The result of `inspect_files`. Read `findings()`, `to_dict()` or `to_frame()`."""

    files: list[str]
    options: ReadOptions
    imbalance: Imbalance
    empty_texts: int
    duplicate_rows: int  # rows whose text an earlier row has
    conflicting_texts: int  # distinct texts whose copies differ in labels
    conflicting_rows: int  # all rows with such a text
    words: np.ndarray  # of each text, between white space
    characters: np.ndarray
    copies: Copies | None = None  # None if they were not looked for
    skipped: dict[str, int] = field(default_factory=dict)  # records of the input that gave no row or label, by reason
    arguments: str = "DATA"  # the data and its flags on a command line

    @property
    def has_labels(self) -> bool:
        """Whether any column was read as labels."""
        return self.options.labels is not None

    def headline(self) -> str:
        labels = counted(len(self.imbalance.sets.names), "label") if self.has_labels else "no labels"
        return f"{counted(self.imbalance.rows, 'row')}, {labels}"

    def findings(self) -> list[str]:
        """What matters about the data, in plain sentences."""
        return findings(self._figures, self.options)

    def next_steps(self) -> list[Step]:
        """The commands to run next, each with its purpose."""
        return next_steps(self._figures, self.options, self.arguments)

    def records(self) -> list[dict[str, Any]]:
        """A record for each label, from the commonest. Without labels, the lengths in words and in characters."""
        found = self._figures
        if not self.has_labels:
            return [{"unit": unit, **spread} for unit, spread in found["text_lengths"].items()]
        return [
            {"label": name, "rows": count, "share": count / found["rows"], "irlbl": found["irlbl"][name]}
            for name, count in sorted(found["label_counts"].items(), key=lambda item: -item[1])
        ]

    def to_dict(self) -> dict[str, Any]:
        """Every figure, the findings and the next commands, as plain values."""
        commands = [step.command for step in self.next_steps()]
        return self._figures | {"findings": self.findings(), "commands": commands}

    @cached_property
    def _figures(self) -> dict[str, Any]:
        names, imbalance, copies = self.imbalance.sets.names, self.imbalance, self.copies
        counts = dict(zip(names, imbalance.counts.tolist(), strict=True))
        typos = likely_typos(counts, self.options)
        return {
            **imbalance.measures(),
            "label_counts": counts,
            "typos": [typo._asdict() for typo in typos],
            "rare_labels": rare_labels(counts, typos),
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
            "near_copy_rows": copies.rows if copies else None,
            "large_copy_groups": copies.large_groups if copies else None,
            "template_rows": copies.template_rows if copies else None,
            "skipped": self.skipped,
            "text_lengths": {"words": _spread(self.words), "characters": _spread(self.characters)},
        }

    def tables(self) -> dict[str, tuple[list[str], list[list[Any]]]]:
        """The same figures for people: each table's title, header and rows."""
        found = self._figures
        spreads = [[unit.title(), *spread.values()] for unit, spread in found["text_lengths"].items()]
        tables = {
            "Texts": (["Measure", "Value", "Meaning"], self._text_counts()),
            "Text lengths": (["Unit", "Mean", "Min", "Median", "95%", "99%", "Max"], spreads),
        }
        if not self.has_labels:
            return tables
        labels = [list(record.values()) for record in self.records()]
        levels = [list(level.values()) for level in found["levels"]]
        sets = [
            [" + ".join(entry["labels"]) or "(no label)", entry["rows"]] for entry in found["largest_label_sets"][:10]
        ]
        measures = [[name, found[key], meaning] for key, (name, meaning) in MEASURES.items() if key != "rows"]
        has_one_each = [level["level"] for level in found["levels"]] == [1]  # its label sets are then its labels
        combinations = {
            "Levels": (["Labels a row", "Rows", "Label sets", "Rows a set", "Smallest set", "Largest set"], levels),
            "Largest label sets": (["Label set", "Rows"], sets),
        }
        return {
            "Labels": (["Label", "Rows", "Share", "IRLbl"], labels),
            **({} if has_one_each else combinations),
            **tables,
            "Measures of imbalance": (["Measure", "Value", "Meaning"], measures),
        }

    def _text_counts(self) -> list[list[Any]]:
        rows: list[list[Any]] = [["Rows", self.imbalance.rows, ""], ["Empty texts", self.empty_texts, ""]]
        rows.append(["Duplicates", self.duplicate_rows, "rows that repeat an earlier text"])
        if self.copies:
            rows.append(["Near copies", self.copies.rows, "rows that repeat an earlier text, exactly or nearly"])
        if self.has_labels:
            rows.append(["Conflicting duplicates", self.conflicting_texts, "texts whose copies have different labels"])
        return rows + [
            [f"Records: {reason}", count, "gave no row or no label"] for reason, count in self.skipped.items()
        ]


def _spread(values: np.ndarray) -> dict[str, float]:
    at_most = np.cumsum(np.bincount(values))
    ranks = np.maximum(1, np.ceil(np.array(list(_PERCENTILES.values())) * len(values) / 100))
    return {
        "mean": float(values.mean()),
        **dict(zip(_PERCENTILES, np.searchsorted(at_most, ranks).tolist(), strict=True)),
    }
