"""The word lists that cleaning and augmentation read: slang, synonyms and stop words."""

from __future__ import annotations

import logging
from pathlib import Path

from glu_serving.errors import GluError, require

logger = logging.getLogger(__name__)

# A first row of two such words is a header. Any other header is harmless as an entry: no text holds "kata_alay".
_HEADER_WORDS = frozenset(
    [
        "informal",
        "formal",
        "slang",
        "standard",
        "normal",
        "normalized",
        "original",
        "replacement",
        "meaning",
        "word",
        "words",
        "synonym",
        "synonyms",
        "from",
        "to",
        "source",
        "target",
        "before",
        "after",
        "key",
        "value",
        "term",
        "lemma",
        "abbreviation",
        "kata",
        "alay",
        "gaul",
        "baku",
        "tidak",
        "singkatan",
        "arti",
        "asli",
        "ganti",
        "pengganti",
        "sinonim",
    ]
)


def indonesian_stopwords() -> frozenset[str]:
    """PySastrawi's list."""
    require("text", "Sastrawi")
    from Sastrawi.StopWordRemover.StopWordRemoverFactory import StopWordRemoverFactory

    return frozenset(" ".join(StopWordRemoverFactory().get_stop_words()).split())


def read_slang(path: str | Path) -> dict[str, str]:
    """Informal words, in lower case, and their replacements. Of several replacements for a word, the first holds."""
    slang: dict[str, str] = {}
    contested = []
    for word, formal in _read_pairs(Path(path)):
        if slang.setdefault(word.lower(), formal) != formal:
            contested.append(word)
    if contested:
        logger.warning(f"{path} has several replacements for {', '.join(contested[:5])}; the first of each is used.")
    return slang


def _read_pairs(path: Path) -> list[tuple[str, str]]:
    """The rows of a two-column table, with or without a header."""
    from glu_fast.tables import ReadOptions, read_table

    table = read_table([path], ReadOptions(header=False)).arrow
    columns = [[" ".join(str(cell or "").split()) for cell in column.to_pylist()] for column in table.columns]
    rows = [row for row in zip(*filter(any, columns), strict=True) if any(row)]
    if not rows or len(rows[0]) != 2:
        raise GluError(f"{path} must have two columns, a word and its replacement; it has {len(rows and rows[0])}.")
    if set(" ".join(rows[0]).lower().replace("_", " ").split()) <= _HEADER_WORDS:
        del rows[0]
    return [(word, other) for word, other in rows if word and other]
