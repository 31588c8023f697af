"""The paper's rule, against the paper's own tables and against brute force."""

import csv
from collections import Counter

import numpy as np
import pytest
from imblearn.under_sampling import NearMiss
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import MultiLabelBinarizer, normalize

from glu_fast import GluError, GroupLevelUnderSampler
from glu_fast.core.vectors import tfidf
from glu_fast.glu.blocks import Block
from glu_fast.glu.counts import Counts
from glu_fast.glu.scorers import Gathered, MeanScorer

pytestmark = pytest.mark.kernel


def brute_scores(vectors, rows, others, select):
    cosines = vectors[rows] @ vectors[others].T
    distances = np.sqrt(np.maximum(2 - 2 * (cosines.toarray() if hasattr(cosines, "toarray") else cosines), 0))
    scores = (np.sort(distances)[:, -3:] if select == "nearmiss2" else distances).mean(axis=1)
    return np.where(np.ravel(abs(vectors[rows]).sum(axis=1)) > 0, scores, 9)


def assert_optimal(X, y, sampler, select="nearmiss2"):
    """Every label set has its quota, and no dropped row scores below a kept one."""
    kept = np.isin(np.arange(len(y)), sampler.fit(X, y).sample_indices_)
    contested = 0
    for level in np.unique(y.sum(axis=1)):
        rows = np.flatnonzero(y.sum(axis=1) == level)
        _, sets, sizes = np.unique(y[rows], axis=0, return_inverse=True, return_counts=True)
        cap = max(round(sizes.min() * (1 + sampler.headroom)), sampler.min_member)
        quotas = np.minimum(sizes, cap) if len(rows) / len(sizes) > sampler.ratio_baseline else sizes
        assert np.bincount(sets[kept[rows]]).tolist() == quotas.tolist()
        if (quotas == sizes).all():
            continue
        vectors = (
            TfidfVectorizer().fit_transform([X[row] for row in rows]) if isinstance(X, list) else normalize(X[rows])
        )

        def holds(reference, vectors=vectors, rows=rows, sets=sets, cut=np.flatnonzero(quotas < sizes)):  # noqa: B008
            for one in cut:
                others = sets == reference if select == "nearmiss2" else sets != one
                scores, stay = brute_scores(vectors, sets == one, others, select), kept[rows][sets == one]
                if scores[stay].max() > scores[~stay].min() + 2e-6:
                    return False
            return True

        assert any(map(holds, np.flatnonzero(sizes == sizes.min())))
        contested += 1
    assert contested


@pytest.fixture
def example(data):
    with open(data / "glu-example/example.csv", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return [row["text"] for row in rows], [[int(row[name]) for name in ("drink", "eat", "sound")] for row in rows]


def test_tables_v_and_vi(example):
    vectors, sets, rows = tfidf(example[0][:9]), np.repeat([0, 1, 2], [4, 3, 2]), np.arange(9)
    block = Block(np.arange(vectors.n_columns, dtype=np.uint64), Counts(*vectors), rows, np.array([0, 9]))
    scorer = MeanScorer([Gathered(block.keys, vectors, sets)])
    scores, _ = scorer.score(block, np.ones(vectors.n_columns, np.float32), rows, sets, np.full(9, np.inf))
    assert scores[:7] == pytest.approx([1.34678, 1.36, 1.36982, 1.32434, 1.3420, 1.3690, 1.3632], abs=1e-3)


@pytest.mark.parametrize(("select", "documents"), [("mean", [1, 4, 5, 7, 8, 9]), ("auto", [3, 4, 5, 7, 8, 9])])
def test_the_worked_example(example, select, documents):
    sampler = GroupLevelUnderSampler(ratio_baseline=2, min_member=2, select=select).fit(*example)
    assert (sampler.sample_indices_[:6] + 1).tolist() == documents
    assert [(level.before.rows, level.after.rows, level.cap) for level in sampler.report_.levels] == [
        (9, 6, 2),
        (7, 5, 2),
        (2, 2, None),
    ]


def test_goemotions(emotions):
    texts, ids = emotions
    sampler = GroupLevelUnderSampler()
    assert_optimal(texts, MultiLabelBinarizer().fit_transform(ids), sampler)
    kept = sampler.fit_resample(texts, ids)[1]
    assert (len(kept), len(set(map(frozenset, kept)))) == (4098, 711)


@pytest.mark.parametrize("select", ["nearmiss2", "mean"])
@pytest.mark.parametrize("words", [(0, 8), (20, 60)])
@pytest.mark.parametrize("seed", range(2))
def test_kept_rows_are_an_optimum(generate, select, words, seed):
    assert_optimal(*generate(words=words, seed=seed), GroupLevelUnderSampler(select=select, min_member=3), select)


def test_pruning_across_buckets_and_partitions_is_exact(generate, small_chunks, monkeypatch):
    small_chunks()
    monkeypatch.setattr("glu_fast.glu.buckets.BUCKET_ROWS", 150)
    texts, _ = generate(3000, words=(30, 90))
    assert_optimal(texts, np.eye(3, dtype=int)[np.repeat([0, 1, 2], [1800, 900, 300])], GroupLevelUnderSampler())


def test_signed_embeddings(generate):
    _, y = generate(2500, n_labels=3)
    X = np.random.default_rng(0).normal(size=(2500, 24))
    X[::50] = 0
    assert_optimal(X, y, GroupLevelUnderSampler())


def test_the_papers_recipe_keeps_the_same_rows_when_nothing_ties(generate):
    texts, _ = generate(700, words=(80, 120), vocabulary=100)
    classes = np.repeat([0, 1, 2], [400, 250, 50])
    theirs = NearMiss(version=2, sampling_strategy={0: 60, 1: 60})
    theirs.fit_resample(TfidfVectorizer().fit_transform(texts), classes)
    assert GroupLevelUnderSampler().fit(texts, classes).sample_indices_.tolist() == sorted(theirs.sample_indices_)


@pytest.mark.parametrize("reference_size", [1, 2])
def test_a_reference_smaller_than_three(generate, reference_size):
    texts, _ = generate(100, words=(5, 30))
    assert_optimal(texts, np.eye(2, dtype=int)[1 * (np.arange(100) < reference_size)], GroupLevelUnderSampler())


@pytest.mark.parametrize("n_labels", [70, 1100])
def test_many_labels(generate, n_labels):
    texts, _ = generate(2000)
    y = np.zeros((2000, n_labels), np.int8)
    y[
        np.arange(2000),
        np.random.default_rng(0).choice([0, 1, 64, 65, n_labels - 1], 2000, p=[0.5, 0.2, 0.2, 0.08, 0.02]),
    ] = 1
    y[::3, n_labels - 2] = 1
    assert_optimal(texts, y, GroupLevelUnderSampler())


@pytest.mark.parametrize(
    "settings", [{"select": s} for s in ("nearmiss2", "mean", "herding", "random")] + [{"keep": 12}]
)
def test_texts_with_no_term_go_last(settings):
    texts = ["", "😀😀", None, "a"] * 10 + [f"some words {n}x" for n in range(12)] + ["rare one", "rare two"]
    kept, _ = GroupLevelUnderSampler(**settings).fit_resample(texts, ["common"] * 52 + ["rare"] * 2)
    assert len(kept) == 12
    assert all(text.startswith(("some", "rare")) for text in kept)


@pytest.mark.parametrize("text", ["", "😀", "the same text", "long " * 30_000], ids=len)
@pytest.mark.parametrize("select", ["nearmiss2", "mean", "herding", "random"])
def test_identical_texts_still_fill_each_quota(text, select):
    _, kept = GroupLevelUnderSampler(select=select).fit_resample([text] * 45, ["a"] * 40 + ["b"] * 5)
    assert Counter(kept) == {"a": 10, "b": 5}


def test_a_level_with_one_label_set_stays_whole():
    y = [[]] * 300 + [["a", "b"]] * 200
    assert len(GroupLevelUnderSampler().fit(["some text"] * 500, y).sample_indices_) == 500


def test_a_ratio_equal_to_the_baseline_keeps_the_level():
    y = ["a"] * 19 + ["b"]
    assert len(GroupLevelUnderSampler().fit(["text"] * 20, y).sample_indices_) == 20
    assert len(GroupLevelUnderSampler().fit(["text"] * 21, [*y, "a"]).sample_indices_) == 11


def test_the_quadratic_rule_has_a_limit():
    with pytest.raises(GluError, match="100,000 rows a level"):
        GroupLevelUnderSampler(select="mean").fit([""] * 100_001, np.eye(2)[1 * (np.arange(100_001) < 5)])
