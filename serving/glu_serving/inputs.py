"""What a model accepts as texts, for runs and bundles alike."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np

from .errors import GluError

Text = str | tuple[str, str]

# Texts are read a chunk at a time: enough to find batches of equal length, and a bound on memory.
_CHUNK_TEXTS = 8192
_CHUNK_CHARACTERS = 2**20
_CHUNK_SCORES = 2**21
_BLOCK_TEXTS = 64  # are checked together, which is quicker than one by one


def is_one(texts: Any, pair: bool) -> bool:
    """Whether this is a single text or pair, and not several."""
    if pair and isinstance(texts, tuple) and texts:
        return isinstance(texts[0], str)
    return isinstance(texts, str)


def check_pair(model_reads_pairs: bool, data_has_pairs: bool) -> None:
    """Refuse a table of pairs for a model of single texts, or the reverse."""
    if model_reads_pairs and not data_has_pairs:
        raise GluError("This model takes pairs of texts: name the second column with --text-pair.")
    if data_has_pairs and not model_reads_pairs:
        raise GluError("This model takes one text, not a pair: name it with --text.")


def rows_at_once(n_labels: int) -> int:
    """How many texts to score at a time, so that their scores take bounded memory however many labels there are."""
    return max(1, min(_CHUNK_TEXTS, _CHUNK_SCORES // n_labels))


def characters(texts: list[Any], pair: bool) -> int:
    """How many characters these checked texts or pairs have in all."""
    return sum(len(first) + len(second) for first, second in texts) if pair else sum(map(len, texts))


def chunks(texts: Any, pair: bool, n_labels: int) -> Iterator[list[Text]]:
    """One text or several, checked, in lists whose texts and scores take bounded memory."""
    most = rows_at_once(n_labels)
    remaining = iter([texts] if is_one(texts, pair) else _iterable(texts))
    chunk: list[Text] = []
    position = size = 0
    block_texts = 1
    while block := list(islice(remaining, min(block_texts, most - len(chunk)))):
        if pair or set(map(type, block)) != {str}:
            block = list(check_texts(block, pair, position))
        block_size = characters(block, pair)
        chunk += block
        position += len(block)
        size += block_size
        is_long = block_size * _BLOCK_TEXTS > _CHUNK_CHARACTERS  # then read on text by text, to keep the bound
        block_texts = 1 if is_long else min(2 * block_texts, _BLOCK_TEXTS)
        if len(chunk) == most or size >= _CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _iterable(texts: Any) -> Iterable[Any]:
    if isinstance(texts, list):
        return texts
    if isinstance(texts, bytes | Mapping) or hasattr(texts, "column_names") or hasattr(texts, "columns"):
        raise GluError(f"Pass strings, such as one column of a table; got {type(texts).__name__}.")
    if not isinstance(texts, Iterable):
        raise GluError(f"Pass a string or several strings; got {type(texts).__name__}.")
    if hasattr(texts, "to_pylist"):  # Arrow, whose items are not Python's strings
        blocks = (texts[start : start + 256] for start in range(0, len(texts), 256))  # type: ignore[index, arg-type]
        return (text for block in blocks for text in block.to_pylist())
    return texts


def check_texts(texts: Iterable[Any], pair: bool, first_position: int = 0) -> Iterator[Text]:
    """Yield each item, which must be a string, or for a pair task two strings."""
    for position, text in enumerate(texts, first_position):
        if not pair:
            if not isinstance(text, str):
                raise GluError(f"This model reads strings, but input {position} is of type {type(text).__name__}.")
            yield text
        elif isinstance(text, tuple | list | np.ndarray) and [isinstance(part, str) for part in text] == [True, True]:
            yield text[0], text[1]
        else:
            raise GluError(f"This model reads pairs of texts, but input {position} is not a tuple of two strings.")
