"""Faults that show in the labels' names and counts alone: typos, and labels too rare to learn."""

import re
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from glu_serving.errors import listing

from ..tables.columns import name_key
from ..tables.options import ReadOptions, join_names

FEWEST_ROWS = 10  # with fewer, a tenth that is held out for testing cannot expect one row
_TYPO_RATIO = 10  # the meant label has at least this many times the rows of its typo
_SHORTEST_WORD = 5  # shorter words are often one letter apart: beef and beer, ice and rice
_LONGEST_NAME = 100
_NAMED = 5
_SEPARATORS = re.compile(r"[\s_.-]+")


class Typo(NamedTuple):
    """A rare label that is spelled almost as a common one is."""

    label: str
    rows: int
    meant: str
    meant_rows: int


def likely_typos(counts: Mapping[str, int], options: ReadOptions | None = None) -> list[Typo]:
    """The labels that differ from a far commoner one only in separators or by one slip, given each label's rows.

    >>> likely_typos({"service": 90, "servcie": 2, "price": 40})
    [Typo(label='servcie', rows=2, meant='service', meant_rows=90)]
    """
    if options and options.settled in ("flags", "aspects") and not options.with_values:
        return []  # these labels are the names of columns, each typed once
    names = [name for name, rows in counts.items() if rows and len(name) <= _LONGEST_NAME]
    common_by_key = defaultdict(list)
    for name in names:
        for key in _keys(name) if counts[name] >= _TYPO_RATIO else ():
            common_by_key[key].append(name)
    typos = []
    for name in names:
        similar = {other for key in _keys(name) for other in common_by_key.get(key, ())}
        meant = [other for other in similar if counts[other] >= _TYPO_RATIO * counts[name] and _is_slip(name, other)]
        if meant:
            commonest = max(sorted(meant), key=counts.__getitem__)
            typos.append(Typo(name, counts[name], commonest, counts[commonest]))
    return typos


def _squeezed(name: str) -> str:
    return _SEPARATORS.sub("", name_key(name))


def _keys(name: str) -> set[str]:
    """The name, whole and without each letter. Two names that are one slip apart share one of these."""
    letters = _squeezed(name)
    return {letters, *(letters[:at] + letters[at + 1 :] for at in range(len(letters)))}


def _is_slip(typed: str, meant: str) -> bool:
    """Whether one letter was added, lost or changed, or two changed places. Numbers and codes have no slips."""
    if re.findall(r"\d+", typed) != re.findall(r"\d+", meant):
        return False
    if _squeezed(typed) == _squeezed(meant):
        return any(map(str.isalpha, typed))
    words, meant_words = (re.findall(r"[^\s_.=/:-]+", name_key(name)) for name in (typed, meant))
    if len(words) != len(meant_words):
        return False
    differing = [pair for pair in zip(words, meant_words, strict=True) if pair[0] != pair[1]]
    return len(differing) == 1 and _is_slip_in_word(*differing[0])


def _is_slip_in_word(typed: str, meant: str) -> bool:
    shorter, longer = sorted((typed, meant), key=len)
    at = next((at for at, letter in enumerate(shorter) if letter != longer[at]), len(shorter))
    if not longer[at].isalpha():  # c and c#
        return False
    is_long = len(meant) >= _SHORTEST_WORD and at > 0  # another first letter makes another word: baking, making
    if len(shorter) < len(longer):
        is_doubled = at > 1 and longer[at] == longer[at - 1]
        return shorter[at:] == longer[at + 1 :] and (is_long or is_doubled)
    is_swapped = typed[at : at + 2] == meant[at : at + 2][::-1] and typed[at + 2 :] == meant[at + 2 :]
    return (is_swapped and len(meant) > 2) or (is_long and typed[at + 1 :] == meant[at + 1 :])


def rare_labels(counts: Mapping[str, int], typos: Sequence[Typo] = ()) -> dict[str, int]:
    """The labels, other than `typos`, that are too rare to learn, with their rows, from the rarest."""
    mistyped = {typo.label for typo in typos}
    rare = [(name, rows) for name, rows in counts.items() if rows < FEWEST_ROWS and name not in mistyped]
    return dict(sorted(rare, key=lambda item: item[1]))


def typo_finding(typos: Sequence[Typo], options: ReadOptions) -> str | None:
    """A sentence on the typos, with the flags that mend those it names."""
    if not typos:
        return None
    named = listing([f"{typo.label} ({typo.rows:,}) for {typo.meant} ({typo.meant_rows:,})" for typo in typos], _NAMED)
    subject = "1 label looks like a typo" if len(typos) == 1 else f"{len(typos):,} labels look like typos"
    rules = dict.fromkeys(_rule(typo, options) for typo in typos[:_NAMED])
    flags = shlex.join(word for rule in rules for word in ("--map", rule))
    return f"{subject}, with rows in brackets: {named}. If so, correct the data, or read it with {flags}."


def _rule(typo: Typo, options: ReadOptions) -> str:
    """Under --with-values, --map takes an aspect's value and not the whole label."""
    old, new = (name.rpartition("=")[2] if options.with_values else name for name in (typo.label, typo.meant))
    return f"{old}={join_names([new])}"


def rare_finding(rare: Mapping[str, int]) -> str | None:
    """A sentence on the labels that are too rare to learn."""
    if not rare:
        return None
    subject = "1 label has" if len(rare) == 1 else f"{len(rare):,} labels have"
    named = listing([f"{name} ({rows})" for name, rows in rare.items()], _NAMED)
    return (
        f"{subject} fewer than {FEWEST_ROWS} rows, too few to learn and test: {named}. "
        f"Label more rows, merge labels with --map, or drop them with --min-label-rows {FEWEST_ROWS}."
    )
