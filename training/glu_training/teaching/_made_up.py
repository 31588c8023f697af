"""Texts made from the real ones. They need not read well: they show the student which words sway its teacher."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import accumulate

import numpy as np

from glu_serving.words import WORD_AND_SPACE

_PUNCTUATION = "!\"'()*,.:;?[]“”‘’…।"
_MOST_WORDS = 200  # of a real text, that one made-up text draws on
_CHANGED_SHARE = 0.3  # of a text's words, that are dropped or replaced
_COUNTED_TEXTS = 100_000

Words = list[str]


def count_words(texts: Sequence[str]) -> Counter[str]:
    """How often each word occurs, in an even sample of the texts. A word keeps the space that follows it."""
    counts: Counter[str] = Counter()
    for text in texts[:: 1 + len(texts) // _COUNTED_TEXTS]:
        counts.update(_words(text))
    return counts


def single_words(counts: Counter[str], most: int) -> list[str]:
    """The commonest words, each as a text of its own."""
    bare: Counter[str] = Counter()
    for word, count in counts.items():
        bare[word.strip().strip(_PUNCTUATION).lower()] += count
    del bare[""]
    return [word for word, _ in bare.most_common(most)]


def variations(texts: Sequence[str], weights: np.ndarray, counts: Counter[str], n: int, seed: int) -> list[str]:
    """`n` texts, each made from a real one that is drawn by its weight: a span, a splice, or with words changed."""
    if not counts:
        return []
    draw = random.Random(seed)
    vocabulary, odds = list(counts), list(accumulate(count**0.5 for count in counts.values()))

    def stretch(text: str) -> Words:
        words = _words(text)
        start = draw.randint(0, max(0, len(words) - _MOST_WORDS))
        return words[start : start + _MOST_WORDS]

    def span(words: Words) -> Words:
        length = max(1, round(len(words) * draw.uniform(0.2, 0.8)))
        start = draw.randint(0, max(0, len(words) - length))
        return words[start : start + length]

    def splice(words: Words) -> Words:
        first, second = draw.sample([span(words), span(stretch(draw.choice(texts)))], 2)
        return first + second

    def drop(words: Words) -> Words:
        return [word for word in words if draw.random() > _CHANGED_SHARE]

    def swap(words: Words) -> Words:
        others = draw.choices(vocabulary, cum_weights=odds, k=len(words))
        return [word if draw.random() > _CHANGED_SHARE else other for word, other in zip(words, others, strict=True)]

    changes: list[Callable[[Words], Words]] = [span, splice, drop, swap]
    sources = draw.choices(texts, weights.tolist(), k=n)
    return ["".join(changes[turn % len(changes)](stretch(text))).strip() for turn, text in enumerate(sources)]


def _words(text: str) -> Words:
    return WORD_AND_SPACE.findall(text + " ")
