"""`Reference.farthest` against brute force."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import normalize

from glu_fast.core.vectors import Csr
from glu_fast.search.neighbours import DenseReference, Reference

pytestmark = pytest.mark.kernel


def csr(dense):
    matrix = sparse.csr_array(dense)
    return Csr(matrix.indptr.astype(np.int64), matrix.indices, matrix.data.astype(np.float32), matrix.shape[1])


def make(kind, size, rng):
    """Unit rows, some of them repeated."""
    common = 1 / np.arange(1, 301)
    chance = {"short": common / 2, "medium": 8 * common, "long": 40 * common, "signed": 3 * common, "embeddings": 1}
    rows = rng.uniform(0.1, 1, (size, 300)) * (rng.random((size, 300)) < chance[kind.replace("near copies", "long")])
    if kind in ("signed", "embeddings"):
        rows *= rng.choice([-1, 1], rows.shape)
    if kind == "near copies":
        rows = rows[:1] * (1 + 1e-6 * rng.random(rows.shape))
    return normalize(rows[rng.integers(size, size=size)]).astype(np.float32)


def brute_force(queries, reference, k):
    dots = np.sort(queries.astype(float) @ reference.astype(float).T)[:, :k]
    return np.sqrt(np.maximum(0, 2 - 2 * dots)).mean(axis=1)


@pytest.fixture(params=["short", "medium", "long", "signed", "embeddings", "near copies"])
def kind(request):
    return request.param


@pytest.mark.parametrize("size", [1, 2, 64, 65, 1500])
def test_scores_and_bounds(kind, size):
    rng = np.random.default_rng(size)
    rows, queries = make(kind, size, rng), make(kind, 150, rng)
    queries[0], queries[1, ::2] = 0, 0
    reference = Reference(csr(rows))
    for k in (1, 3, 100):
        scores, exact = reference.farthest(csr(queries), k)
        assert exact.all()
        np.testing.assert_allclose(scores, brute_force(queries, rows, k), rtol=0, atol=1e-10)
        for limits in (np.full(150, -np.inf), scores, scores - 1e-9, scores + rng.normal(0, 0.02, 150)):
            found, exact = reference.farthest(csr(queries), k, limits)
            assert (found[exact] == scores[exact]).all()
            assert ((limits < found) & (found <= scores))[~exact].all()


def test_exact_scores_depend_on_no_order_and_no_other_row(kind):
    rng = np.random.default_rng(0)
    rows, queries, columns = make(kind, 700, rng), make(kind, 100, rng), rng.permutation(300)
    scores = Reference(csr(rows)).farthest(csr(queries), 3)[0]
    shuffled = Reference(csr(rng.permutation(rows)[:, columns]))
    with_negative = np.vstack([queries[::-1, columns], -queries[:1]])
    assert shuffled.farthest(csr(with_negative), 3)[0][-2::-1].tolist() == scores.tolist()
    assert [shuffled.farthest(csr(query[None, columns]), 3)[0][0] for query in queries] == scores.tolist()


def test_a_dense_reference_gives_the_same_scores_to_the_last_bit(kind):
    rng = np.random.default_rng(0)
    rows, queries = make(kind, 700, rng), make(kind, 100, rng)
    scores, reference = Reference(csr(rows)).farthest(csr(queries), 3)[0], DenseReference(rows)
    assert reference.farthest(queries, 3, np.full(100, np.inf))[0].tolist() == scores.tolist()
    limits = scores + rng.normal(0, 0.02, 100)
    found, exact = reference.farthest(queries, 3, limits)
    assert np.where(exact, found == scores, (limits < found) & (found <= scores)).all()


def test_the_first_bound_decides_short_rows_and_rules_out_long_ones():
    rng = np.random.default_rng(0)
    for kind, decided in [("short", True), ("long", False)]:
        reference, queries = Reference(csr(make(kind, 1000, rng))), csr(make(kind, 300, rng))
        bounds, exact = reference.farthest(queries, 3, np.full(300, -np.inf))
        assert (exact == decided).all()
        assert np.median(reference.farthest(queries, 3)[0] - bounds) < 0.01


def test_rows_that_share_no_term_may_lie_in_a_late_block():
    rows = np.zeros((400, 400))
    rows[np.arange(397), np.arange(397)] = rows[397:, 399] = 1  # the three equal rows look the least remote
    query = normalize([np.arange(400) < 397])
    assert Reference(csr(rows)).farthest(csr(query), 3)[0].tolist() == [np.sqrt(2)]


def test_threads_share_a_reference_and_it_pickles():
    rng = np.random.default_rng(0)
    rows, queries = csr(make("long", 2000, rng)), csr(make("long", 200, rng))
    reference = Reference(rows)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: reference.farthest(queries, 3)[0].tolist(), range(8)))
    assert results == [pickle.loads(pickle.dumps(reference)).farthest(queries, 3)[0].tolist()] * 8


def test_no_rows_no_columns_and_a_repeated_empty_column():
    assert Reference(csr(np.eye(3))).farthest(csr(np.zeros((0, 3))), 3)[0].shape == (0,)
    assert Reference(csr(np.zeros((2, 0)))).farthest(csr(np.zeros((1, 0))), 3)[0].tolist() == [np.sqrt(2)]
    unknown_terms = Csr(np.array([0, 4]), np.array([1, 0, 1, 1], np.int32), np.full(4, 0.5, np.float32), 2)
    assert Reference(csr([[1, 0]])).farthest(unknown_terms, 3)[0].tolist() == [1]


def test_input_that_would_take_a_kernel_out_of_bounds_is_refused():
    rows = csr(np.eye(3))
    for wrong in (
        rows._replace(n_columns=4),
        rows._replace(indices=rows.indices + 1),
        rows._replace(indices=rows.indices - 1),
        rows._replace(indptr=rows.indptr * 2),
        rows._replace(indptr=rows.indptr[::-1]),
    ):
        with pytest.raises(ValueError, match=r"columns|offsets"):
            Reference(rows).farthest(wrong, 3)
    with pytest.raises(ValueError, match="at least one row"):
        Reference(csr(np.zeros((0, 3))))
