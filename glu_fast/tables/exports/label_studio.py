"""Label Studio's exports. A question is the name of a Choices or Taxonomy tag.

JSON has a record for each task, with its `data` and all its `annotations`. CSV and JSON-MIN have a record for each
annotation, with a column for each question: one choice is its name, and several are {"choices": [...]}.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from ...core.arrow import as_strings, to_json
from ..nested import objects_of
from .answers import Answer, Export, names_in

_TOOL = "Label Studio"
_BOOKKEEPING = ["id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement", "history"]


def recognise(table: pa.Table) -> Export | None:
    columns = table.column_names
    if {"annotation_id", "annotator", "id"} <= set(columns) and {"lead_time", "created_at"} & set(columns):
        return _flat(table)
    holder = next((name for name in ("annotations", "completions") if name in columns), None)
    return _tasks(objects_of(table[holder])) if holder and "data" in columns else None


def _choices(value: Any) -> list[str]:
    """A path through a taxonomy is one name, as "food > soup"."""
    if isinstance(value, list):
        return [name for item in value for name in _choices(item)]
    if isinstance(value, dict):
        paths = [" > ".join(names_in(path)) for path in value.get("taxonomy") or ()]
        return paths + names_in(value.get("choices"))
    return names_in(value)


def _tasks(cells: list[Any]) -> Export | None:
    tasks = [[item for item in cell if isinstance(item, dict)] if isinstance(cell, list) else [] for cell in cells]
    if not any("result" in annotation for task in tasks for annotation in task):
        return None

    def results(annotation: dict[str, Any]) -> Iterator[tuple[str, list[str]]]:
        for result in annotation.get("result") or ():
            if isinstance(result, dict) and isinstance(result.get("value"), dict):
                yield str(result.get("from_name")), _choices(result["value"])

    def answers(question: str) -> Iterator[Answer]:
        for row, task in enumerate(tasks):
            given = [item for item in task if not (item.get("was_cancelled") or item.get("skipped"))]
            yield from [Answer(row, skipped="cancelled")] * (len(task) - len(given))
            if not task:
                yield Answer(row, skipped="unanswered")
            for annotation in [item for item in given if item.get("ground_truth")] or given:
                yield Answer(row, [name for tag, names in results(annotation) if tag == question for name in names])

    questions = dict.fromkeys(tag for task in tasks for item in task for tag, names in results(item) if names)
    return Export(_TOOL, list(questions), answers, texts_within="data")


def _flat(table: pa.Table) -> Export:
    """Nothing tells a question's column from a column of the task's data."""

    def answers(question: str) -> Iterator[Answer]:
        annotation_ids = as_strings(table["annotation_id"]).to_pylist()
        for row, cell in enumerate(objects_of(table[question])):
            yield Answer(row, _choices(cell)) if annotation_ids[row] else Answer(row, skipped="unanswered")

    def spell(names: list[str]) -> str:
        return to_json({"choices": names}) if len(names) > 1 else "".join(names)

    return Export(_TOOL, [], answers, item=["id"], bookkeeping=_BOOKKEEPING, spell=spell, any_column=True)
