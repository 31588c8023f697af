"""Where a tokenizer lets a text be cut into pieces that, tokenised one by one, give the ids of the whole.

Each rule here applies only to the steps of a tokenizer that it names. Any other tokenizer reads its texts whole.
"""

from __future__ import annotations

import json
import re
import string
from collections.abc import Callable, Iterable
from operator import methodcaller
from struct import Struct, pack
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tokenizers import Tokenizer

Cut = Callable[[str], list[str]]

# These keep a space as it is, and treat what lies on one side of it without regard to the other.
_LOCAL_NORMALIZERS = {"BertNormalizer", "Lowercase", "NFC", "NFD", "NFKC", "NFKD", "Nmt", "StripAccents"}
_DROP_SPACES = {"BertPreTokenizer", "Whitespace", "WhitespaceSplit"}
_WHITE_SPACE = " \t\n\v\f\r\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
# SentencePiece's normalizer reads graphemes. A space shares one with a mark after it, or with certain signs before it.
_LONE_SPACE = re.compile(
    r" (?<![\u0600-\u0605\u06dd\u070f\u0890\u0891\u08e2\u0d4e\U00011000-\U00011fff] )"
    r"(?=[\w -~])(?![\u0e33\u0eb3\uff9e\uff9f])"
)
_BEFORE_SPACES = re.compile(r"(?= )(?<=\S)")
_CHINESE = re.compile(r"[\u4e00-\u9fff]+")  # the main block of the characters that BERT reads one by one
STROKE = "\u0338".encode()  # the one accent that joins with punctuation, as in ≠
_ONE_ID = Struct("=i")


def packed(ids: list[int]) -> bytes:
    """Ids as the bytes of an int32 array, which are small to keep and quick to join."""
    return pack(f"={len(ids)}i", *ids)


def find_cut(tokenizer: Tokenizer) -> Cut | None:
    """The function that cuts a text into pieces, or None if this tokenizer may join tokens across a space."""
    normalizers = _kinds(tokenizer.normalizer)
    pre_tokenizers = _steps(tokenizer.pre_tokenizer)
    added = tokenizer.get_added_tokens_decoder().values()
    if not pre_tokenizers or getattr(tokenizer.model, "dropout", None) or any(token.single_word for token in added):
        return None
    first, *others = pre_tokenizers
    contents = [_as_matched(tokenizer, token) for token in added]

    if first["type"] == "ByteLevel" and first["use_regex"] and not others:  # a space belongs to the word after it
        takes_next_space = any(token.rstrip for token in added) or any(map(_BEFORE_SPACES.search, contents))
        return _BEFORE_SPACES.split if set(normalizers) <= {"Lowercase", "NFC"} and not takes_next_space else None

    if first["type"] not in _DROP_SPACES or any(content.split() != [content] for content in contents):
        return None
    if not all(step["type"] == "Metaspace" and step["prepend_scheme"] != "first" for step in others):
        return None
    if _normalise(tokenizer, _WHITE_SPACE).strip(_WHITE_SPACE):  # an added token may take the white space beside it
        return None
    if set(normalizers) <= _LOCAL_NORMALIZERS:
        return methodcaller("split", " ")
    if [kind for kind in normalizers if kind not in ("Lowercase", "NFC")] == ["Precompiled"]:
        return _cut_between_graphemes
    return None


def _cut_between_graphemes(text: str) -> list[str]:
    return text.split(" ") if text.isascii() else _LONE_SPACE.split(text)


class Respacer:
    """Rewrites texts so that they have the same ids but far fewer distinct pieces, for BERT's tokenizers.

    Those read each punctuation mark and each Chinese character alone, so spaces around these change nothing.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        # Only a small j joins with this accent, so this also checks that the tokenizer lowers before it joins.
        self._lower = _normalise(tokenizer, "J\u030c") == _normalise(tokenizer, "j\u030c")
        self._chinese = _normalise(tokenizer, "中") == " 中 "
        self._added = [token.content.encode().lower() for token in tokenizer.get_added_tokens_decoder().values()]
        self._marks = [(ord(mark), mark.encode(), f" {mark} ".encode()) for mark in string.punctuation]

    @staticmethod
    def suits(tokenizer: Tokenizer) -> bool:
        """Whether the rewriting is exact for this tokenizer."""
        return (
            _kinds(tokenizer.pre_tokenizer) == ["BertPreTokenizer"]
            and set(_kinds(tokenizer.normalizer)) <= {"BertNormalizer", "Lowercase", "NFC"}
            and not any(token.normalized for token in tokenizer.get_added_tokens_decoder().values())
        )

    def __call__(self, texts: list[str]) -> list[str]:
        joined = b"\xff".join(map(str.encode, texts))  # a byte that UTF-8 never uses
        lowered = joined.lower()  # only A to Z
        if STROKE in joined or any(token[0] in lowered and token in lowered for token in self._added):
            return texts
        if self._lower:
            joined = lowered
        for byte, mark, spaced in self._marks:
            if byte in joined:
                joined = joined.replace(mark, spaced)
        texts = list(map(bytes.decode, joined.split(b"\xff")))
        if self._chinese:
            texts = [text if text.isascii() else _CHINESE.sub(_spaced_out, text) for text in texts]
        return texts


def _spaced_out(characters: re.Match[str]) -> str:
    return f" {' '.join(characters[0])} "


class PlainWords:
    """Tokenises pieces of ASCII that the earlier steps would only lower or prefix, with the last step alone.

    That step is the tokenizer's model. The earlier ones keep track of offsets, which takes most of the time.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._model = tokenizer.model
        example = "".join(_model_inputs(tokenizer, "A"))
        self._prefix, self._lower = example[:-1], example.endswith("a")
        self._whole_words_first = type(self._model).__name__ in ("WordPiece", "WordLevel")
        added = tokenizer.get_added_tokens_decoder().values()
        starts = {_as_matched(tokenizer, token)[:1].lower() for token in added}
        plain = [
            character
            for character in string.ascii_letters + string.digits + string.punctuation
            if character.lower() not in starts
            and _model_inputs(tokenizer, f"a{character}a") == [self._for_model(f"a{character}a")]
        ]
        longest = getattr(self._model, "max_input_chars_per_word", 100)
        self.accepts = re.compile(f"[{re.escape(''.join(plain))}]{{1,{longest}}}" if plain else "(?!)").fullmatch

    @staticmethod
    def suits(tokenizer: Tokenizer) -> bool:
        """Whether a tokenizer for which `find_cut` gives a cut treats each ASCII character alike in any word."""
        return _kinds(tokenizer.pre_tokenizer)[0] in _DROP_SPACES

    def __call__(self, words: Iterable[str]) -> list[bytes]:
        """The packed ids of pieces that it `accepts`."""
        rows = []
        for word in map(self._for_model, words):
            if self._whole_words_first and (whole := self._model.token_to_id(word)) is not None:
                rows.append(_ONE_ID.pack(whole))
            else:
                rows.append(packed([token.id for token in self._model.tokenize(word)]))
        return rows

    def _for_model(self, word: str) -> str:
        return self._prefix + (word.lower() if self._lower else word)


def _steps(component: Any) -> list[dict[str, Any]]:
    """The settings of each step of a normalizer or a pre-tokenizer."""
    return [] if component is None else _flattened(json.loads(component.__getstate__()))


def _flattened(step: dict[str, Any]) -> list[dict[str, Any]]:
    if step["type"] != "Sequence":
        return [step]
    parts = step["normalizers"] if "normalizers" in step else step["pretokenizers"]
    return [inner for part in parts for inner in _flattened(part)]


def _kinds(component: Any) -> list[str]:
    return [step["type"] for step in _steps(component)]


def _normalise(tokenizer: Tokenizer, text: str) -> str:
    return text if tokenizer.normalizer is None else tokenizer.normalizer.normalize_str(text)


def _as_matched(tokenizer: Tokenizer, token: Any) -> str:
    """What the tokenizer looks for in a text, to find this added token."""
    return _normalise(tokenizer, token.content) if token.normalized else token.content


def _model_inputs(tokenizer: Tokenizer, text: str) -> list[str]:
    return [word for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(_normalise(tokenizer, text))]
