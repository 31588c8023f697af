"""New rows from old ones, by replacing words with their synonyms."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa

from glu_serving.cleaning import word_pattern
from glu_serving.errors import GluError

from .._support.output import PathLike
from .._support.progress import track
from ..core.arrays import offsets
from ..core.arrow import from_numpy, from_strings, take
from ..core.checks import check_number
from ..tables import Dataset, ReadOptions, check_table_output, read_dataset, write_table
from ..tables.columns import name_key, with_column
from .word_lists import Synonyms, indonesian_stopwords, read_words

_TRIES = 20  # draws in a row that give nothing new, after which a text counts as used up
_MOST_NEW_ROWS = 20_000_000
_ADDRESS = r"(?<!\S)(?:\S*?(?:://|[@#]|www\.)\S*)"  # a link, a name or a tag


@dataclass(frozen=True)
class Augmentation:
    """The table that was written, its new rows, and those that were wanted but had no synonym left to use."""

    table: pa.Table = field(repr=False)
    added: int
    missing: int


def augment(
    paths: Any,
    output: PathLike,
    synonyms: PathLike,
    options: ReadOptions | None = None,
    *,
    copies: int | None = None,
    floor: int | None = None,
    words: int = 1,
    stopwords: PathLike | None = None,
    seed: int = 0,
    force: bool = False,
) -> Augmentation:
    """Write the rows, then copies in which `words` words are replaced; every other column carries over.

    Each row gets `copies` copies, one by default. With `floor`, only label sets with fewer rows get copies, until they
    have that many. A copy has `synthetic` 1 and shares `source_row` with its source. No copy repeats any other text.
    """
    if copies is not None and floor is not None:
        raise GluError("Give --copies, for every row, or --floor, for rare label sets; not both.")
    for name, value in (("copies", copies), ("floor", floor), ("words", words)):
        check_number(name, 1 if value is None else value, 1)
    data = read_dataset(paths, options, need_labels=floor is not None)
    if data.pair_texts is not None:
        raise GluError("This file holds pairs. Augment the texts first, and pair them afterwards.")
    if {"source_row", "synthetic"} & set(map(name_key, data.table.column_names)):
        raise GluError("The data already has a column source_row or synthetic. Augment the original rows instead.")
    inputs = [*data.inputs, synonyms, *filter(None, [stopwords])]
    check_table_output(output, inputs=inputs, force=force)
    quotas = _quotas(data, copies or 1, floor)
    wanted = sum(quota for _, quota in quotas)
    if wanted > _MOST_NEW_ROWS:
        raise GluError(f"That would add {wanted:,} rows, and the limit is {_MOST_NEW_ROWS:,}. Ask for fewer.")
    thesaurus = Synonyms(synonyms)
    rewriter = Rewriter(thesaurus, read_words(stopwords) if stopwords else _stopwords(thesaurus.language), words, seed)
    texts = data.texts.to_pylist()
    seen = set(texts)
    made = sorted(
        copy
        for rows, quota in track(quotas, "Augmenting", len(quotas))
        for copy in rewriter.copies({row: texts[row] for row in rows}, quota, seen)
    )
    if wanted and not made:
        raise GluError(f"No word of these texts has a synonym in {synonyms}. Is it of the same language?")
    table = _with_copies(data, made)
    write_table(output, table, like=data.layout, inputs=inputs, force=force)
    return Augmentation(table, len(made), wanted - len(made))


class Rewriter:
    """Draws variants of texts. A text's variants depend on it and the seed alone, not on its position."""

    def __init__(self, synonyms: Synonyms, stopwords: frozenset[str], words: int, seed: int) -> None:
        @cache
        def choices(word: str) -> tuple[list[str], list[int]] | None:
            """A synonym that shares many of a word's meanings is the likeliest to share the one in the text."""
            shared = {} if word in stopwords or not word[0].isalpha() else synonyms.of(word)
            others = sorted(shared)
            return (others, list(accumulate(shared[other] ** 3 for other in others))) if others else None

        self._choices, self._words, self._seed = choices, words, seed
        self._address_or_word = re.compile(f"{_ADDRESS}|({word_pattern().pattern})")

    def copies(self, texts: dict[int, str], quota: int, seen: set[str]) -> Iterator[tuple[int, str]]:
        """Up to `quota` (row, new text), taken from the rows in turn."""
        sources = [(row, self._variants(text, seen)) for row, text in texts.items()]
        if len(sources) > 1:
            sources.sort(key=lambda source: random.Random(f"{self._seed}:{texts[source[0]]}").random())
        while sources and quota:
            alive = []
            for row, variants in sources:
                if quota and (text := next(variants, None)) is not None:
                    yield row, text
                    alive.append((row, variants))
                    quota -= 1
            sources = alive

    def _variants(self, text: str, seen: set[str]) -> Iterator[str]:
        matches = (match for match in self._address_or_word.finditer(text) if match[1])
        places = [(match, choices) for match in matches if (choices := self._choices(match[0].lower()))]
        draws = random.Random(f"{self._seed} {text}")
        failures = 0
        while places and failures < _TRIES:
            variant = text
            for at in sorted(draws.sample(range(len(places)), min(self._words, len(places))), reverse=True):
                match, (others, weights) = places[at]
                other = _cased_like(draws.choices(others, cum_weights=weights)[0], match[0])
                variant = variant[: match.start()] + other + variant[match.end() :]
            failures = failures + 1 if variant in seen else 0
            if not failures:
                seen.add(variant)
                yield variant


def _cased_like(word: str, model: str) -> str:
    if model.isupper() and len(model) > 1:
        return word.upper()
    return word.capitalize() if model[0].isupper() else word.lower()


def _stopwords(language: str | None) -> frozenset[str]:
    """The list of the WordNet's language; both lists where that is not known."""
    words = frozenset() if language == "eng" else indonesian_stopwords()
    if language == "ind":
        return words
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return words | ENGLISH_STOP_WORDS


def _quotas(data: Dataset, copies: int, floor: int | None) -> list[tuple[list[int], int]]:
    """Groups of rows, each with the number of copies to make from it."""
    if floor is None:
        return [([row], copies) for row in range(len(data))]
    sets, set_of_row = data.labels.label_sets()
    groups = np.split(np.argsort(set_of_row, kind="stable"), offsets(np.bincount(set_of_row))[1:-1])
    return [
        (rows.tolist(), floor - len(rows))
        for rows, level in zip(groups, sets.levels, strict=True)
        if level and len(rows) < floor
    ]


def _with_copies(data: Dataset, made: list[tuple[int, str]]) -> pa.Table:
    sources = np.array([*range(len(data)), *(row for row, _ in made)], np.int64)
    table = take(data.table, sources)
    [name] = data.text_columns
    original = data.table[name].cast(pa.large_string()).chunks
    table = with_column(table, name, pa.chunked_array([*original, from_strings([text for _, text in made])]))
    table = table.append_column("source_row", from_numpy(sources + 1))
    return table.append_column("synthetic", from_numpy((np.arange(len(sources)) >= len(data)).astype(np.int64)))
