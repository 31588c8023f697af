import random
import sys

import numpy as np
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from glu_fast._kernels.characters import GRAM_LETTER, MARK, SYLLABLE, kinds
from glu_fast._kernels.words import count_words
from glu_fast.core.texts import as_texts, buffers
from glu_fast.core.vectors import Tfidf, tfidf

pytestmark = pytest.mark.kernel


def expected_vectors(fitted_on, texts):
    """scikit-learn's matrix, with its columns in order of first appearance."""
    vectorizer = TfidfVectorizer().fit(fitted_on)
    terms = dict.fromkeys(term for text in fitted_on for term in vectorizer.build_analyzer()(text))
    return vectorizer.transform(texts)[:, [vectorizer.vocabulary_[term] for term in terms]]


def assert_same(ours, theirs):
    assert ours.to_sparse().shape == theirs.shape
    assert len(ours.data) == theirs.nnz
    assert abs(ours.to_sparse() - theirs).max() < 1e-6


def test_real_texts_have_scikit_learns_weights(data, monkeypatch):
    monkeypatch.setattr("glu_fast.core.vectors._CHUNK_BYTES", 50_000)
    texts = [line.split("\t")[0] for line in (data / "goemotions/dev.tsv").read_text("utf-8").splitlines()]
    texts = [text for text in texts if all(character < "\u0300" or not character.isalnum() for character in text)]
    assert_same(tfidf(texts), expected_vectors(texts, texts))
    assert_same(Tfidf().fit(texts[:999]).transform(texts[999:]), expected_vectors(texts[:999], texts[999:]))


def test_every_other_code_point_is_read_as_scikit_learn_reads_it():
    points = [chr(point) for point in range(sys.maxunicode + 1) if not 0xD800 <= point < 0xE000]
    points = [point for point in points if point < "\U00034100" or "\U000e0000" <= point < "\U000e0200"] + points[-9:]
    table = kinds()  # marks and the scripts that are read as n-grams have tests of their own
    points = [c for c in points if ord(c) >= len(table) or table[ord(c)] not in (MARK, SYLLABLE, GRAM_LETTER)]
    texts = [" ".join(f"x{c}y aΣ{c}a a{c}Σ {c}" for c in points[at : at + 500]) for at in range(0, len(points), 500)]
    texts += [" ".join(text.replace("İ", "I").lower().split()) for text in texts[:30]]
    assert_same(tfidf(texts), expected_vectors(texts, texts))


@pytest.mark.parametrize("seed", range(5))
def test_random_mixtures_of_awkward_characters(seed):
    rng = random.Random(seed)
    alphabet = [*"abAB_09  .'\n\0@[`{/:İıΣσςȺKßẞéж𐐀😀\ufe0f\u00ad\u2019\U000e0100", "word", "x" * 61, " " * 63]
    texts = ["".join(rng.choices(alphabet, k=rng.choice([0, 1, 2, 3, 8, 40, 200]))) for _ in range(1500)]
    assert_same(tfidf(texts), expected_vectors(texts, texts))


def test_long_texts_long_words_and_a_sliced_array():
    texts = ["ab " * 100_000, "Ⱥ" * 9999, " ".join(f"w{n}" for n in range(70_000)), "İİ aİaİaİ", "", "z" * 64]
    texts.append(" ".join("q" * n + end for n in range(1, 40) for end in "ab"))
    assert_same(tfidf(pa.array(["skipped", *texts, "skipped"])[1:-1]), expected_vectors(texts, texts))


def test_missing_texts_and_lone_surrogates_have_no_terms():
    assert np.diff(tfidf([None, "ab\ud800cd", float("nan"), "😀"]).indptr).tolist() == [0, 2, 0, 0]


def test_words_are_counted_as_python_splits_them():
    rng = random.Random(0)
    texts = ["".join(rng.choices("ab é한😀\t\n\x1f\0\x85\xa0\u2003\u200b\u3000\u3001", k=n % 30)) for n in range(900)]
    assert count_words(*buffers(as_texts(texts))).tolist() == [len(text.split()) for text in texts]
