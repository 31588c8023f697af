"""The word lists that cleaning and augmentation read: slang, synonyms and stop words."""

from __future__ import annotations

import logging
import re
from collections import Counter, defaultdict
from pathlib import Path

from glu_serving.errors import GluError, require

from ..output import PathLike
from ..tables import ReadOptions, read_table
from ._columns import editable

logger = logging.getLogger(__name__)

_LEMMA = re.compile(r"^(\d{8}-[a-z])\t(?:(\w+):)?lemma\t([^\t\r\n]+)", re.MULTILINE)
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


def read_slang(path: PathLike) -> dict[str, str]:
    """Informal words, in lower case, and their replacements. Of several replacements for a word, the first holds."""
    slang: dict[str, str] = {}
    contested = []
    for word, formal in _read_pairs(Path(path)):
        if slang.setdefault(word.lower(), formal) != formal:
            contested.append(word)
    if contested:
        logger.warning(f"{path} has several replacements for {', '.join(contested[:5])}; the first of each is used.")
    return slang


class Synonyms:
    """Groups of words with one meaning: a WordNet's synsets, or the rows of a two-column list."""

    def __init__(self, path: PathLike) -> None:
        """Read an Open Multilingual Wordnet `.tab` file, or a table of words and their synonyms."""
        path = Path(path)
        self.language: str | None = None
        self._groups: dict[str, list[list[str]]] = defaultdict(list)
        with path.open("rb") as file:
            is_wordnet = re.search(_LEMMA.pattern.encode(), file.read(1 << 16), re.MULTILINE)
        if is_wordnet:
            self._read_wordnet(path)
        else:
            for word, others in _read_pairs(path):
                self._groups[word.lower()].append([other.strip() for other in re.split("[,;|]", others)])

    def _read_wordnet(self, path: Path) -> None:
        try:
            entries = _LEMMA.findall(path.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError:
            raise GluError(f"{path} is not UTF-8 text, as a WordNet file must be.") from None
        synsets: dict[str, list[str]] = defaultdict(list)
        for synset, _, lemma in entries:
            word = lemma.replace("_", " ").strip()
            synsets[synset].append(word)
            self._groups[word.lower()].append(synsets[synset])
        self.language = entries[0][1]

    def of(self, word: str) -> Counter[str]:
        """The synonyms of a word in lower case, each with the number of meanings that the two share."""
        groups = self._groups.get(word, ())
        return Counter(other for group in groups for other in group if other and other.lower() != word)


def read_words(path: PathLike) -> frozenset[str]:
    """The words of a text file, in lower case."""
    try:
        return frozenset(re.split(r"[\s,;]+", Path(path).read_text(encoding="utf-8-sig").lower()))
    except UnicodeDecodeError:
        raise GluError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _read_pairs(path: Path) -> list[tuple[str, str]]:
    """The rows of a two-column table, with or without a header."""
    table = editable(read_table([path], ReadOptions(header=False)).arrow)
    columns = [[" ".join(str(cell or "").split()) for cell in column.to_pylist()] for column in table.columns]
    rows = [row for row in zip(*filter(any, columns), strict=True) if any(row)]
    if not rows or len(rows[0]) != 2:
        raise GluError(f"{path} must have two columns, a word and its replacement; it has {len(rows and rows[0])}.")
    if set(" ".join(rows[0]).lower().replace("_", " ").split()) <= _HEADER_WORDS:
        del rows[0]
    return [(word, other) for word, other in rows if word and other]
