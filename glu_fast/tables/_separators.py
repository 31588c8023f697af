"""Finding what separates the names in a column of labels."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import pairwise

import pyarrow as pa

from ._cells import is_number
from ._entries import PUNCTUATION, Separators, split_cells
from .columns import name_key, tidy

_JOINERS = "#/+"  # these also occur within names, so they separate only where they stand between labels
_MOST_NAMES = 50_000


def find_separators(cells: pa.Array, given: Separators, joiners: bool) -> Separators:
    """The separators for these distinct cells.

    The first mark of `PUNCTUATION` that occurs separates. So does a later one, or a space, that stands between names.
    """

    def names(*marks: str) -> list[str]:
        return split_cells(cells, replace(given, marks=marks)).plain.values[:_MOST_NAMES]

    whole = {*given.whole_cells, *given.whole_names}
    unsplit = names()
    text = "".join(name for name in unsplit if name not in whole)
    marks = [mark for mark in PUNCTUATION if mark in text][:1]
    found = {name_key(name) for name in (names(*marks) if marks else unsplit) if name not in whole} - {""}
    known = found | set(map(name_key, whole))
    if joiners and not marks:
        for mark in _JOINERS:
            if mark in text and _joins_labels(mark, set(map(name_key, names(mark))), found, known):
                inseparable = _inseparable(mark, list(map(tidy, unsplit)), known)
                return replace(given, marks=(mark,), whole_names=(*given.whole_names, *inseparable))
    for mark in PUNCTUATION if marks else (" ",):
        lists = [[piece.strip() for piece in name.split(mark)] for name in found if mark in name]
        joined = sum(all(_is_label(piece, known) for piece in pieces) for pieces in lists)
        if (joined > len(lists) / 2 or _recur(lists)) if mark == " " else joined:
            marks.append(mark)
    return replace(given, marks=tuple(marks) or PUNCTUATION)


def joined_names(mark: str, names: Iterable[str], known: Collection[str]) -> tuple[list[str], list[str]]:
    """The names that hold `mark` between two pieces, and those of them whose pieces are all known labels."""
    holding = [name for name in names if mark in name.strip(mark) and not is_number(name)]
    return holding, [name for name in holding if all(name_key(piece) in known for piece in _pieces(name, mark))]


def _pieces(name: str, mark: str) -> list[str]:
    return [piece.strip() for piece in name.split(mark) if piece.strip()]


def _is_label(piece: str, known: set[str]) -> bool:
    return piece in known or piece.isdigit() or piece.startswith("__label__")


def _recur(lists: list[list[str]]) -> bool:
    """Whether there are many combinations of few pieces."""
    return len(lists) > max(20, 1.5 * len({piece for pieces in lists for piece in pieces}))


def _joins_labels(mark: str, pieces: set[str], found: set[str], known: set[str]) -> bool:
    """Whether the pieces around a mark are labels, unlike those of ci/cd or of paths such as billing/refund."""
    holding, joined = joined_names(mark, found, known | {name.rstrip(mark) for name in known})
    lists = [_pieces(name, mark) for name in holding]
    leading, following = {pieces[0] for pieces in lists}, {piece for pieces in lists for piece in pieces[1:]}
    in_any_place = len(leading & following) >= max(2, len(pieces) / 3)
    mostly_joined = bool(joined) and len(joined) >= len(holding) / 3
    return mostly_joined or (in_any_place and len(lists) >= len(pieces))


def _inseparable(mark: str, cells: list[str], known: set[str]) -> list[str]:
    """The names, such as ci/cd, whose two pieces never occur apart."""
    if mark == "#":  # where it separates labels, no name holds it between two words
        return []
    lists = [_pieces(cell, mark) for cell in cells]
    counts = Counter(piece for pieces in lists for piece in pieces)
    neighbours = Counter(pair for pieces in lists for pair in pairwise(pieces))
    pairs = [pair for pair, count in neighbours.items() if all(counts[piece] == count for piece in pair)]
    return [mark.join(pair) for pair in pairs if not any(name_key(piece) in known for piece in pair)]
