"""A large Unigram vocabulary in little memory.

The tokenizers library keeps such a vocabulary in a tree, which for a multilingual model takes 280 MiB. But a word's
tokens depend only on the entries that occur inside that word. So the entries stay here as text, and for each batch of
words the library is given just those that occur in it.
"""

from __future__ import annotations

import json
import re
from array import array
from collections.abc import Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_LARGE = 20_000  # entries; each takes about a kilobyte in the tree
_WORDS_AT_ONCE = 256
_HASHES_AT_ONCE = 2**16
_START = re.compile(r'"type":\s*"Unigram",[^\[\]{}]*"vocab":\s*\[')
_ENTRY = re.compile(r'\s*\[\s*("(?:[^"\\]|\\.)*"),\s*([^\s\]]+)\s*\],?')


class SparingUnigram:
    """Gives the ids of a tokenizer whose model is Unigram."""

    def __init__(self, entries: _Entries, settings: dict[str, Any]) -> None:
        from tokenizers import Tokenizer

        self._entries = entries
        self._unknown = settings["model"]["unk_id"]
        # With an empty vocabulary, each word is one unknown token, whose text is the word as the model receives it.
        empty = settings["model"] | {"unk_id": 0, "vocab": [["", 0.0]]}
        self.shell: Tokenizer = Tokenizer.from_str(json.dumps(settings | {"model": empty}))
        self._added = {self.shell.token_to_id(token["content"]): token["id"] for token in settings["added_tokens"]}

    @classmethod
    def read(cls, tokenizer_json: str) -> SparingUnigram | None:
        """None unless this is a large Unigram tokenizer, as the library writes one."""
        if not (start := _START.search(tokenizer_json)):
            return None
        entries = _Entries(tokenizer_json, start.end())
        settings = json.loads(tokenizer_json[: start.end()] + tokenizer_json[entries.end :])
        model = settings["model"]
        if len(entries) < _LARGE or model["vocab"] or model["unk_id"] is None or model.get("byte_fallback"):
            return None
        return cls(entries, settings)

    def __call__(self, texts: list[str]) -> list[list[int]]:
        """Each text's ids, without special tokens."""
        encodings = self.shell.encode_batch(texts, add_special_tokens=False)
        parts = [list(zip(encoding.ids, encoding.tokens, strict=True)) for encoding in encodings]
        words = list({word for token, word in chain.from_iterable(parts) if token not in self._added})
        ids: dict[str, list[int]] = {}
        for start in range(0, len(words), _WORDS_AT_ONCE):
            ids |= self._tokenise(words[start : start + _WORDS_AT_ONCE])
        return [
            list(
                chain.from_iterable([self._added[token]] if token in self._added else ids[word] for token, word in text)
            )
            for text in parts
        ]

    def _tokenise(self, words: list[str]) -> dict[str, list[int]]:
        from tokenizers import Tokenizer

        # The lowest score sets that of an unknown character.
        needed = sorted({self._unknown, self._entries.lowest, *self._entries.inside(words)})
        vocabulary = self._entries.as_json(needed)
        settings = f'{{"model":{{"type":"Unigram","unk_id":{needed.index(self._unknown)},"vocab":{vocabulary}}}}}'
        model = Tokenizer.from_str(settings).model
        return {word: [needed[token.id] for token in model.tokenize(word)] for word in words}


class _Entries:
    """The `[piece, score]` entries, as written: the library rounds a score its own way, and ties depend on it."""

    def __init__(self, tokenizer_json: str, start: int) -> None:
        self._text = bytearray()
        self._offsets = array("q", [0])
        self._longest = 0
        self.end = start
        hashes, scores = array("q"), array("d")
        while entry := _ENTRY.match(tokenizer_json, self.end):
            quoted, score = entry.groups()
            piece = json.loads(quoted) if "\\" in quoted else quoted[1:-1]
            hashes.append(hash(piece))
            scores.append(float(score))
            self._text += f"[{quoted},{score}]".encode()
            self._offsets.append(len(self._text))
            self._longest = max(self._longest, len(piece))
            self.end = entry.end()
        self.lowest = int(np.argmin(scores)) if scores else 0
        self._by_hash = np.argsort(hashes)
        self._hashes = np.asarray(hashes)[self._by_hash]

    def __len__(self) -> int:
        return len(self._hashes)

    def inside(self, words: list[str]) -> Iterator[int]:
        """The entries that occur in these words. One more, whose hash is the same by chance, would do no harm."""
        longest = self._longest
        parts = (
            word[start:end]
            for word in words
            for start in range(len(word))
            for end in range(start + 1, min(start + longest, len(word)) + 1)
        )
        while distinct := set(map(hash, islice(parts, _HASHES_AT_ONCE))):
            hashes = np.sort(np.fromiter(distinct, np.int64))
            firsts, ends = self._hashes.searchsorted(hashes), self._hashes.searchsorted(hashes, "right")
            found = firsts < ends
            spans = map(range, firsts[found].tolist(), ends[found].tolist(), strict=True)
            yield from self._by_hash[list(chain.from_iterable(spans))].tolist()

    def as_json(self, entries: list[int]) -> str:
        """These entries as a JSON list."""
        texts = (self._text[self._offsets[entry] : self._offsets[entry + 1]] for entry in entries)
        return f"[{b','.join(texts).decode()}]"
