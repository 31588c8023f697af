"""Refusing a reading that is possible but that no one would intend. Each message names the flag that mends it."""

import re
import shlex
from collections import Counter
from difflib import get_close_matches

import pyarrow as pa

from glu_serving.errors import GluError, listing

from ..core.arrow import as_strings
from ._cells import POLARITY, flag, is_number, value_key
from ._label_layout import Findings
from ._repeats import merging_advice
from ._separators import joined_names
from .columns import name_key, tidy
from .options import ReadOptions

_FEWEST_ROWS = 10  # fewer show no pattern
_MOST_TALLY_ROWS = 12
_NOTHING = re.compile(r"[-–—?./_]+|#?n[/.]?a\.?|none|null|nan|nil|not mentioned|unknown")
_AS_WRITTEN = "If the data is right as it stands, add --as-written."


def raise_doubts(sample: pa.Table, texts: list[str], findings: Findings, options: ReadOptions) -> None:
    """Doubts that rest on counts are not raised again for a part of data that has passed them."""
    reader = findings.reader
    if reader.kind == "names":
        _doubt_brackets(findings)
    if len(sample) >= _FEWEST_ROWS and reader.kind in ("flags", "aspects"):
        _doubt_tallies(sample, findings)
    if reader.kind == "aspects":
        _doubt_strays(findings, options, counted=len(sample) >= _FEWEST_ROWS and not options.settled)
    if options.settled:
        return
    if reader.kind == "names" and options.separator is None:
        _doubt_joined_names(findings)
    if len(sample) < _FEWEST_ROWS:
        return
    if options.merge_by is None and (advice := merging_advice(sample, texts, findings)):
        raise GluError(f"{advice} {_AS_WRITTEN}")
    if options.absent is None and not options.skip_unlabelled:
        _doubt_blanks(findings, len(sample))


def _column(findings: Findings) -> str:
    return repr(tidy(next(iter(findings.reader.columns))))


def _doubt_brackets(findings: Findings) -> None:
    opening = [name for name in findings.values if sum(map(name.count, "([{")) > sum(map(name.count, ")]}"))]
    closing = [name for name in findings.values if sum(map(name.count, "([{")) < sum(map(name.count, ")]}"))]
    if closing and any(re.search(r"[(\[{][\w\"']", name) for name in opening):  # unlike :( and :)
        raise GluError(
            f"Column {_column(findings)} would give labels with half a pair of brackets: "
            f"{listing(opening[:2] + closing[:2])}. "
            'If a cell is one name, add --separator ""; if it is a list, write it as ["a", "b"]. ' + _AS_WRITTEN
        )


def _doubt_joined_names(findings: Findings) -> None:
    reader = findings.reader
    names = [name for name in findings.values if value_key(name) not in reader.renaming.rules and not reader.listed]
    known = set(map(name_key, findings.values))
    for mark in sorted(character for character in set("".join(names)) if not character.isalnum() and character != " "):
        holding, joined = joined_names(mark, names, known)
        if len(joined) >= max(2, 2 / 3 * len(holding)):
            rule = shlex.quote(f"{joined[0]}={joined[0].replace(mark, ',')}")
            split = f"add --separator {shlex.quote(mark)}" if findings.one_class else f"add --map {rule} and so on"
            raise GluError(
                f"Column {_column(findings)} holds {listing(joined, 3)}, which look like other labels joined by "
                f"{mark!r}. To separate them, {split}. {_AS_WRITTEN}"
            )


def _doubt_blanks(findings: Findings, n_rows: int) -> None:
    if 0 < findings.blank_rows <= n_rows / 10 and len(findings.values.keys() - {""}) > 1:
        raise GluError(
            f"Column {_column(findings)} holds one class a row, but {findings.blank_rows:,} of its cells are empty, "
            "which would make the task multilabel. To leave those rows out, add --skip-unlabelled. "
            'If an empty cell means that no label applies, add --absent "".'
        )


def doubt_unseen_texts(tool: str, answers: pa.ChunkedArray, options: ReadOptions) -> None:
    """For a tool that also exports the texts which nobody has looked at."""
    if options.settled or options.absent is not None or options.skip_unlabelled or len(answers) < _FEWEST_ROWS:
        return
    blanks = sum(cell in ("", "[]") for cell in as_strings(answers).to_pylist())
    if blanks > len(answers) / 10:
        raise GluError(
            f"{blanks:,} of {len(answers):,} texts have no label, and {tool} also exports those that nobody has "
            'looked at. To leave them out, add --skip-unlabelled. If no label applies to them, add --absent "".'
        )


def _doubt_tallies(sample: pa.Table, findings: Findings) -> None:
    """Last rows of numbers, in columns that hold no such numbers elsewhere."""

    def is_tally(value: str) -> bool:
        return is_number(value) and flag(value) is None and value != "-1"

    tail = sample.slice(max(0, len(sample) - _MOST_TALLY_ROWS))
    columns = [map(value_key, as_strings(tail[column]).to_pylist()) for column in findings.reader.columns]
    rows = cells = 0
    for row in reversed(list(zip(*columns, strict=True))):
        filled = list(filter(None, row))
        if len(filled) < 2 or not all(map(is_number, filled)) or not any(map(is_tally, filled)):
            break
        rows, cells = rows + 1, cells + sum(map(is_tally, filled))
    elsewhere = sum(count for value, count in findings.values.items() if is_tally(value)) - cells if rows else 0
    if 0 < rows < len(sample) / 2 and cells > rows and not elsewhere:
        raise GluError(
            f"The last {rows} row(s) hold tallies or totals in the label columns, not data. Delete them. {_AS_WRITTEN}"
        )


def _doubt_strays(findings: Findings, options: ReadOptions, counted: bool) -> None:
    """Values of aspect columns that would count as mentions, but are misspelled or mean "not mentioned"."""
    reader = findings.reader
    counts = Counter({value: count for value, count in findings.values.items() if reader.mentions(value)})
    unmapped = [value for value in counts if value not in reader.renaming.rules and not is_number(value)]
    usual = [value for value, count in counts.items() if count > 1]
    absent_words = [word for word in reader.absent if len(word) > 2]

    def means_absent(value: str) -> bool:
        if _NOTHING.fullmatch(value):
            return not (value == "-" and "+" in counts)
        alike = get_close_matches(value, absent_words, cutoff=0.75)
        return any(value.startswith(word) or (word in alike and not word.endswith(value)) for word in absent_words)

    def is_deliberate(value: str) -> bool:
        pieces = re.split(r"[\W_]+", value)
        return all(piece in usual or piece in reader.absent or POLARITY.fullmatch(piece) for piece in pieces)

    if len(usual) > 12 or len(unmapped) > 200:  # free text
        return
    absences = [value for value in unmapped if reader.absent and means_absent(value) and not _is_compound(value, usual)]
    singles = [value for value in unmapped if counts[value] == 1 and value not in absences and not is_deliberate(value)]
    if not counted or len(singles) > counts.total() / 5:
        singles = []
    if not absences and not singles:
        return
    flags = ["--absent", ",".join([options.absent or "", *absences])] if absences else []
    for value in singles[:6]:
        flags += ["--map", f"{value}={next(iter(get_close_matches(value, usual)), 'VALUE')}"]
    strays = listing([f"{value!r} ({counts[value]:,})" for value in absences + singles])
    raise GluError(
        f"The aspect columns hold stray values, which would count as mentions: {strays}. "
        f"Correct them, or say what they mean, as in {shlex.join(flags)}. {_AS_WRITTEN}"
    )


def _is_compound(value: str, usual: list[str]) -> bool:
    """As neut_pos is."""
    pieces = re.split(r"[\W_]+", value)
    return len(pieces) > 1 and any(piece in usual for piece in pieces)
