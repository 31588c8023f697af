"""What a model accepts as texts, for runs and bundles alike."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from .errors import GluError

Text = str | tuple[str, str]

# Texts are read a chunk at a time: enough to find batches of equal length, and a bound on memory.
_CHUNK_TEXTS = 8192
_CHUNK_CHARACTERS = 2**20
_CHUNK_SCORES = 2**23


def is_one(texts: Any, pair: bool) -> bool:
    """Whether this is a single text or pair, and not several."""
    if pair and isinstance(texts, tuple) and texts:
        return isinstance(texts[0], str)
    return isinstance(texts, str)


def rows_at_once(n_labels: int) -> int:
    """How many texts to score at a time, so that their scores take bounded memory however many labels there are."""
    return max(1, min(_CHUNK_TEXTS, _CHUNK_SCORES // n_labels))


def chunks(texts: Any, pair: bool, n_labels: int) -> Iterator[list[Text]]:
    """One text or several, checked, in lists whose texts and scores take bounded memory."""
    most = rows_at_once(n_labels)
    if is_one(texts, pair):
        texts = [texts]
    if not isinstance(texts, list):
        if isinstance(texts, bytes | Mapping) or hasattr(texts, "column_names") or hasattr(texts, "columns"):
            raise GluError(f"Pass strings, such as one column of a table; got {type(texts).__name__}.")
        if not isinstance(texts, Iterable):
            raise GluError(f"Pass a string or several strings; got {type(texts).__name__}.")
        if hasattr(texts, "to_pylist"):
            texts = (text.as_py() for text in texts)
    chunk: list[Text] = []
    characters = 0
    for text in check_texts(texts, pair):
        chunk.append(text)
        characters += len(text[0]) + len(text[1]) if pair else len(text)
        if len(chunk) == most or characters >= _CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk


def check_texts(texts: Iterable[Any], pair: bool) -> Iterator[Text]:
    """Yield each item, which must be a string, or for a pair task two strings."""
    for position, text in enumerate(texts):
        if not pair:
            if not isinstance(text, str):
                raise GluError(f"This model reads strings, but input {position} is of type {type(text).__name__}.")
            yield text
        elif isinstance(text, tuple | list | np.ndarray) and [isinstance(part, str) for part in text] == [True, True]:
            yield text[0], text[1]
        else:
            raise GluError(f"This model reads pairs of texts, but input {position} is not a tuple of two strings.")
