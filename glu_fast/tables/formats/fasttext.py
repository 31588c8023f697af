"""fastText lines, as `__label__a __label__b The text`. They become the columns `labels` and `text`."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glu_serving.errors import GluError, listing

from ...core.arrays import offsets
from ...core.arrow import (
    as_strings,
    from_numpy,
    from_strings,
    is_list,
    is_string,
    join,
    lengths,
    list_lengths,
    scalar,
    to_lists,
    whole,
)
from ..exports.doccano import plain_fasttext
from ..files import File, Span
from ..options import FileLayout, ReadOptions
from . import SOURCE_LINE
from ._lines import line_blocks, line_spans, split_lines
from ._text_output import TextWriter

spans = line_spans

_PREFIX = "__label__"
_LABEL = re.compile(r"(?<!\S)__label__(\S+)\s*")


def describe(file: File, options: ReadOptions, layout: FileLayout) -> FileLayout:
    return layout


def read(
    file: File, layout: FileLayout, options: ReadOptions, span: Span | None, columns: Sequence[str] | None
) -> Iterator[pa.Table]:
    for _, block in line_blocks(file, options, span):
        lines = split_lines(block)
        labels, texts = _parse(pc.utf8_trim_whitespace(plain_fasttext(lines)))
        yield pa.Table.from_arrays([labels, texts, lines], names=["labels", "text", SOURCE_LINE])


def _parse(lines: pa.LargeStringArray) -> tuple[pa.Array, pa.Array]:
    """Cut each line at every label: a piece's first word is then a name, and the last piece's rest is the text."""
    pieces = pc.split_pattern(lines, _PREFIX)
    counts = list_lengths(pieces)
    ends = np.cumsum(counts)
    flat = pieces.flatten()
    labelled = from_numpy(np.delete(np.arange(len(flat)), ends - counts))
    halves = pc.utf8_split_whitespace(join(flat.take(labelled), " "), max_splits=1)
    names, rests = (halves.values.take(from_numpy(np.arange(half, 2 * len(halves), 2))) for half in (0, 1))
    rests = pc.utf8_rtrim_whitespace(rests)
    starts = offsets(counts - 1)
    last = starts[1:][counts > 1] - 1
    labels_lead = (
        not lengths(flat)[(ends - counts)[counts > 1]].any()
        and not np.delete(lengths(rests), last).any()
        and lengths(names).all()
    )
    if labels_lead:
        source = len(rests) + np.arange(len(lines))
        source[counts > 1] = last
        texts = pa.chunked_array([rests, lines] if len(last) < len(lines) else [rests]).take(from_numpy(source))
    else:  # fastText also takes labels after or inside the text
        rows = lines.to_pylist()
        found = [_LABEL.findall(row) for row in rows]
        starts, names = np.cumsum([0, *map(len, found)]), from_strings([name for row in found for name in row])
        texts = from_strings([_LABEL.sub("", row).strip() for row in rows])
    names = pc.utf8_rtrim(names, ",;，、")  # as in __label__a, __label__b
    return to_lists(starts, names), texts


class Writer(TextWriter):
    """Takes a column of label lists and a column of texts, and refuses what a line could not give back."""

    def write(self, table: pa.Table) -> None:
        if SOURCE_LINE in table.column_names:
            self.put(join(as_strings(table[SOURCE_LINE]), "\n"))
            return
        lists = [column for column in table.columns if is_list(column.type)]
        strings = [column for column in table.columns if is_string(column.type)]
        if (len(lists), len(strings), table.num_columns) != (1, 1, 2):
            raise GluError(
                f"fastText holds only a list of labels and a text, but the columns are {listing(table.column_names)}. "
                "Write CSV, JSON Lines or Parquet instead."
            )
        labels, texts = whole(lists[0]), as_strings(strings[0])
        names = as_strings(labels.flatten())
        _refuse(names, r"\s|^$", "a label name cannot hold a space")
        _refuse(texts, rf"[\r\n]|(^|\s){_PREFIX}", f"a text cannot hold a line break or {_PREFIX}")
        counts = list_lengths(labels)
        marked = to_lists(offsets(counts), join(_PREFIX, names, " "))
        lines = join(pc.binary_join(marked, scalar("")), texts, "\n")
        _refuse(lines, r"^\s*$", "a row needs a text or a label")
        self.put(lines)


def _refuse(values: pa.Array, pattern: str, rule: str) -> None:
    wrong = values.filter(pc.match_substring_regex(values, pattern))
    if len(wrong):
        raise GluError(f"in fastText {rule}: {wrong[0].as_py()[:60]!r}. Write CSV, JSON Lines or Parquet instead.")
