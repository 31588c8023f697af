"""When two cells count as the same text or the same group."""

from __future__ import annotations

import numpy as np
import pyarrow.compute as pc

from ..texts import content_hashes
from ._arrow import Column, as_strings, lengths


def identities(column: Column) -> np.ndarray:
    """A uint64 for each cell, equal where cells differ only in the spaces around them. An empty cell has 0."""
    cells = pc.utf8_trim_whitespace(as_strings(column))
    return content_hashes(cells) * (lengths(cells) > 0)
