"""Label Studio's exports. A question is the name of a Choices, Taxonomy or Rating tag.

- JSON has a record for each task, with its `data` and all its `annotations`.
- CSV, TSV and JSON-MIN have a record for each annotation, with a column for each question. One choice is written as
  its name, and several as {"choices": [...]}.
- A target storage has a file for each annotation, with its `result` and its `task`.
"""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from ...core.arrow import as_strings, to_json
from ..nested import objects_of, with_fields
from .answers import Answer, Export, names_in, objects_in

_TOOL = "Label Studio"
_BOOKKEEPING = ["id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement", "history"]


def recognise(table: pa.Table) -> Export | None:
    columns = set(table.column_names)
    if {"annotation_id", "annotator", "id"} <= columns and {"lead_time", "created_at"} & columns:
        return _flat(table)
    if {"result", "task", "was_cancelled"} <= columns:
        return _stored(table)
    holder = next((name for name in ("annotations", "completions") if name in columns), None)
    if holder is None or "data" not in columns:
        return None
    return _tasks([objects_in(cell) for cell in objects_of(table[holder])], texts_within="data")


def _choices(value: Any) -> list[str]:
    """A path through a taxonomy is one name, as "food > soup"."""
    if isinstance(value, list):
        return [name for item in value for name in _choices(item)]
    if isinstance(value, dict):
        paths = [" > ".join(names_in(path)) for path in value.get("taxonomy") or ()]
        return paths + names_in(value.get("choices")) + names_in(value.get("rating"))
    return names_in(value)


def _results(annotation: dict[str, Any]) -> Iterator[tuple[str, list[str]]]:
    """Each question that an annotation answers, with its choices."""
    for result in objects_in(annotation.get("result")):
        if isinstance(result.get("value"), dict):
            yield str(result.get("from_name")), _choices(result["value"])


def _tasks(tasks: list[list[dict[str, Any]]], texts_within: str, item: list[str] | None = None) -> Export | None:
    """From the annotations of each record."""
    if not any("result" in annotation for task in tasks for annotation in task):
        return None

    def answers(question: str) -> Iterator[Answer]:
        for row, task in enumerate(tasks):
            given = [found for found in task if not (found.get("was_cancelled") or found.get("skipped"))]
            yield from [Answer(row, skipped="cancelled")] * (len(task) - len(given))
            if not task:
                yield Answer(row, skipped="unanswered")
            for annotation in [found for found in given if found.get("ground_truth")] or given:
                yield Answer(row, [name for tag, names in _results(annotation) if tag == question for name in names])

    questions = dict.fromkeys(tag for task in tasks for found in task for tag, names in _results(found) if names)
    return Export(_TOOL, list(questions), answers, item=item, texts_within=texts_within)


def _stored(table: pa.Table) -> Export | None:
    if not with_fields(table, ["task.data"])["task.data"].null_count < len(table):
        return None
    keys = [key for key in ("result", "was_cancelled", "ground_truth") if key in table.column_names]
    annotations = zip(*(objects_of(table[key]) for key in keys), strict=True)
    return _tasks([[dict(zip(keys, cells, strict=True))] for cells in annotations], "task.data", item=[])


def _flat(table: pa.Table) -> Export:
    """A question that only ever has one choice looks like any column of the task's data."""

    def answers(question: str) -> Iterator[Answer]:
        annotation_ids = as_strings(table["annotation_id"]).to_pylist()
        for row, cell in enumerate(objects_of(table[question])):
            yield Answer(row, _choices(cell)) if annotation_ids[row] else Answer(row, skipped="unanswered")

    def spell(names: list[str]) -> str:
        return to_json({"choices": names}) if len(names) > 1 else "".join(names)

    def is_question(name: str) -> bool:
        cells = objects_of(table[name].slice(0, 2_000))
        return any(_choices(objects_in(cell if isinstance(cell, list) else [cell])) for cell in cells)

    questions = [name for name in table.column_names if name not in _BOOKKEEPING and is_question(name)]
    return Export(_TOOL, questions, answers, item=["id"], bookkeeping=_BOOKKEEPING, spell=spell, any_column=True)
