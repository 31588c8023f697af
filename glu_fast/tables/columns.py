"""Naming columns. Letter case, Unicode form and the spaces around a name change nothing."""

import csv
import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import count

import pyarrow as pa

from glu_serving.errors import GluError, listing

UNNAMED = "(column {})"
SOURCE_LINE = "\0line"  # a last column with each row as its file spelled it, for output in the same format
TEXT_NAMES = frozenset(
    [
        "text",
        "texts",
        "review",
        "reviews",
        "review_text",
        "reviewtext",
        "sentence",
        "comment",
        "comments",
        "comment_text",
        "content",
        "body",
        "tweet",
        "message",
        "document",
        "abstract",
        "utterance",
        "teks",
        "ulasan",
        "kalimat",
        "komentar",
        "isi",
    ]
)
_BLANKS = re.compile(r"[\s\u200b\ufeff]+")


def tidy(name: str) -> str:
    """A name in composed Unicode form, with single spaces inside and none around."""
    return _BLANKS.sub(" ", unicodedata.normalize("NFC", name)).strip()


@lru_cache(1 << 17)
def name_key(name: str) -> str:
    """What two spellings of one name have in common."""
    return unicodedata.normalize("NFKC", tidy(name).casefold())


def check_distinct(columns: Sequence[str]) -> None:
    seen: dict[str, int] = {}
    for at, column in enumerate(columns):
        if (other := seen.setdefault(name_key(column), at)) != at:
            raise GluError(
                f"columns {other + 1} and {at + 1} are both named {listing([column])!r}. "
                "Rename one, or add --no-header if the first row is data."
            )


def with_column(table: pa.Table, name: str, values: pa.Array | pa.ChunkedArray) -> pa.Table:
    """Replace a column, or add it after the others but before the source lines."""
    names = table.column_names
    if name in names:
        return table.set_column(names.index(name), name, values)
    return table.add_column(len(names) - (SOURCE_LINE in names), name, values)


def with_new_columns(table: pa.Table, added: Mapping[str, pa.Array]) -> pa.Table:
    """Add columns at the end. One whose name is taken gets a number, as in `suspicion_2`."""
    for name, column in added.items():
        taken = set(map(name_key, table.column_names))
        numbered = (f"{name}_{number}" if number > 1 else name for number in count(1))
        table = table.append_column(next(free for free in numbered if free not in taken), column)
    return table


def source_column(columns: Sequence[str]) -> str | None:
    """The column `source_row`, however it is spelled. A row and the rows that were made from it share its value."""
    return next((name for name in columns if name_key(name) == "source_row"), None)


def find_column(columns: Sequence[str], name: str, option: str) -> str:
    """The column with this name, or at this position from 1. `option` is the flag to name in an error."""
    return columns[_position(_positions(columns), columns, name, option)]


def find_columns(columns: Sequence[str], names: str, option: str) -> dict[str, str]:
    """The columns of "A,B,C" or "FIRST..LAST", each with its name as the user spelled it."""
    positions = _positions(columns)
    items = [names] if name_key(names) in positions else next(csv.reader([names], skipinitialspace=True), [])
    found: dict[str, str] = {}
    for item in filter(str.strip, items):
        if name_key(item) in positions:
            found[columns[positions[name_key(item)]]] = tidy(item)
            continue
        ends = sorted(_position(positions, columns, end, option) for end in item.split("..", 1))
        found |= {column: tidy(column) for column in columns[ends[0] : ends[-1] + 1]}
    if not found:
        raise GluError(f"{option} names no column. The columns are {listing(columns)}.")
    return found


def _positions(columns: Sequence[str]) -> dict[str, int]:
    return {str(at + 1): at for at in range(len(columns))} | {name_key(name): at for at, name in enumerate(columns)}


def _position(positions: dict[str, int], columns: Sequence[str], name: str, option: str) -> int:
    if name_key(name) not in positions:
        raise GluError(f"{option}: there is no column {name.strip()!r}. The columns are {listing(columns, 30)}.")
    return positions[name_key(name)]
