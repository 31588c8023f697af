"""Texts as Arrow arrays, whose UTF-8 buffers the kernels read in place."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from glu_serving.errors import GluError


def as_texts(texts: Any) -> pa.LargeStringArray:
    """Read a list, NumPy array, pandas or Polars series or Arrow array of strings. A missing text is empty."""
    if hasattr(texts, "to_arrow"):
        texts = texts.to_arrow()
    if not isinstance(texts, pa.Array | pa.ChunkedArray):
        try:
            texts = pa.array(texts, pa.large_string(), from_pandas=True)
        except UnicodeEncodeError:  # a lone surrogate, which is no word character, like the "?" that stands for it
            return as_texts([text.encode(errors="replace") if isinstance(text, str) else text for text in texts])
        except (pa.ArrowException, TypeError) as error:
            raise GluError(f"Texts must be strings: {error}") from None
    if texts.type != pa.large_string():
        texts = texts.cast(pa.large_string())
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.chunk(0) if texts.num_chunks == 1 else texts.combine_chunks()
    return texts.fill_null("") if texts.null_count else texts


def buffers(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Read-only views of a large string or large binary array: its bytes, and the n + 1 offsets of its rows."""
    _, offsets, data = texts.buffers()
    views = (
        np.frombuffer(data or b"", np.uint8),
        np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset) if len(texts) else np.zeros(1, np.int64),
    )
    for view in views:
        view.flags.writeable = False  # one kernel signature, whoever owns the memory
    return views


def content_hashes(texts: pa.Array, seed: int = 0) -> np.ndarray:
    """A uint64 for each text of a large string or large binary array; equal texts have equal hashes."""
    from ._kernels.hashing import hash_rows

    return hash_rows(*buffers(texts), np.uint64(seed))
