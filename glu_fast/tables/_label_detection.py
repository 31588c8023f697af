"""Finding the label columns that the user left out: the only sensible reading, or an error with the choices."""

import re
from collections import Counter
from collections.abc import Sequence

import pyarrow as pa

from glu_serving.errors import GluError, listing

from ..core.arrow import is_list
from ._cells import flag, is_number, is_share, number, value_key
from ._label_layout import mostly_flags, numbered_stem, value_counts
from .columns import name_key, tidy
from .options import ReadOptions, join_names

_LABEL_NAME = re.compile(
    r"(.*[\W_])?(labels?|tags?|cats|categor(y|ies)|class(es)?|topics?|targets?|sentiments?|emotions?|genres?|intents?"
    r"|aspects?|similar|kategori|kelas|sentimen|aspek)([\W_]*(\d+|ids?|names?))?"
)
_NEVER = re.compile(
    r"source_row|synthetic|\(column \d+\)|unnamed: \d+|__index_level_\d+__|\0line|suspicion|suggested_labels|copy_group"
)
_ABOUT_ANOTHER = re.compile(r"(.+?)[\W_]+(confidence|conf|agreement|score|probability|prob|gold)")
_ASPECT = "\0aspect"  # a value that every aspect column is given, so that they all share one
_BOOKKEEPING = re.compile(r"(.*[\W_])?(id|idx|index|no|url|date|time|split|fold|cosine)")
_COUNTER = re.compile(r"(.*[\W_])?(id|idx|index)|no|split|fold")
_MEASUREMENT_OR_DATE = re.compile(r"-?\d*\.(?!5$)\d+|\d+[-/]\d+[-/]\d+.*")  # 4.5 may be a rating


class NoLabelsError(GluError):
    """Nothing in the data looks like labels."""


def detect_labels(sample: pa.Table, taken: set[str], options: ReadOptions) -> list[str]:
    """The label columns, among those that are not `taken`."""
    readings = _readings(sample, taken, options)
    if len(readings) == 1:
        return readings[0]
    if readings:
        choices = " or ".join(f"--labels {abbreviate(group, sample.column_names)}" for group in readings[:8])
        raise GluError(f"The labels could be in several places. Choose with {choices}, or list the columns you mean.")
    raise NoLabelsError(
        f"No column looks like labels. Name them with --labels; the columns are {listing(sample.column_names, 30)}."
    )


def _readings(sample: pa.Table, taken: set[str], options: ReadOptions) -> list[list[str]]:
    """Each group of columns that could be the labels. Weaker signs count only where there is no stronger one."""
    remarks = _remarks(sample.column_names)
    free = [name for name in free_columns(sample, taken | remarks) if "binary" not in str(sample[name].type)]
    named = named_as_labels(free)
    nested = [name for name in free if pa.types.is_nested(sample[name].type)]
    counts = {name: value_counts(sample[name]) for name in free if name not in nested}
    plain = [name for name in counts if name in named or not _BOOKKEEPING.fullmatch(name_key(name))]

    # The strong signs: a run of 0/1 columns, columns that share their values, and a name such as "label".
    columns = [name for name in sample.column_names if name not in remarks]
    runs = _flag_runs(columns, counts, options) if options.absent is None else []
    flags = {name for run in runs for name in run}
    groups = runs + _sharing_values([name for name in plain if name not in flags], counts, options)
    grouped = {name for group in groups for name in group}
    readings = [group for group in groups if len(group) > 1 or group[0] in named]
    for stem, group in _by_stem([name for name in named if name not in grouped]).items():
        readings += [group] if stem else [[name] for name in group]
    if any(len(run) > 1 for run in runs):
        readings += [run for run in runs if run not in readings]  # a lone 0/1 column may belong with the others
    if readings:
        return readings

    # Then any one column of lists, of 0 and 1 or of recurring values, and last of all the columns of shares.
    readings = [[name] for name in nested if is_list(sample[name].type) or _holds_flags(sample[name])]
    readings += [[name] for name in plain if name in flags or _repeats(counts[name])]
    shares = [name for name in plain if _holds_shares(counts[name])]
    return readings or ([shares] if shares else [])


def free_columns(sample: pa.Table, taken: set[str]) -> list[str]:
    """Those that are not `taken`, and that glu-fast or pandas did not add for its own use."""
    return [name for name in sample.column_names if name not in taken and not _NEVER.fullmatch(name_key(name))]


def named_as_labels(columns: Sequence[str]) -> list[str]:
    """Those with a name such as "label" or "topic"."""
    return [name for name in columns if _LABEL_NAME.fullmatch(name_key(name))]


def _remarks(columns: list[str]) -> set[str]:
    """The columns that say something about another, as food:confidence does about food."""
    keys = set(map(name_key, columns))
    return {name for name in columns if (match := _ABOUT_ANOTHER.fullmatch(name_key(name))) and match[1] in keys}


def _holds_shares(counts: Counter[str]) -> bool:
    return all(flag(value) is not None or is_share(value) or value == "-1" for value in counts) and any(
        map(is_share, counts)
    )


def _flag_runs(columns: list[str], counts: dict[str, Counter[str]], options: ReadOptions) -> list[list[str]]:
    """Neighbouring 0/1 columns. An empty column counts among them, or next to them if they too leave 0 blank.

    A column with many other values counts too, so that those are reported rather than the label being left out.
    """
    flags = {name for name in counts if _holds_flags_or_signs(counts[name])}
    shares = {name for name in counts if _holds_shares(counts[name]) and not _BOOKKEEPING.fullmatch(name_key(name))}
    if options.at_least is not None or shares & flags:
        flags |= shares
    if options.at_least is not None and options.at_least > 1:
        votes = {name for name in counts if _holds_numbers_around(counts[name], options.at_least)}
        flags |= {name for name in votes if not _BOOKKEEPING.fullmatch(name_key(name))}
    flags = {name for name in flags if not _COUNTER.fullmatch(name_key(name))}
    empty = {name for name in counts if not set(counts[name]) - {""}}
    blank_zero = not any(value and flag(value) is False for name in flags for value in counts[name])
    runs: list[list[str]] = [[]]
    for name in columns:
        if name in flags or name in empty:
            runs[-1].append(name)
        elif runs[-1]:
            runs.append([])
    found = []
    for run in (_without_truth_values(run, counts) for run in runs):
        if filled := [at for at, name in enumerate(run) if name in flags]:
            found.append(run if blank_zero else run[filled[0] : filled[-1] + 1])
    return found


def _holds_numbers_around(counts: Counter[str], cut: float) -> bool:
    """As counts of votes and marks on a scale do."""
    amounts = [number(value) for value in counts if value]
    known = [amount for amount in amounts if amount is not None]
    return 0 < len(known) == len(amounts) and min(known) <= cut <= max(known)


def _holds_flags_or_signs(counts: Counter[str]) -> bool:
    """A -1 is "no" or "not annotated", so it counts neither for nor against."""
    others = Counter({value: count for value, count in counts.items() if value != "-1"})
    return bool(set(counts) - {""}) and mostly_flags(others, 0.5)


def _without_truth_values(run: list[str], counts: dict[str, Counter[str]]) -> list[str]:
    """One column of True and False at the edge of columns of digits is a remark on the row, as "unclear" is."""
    worded = [name for name in run if {"true", "false"} & set(counts[name])]
    if len(run) > 3 and worded in ([run[0]], [run[-1]]) and not {"0", "1"} & set(counts[worded[0]]):
        return [name for name in run if name not in worded]
    return run


def _sharing_values(names: list[str], counts: dict[str, Counter[str]], options: ReadOptions) -> list[list[str]]:
    """Columns that draw on one stock of values, as aspects and slots do."""
    absent = set(map(value_key, options.absent.split(","))) if options.absent is not None else set()
    if absent and options.partial_labels:
        absent.add("-1")  # so that an aspect which nobody has judged yet counts too
    groups: list[tuple[list[str], set[str]]] = []
    for name in names:
        values = set(counts[name]) - {""}
        is_aspect = bool(absent & set(counts[name])) and len(values) <= 20
        if not is_aspect and (all(map(is_number, values)) or not (len(values) <= 10 or _repeats(counts[name]))):
            continue
        values |= {_ASPECT} if is_aspect else set()
        for group, stock in groups:
            if _ASPECT in values & stock or 2 * len(values & stock) >= min(len(values), len(stock)):
                group.append(name)
                stock |= values
                break
        else:
            groups.append(([name], values))
    stems = _by_stem(names)
    found = [group for group, stock in groups if len(group) > 1 and len(stock) > 1]
    return [sorted({*group, *stems.get(numbered_stem(group[0]) or "-", [])}, key=names.index) for group in found]


def _by_stem(names: list[str]) -> dict[str | None, list[str]]:
    stems: dict[str | None, list[str]] = {}
    for name in names:
        stems.setdefault(numbered_stem(name), []).append(name)
    return stems


def _repeats(counts: Counter[str]) -> bool:
    """Whether cells name the same few things again, as labels do and ids and measurements do not."""
    pieces: Counter[str] = Counter()
    for value, count in counts.items():
        if _MEASUREMENT_OR_DATE.fullmatch(value):
            return False
        for piece in re.split("[,;|]", value):
            pieces[piece.strip(" []'\"")] += count
    del pieces[""]
    return 1 < len(pieces) <= 0.7 * pieces.total()


def _holds_flags(column: pa.ChunkedArray) -> bool:
    fields = column.flatten() if pa.types.is_struct(column.type) else []
    return bool(fields) and all(mostly_flags(counts) or _holds_shares(counts) for counts in map(value_counts, fields))


def abbreviate(group: list[str], columns: list[str]) -> str:
    """Columns as --labels takes them: FIRST..LAST where they are neighbours."""
    first = columns.index(group[0])
    if len(group) > 3 and columns[first : first + len(group)] == group:
        return join_names([f"{tidy(group[0])}..{tidy(group[-1])}"])
    return join_names([tidy(name) for name in group])
