"""Texts as Arrow arrays, whose UTF-8 buffers the kernels read in place."""

from typing import Any

import numpy as np
import pyarrow as pa

from glu_serving.errors import GluError

from .tensors import without_tensor


def as_texts(texts: Any) -> pa.LargeStringArray:
    """Read a list, NumPy array, pandas or Polars series or Arrow array of strings. A missing text is empty."""
    texts = without_tensor(texts)
    if len(getattr(texts, "shape", ())) == 2:
        if texts.shape[1] != 1:
            raise GluError(f"Pass one column of texts, or a matrix of numbers; got {texts.shape[1]} mixed columns.")
        texts = np.asarray(texts)[:, 0]
    if isinstance(texts, np.ndarray) and texts.dtype.kind in "UT":  # Arrow would end a "U" text at its first NUL
        texts = texts.astype(object)
    if hasattr(texts, "to_arrow"):
        texts = texts.to_arrow()
    if not isinstance(texts, pa.Array | pa.ChunkedArray):
        try:
            texts = pa.array(texts, None if hasattr(texts, "cat") else pa.large_string(), from_pandas=True)
        except UnicodeEncodeError:  # a lone surrogate, which is no word character, like the "?" that stands for it
            return as_texts([text.encode(errors="replace") if isinstance(text, str) else text for text in texts])
        except (pa.ArrowException, TypeError) as error:
            raise GluError(f"Texts must be strings: {error}") from None
    if texts.type != pa.large_string():
        texts = texts.cast(pa.large_string())
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.chunk(0) if texts.num_chunks == 1 else texts.combine_chunks()
    return texts.fill_null("") if texts.null_count else texts


def as_features(X: Any) -> Any:
    """`X` as a CSR matrix or a two-dimensional array if it holds numbers; None if it is to be read as texts."""
    X = without_tensor(X)
    if hasattr(X, "tocsr"):
        return X.tocsr()
    if isinstance(X, list | tuple) and X and isinstance(X[0], list | tuple | np.ndarray):
        if len(set(map(len, X))) > 1:
            raise GluError("The rows of X differ in length. Pass texts, or a matrix of numbers.")
    elif len(getattr(X, "shape", ())) != 2:
        return None
    matrix = np.asarray(X)
    if matrix.dtype == object and not any(isinstance(cell, str) for cell in matrix.flat):
        try:
            return matrix.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise GluError(f"X must hold texts or numbers: {error}") from None
    return matrix if matrix.dtype.kind in "biuf" else None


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
    from .._kernels.hashing import hash_rows

    return hash_rows(*buffers(texts), np.uint64(seed))
