"""Prodigy's `db-out`: a record for each question, with an `answer` of accept, reject or ignore.

The choice interface lists the chosen options in `accept`. The binary interface asks about the one label in `label`,
so a rejection says that this label does not apply, and a text has a record for each label that was asked. A task
that came with spaCy's `cats` is accepted or not as a whole.
"""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from ...core.arrow import encode, is_string
from ..nested import objects_of
from .answers import Answer, Export, names_in

_REASONS = {"accept": "", "reject": "rejected", "ignore": "ignored", "": "unanswered"}


def recognise(table: pa.Table) -> Export | None:
    columns = table.column_names
    questions = [name for name in ("accept", "label", "cats") if name in columns][:1]
    if not questions or "answer" not in columns or not is_string(table["answer"].type):
        return None
    verdicts = set(encode(table["answer"])[1].to_pylist())
    if verdicts == {""} or not verdicts <= set(_REASONS):
        return None

    def answers(question: str) -> Iterator[Answer]:
        if question == "cats":
            return map(
                _whole_task, range(len(table)), table["answer"].to_pylist(), objects_of(table["cats"]), strict=True
            )
        names = ("answer", "accept", "label", "options")
        cells = [objects_of(table[name]) if name in columns else [None] * len(table) for name in names]
        return map(_answer, range(len(table)), *cells, strict=True)

    return Export("Prodigy", questions, answers, item=(), bookkeeping=["answer"])


def _whole_task(row: int, verdict: str | None, cats: Any) -> Answer:
    if reason := _REASONS[verdict or ""]:
        return Answer(row, skipped=reason)
    return _of_scores(row, cats) if isinstance(cats, dict) else Answer(row, names_in(cats))


def _of_scores(row: int, scores: dict[str, Any]) -> Answer:
    asked = [name for name, score in scores.items() if isinstance(score, int | float)]
    return Answer(row, [name for name in asked if scores[name] >= 0.5], asked)


def _answer(row: int, verdict: str | None, accept: Any, label: Any, options: Any) -> Answer:
    reason = _REASONS[verdict or ""]
    merged = next((cell for cell in (accept, label) if isinstance(cell, dict)), None)
    if merged is not None:  # records that were tallied before
        return _of_scores(row, merged)
    if accept in (None, "") and (asked := names_in(label)) and verdict in ("accept", "reject"):
        return Answer(row, () if reason else asked, asked, reason)
    if reason:
        return Answer(row, skipped=reason)
    numbered = [option for option in options or () if isinstance(option, dict) and isinstance(option.get("id"), int)]
    titles = {str(option["id"]): option.get("text") for option in numbered}
    return Answer(row, [titles.get(name) or name for name in names_in(accept)])
