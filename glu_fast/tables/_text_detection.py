"""Finding the text column that the user left out: the only sensible one, or an error with the choices."""

import re

import pyarrow as pa

from glu_serving.errors import GluError, listing

from ..core.arrow import as_strings, is_list, is_string
from ._cells import value_key
from ._label_detection import free_columns, named_as_labels
from ._label_layout import value_counts
from .columns import TEXT_NAMES, name_key
from .options import ReadOptions

_DATE = re.compile(r"[\d\W]+([ap]m|z|utc)?|\S+://\S+", re.IGNORECASE)


def detect_texts(sample: pa.Table, taken: set[str], prefix: str = "") -> list[str]:
    """The text column, or the two of a pair file. The `prefix` of nested fields is no part of their names."""
    free = free_columns(sample, taken)
    by_key = {name_key(name.removeprefix(prefix)): name for name in free}
    _check_is_table(sample, free)
    if "text_a" in by_key and "text_b" in by_key:
        return [by_key["text_a"], by_key["text_b"]]
    if "text" in by_key:
        return [by_key["text"]]
    strings = [name for name in free if is_string(sample[name].type)]
    unlabelled = [name for name in strings if not named_as_labels([name])]
    prose = [name for name in unlabelled if _is_prose(sample[name])]
    named = [name for name in unlabelled if name_key(name.removeprefix(prefix)).replace(" ", "_") in TEXT_NAMES]
    choices = [name for name in prose if name in named] or prose or named or (strings if len(free) == 1 else [])
    if len(choices) == 1:
        return choices
    if choices:
        raise GluError(f"Several columns could be the text: {listing(choices)}. Choose one with --text.")
    fields = [
        f"{name}.{field.name}" for name in free if pa.types.is_struct(sample[name].type) for field in sample[name].type
    ]
    offered = [*free, *fields] or sample.column_names
    raise GluError(f"No column looks like text. Choose one with --text: {listing(offered, 30)}.")


def _check_is_table(sample: pa.Table, free: list[str]) -> None:
    """Refuse a single object that holds the records or the columns, as {"data": [...]} does."""
    if len(sample) != 1 or not (lists := [name for name in free if is_list(sample[name].type)]):
        return
    strings = [name for name in free if is_string(sample[name].type)]
    if not any(name_key(name) in TEXT_NAMES or _is_prose(sample[name]) for name in strings):
        raise GluError(
            f"The file holds one object, with its rows inside {listing(lists)}. "
            "Save its records as a JSON array or as JSON Lines."
        )


def _is_prose(column: pa.ChunkedArray) -> bool:
    """Most cells are phrases, in a script with or without spaces, and their words are not just a few names."""
    cells = [cell for value in as_strings(column).to_pylist() if (cell := value.strip()[:200])]
    phrases = [cell for cell in cells if " " in cell or (len(cell) > 3 and len(cell.encode()) > 2 * len(cell))]
    phrases = [cell for cell in phrases if not _DATE.fullmatch(cell) and cell[0] + cell[-1] not in ("[]", "{}")]
    pieces = {piece.strip() for cell in phrases for piece in re.split("[,;|]", cell)}
    long = sum(map(len, pieces)) > 30 * len(pieces)
    return len(phrases) > 0.3 * len(cells) and (long or len(pieces) > 0.3 * len(phrases))


def check_header(sample: pa.Table, text: str, source: str, options: ReadOptions) -> None:
    """Refuse a first row that is data, which as a header would be lost. Its labels recur in their own columns."""
    key = name_key(text)
    if not options.header or key.replace(" ", "_") in TEXT_NAMES or key == name_key(options.text or ""):
        return
    if TEXT_NAMES & set(map(name_key, as_strings(sample[text][:3]).to_pylist())):
        raise GluError(f"{source}: the first row ({text[:40]!r}) looks like a title above the header. Delete it.")
    others = [name for name in sample.column_names if name != text][:20]
    recurs = any(value_key(name) in value_counts(sample[name][:500]) for name in others)
    is_phrase = not re.fullmatch(r"[\w.-]+", key, re.ASCII)
    if (
        ((recurs or not others) and is_phrase)
        or (recurs and options.text)
        or (len(key.split()) > 8 and key[-1] not in "?:")
    ):
        raise GluError(
            f"{source}: the first row ({text[:40]!r}) looks like data, not a header. "
            "Add --no-header, or name the column with --text."
        )
