"""Formats with one row a line."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.arrow import from_numpy, lengths, to_numpy
from ..files import File, Span, blocks, byte_spans, last_line_end
from ..options import FileLayout, ReadOptions


def line_spans(file: File, layout: FileLayout, part_bytes: int) -> list[tuple[Span, int]]:
    return [(span, span[1] - span[0]) for span in byte_spans(file, 0, part_bytes, last_line_end)]


def line_blocks(file: File, options: ReadOptions, span: Span | None) -> Iterator[tuple[int, memoryview]]:
    start, end = span or (0, None)
    return blocks(file, options, start, end, lambda data, _, last: len(data) if last else last_line_end(data))


def split_lines(block: memoryview) -> pa.LargeStringArray:
    """The lines that are not blank, without their ends."""
    view = np.frombuffer(block, np.uint8)
    controls = np.flatnonzero(view <= ord("\r"))
    ends = controls[(view[controls] == ord("\n")) | (view[controls] == ord("\r"))] + 1
    offsets = np.r_[0, ends, len(view)].astype(np.int64)
    lines = pa.Array.from_buffers(pa.large_string(), len(ends) + 1, [None, pa.py_buffer(offsets), pa.py_buffer(block)])
    try:
        lines.validate(full=True)
    except pa.ArrowInvalid:
        raise UnicodeError from None
    lines = pc.ascii_rtrim(lines, "\r\n\x1a")
    filled = (lengths(lines) > 0) & ~to_numpy(pc.utf8_is_space(lines))
    return lines.slice(0, len(lines) - 1) if filled[:-1].all() and not filled[-1] else lines.filter(from_numpy(filled))
