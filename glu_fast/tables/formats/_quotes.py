"""Which bytes of a delimited file are inside quotes, found from the quotation marks alone.

This lets a file be cut between rows without parsing it, and finds the broken quoting that a lenient parser would
turn into lost characters or merged rows.
"""

import numpy as np

from ..files import last_line_end


class Quotes:
    """The runs of quotation marks in `data`, which starts where a row starts.

    A run of even length changes nothing. An odd run at the start of a cell opens or closes a quote. After any other
    odd run we are outside, because it either closed a quote or is part of an unquoted cell.
    """

    def __init__(self, data: bytes, delimiter: str) -> None:
        self.data = data
        view = np.frombuffer(data, np.uint8)
        marks = np.flatnonzero(view == ord('"')) if b'"' in data else np.zeros(0, np.int64)
        self.starts = marks[np.diff(marks, prepend=-2) > 1]
        ends = marks[np.diff(marks, append=len(view) + 1) > 1] + 1
        is_edge = np.zeros(256, bool)
        is_edge[list(f"{delimiter}\r\n".encode())] = True
        starts_cell = is_edge[view[self.starts - 1]] | (self.starts == 0)
        ends_cell = is_edge[view.take(ends, mode="clip")] | (ends == len(view))
        odd = (ends - self.starts) & 1 == 1
        toggles = np.cumsum(odd & starts_cell)
        self.inside = (toggles - np.maximum.accumulate(toggles * (odd & ~starts_cell))) & 1 == 1  # after each run
        was_inside = np.r_[False, self.inside][:-1]
        closes = ~self.inside & (was_inside | starts_cell)
        self.openings = self.starts[self.inside & ~was_inside]
        self.broken = self.starts[closes & ~ends_cell]  # text follows the closing mark
        self.stray = self.starts[~was_inside & ~starts_cell]  # in the middle of an unquoted cell

    @property
    def unclosed(self) -> bool:
        return bool(len(self.inside) and self.inside[-1])

    def last_row_end(self) -> int:
        """The position after the last line end that is outside quotes, or 0."""
        end = last_line_end(self.data)
        while end and (run := np.searchsorted(self.starts, end)) and self.inside[run - 1]:
            end = last_line_end(self.data, self.openings[np.searchsorted(self.openings, end) - 1])
        return end
