"""Changing the columns of a table that was read from a file."""

from __future__ import annotations

import pyarrow as pa

from .formats import SOURCE_LINE


def editable(table: pa.Table) -> pa.Table:
    """`table` without the lines that it was read from, which a writer would otherwise copy in place of its cells."""
    return table.select([name for name in table.column_names if name != SOURCE_LINE])
