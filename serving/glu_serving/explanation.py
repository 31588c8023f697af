"""The words behind a label, found by scoring changed copies of the text. That works for every kind of model."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from .decisions import log_odds
from .inputs import Text
from .manifest import Manifest
from .words import WORD

Span = tuple[int, int]
Score = Callable[[Iterable[Text]], Iterable[np.ndarray]]  # gives the scores of texts, a chunk at a time

_WORD_OR_MARK = re.compile(rf"{WORD.pattern}|[?!\uff1f\uff01]+")
_PASSAGE_WORDS = 64
_PASSAGE_CHARACTERS = 1000
_PASSAGES_A_LABEL = 3
_MOST_PASSAGES = 8  # that are weighed word by word
_CHARACTERS_A_TOKEN = 64  # more than any text needs, on average


class Word(NamedTuple):
    """A word that raises a label's score."""

    text: str  # as it is first spelled
    weight: float  # in log-odds
    spans: list[Span]  # each place where it stands, as (start, end) in characters
    part: int  # 0, or 1 in the second text of a pair


class _Passage(NamedTuple):
    """A run of words that is short enough to be scored once for each of them."""

    part: int
    start: int
    end: int
    words: list[Span]


def weigh_words(
    text: Text, scores: np.ndarray, columns: list[int], score: Score, manifest: Manifest
) -> list[list[Word]]:
    """For each label of `columns`, the words of positive weight, the weightiest first. `scores` are the text's own.

    A long text is cut into passages, and only those that score highest are weighed. So the work is one more reading
    of the text, plus an amount that does not grow with its length.
    """
    parts = [text] if isinstance(text, str) else list(text)
    if manifest.window is not None and (manifest.pair or manifest.window.max_windows is not None):
        most_tokens = manifest.window.max_length * (manifest.window.max_windows or 1)
        parts = [part[: most_tokens * _CHARACTERS_A_TOKEN] for part in parts]
        for part in range(len(parts)):
            parts[part] = parts[part][: _length_read(parts, part, scores, score)]
    words = [[match.span() for match in _WORD_OR_MARK.finditer(part)] for part in parts]

    def logits(part_and_text: Iterable[tuple[int, str]]) -> np.ndarray:
        copies = (_with_part(parts, part, new) for part, new in part_and_text)
        return log_odds(np.concatenate([chunk[:, columns] for chunk in score(copies)]))

    passages = [passage for part in range(len(parts)) for passage in _passages(part, len(parts[part]), words[part])]
    if len(passages) > len(parts):
        passages = _strongest(passages, logits((at.part, parts[at.part][at.start : at.end]) for at in passages))
    weights: dict[tuple[int, str], np.ndarray] = {}  # by part and word; each has a weight for every label
    for passage in passages:
        for word, found in _weigh(parts[passage.part], passage, logits).items():
            weights[passage.part, word] = np.maximum(found, weights.get((passage.part, word), found))
    places = [_places(part, spans) for part, spans in zip(parts, words, strict=True)]

    def ranking(label: int) -> list[Word]:
        positive = [
            Word(parts[part][slice(*places[part][word][0])], float(found[label]), places[part][word], part)
            for (part, word), found in weights.items()
            if found[label] > 0
        ]
        return sorted(positive, key=lambda word: -word.weight)

    return list(map(ranking, range(len(columns))))


def _with_part(parts: list[str], part: int, new: str) -> Text:
    if len(parts) == 1:
        return new
    return (parts[0], new) if part else (new, parts[1])


def _length_read(parts: list[str], part: int, scores: np.ndarray, score: Score) -> int:
    """Where a model that truncates stops reading: the shortest start of this part that gives the same scores."""
    text = parts[part]

    def is_enough(length: int) -> bool:
        [found] = score([_with_part(parts, part, text[:length])])
        return np.allclose(found[0], scores, rtol=1e-5, atol=0)

    ends = [match.end() for match in _WORD_OR_MARK.finditer(text)]
    most = _PASSAGE_WORDS
    while most < len(ends) and not is_enough(ends[most]):
        most *= 2
    if most >= len(ends) and (len(ends) < 2 or not is_enough(ends[-2])):
        return len(text)
    return ends[bisect_left(ends, True, hi=min(most, len(ends) - 1), key=is_enough)]


def _passages(part: int, length: int, words: list[Span]) -> Iterator[_Passage]:
    """A passage keeps the punctuation after its last word. Only a passage of one word can pass the limit of size."""
    first = 0
    for following in range(1, len(words) + 1):
        start = words[first][0] if first else max(0, words[0][0] - _PASSAGE_WORDS)
        is_last = following == len(words)
        if is_last or following - first == _PASSAGE_WORDS or words[following][1] - start > _PASSAGE_CHARACTERS:
            end = length if is_last else words[following][0]
            yield _Passage(part, start, min(end, words[following - 1][1] + _PASSAGE_WORDS), words[first:following])
            first = following


def _strongest(passages: list[_Passage], logits: np.ndarray) -> list[_Passage]:
    """Each label's best passage in each part, then each label's second best, and so on up to the limit."""
    part_of = np.array([passage.part for passage in passages])
    rankings = []
    for part in np.unique(part_of):
        members = np.flatnonzero(part_of == part)
        rankings.append(members[(-logits[members]).argsort(axis=0, kind="stable")])
    best_first = (ranking[rank] for rank in range(_PASSAGES_A_LABEL) for ranking in rankings if rank < len(ranking))
    return [passages[at] for at in dict.fromkeys(chain.from_iterable(best_first))][:_MOST_PASSAGES]


def _weigh(
    text: str, passage: _Passage, logits: Callable[[Iterable[tuple[int, str]]], np.ndarray]
) -> dict[str, np.ndarray]:
    """Each word's weights: the mean of what the passage loses without it and what it adds to an empty text.

    The second gives credit to two words that say the same, of which either could go unnoticed.
    """
    places = _places(text, passage.words)
    without = [_without(text, passage, spans) for spans in places.values()]
    alone = [text[slice(*spans[0])] for spans in places.values()]
    found = logits((passage.part, copy) for copy in [text[passage.start : passage.end], "", *without, *alone])
    whole, empty = found[:2]
    losses = whole - found[2 : 2 + len(places)]
    gains = found[2 + len(places) :] - empty
    return dict(zip(places, (losses + gains) / 2, strict=True))


def _places(text: str, words: list[Span]) -> dict[str, list[Span]]:
    places = defaultdict(list)
    for start, end in words:
        places[text[start:end].lower()].append((start, end))
    return places


def _without(text: str, passage: _Passage, spans: Sequence[Span]) -> str:
    """The passage without these words, and without the double spaces that they would leave."""
    starts = [passage.start, *(end for _, end in spans)]
    ends = [*(start for start, _ in spans), passage.end]
    return "".join(text[start:end] for start, end in zip(starts, ends, strict=True)).replace("  ", " ").strip()
