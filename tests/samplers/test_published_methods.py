"""MLeNN, MLTL, MLUL, MLSMOTE, MLSOL and REMEDIAL against their definitions, worked out row by row."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.stats import gmean
from sklearn.feature_extraction.text import TfidfVectorizer

from glu_fast import GluError
from glu_fast.samplers import MLSMOTE, MLSOL, MLTL, MLUL, REMEDIAL, MLeNN
from glu_fast.search.nearest import NearestRows

pytestmark = pytest.mark.kernel


@pytest.fixture(
    params=[(0, [0.7, 0.3, 0.2, 0.08, 0.05]), (1, [0.4, 0.3, 0.3, 0.2, 0.02, 0.01]), (2, [0.3, 0.25, 0.15])]
)
def problem(request):
    """Features with no ties, and labels that follow them in part. One case has a label on most rows."""
    seed, shares = request.param
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 30)) + rng.normal(size=(200, 30))
    signal = X[:, : len(shares)] + rng.normal(size=(200, len(shares)))
    return X, np.column_stack([column > np.quantile(column, 1 - p) for column, p in zip(signal.T, shares, strict=True)])


def nearest(X, k):
    distances = cdist(X, X)
    np.fill_diagonal(distances, np.inf)
    return np.argsort(distances)[:, : min(k, len(X) - 1)]


def ratios(y):
    return y.sum(axis=0).max() / y.sum(axis=0)


def label_distance(one, other):
    return (one != other).sum() / max(1, one.sum() + other.sum())


def without(y, removed):
    kept = [row for row in range(len(y)) if row not in removed]
    return sorted({*kept, *(column.argmax() for column in y.T if not column[kept].any())})


@pytest.mark.parametrize("k, limit", [(3, 0.75), (4, 0.5), (1, 0.0)])
def test_mlenn(problem, k, limit):
    X, y = problem
    minority = ratios(y) > ratios(y).mean()
    removed = [
        row
        for row, others in enumerate(nearest(X, k))
        if not y[row, minority].any() and sum(label_distance(y[row], y[other]) > limit for other in others) >= k / 2
    ]
    assert removed
    assert MLeNN(n_neighbors=k, label_distance=limit).fit(X, y).sample_indices_.tolist() == without(y, removed)


@pytest.mark.parametrize("given", [None, 0.9])
def test_mltl(problem, given):
    X, y = problem
    majority, mean_ratio = ratios(y) <= ratios(y).mean(), ratios(y).mean()
    limit = given or (0.5 if mean_ratio < 4 else 0.3 if mean_ratio < 100 / 9 else 0.15)
    removed = [
        row
        for row, (other,) in enumerate(nearest(X, 1))
        if y[row, majority].any() and label_distance(y[row], y[other]) > limit
    ]
    assert removed
    assert MLTL(label_distance=given).fit(X, y).sample_indices_.tolist() == without(y, removed)


def local_imbalance(X, y, k):
    """The neighbours, the rarer values, and the paper's matrices C and S, with 0 where it has -1."""
    neighbours, rarer = nearest(X, k), y != (y.mean(axis=0) > 0.5)
    C = (y[neighbours] != y[:, None]).mean(axis=1)
    S = np.where(rarer & (C < 1), C, 0)
    return neighbours, rarer, C, S / np.maximum(S.sum(axis=0), 1e-9)


def test_mlul_weighs_rows_as_the_paper_does(problem):
    X, y = problem
    neighbours, _, _, S = local_imbalance(X, y, 5)
    importances = S.sum(axis=1)
    for row in range(len(y)):
        affected = [other for other in range(len(y)) if row in neighbours[other]]
        effects = [np.where(y[row] == y[other], S[other], -S[other]).sum() for other in affected]
        importances[row] += np.mean(effects) if effects else 0
    sampler = MLUL().fit(X, y)
    np.testing.assert_allclose(sampler.importances_, importances - importances.min(), atol=1e-12)
    assert len(sampler.sample_indices_) == 180 and importances.argmin() not in sampler.sample_indices_


def test_mlul_draws_in_proportion_to_importance():
    X, y = [[0], [1], [2.5], [10], [11], [13]], [["rare"], [], ["rare"], [], [], []]
    fits = [MLUL(keep=1, n_neighbors=2, random_state=seed).fit(X, y) for seed in range(200)]
    shares = np.bincount([fit.sample_indices_[0] for fit in fits], minlength=6) / len(fits)
    np.testing.assert_allclose(shares, fits[0].importances_ / fits[0].importances_.sum(), atol=0.08)


def partner_of(new, X, seed, candidates):
    """The one candidate such that each feature of `new` lies between the seed's and its own."""
    (partner,) = [row for row in candidates if ((new - X[seed]) * (X[row] - new) >= 0).all()]
    return partner


@pytest.mark.parametrize("rule", ["ranking", "union", "intersection"])
def test_mlsmote(problem, rule):
    X, y = problem
    sampler = MLSMOTE(label_rule=rule)
    new_X, new_y = sampler.fit_resample(X, y)
    added = list(zip(sampler.source_indices_[200:], new_X[200:], new_y[200:], strict=True))
    places = set()
    for label in np.flatnonzero(ratios(y) > ratios(y).mean()):
        bag = np.flatnonzero(y[:, label])
        for seed, others in zip(bag, bag[nearest(X[bag], 5)], strict=True):
            share = y[[seed, *others]].mean(axis=0)
            wanted = {"ranking": share > 0.5, "union": share > 0, "intersection": share == 1}[rule]
            at = next(at for at, (row, _, labels) in enumerate(added) if row == seed and (labels == wanted).all())
            partner = partner_of(added.pop(at)[1], X, seed, np.flatnonzero(y.any(axis=1) & (np.arange(200) != seed)))
            assert partner in others or y[seed, ratios(y) > ratios(y).mean()].sum() > 1
            places.add(partner == others[0])
    assert not added and places == {True, False}


@pytest.mark.parametrize("k", [5, 8])
def test_mlsol(problem, k):
    X, y = problem
    neighbours, rarer, C, S = local_imbalance(X, y, k)
    kinds = np.select([~rarer, C < 0.3, C < 0.7, C < 1], ["majority", "safe", "borderline", "rare"], "outlier")
    while (turning := (kinds == "rare") & np.isin(kinds[neighbours], ["safe", "borderline"]).any(axis=1)).any():
        kinds[turning] = "borderline"
    thresholds = {"safe": 0.5, "borderline": 0.75, "rare": 1 + 1e-5, "outlier": -1e-5}

    sampler = MLSOL(keep=20_200, n_neighbors=k)
    new_X, new_y = sampler.fit_resample(X, y)
    seeds = sampler.source_indices_[200:]
    np.testing.assert_allclose(np.bincount(seeds, minlength=200) / 20_000, S.sum(axis=1) / S.sum(), atol=0.008)
    for seed, new, labels in zip(seeds[:500], new_X[200:], new_y[200:], strict=False):
        partner = partner_of(new, X, seed, neighbours[seed])
        for label in range(y.shape[1]):
            first, second = (partner, seed) if kinds[seed, label] == "majority" else (seed, partner)
            near, far = np.linalg.norm(X[[first, second]] - new, axis=1)
            alike = y[seed, label] == y[partner, label]
            assert (
                labels[label]
                == y[first if alike or near / (near + far) <= thresholds[kinds[first, label]] else second, label]
            )


def test_remedial(problem):
    _, y = problem
    minority = ratios(y) > ratios(y).mean()
    scumble = np.array([1 - gmean(ratios(y)[row]) / ratios(y)[row].mean() if row.any() else 0 for row in y])
    split = (scumble > scumble.mean()) & y[:, minority].any(axis=1) & y[:, ~minority].any(axis=1)
    texts = [f"text {row}" for row in range(len(y))]
    new_texts, new_y = REMEDIAL().fit_resample(texts, y)
    assert split.any() and new_texts == texts + [texts[row] for row in np.flatnonzero(split)]
    assert np.array_equal(new_y, np.vstack([y & ~np.outer(split, minority), y[split] & minority]))


@pytest.mark.parametrize("sampler", [MLeNN(), MLTL(), MLUL()])
def test_texts_are_compared_as_tfidf_vectors(sampler):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in rng.integers(60, size=20)) for _ in range(300)]
    y = rng.random((300, 4)) < [0.5, 0.3, 0.2, 0.05]
    rows = sampler.fit(TfidfVectorizer().fit_transform(texts).toarray(), y).sample_indices_
    assert np.array_equal(sampler.fit(texts, y).sample_indices_, rows)


@pytest.mark.parametrize("wrap", [sparse.csr_array, np.asarray])
def test_neighbours_in_real_texts_with_copies_and_blanks(data, wrap):
    lines = (data / "goemotions" / "dev.tsv").read_text(encoding="utf-8").splitlines()[:600]
    texts = ["", "🙂", *["thank you"] * 9, *(line.split("\t")[0] for line in lines)]
    X = TfidfVectorizer(min_df=3).fit_transform(texts).toarray()
    rows, blank = np.arange(len(X)), ~X.any(axis=1)
    found = [NearestRows(wrap(X), np.random.default_rng(0), n_jobs).find(rows, rows, 5) for n_jobs in (1, 3)]
    distances = np.where(blank | np.eye(len(X), dtype=bool), np.inf, cdist(X, X))
    np.testing.assert_allclose(np.sort(distances[rows[:, None], found[0]]), np.sort(distances)[:, :5], atol=1e-7)
    assert np.array_equal(*found) and (np.diff(found[0]) > 0).all()


def test_the_origin_is_an_ordinary_point_among_rows_of_any_length():
    X, rows = np.array([[0.0], [1.0], [5.0], [6.0]]), np.arange(4)
    assert NearestRows(X, np.random.default_rng(0), 1).find(rows, rows, 1).ravel().tolist() == [1, 0, 3, 2]


@pytest.mark.parametrize("sampler", [MLSMOTE(), MLSOL()])
def test_made_up_features_need_a_matrix(sampler):
    with pytest.raises(GluError, match="not texts, so X must be a matrix"):
        sampler.fit_resample(["hot soup", "high bill"], ["food", "price"])


@pytest.mark.parametrize("sampler", [MLeNN(), MLTL(), MLUL(), MLSMOTE(), MLSOL()])
def test_features_that_cannot_be_compared(sampler):
    for X, cause in [
        ([[np.nan], [1]], "finite"),
        (sparse.csr_array([[np.inf], [1]]), "finite"),
        ([[], []], "no columns"),
    ]:
        with pytest.raises(GluError, match=cause):
            sampler.fit(X, ["food", "price"])


@pytest.mark.parametrize("sampler", [MLeNN(), MLTL(), MLUL(), MLSMOTE(), MLSOL()])
def test_too_many_rows_are_refused_before_any_search(sampler):
    y = np.ones((500_002, 2), bool)
    y[0, 1] = False
    with pytest.raises(GluError, match="500,000 at most"):
        sampler.fit(np.zeros((len(y), 1)), y)
