"""The word lists that cleaning and augmentation read: slang, synonyms and stop words."""

import logging
import re
from collections import Counter, defaultdict
from pathlib import Path

from glu_serving.errors import GluError, require

from .._support.output import PathLike
from ..core.arrow import as_strings
from ..tables import ReadOptions, read_table
from ..tables.columns import tidy

logger = logging.getLogger(__name__)

_LEMMA = re.compile(r"(\d{8}-[a-z])\t(?:(\w+):)?lemma\t([^\t\r\n]+)")
# What headers call the two columns. Any other header is harmless as an entry, since no text holds its words.
_HEADERS = (
    re.compile(
        r"(kata )?(informal|slang|alay|gaul|tidak baku|singkatan|asli)( words?)?"
        r"|kata|words?|term|lemma|abbreviation|original|from|source|before|key"
    ),
    re.compile(
        r"(kata )?(formal|standard|normal(i[sz]ed)?|baku|pengganti)( words?)?"
        r"|replacement|meaning|arti|synonyms?|sinonim|to|target|after|value"
    ),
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
            is_wordnet = re.search(_LEMMA.pattern.encode(), file.read(1 << 16))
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
        groups = self._groups.get(tidy(word), ())
        return Counter(other for group in groups for other in group if other and other.lower() != word)


def read_words(path: PathLike) -> frozenset[str]:
    """The words of a text file, in lower case."""
    try:
        return frozenset(re.split(r"[\s,;]+", Path(path).read_text(encoding="utf-8-sig").lower()))
    except UnicodeDecodeError:
        raise GluError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _read_pairs(path: Path) -> list[tuple[str, str]]:
    """The entries of a table of two columns, or of the two that a header among its first rows names."""
    table = read_table([path], ReadOptions(header=False)).arrow
    columns = [[tidy(cell) for cell in as_strings(column).to_pylist()] for column in table.columns]
    columns = [column for column in columns if any(column)]
    for row in range(min(5, len(table))):
        cells = [(column, column[row].lower().replace("_", " ")) for column in columns]
        named = [[column for column, cell in cells if header.fullmatch(cell)] for header in _HEADERS]
        if all(named):
            columns = [found[0][:row] + found[0][row + 1 :] for found in named]
            break
    if len(columns) != 2:
        raise GluError(
            f"{path} has {len(columns)} column(s). It needs two columns, a word and its replacement, "
            "or a header that calls two of them word and replacement."
        )
    entries = [(word, other) for word, other in zip(*columns, strict=True) if word and other]
    if not entries:
        raise GluError(f"{path} has no row with both a word and its replacement.")
    return entries
