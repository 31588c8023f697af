"""Reading chosen rows of a part again, to write them out."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from glu_serving.errors import GluError

from ..core.arrow import name_lists, take
from ._part import FilePart
from .formats import SOURCE_LINE, module_of
from .options import FileLayout


def rows_within(rows: np.ndarray, first: int, end: int) -> np.ndarray:
    """Those of some ascending positions that lie in a range, counted from its start."""
    low, high = np.searchsorted(rows, np.array([first, end], rows.dtype))
    return rows[low:high] - first


class Choice(NamedTuple):
    """The rows of one part that go to each output."""

    part: FilePart
    subsets: list[np.ndarray]
    n_rows: int  # that the part had when they were chosen
    output: FileLayout
    as_fasttext: bool

    def tables(self, columns: Sequence[str] | None = None) -> Iterator[list[pa.Table]]:
        """For each batch, one table an output. Columns that are not among `columns` may be null."""
        first = 0
        same_format = module_of(self.part.describe()) is module_of(self.output)
        keeps_lines = same_format and not (self.part.file.partitions or self.as_fasttext)
        for table in self._with_label_lists() if self.as_fasttext else self.part.tables(columns):
            if SOURCE_LINE in table.column_names and not keeps_lines:
                table = table.drop_columns([SOURCE_LINE])
            yield [take(table, rows_within(rows, first, first + len(table))) for rows in self.subsets]
            first += len(table)
        if first != self.n_rows:
            raise GluError(f"{self.part.name} changed while it was being read. Run again once it is complete.")

    def table_list(self) -> list[list[pa.Table]]:
        return list(self.tables())

    def _with_label_lists(self) -> Iterator[pa.Table]:
        """The rows with their label columns as one list of names; the writer refuses any further column."""
        assert self.part.reading is not None
        for table, (_, labels) in self.part.rows(texts=False, labels=True, also=None):
            yield table.drop_columns(list(self.part.reading.label_columns)).add_column(0, "labels", name_lists(labels))
