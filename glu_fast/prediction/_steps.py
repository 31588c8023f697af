"""Cutting rows into steps: the unit that is scored at once, and saved for a run that resumes."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from glu_serving.errors import GluError
from glu_serving.inputs import Text

from ..core.arrays import offsets
from ..core.arrow import as_strings, lengths
from ..tables.options import MAX_TEXT_BYTES
from ._inputs import Source

STEP_BYTES = 1 << 19  # of text: a few seconds of a transformer's work


class Piece(NamedTuple):
    """Consecutive rows of one table."""

    source: str
    table: pa.Table
    texts: list[pa.LargeStringArray]  # one array, or two for pairs


class Step(NamedTuple):
    pieces: list[Piece]

    @property
    def rows(self) -> int:
        return sum(len(piece.table) for piece in self.pieces)

    def text_columns(self) -> list[pa.LargeStringArray]:
        return [pa.concat_arrays(arrays) for arrays in zip(*(piece.texts for piece in self.pieces), strict=True)]

    def texts(self) -> list[Text]:
        columns = [column.to_pylist() for column in self.text_columns()]
        return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))


def steps(sources: Iterable[Source], columns: Sequence[str], most_rows: int, *, eager: bool) -> Iterator[Step]:
    """Steps that end at `most_rows` rows or `STEP_BYTES` of text, however the rows were divided when they were read.

    So a file whose end has been mended begins with the same steps as before. With `eager`, a step also ends with the
    rows that have arrived so far.
    """
    pieces: list[Piece] = []
    free_rows, free_bytes = most_rows, STEP_BYTES
    for source in sources:
        for table in source.tables():
            texts = [as_strings(table[name]) for name in columns]
            sizes = sum(map(lengths, texts))
            if np.max(sizes, initial=0) > len(texts) * MAX_TEXT_BYTES:
                raise GluError(f"{source.name} holds a text of over {MAX_TEXT_BYTES >> 20} MB, which is the limit.")
            ends = offsets(np.asarray(sizes))
            start = 0
            while start < len(table):
                stop = min(len(table), start + free_rows, int(ends.searchsorted(ends[start] + free_bytes)))
                pieces.append(Piece(source.name, table[start:stop], [array[start:stop] for array in texts]))
                free_rows -= stop - start
                free_bytes -= int(ends[stop] - ends[start])
                start = stop
                if not free_rows or free_bytes <= 0 or (eager and stop == len(table)):
                    yield Step(pieces)
                    pieces, free_rows, free_bytes = [], most_rows, STEP_BYTES
    if pieces:
        yield Step(pieces)
