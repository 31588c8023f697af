"""Argilla's exports. Suggestions are a model's, so only responses are read.

- `to_json` and `to_list` nest a record's `fields` and `responses`, and give only the whole record a `status`.
- `to_datasets` and `to_hub` have the columns QUESTION.responses and QUESTION.responses.status.
- Argilla 1 has a list of responses in a column for each question, or one `annotation` with the record's `status`.
"""

import ast
import re
from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

import pyarrow as pa

from ...core.arrow import is_list
from ...core.written_lists import parse_collection
from ..nested import objects_of
from .answers import Answer, Export, names_in, objects_in


class Response(NamedTuple):
    value: Any
    status: str | None


Responses = dict[str, list[list[Response]]]  # for each question and record
_ACCEPTED = (None, "", "submitted", "completed", "validated")


def recognise(table: pa.Table) -> Export | None:
    shapes: list[Callable[[pa.Table], Responses]] = [_nested, _flat, _feedback, _annotation]
    shape, responses = next(((shape, found) for shape in shapes if (found := shape(table))), (None, {}))
    if not responses:
        return None

    def answers(question: str) -> Iterator[Answer]:
        for row, given in enumerate(responses[question]):
            if not given:
                yield Answer(row, skipped="unanswered")
            for response in given:
                status = response.status and str(response.status).lower()
                yield Answer(row, names_in(response.value)) if status in _ACCEPTED else Answer(row, skipped=str(status))

    questions = [name for name, records in responses.items() if all(map(_hold_labels, records))]
    bookkeeping = [name for name in table.column_names if name.partition(".")[0] in (*responses, "status", "id")]
    texts_within = "fields" if shape is _nested else None
    if shape is _annotation and "inputs" in table.column_names and not any(_column(table, "text")):
        texts_within = "inputs"
    return Export("Argilla", questions, answers, texts_within=texts_within, bookkeeping=bookkeeping)


def _hold_labels(responses: list[Response]) -> bool:
    """Spans and rankings are lists of objects, and a written answer is long."""
    values = [item for value, _ in responses for item in (value if isinstance(value, list) else [value])]
    return not any(isinstance(value, dict | list) or len(str(value)) > 200 for value in values)


def _column(table: pa.Table, name: str) -> list[Any]:
    return objects_of(table[name]) if name in table.column_names else [None] * len(table)


def _nested(table: pa.Table) -> Responses:
    if not {"fields", "responses"} <= set(table.column_names):
        return {}
    records = [cell if isinstance(cell, dict) else {} for cell in _column(table, "responses")]
    statuses = _column(table, "status")
    return {
        question: [
            [Response(item.get("value"), item.get("status") or status) for item in objects_in(record.get(question))]
            for record, status in zip(records, statuses, strict=True)
        ]
        for question in dict.fromkeys(question for record in records for question in record)
    }


def _flat(table: pa.Table) -> Responses:
    responses: Responses = {}
    for name in table.column_names:
        if name.endswith(".responses") and f"{name}.users" in table.column_names:
            records = responses[name.removesuffix(".responses")] = []
            for values, statuses in zip(_column(table, name), _column(table, f"{name}.status"), strict=True):
                records.append([Response(*pair) for pair in zip_longest(_listed(values), _listed(statuses))])
    return responses


def _listed(cell: Any) -> list[Any]:
    """In a CSV file, a list is as Python or NumPy prints it, perhaps with lists or arrays inside."""
    if not isinstance(cell, str) or not cell:
        return cell if isinstance(cell, list) else []
    try:
        if re.match(r"\[(\[|array\()", cell):
            inner = re.sub(r"array\((\[.*?\]),\s*dtype=\w+\)", r"\1,", cell, flags=re.DOTALL)
            return list(ast.literal_eval(inner))
        return list(parse_collection(cell))
    except ValueError, SyntaxError, TypeError, RecursionError:
        return [{}]  # spans or a ranking, which are no labels


def _feedback(table: pa.Table) -> Responses:
    responses = {}
    for field in table.schema:
        item = field.type.value_type if is_list(field.type) else field.type
        if pa.types.is_struct(item) and {"user_id", "value", "status"} <= {member.name for member in item}:
            cells = map(objects_in, _column(table, field.name))
            responses[f"{field.name}.value"] = [
                [Response(item["value"], item["status"]) for item in cell] for cell in cells
            ]
    return responses


def _annotation(table: pa.Table) -> Responses:
    if not {"annotation", "annotation_agent", "multi_label", "status"} <= set(table.column_names):
        return {}
    records = zip(_column(table, "annotation"), _column(table, "status"), strict=True)
    return {
        "annotation": [
            [] if value in (None, "", -1) else [Response(value, status if status == "Discarded" else None)]
            for value, status in records
        ]
    }
