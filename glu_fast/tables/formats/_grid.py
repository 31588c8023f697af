"""What delimited files and worksheets share: a header under titles, empty rows, and a row of totals."""

import logging
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glu_serving.errors import GluError

from ...core.arrow import as_strings, lengths, scalar, take, to_numpy
from ..columns import TEXT_NAMES, UNNAMED, name_key
from ..options import FileLayout

_TOTAL = re.compile(r"(grand |sub ?)?(totals?|sum|jumlah|count|average)( \w+)?\W*", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?[\d.,]*\d%?|=.*")


def header_position(rows: Sequence[Sequence[str]], source: str) -> int:
    """The first row that is not empty or a title. A title fills one cell, or at most half as many as the rows do."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    widest = max(filled, default=0)
    if not widest:
        raise GluError("it is empty.")
    for at, row in enumerate(rows):
        names_text = any(name_key(cell) in TEXT_NAMES - {"reviews", "comments"} for cell in row)
        beside_index = len(row) == 2 and filled[at] == 1 and not row[0]
        if filled[at] * 2 > widest or beside_index or (names_text and (filled[at] > 1 or at == 0)):
            break
    if titles := sum(map(bool, filled[:at])):
        logging.getLogger(__name__).info("%s: passed over %d title line(s) above the header.", source, titles)
    return at


def column_names(row: Sequence[str], header: bool) -> tuple[str, ...]:
    """The header's cells, or positions from 1."""
    if not header:
        return tuple(str(at) for at in range(1, len(row) + 1))
    return tuple(cell if cell.strip() else UNNAMED.format(at) for at, cell in enumerate(row, 1))


def header_cells(names: Sequence[str], layout: FileLayout) -> list[str] | None:
    """The header to write: none for a table that came without one and has gained no column."""
    if not layout.header and tuple(names) == column_names(names, False):
        return None
    return ["" if name == UNNAMED.format(at) else name for at, name in enumerate(names, 1)]


def without_filler(table: pa.Table, header: bool) -> pa.Table:
    """Drop empty rows, and copies of the header, as joining files leaves them."""
    order = sorted(range(table.num_columns), key=lambda at: -table.column(at).nbytes)  # texts rule out most rows
    first = as_strings(table.column(order[0]))
    sizes = lengths(first)
    filler = [_matching(table, np.flatnonzero(sizes < 9), dict.fromkeys(order, ""))]
    if header and table.num_columns > 1:
        name = table.column_names[order[0]]
        cells = header_cells(table.column_names, FileLayout("csv")) or []
        suspects = np.flatnonzero(sizes == len(name.encode()))
        filler.append(_matching(table, suspects, {at: cells[at].strip() for at in order}))
    rows = np.concatenate(filler)
    return take(table, np.delete(np.arange(len(table)), rows)) if len(rows) else table


def _matching(table: pa.Table, rows: np.ndarray, cells: dict[int, str]) -> np.ndarray:
    for at, cell in cells.items():
        if not len(rows):
            break
        values = as_strings(take(table.select([at]), rows).column(0))
        rows = rows[to_numpy(pc.equal(pc.utf8_trim(values, " \t\r\n\xa0\ufeff\x1a"), scalar(cell)))]
    return rows


def refuse_totals(table: pa.Table) -> None:
    """Refuse a last row that holds a word such as Total and otherwise only numbers, not all of them 0 or 1."""
    if len(table) < 2:
        return
    cells = [as_strings(column)[0].as_py().strip() for column in table.slice(len(table) - 1).columns]
    words = [cell for cell in cells if cell and not _NUMBER.fullmatch(cell)]
    numbers = set(cells) - {"", *words}
    could_be_flags = bool(numbers) and numbers <= {"0", "1"}
    if len(words) == 1 and _TOTAL.fullmatch(words[0]) and table.num_columns > 1 and not could_be_flags:
        raise GluError(f"its last row ({words[0]!r}) holds totals, not data. Delete that row.")
