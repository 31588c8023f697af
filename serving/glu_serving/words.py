"""Where a text's words are, in any script and without a tokenizer."""

import re

from .scripts import IDEOGRAPHS, UNSPACED_ALPHABETS, character_class

_EMOJI = ((0x2600, 0x27BF), (0x1F000, 0x1FAFF))
_UNSPACED = character_class(IDEOGRAPHS + UNSPACED_ALPHABETS + _EMOJI).strip("[]")
# The vowel signs, tone marks and skin tones that belong to the character before them.
_MARKS = (
    r"\u0e31\u0e33-\u0e3a\u0e47-\u0e4e\u0eb1\u0eb3-\u0ebc\u0ec8-\u0ecd\u102b-\u103e\u17b6-\u17d3\u3099\u309a"
    r"\ufe0f\U0001f3fb-\U0001f3ff"
)
_PUNCTUATION = (
    r"\x00-/:-@\[-`{-\xbf\u060c\u061b\u061f\u0964\u0965\u0f0b\u2000-\u200b\u2010-\u206f\u3000-\u3004\u3008-\u3020"
    r"\uff01-\uff0f\uff1a-\uff20"
)
_LETTERS = rf"[^{_PUNCTUATION}{_UNSPACED}]+"  # not \w, which would cut a Hindi word at each vowel sign

# "anak-anak" and "don't" are one word each. In an unspaced script, each character counts as a word.
WORD = re.compile(rf"{_LETTERS}(?:['’-]{_LETTERS})*|[{_UNSPACED}][{_MARKS}]*")
# The same with its punctuation and the white space after it, so that these pieces join up to the text again.
WORD_AND_SPACE = re.compile(rf"(?:[{_UNSPACED}][{_MARKS}]*|[^\s{_UNSPACED}]+)\s*")
