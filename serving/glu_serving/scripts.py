"""The scripts in which a word is not simply what stands between spaces, as ranges of code points."""

from collections.abc import Iterable

Ranges = tuple[tuple[int, int], ...]  # the first and the last code point of each

# No spaces, and thousands of characters that each stand for a syllable or a meaning: Chinese and Japanese.
IDEOGRAPHS: Ranges = (
    (0x3005, 0x3007),  # iteration marks and zero
    (0x3041, 0x312F),  # kana and bopomofo
    (0x31A0, 0x31FF),
    (0x3400, 0x4DBF),  # Han
    (0x4E00, 0xA48F),  # Han and Yi
    (0xF900, 0xFAFF),
    (0xFF66, 0xFF9F),  # half-width kana
    (0x1AFF0, 0x1B16F),
    (0x20000, 0x33FFF),
)
# No spaces, and a few dozen letters and vowel signs, so that a word takes several.
UNSPACED_ALPHABETS: Ranges = (
    (0x0E00, 0x0EFF),  # Thai and Lao
    (0x0F00, 0x0FFF),  # Tibetan
    (0x1000, 0x109F),  # Burmese
    (0x1780, 0x17FF),  # Khmer
    (0x1950, 0x19DF),  # Tai Le and New Tai Lue
    (0x1A20, 0x1AAF),  # Tai Tham
    (0x1B00, 0x1B7F),  # Balinese
    (0xA980, 0xA9FF),  # Javanese, and more Burmese
    (0xAA60, 0xAADF),  # more Burmese, and Tai Viet
)
# Spaces, but with endings and particles joined to their word, so that few whole words repeat.
HANGUL_SYLLABLES: Ranges = ((0xAC00, 0xD7A3),)
SPACED_ALPHABETS: Ranges = (
    (0x05D0, 0x05F2),  # Hebrew
    (0x0620, 0x06FF),  # Arabic, Persian and Urdu
    (0x0750, 0x077F),
    (0x0900, 0x0DFF),  # Devanagari, Bengali, Gurmukhi, Gujarati, Odia, Tamil, Telugu, Kannada, Malayalam and Sinhala
    (0x1100, 0x11FF),  # Korean that is stored letter by letter
    (0x3131, 0x318E),  # single Korean letters
)


def character_class(ranges: Iterable[tuple[int, int]]) -> str:
    """A regular expression for one character of these ranges."""
    return "[" + "".join(f"{chr(first)}-{chr(last)}" for first, last in ranges) + "]"
