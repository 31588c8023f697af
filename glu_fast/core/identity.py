"""What a row's text is, and when two cells hold the same value."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .arrow import Column, as_strings, join, lengths
from .texts import content_hashes


def whole_texts(texts: pa.LargeStringArray, pair_texts: pa.LargeStringArray | None = None) -> pa.LargeStringArray:
    """One text for each row. That of a pair is its two texts with a line feed between them."""
    return texts if pair_texts is None else join(texts, "\n", pair_texts)


def identities(column: Column) -> np.ndarray:
    """A uint64 for each cell, equal where cells differ only in the spaces around them. An empty cell has 0."""
    cells = pc.utf8_trim_whitespace(as_strings(column))
    return content_hashes(cells) * (lengths(cells) > 0)
