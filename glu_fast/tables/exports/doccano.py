"""doccano's exports: `id`, the text, `label` and `Comments`. In CSV, labels are joined by #.

Unless a project shares its annotations, the archive has a file for each member. Every file lists every text, with no
label where that member gave none.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

import pyarrow as pa

from ...core.arrow import as_strings
from ..nested import objects_of
from .answers import Answer, Export, names_in


def recognise(table: pa.Table) -> Export | None:
    if not {"id", "label", "Comments"} <= set(table.column_names) or not {"text", "data"} & set(table.column_names):
        return None
    cells = objects_of(table["label"])
    if any(isinstance(item, list | dict) for cell in cells if isinstance(cell, list) for item in cell):
        return None  # spans, not classes

    def answers(question: str) -> Iterator[Answer]:
        ids = as_strings(table["id"]).to_pylist()
        answered = {ids[row] for row, cell in enumerate(cells) if names_in(cell)}
        for row, cell in enumerate(cells):
            if names_in(cell) or ids[row] not in answered:
                yield Answer(row, _names(cell) if isinstance(cell, str) else names_in(cell))

    return Export("doccano", ["label"], answers, item=["id"], bookkeeping=["Comments"], spell="#".join, separator="#")


def _names(cell: str) -> list[str]:
    """Only the last # of a run separates, and none at the end, so that c# stays whole."""
    return names_in(re.split(r"#(?=[^#])", cell))
