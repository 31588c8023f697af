"""Terms and word counts in scripts other than Latin. tests/glu/test_vectors.py has scikit-learn's side."""

import random
import re
import unicodedata
from collections import Counter

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from glu_fast._kernels.words import count_words
from glu_fast.core.terms import Vocabulary
from glu_fast.core.texts import as_texts, buffers
from glu_fast.core.vectors import tfidf
from glu_serving import scripts

pytestmark = pytest.mark.kernel
SYLLABLE = re.compile(scripts.character_class(scripts.IDEOGRAPHS + scripts.HANGUL_SYLLABLES))
ALPHABET = re.compile(scripts.character_class(scripts.UNSPACED_ALPHABETS + scripts.SPACED_ALPHABETS))


def kind(character):
    """One letter for each character, so that regular expressions can state the rules."""
    category = unicodedata.category(character)
    if character.isalnum() or character == "_":
        return "S" if SYLLABLE.match(character) else "A" if ALPHABET.match(character) else "w"
    if category in ("Cf", "Me") or "\ufe00" <= character <= "\ufe0f" or character >= "\U00034000":
        return " " if character == "\u200b" else "i"
    if category[0] == "M":
        return "M" if character >= "\u0900" else "m"
    return " " if category[0] == "Z" or category == "Cc" else "!"


def terms(text):
    """The words of a text, then its n-grams and signs."""
    lower = text.replace("İ", "I ").lower()
    found = [lower[slice(*word.span())] for word in re.finditer("w[wmM]+", "".join(map(kind, lower)))]
    text = "".join(character for character in text if kind(character) not in "im")
    signs_count = False
    for match in re.finditer("S[SM]*|A[AM]*|w|!", "".join(map(kind, text))):
        run, first = text[slice(*match.span())], match[0][0]
        signs_count = first in "SA" or (signs_count and first == "!")
        run, sizes = {"S": (run, (1, 2)), "A": (f" {run} ", (2, 3, 4))}.get(first, (run, (1,) * signs_count))
        found += [f"<{run[end - n : end]}>" for end in range(1, len(run) + 1) for n in sizes if n <= end]
    return found


def assert_terms(texts):
    indptr, indices, counts = Vocabulary().count([(as_texts(texts), np.arange(len(texts)))])
    ids = {}
    for text, start, end in zip(texts, indptr, indptr[1:], strict=False):
        expected = Counter(ids.setdefault(term, len(ids)) for term in terms(text))
        assert dict(zip(indices[start:end].tolist(), counts[start:end].tolist(), strict=True)) == expected, text
        assert counts[start:end].sum() <= 1.5 * len(text.encode())  # the bound that the buffers rely on


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("很好吃", ["<很>", "<好>", "<很好>", "<吃>", "<好吃>"]),
        ("iPhone很好!😀 ok!", ["iphone", "ok", "<很>", "<好>", "<很好>", "<!>", "<😀>"]),
        ("था", ["< थ>", "<था>", "< था>", "<ा >", "<था >", "< था >"]),
        ("cafe\u0301 ми\u0301р", ["cafe\u0301", "ми\u0301р"]),
        ("وَ", ["< و>", "<و >", "< و >"]),
        ("❤️you 1️⃣ \u0301ab", ["you", "ab"]),
    ],
)
def test_examples(text, expected):
    assert terms(text) == expected
    assert_terms([text])


@pytest.mark.parametrize("texts", [["खाना बुरा था", "खाना अच्छा था", "बुरा"], ["อาหารอร่อย มาก", "ไม่อร่อย", "ดี"]])
def test_alphabets_have_scikit_learns_character_ngrams(texts):
    ours = tfidf(texts).to_sparse()
    theirs = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4)).fit_transform(texts)
    assert ours.shape == theirs.shape
    assert np.allclose((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray(), atol=1e-6)


def test_every_code_point():
    points = [chr(point) for point in range(0x20100) if not 0xD800 <= point < 0xE000]
    points = [
        c for c in points if unicodedata.category(c) != "Cn" and not "\u3500" < c < "\u9f00" and not "각" < c < "힣"
    ]
    assert_terms([" ".join(f"x{c}y ก{c}" for c in points[at : at + 500]) for at in range(0, len(points), 500)])


@pytest.mark.parametrize("seed", range(3))
def test_random_mixtures(seed):
    pick = random.Random(seed)
    alphabet = [*"aB1_ !。中の𠀀한กकبَ\u0e48\u093e\u0301\u3099\u200b\u200d\ufe0f😀İ\U000e0100\0", "x" * 63]
    assert_terms(["".join(pick.choices(alphabet, k=pick.choice([0, 1, 2, 3, 8, 60]))) for _ in range(600)])


@pytest.mark.parametrize("piece", ["ก", "ก!", "中!", "ก\u0301", "ก\u0e48", "กa", "中ก", "ب!", "!"])
def test_the_densest_texts_fit_their_buffers(piece):
    assert_terms(["ก" + piece * 400])


def test_the_bound_on_terms_is_reached():
    text = "".join(random.Random(0).choices("ابتثجحخدذرزسشصضطظعغ", k=500))
    assert_terms([text])
    assert len(terms(text)) == 1.5 * len(text.encode())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("खाना बुरा था", 3),
        ("好", 1),
        ("这家餐厅的菜很好吃", 6),
        ("ok 很好吃 好 ok", 5),
        ("อาหารอร่อยมาก", 3),
        ("맛이 좋아요", 2),
    ],
)
def test_words_without_spaces_are_estimated_from_their_length(text, words):
    assert count_words(*buffers(as_texts(["中" * 5, text]))).tolist() == [3, words]
