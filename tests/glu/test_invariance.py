"""The same texts are kept whatever the order of rows and labels, the chunking and the threads."""

import numpy as np
import pytest
from scipy.sparse import csr_array, random_array

from glu_fast import GroupLevelUnderSampler

pytestmark = pytest.mark.kernel
RULES = [{"select": s} for s in ("nearmiss2", "mean", "herding", "random")]
RULES += [{"keep": 0.3}, {"keep": 9}, {"keep": 0.3, "select": "nearmiss2"}]


def kept_texts(texts, y, **settings):
    return sorted(GroupLevelUnderSampler(**settings).fit_resample(texts, y)[0])


@pytest.mark.parametrize("rule", RULES, ids=str)
@pytest.mark.parametrize("words", [(0, 6), (20, 50)])
def test_order_chunks_and_threads(generate, small_chunks, monkeypatch, rule, words):
    monkeypatch.setattr("glu_fast.glu.buckets.BUCKET_ROWS", 100)
    texts, y = generate(2000, words=words)
    expected = kept_texts(texts, y, n_jobs=1, **rule)
    small_chunks()
    rng = np.random.default_rng(1)
    for n_jobs in (1, 3):
        rows, columns = rng.permutation(len(y)), rng.permutation(y.shape[1])
        assert kept_texts([texts[row] for row in rows], y[rows][:, columns], n_jobs=n_jobs, **rule) == expected


@pytest.mark.parametrize("rule", [{}, {"keep": 0.25}, {"keep": 300}], ids=str)
def test_shuffled_real_data(emotions, rule):
    texts, ids = emotions
    rows = np.random.default_rng(0).permutation(len(texts))
    renamed = [[f"x{99 - int(name)}" for name in ids[row]] for row in rows]
    assert kept_texts([texts[row] for row in rows], renamed, **rule) == kept_texts(texts, ids, n_jobs=1, **rule)


def test_features_give_the_same_rows_sparse_dense_or_shuffled(generate, small_chunks):
    _, y = generate(900)
    X = random_array((900, 40), density=0.3, rng=0, format="csr")
    expected = GroupLevelUnderSampler().fit(X, y).sample_indices_.tolist()
    small_chunks()
    rows = np.random.default_rng(0).permutation(900)
    assert sorted(rows[GroupLevelUnderSampler().fit(X.toarray()[rows], y[rows]).sample_indices_]) == expected


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_embeddings_give_the_rows_of_their_sparse_form(generate, small_chunks, rule):
    """Copies make ties, which content hashes settle; the reference is larger than the search's first block."""
    small_chunks()
    rng = np.random.default_rng(0)
    y = np.repeat(list("abc"), [700, 500, 150])
    X = rng.normal(size=(400, 20)) * (rng.random((400, 20)) < 0.9) * (rng.random((400, 1)) < 0.98)
    X = X[rng.integers(400, size=len(y))]
    dense, sparse = (GroupLevelUnderSampler(**rule).fit(form, y).sample_indices_ for form in (X, csr_array(X)))
    assert dense.tolist() == sparse.tolist()


def test_the_seed_matters_and_copies_do_not_move_as_one():
    texts, y = ["a copy"] * 500 + [f"text {n}x" for n in range(500)], ["a"] * 1000
    draws = [kept_texts(texts, y, keep=100, select="random", random_state=seed) for seed in range(5)]
    assert len(set(map(tuple, draws))) == 5
    assert all(30 <= draw.count("a copy") <= 70 for draw in draws)


@pytest.mark.parametrize("kind", [np.int8, np.float16, np.float64])
def test_features_of_any_type_order_or_stored_zeros(generate, kind):
    _, y = generate(500)
    X = np.random.default_rng(0).integers(-2, 3, (500, 12))
    every_cell = csr_array((X.ravel(), np.tile(np.arange(12), 500), np.arange(501) * 12))
    expected = GroupLevelUnderSampler().fit(every_cell, y).sample_indices_.tolist()
    assert GroupLevelUnderSampler().fit(np.asfortranarray(X, kind), y).sample_indices_.tolist() == expected
    assert every_cell.nnz == 6000


@pytest.mark.parametrize("seed", range(150))
def test_random_small_inputs(small_chunks, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    n_rows, n_labels, n_terms = rng.choice([1, 3, 60, 400]), rng.choice([0, 1, 4, 9]), rng.choice([1, 5, 200])
    texts = [" ".join(f"w{term}" for term in rng.integers(n_terms, size=rng.integers(20))) for _ in range(n_rows)]
    X = np.array(texts) if seed % 2 else rng.integers(-1, 2, (n_rows, 6))
    y = (rng.random((n_rows, n_labels)) < 0.7 / np.arange(1, n_labels + 1)).astype(int)
    keep = int(rng.integers(1, n_rows + 1)) if seed % 3 else None
    sampler = GroupLevelUnderSampler(keep=keep, select=rng.choice(["auto", "auto", "nearmiss2", "mean", "random"]))
    monkeypatch.setattr("glu_fast.glu.buckets.BUCKET_ROWS", rng.choice([7, 4096]))
    kept, kept_y = sampler.fit_resample(X, y)
    assert keep in (None, len(kept))
    assert len(set(map(tuple, kept_y))) == min(len(kept), len(set(map(tuple, y))))
    small_chunks()
    rows = rng.permutation(n_rows)
    again, _ = sampler.fit_resample(X[rows], y[rows][:, rng.permutation(n_labels)])
    assert sorted(again.tolist()) == sorted(kept.tolist())
