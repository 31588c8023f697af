"""What every tool's export comes to: people's answers about texts, of which the majority gives each text's labels."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...core.arrays import offsets
from ...core.arrow import as_strings, from_strings, is_list, take, to_json, to_lists
from ..columns import SOURCE_LINE, name_key, with_column


class Answer(NamedTuple):
    """One person's answer to one question, in the record at `row`."""

    row: int
    chosen: Sequence[str] = ()
    asked: Sequence[str] | None = None  # the labels that it is about; None is all of them
    skipped: str = ""  # why it gives no label, as "cancelled"


def one_or_list(names: list[str]) -> str:
    return to_json(names) if len(names) > 1 else "".join(names)


@dataclass(frozen=True)
class Export:
    """A tool's records, and how to get the answers out of them."""

    tool: str
    questions: Sequence[str]  # the names that --labels may give
    answers: Callable[[str], Iterable[Answer]]  # to a question
    item: Sequence[str] | None = None  # with the text, the columns that tell which records are about one thing
    texts_within: str | None = None  # the column of objects that holds the texts
    bookkeeping: Sequence[str] = ()  # columns that are never the text
    spell: Callable[[list[str]], str] = one_or_list  # how labels are written in a cell of text
    separator: str = ""  # which `spell` puts between labels
    any_column: bool = False  # other columns may be questions too, and are found as label columns are
    lists_unseen: bool = False  # a text that nobody looked at is exported like one to which no label applies

    def question(self, name: str) -> str | None:
        """The question that a name in --labels stands for."""
        key = name_key(name).removeprefix("responses.").removesuffix(".responses")
        return next((question for question in self.questions if name_key(question) in (key, f"{key}.value")), None)


class Tally(NamedTuple):
    table: pa.Table  # one row a text, with a column for each question
    skipped: dict[str, int]  # records or answers that gave no label, by reason
    merged: int  # records that joined an earlier one
    names_labels: bool  # whether any answer names a label


def names_in(value: Any) -> list[str]:
    """The labels in an answer that is one name or id, or a list of them."""
    return [str(name) for name in (value if isinstance(value, list) else [value]) if name not in (None, "")]


def objects_in(cell: Any) -> list[dict[str, Any]]:
    """The objects of a list. Hugging Face `datasets` may keep such a list as an object of lists."""
    if isinstance(cell, dict) and all(isinstance(values, list) for values in cell.values()):
        return [dict(zip(cell, values, strict=True)) for values in zip(*cell.values(), strict=False)]
    return [item for item in cell if isinstance(item, dict)] if isinstance(cell, list) else []


def tally(export: Export, table: pa.Table, texts: Sequence[str], questions: Sequence[str]) -> Tally:
    """A row for each text that has an answer. It keeps the source lines of all its records, for output as JSON."""
    keys: Sequence[object] = range(len(table))
    if export.item is not None:
        keys = list(zip(*(as_strings(table[name]).to_pylist() for name in (*export.item, *texts)), strict=True))
    items: dict[object, dict[str, list[Answer]]] = {}
    left_out: dict[str, set[tuple[int, int]]] = {}
    for question in questions:
        seen: Counter[int] = Counter()
        for answer in export.answers(question):
            seen[answer.row] += 1
            if answer.skipped:
                left_out.setdefault(answer.skipped, set()).add((answer.row, seen[answer.row]))
            if not answer.skipped or answer.asked:
                items.setdefault(keys[answer.row], {name: [] for name in questions})[question].append(answer)
    skipped = Counter({reason: len(answers) for reason, answers in left_out.items()})
    kept = []
    for item in items.values():
        if any(_is_disputed(answers) for answers in item.values()):
            skipped["disputed"] += 1
        else:
            kept.append((sorted({answer.row for answers in item.values() for answer in answers}), item))
    kept.sort(key=lambda pair: pair[0])
    result = take(table, np.array([rows[0] for rows, _ in kept], np.int64))
    for question in questions:
        as_lists = question in table.column_names and is_list(table[question].type)
        result = with_column(result, question, _cells([item[question] for _, item in kept], export, as_lists))
    if SOURCE_LINE in table.column_names:
        lines = table[SOURCE_LINE].to_pylist()
        result = with_column(
            result, SOURCE_LINE, from_strings(["\n".join(lines[at] for at in rows) for rows, _ in kept])
        )
    merged = sum(len(rows) - 1 for rows, _ in kept)
    given = (answer for _, item in kept for answers in item.values() for answer in answers)
    return Tally(result, dict(skipped), merged, any(answer.chosen or answer.asked for answer in given))


def _verdicts(answers: list[Answer]) -> dict[str, bool]:
    """For each label that an answer names, whether more than half of those who judged it chose it."""
    chosen = Counter(name for answer in answers for name in dict.fromkeys(answer.chosen))
    asked = Counter(name for answer in answers for name in answer.asked or ())
    complete = sum(answer.asked is None for answer in answers)
    return {name: 2 * chosen[name] > complete + asked[name] for name in (*asked, *chosen)}


def _is_disputed(answers: list[Answer]) -> bool:
    """Everyone chose something, but nothing has a majority. To read that as "no label" would be wrong."""
    return len(answers) > 1 and all(answer.chosen for answer in answers) and not any(_verdicts(answers).values())


def _cells(items: list[list[Answer]], export: Export, as_lists: bool) -> pa.Array:
    verdicts = list(map(_verdicts, items))
    if any(answer.asked is not None for answers in items for answer in answers):
        return from_strings([to_json({name: int(yes) for name, yes in found.items()}) for found in verdicts])
    lists = [[name for name, yes in found.items() if yes] for found in verdicts]
    if not as_lists:
        return from_strings(list(map(export.spell, lists)))
    starts = offsets(np.array(list(map(len, lists)), np.int64))
    return to_lists(starts, from_strings([name for names in lists for name in names]))
