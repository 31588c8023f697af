"""Making a tokenizer read two spellings of one text alike."""

import unicodedata

from tokenizers import Tokenizer, normalizers


def fold_case(tokenizer: Tokenizer) -> None:
    """Make `tokenizer` read capitals as small letters, so that a case which the training rows lack changes nothing."""
    _read_alike(tokenizer, "ABC", "abc", normalizers.Lowercase())


def compose_accents(tokenizer: Tokenizer) -> None:
    """Make `tokenizer` read a letter and the separate accents after it, which macOS writes, as the accented letter."""
    example = "Việt 한"
    _read_alike(tokenizer, example, unicodedata.normalize("NFD", example), normalizers.NFC())


def _read_alike(tokenizer: Tokenizer, one: str, other: str, step: normalizers.Normalizer) -> None:
    """Put `step` before the tokenizer's normalizer, unless that already makes the two spellings the same."""
    normalizer = tokenizer.normalizer
    if normalizer is None:
        tokenizer.normalizer = step
    elif normalizer.normalize_str(one) != normalizer.normalize_str(other):
        tokenizer.normalizer = normalizers.Sequence([step, normalizer])
