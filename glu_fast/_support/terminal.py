"""Text for a terminal, in which users' text is never markup or an escape code."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """`text` on one line, with control characters spelled out."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def table_lines(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[str]:
    """Aligned columns: whole numbers with thousands separators, other numbers to three decimals."""
    from rich.cells import cell_len

    lines = [[cell_text(value) for value in row] for row in [header, *rows]]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    numeric = [any(isinstance(row[at], int | float) for row in rows) for at in range(len(header))]
    lines.insert(1, ["-" * width for width in widths])

    def pad(cell: str, width: int, right: bool) -> str:
        gap = " " * (width - cell_len(cell))
        return gap + cell if right else cell + gap

    return ["  ".join(map(pad, line, widths, numeric, strict=True)).rstrip() for line in lines]


def cell_text(value: Any) -> str:
    """A table's cell as text."""
    if isinstance(value, float):
        return f"{value:,.3f}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "" if value is None else plain(str(value))


def counted(count: int, noun: str) -> str:
    """As in "1 row" and "2,000 rows"."""
    return f"{count:,} {noun}" + "s" * (count != 1)


def skipped_records(skipped: Mapping[str, int]) -> str | None:
    """A sentence on the records that the reader passed over, given their number for each reason."""
    counts = [f"{count:,} {reason}" for reason, count in skipped.items() if count]
    return f"Records of the input that gave no row or no label: {', '.join(counts)}." if counts else None


def path_arguments(data: Any, most: int | None = None) -> list[str] | None:
    """The words that name `data` on a command line. None unless it is paths, and `most` of them at most."""
    paths = data if isinstance(data, list | tuple) else [data]
    if (most and len(paths) > most) or not all(isinstance(path, str | os.PathLike) for path in paths):
        return None
    return [f"./{name}" if name.startswith("-") else name for name in map(os.fspath, paths)]
