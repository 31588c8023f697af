"""Trimming a tokenizer's vocabulary to the tokens that some texts need."""

import json
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from glu_serving.errors import GluError
from glu_serving.tokens import Tokeniser

_SHARED = "shared"  # the script of digits, punctuation, emoji and Latin letters, which turn up in any language
_STRAY_SHARE = 0.001  # of the characters; under `most`, a rarer script does not get its whole alphabet
_RESEMBLANCE_WEIGHT = 0.5  # against a log-probability; it halves the misses on new texts in four languages
_BYTE = re.compile(r"<0x[0-9A-F]{2}>")


class Trimmed(NamedTuple):
    """A tokenizer with fewer tokens. `embeddings[kept_ids]` is the embedding table that goes with it."""

    tokenizer_json: str
    kept_ids: np.ndarray  # int64, ascending: the old id of each new id


def trim(
    tokenizer_json: str, used: np.ndarray | Iterable[str], most: int | None = None, *, fill_to: int = 0
) -> Trimmed:
    """Keep the tokens in use, the special tokens, and the single characters of every script in use.

    The texts that chose the vocabulary get the same tokens as before, under new ids. Any other word in their scripts
    is spelled from smaller pieces, unless the tokenizer knows only whole words.

    Args:
        tokenizer_json: The content of a tokenizer.json whose model is WordPiece, Unigram, BPE or WordLevel.
        used: Texts, or an integer array of their ids. An id counts as often as it is repeated.
        most: Leave out the rarest tokens in use, to have at most this many. Their words are then spelled too.
            Special tokens and single characters stay even if they alone are more.
        fill_to: Add the tokens that more texts of the same kind are likeliest to need, to have this many.
    """
    settings = json.loads(tokenizer_json)
    vocabulary = _Vocabulary(settings)
    is_ids = isinstance(used, np.ndarray) and used.dtype.kind in "iu"
    counts = np.bincount(np.ravel(used) if is_ids else Tokeniser(tokenizer_json)(used).ids)  # type: ignore[arg-type]
    commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
    in_use = {token: int(counts[token]) for token in commonest if token in vocabulary.spellings}

    scripts = _scripts(vocabulary, in_use, _STRAY_SHARE if most else 0)
    kept = vocabulary.special | vocabulary.alphabet(scripts, in_use)
    vocabulary.extend(kept, in_use, most or math.inf)
    if len(kept) < fill_to:
        main_scripts = _scripts(vocabulary, in_use, _STRAY_SHARE)
        vocabulary.extend(kept, vocabulary.likeliest(main_scripts, in_use), min(fill_to, most or fill_to))
    kept_ids = sorted(kept)
    renumbered = _renumber(settings, vocabulary, {old: new for new, old in enumerate(kept_ids)})
    return Trimmed(json.dumps(renumbered, ensure_ascii=False, separators=(",", ":")), np.array(kept_ids, np.int64))


class _Merge(NamedTuple):
    """A step of BPE, in ids."""

    left: int
    right: int
    result: int


class _Vocabulary:
    """What trimming needs to know of the four kinds of model."""

    def __init__(self, settings: dict[str, Any]) -> None:
        model = settings["model"]
        self.special = {token["id"] for token in settings["added_tokens"]}
        self.special |= set(_special_ids(settings["post_processor"]))
        if isinstance(model["vocab"], list):  # Unigram, in which a score is a log-probability
            self.tokens = {token: piece for token, (piece, _) in enumerate(model["vocab"])}
            self._scores = {token: score for token, (_, score) in enumerate(model["vocab"])}
            self.special.add(min(self.tokens, key=self._scores.__getitem__))  # sets the score of an unknown character
            unknown = model["unk_id"]
        else:  # their trainers give the lower ids to the commoner tokens, whose frequency falls as 1 / rank
            self.tokens = {token: piece for piece, token in model["vocab"].items()}
            self._scores = {token: -math.log1p(token) for token in self.tokens}
            unknown = model["vocab"].get(model.get("unk_token"))
        if unknown is not None:
            self.special.add(unknown)
        if model.get("byte_fallback"):
            self.special |= {token for token, piece in self.tokens.items() if _BYTE.fullmatch(piece)}
        prefix, suffix = model.get("continuing_subword_prefix") or "", model.get("end_of_word_suffix") or ""
        self.spellings = {
            token: piece.removeprefix(prefix).removesuffix(suffix) or piece for token, piece in self.tokens.items()
        }
        self.merges = list(_merges(model, prefix))
        self._parts: dict[int, list[int]] = defaultdict(list)
        for merge in self.merges:
            self._parts[merge.result] += [merge.left, merge.right]

    def alphabet(self, scripts: set[str], in_use: Iterable[int]) -> set[int]:
        """The tokens of one character that is in these scripts, or in a token in use."""
        seen = {character for token in in_use for character in self.spellings[token]}
        return {
            token
            for token, spelling in self.spellings.items()
            if len(spelling) == 1 and (spelling in seen or _script(spelling) in scripts)
        }

    def likeliest(self, scripts: set[str], in_use: Iterable[int]) -> list[int]:
        """The tokens in these scripts, starting with those that are common and are spelled like the tokens in use.

        The spelling tells the texts' language from others in the same script.
        """
        everywhere = Counter(chain.from_iterable(map(_trigrams, self.tokens.values())))
        here = Counter(chain.from_iterable(_trigrams(self.tokens[token]) for token in in_use))
        scale = everywhere.total() / max(1, here.total())
        odds = {trigram: math.log(0.1 + 0.9 * scale * here[trigram] / count) for trigram, count in everywhere.items()}

        def likelihood(token: int) -> float:
            resemblance = sum(odds[trigram] for trigram in _trigrams(self.tokens[token]))
            return self._scores[token] + _RESEMBLANCE_WEIGHT * resemblance

        candidates = [token for token, spelling in self.spellings.items() if scripts.issuperset(map(_script, spelling))]
        return sorted(candidates, key=likelihood, reverse=True)

    def extend(self, kept: set[int], tokens: Iterable[int], size: float) -> None:
        """Add tokens to `kept` until it has `size`. In BPE a token needs those from which it is merged."""
        for token in tokens:
            if len(kept) >= size:
                break
            needed = self._with_parts(token, kept)
            if len(kept) + len(needed) <= size:
                kept |= needed

    def _with_parts(self, token: int, kept: set[int]) -> set[int]:
        needed: set[int] = set()
        waiting = [token]
        while waiting:
            part = waiting.pop()
            if part not in kept and part not in needed:
                needed.add(part)
                waiting += self._parts.get(part, ())
        return needed


def _trigrams(piece: str) -> list[str]:
    return [piece[start : start + 3] for start in range(len(piece) - 2)]


def _merges(model: dict[str, Any], prefix: str) -> Iterator[_Merge]:
    for merge in model.get("merges", ()):
        left, right = merge.split(" ") if isinstance(merge, str) else merge
        yield _Merge(*(model["vocab"][piece] for piece in (left, right, left + right[len(prefix) :])))


def _scripts(vocabulary: _Vocabulary, in_use: dict[int, int], least_share: float) -> set[str]:
    characters: Counter[str] = Counter()
    for token, count in in_use.items():
        for character in vocabulary.spellings[token]:
            characters[_script(character)] += count
    return {_SHARED, *(script for script, count in characters.items() if count >= least_share * characters.total())}


@cache
def _script(character: str) -> str:
    """The first word of a letter's Unicode name, such as CYRILLIC, DEVANAGARI, HANGUL or CJK."""
    if ord(character) < 0x250 or unicodedata.category(character)[0] not in "LM":
        return _SHARED
    script = re.split("[ -]", unicodedata.name(character, ""))[0]
    return _SHARED if script in ("LATIN", "COMBINING", "VARIATION", "MODIFIER") else script


def _special_ids(processor: dict[str, Any] | None) -> Iterator[int]:
    for holder, position in _places_of_ids(processor):
        yield holder[position]


def _places_of_ids(processor: dict[str, Any] | None) -> Iterator[tuple[list[Any], int]]:
    """Each list in a post-processor's settings that holds an id, and the id's position in it."""
    if processor is None or processor["type"] == "ByteLevel":
        return
    if processor["type"] == "Sequence":
        for step in processor["processors"]:
            yield from _places_of_ids(step)
    elif processor["type"] == "TemplateProcessing":
        for token in processor["special_tokens"].values():
            yield from ((token["ids"], position) for position in range(len(token["ids"])))
    elif processor["type"] in ("BertProcessing", "RobertaProcessing"):
        yield from ((processor[name], 1) for name in ("cls", "sep"))
    else:
        raise GluError(f"A tokenizer whose post-processor is {processor['type']} cannot be trimmed.")


def _renumber(settings: dict[str, Any], vocabulary: _Vocabulary, new_ids: dict[int, int]) -> dict[str, Any]:
    model = settings["model"]
    kept = [old for old in new_ids if old in vocabulary.tokens]  # an added token may lie beyond the model's own
    if isinstance(model["vocab"], list):
        model["vocab"] = [model["vocab"][old] for old in kept]
        model["unk_id"] = new_ids.get(model["unk_id"])
    else:
        model["vocab"] = {vocabulary.tokens[old]: new_ids[old] for old in kept}
    if "merges" in model:
        merges = zip(model["merges"], vocabulary.merges, strict=True)
        model["merges"] = [written for written, merge in merges if all(token in new_ids for token in merge)]
    for token in settings["added_tokens"]:
        token["id"] = new_ids[token["id"]]
    for holder, position in _places_of_ids(settings["post_processor"]):
        holder[position] = new_ids[holder[position]]
    return settings | {"padding": None, "truncation": None}
