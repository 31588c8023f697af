"""`NearMiss` against imbalanced-learn's, and against brute force where rows tie."""

import dataclasses
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import NearMiss as Peer
from imblearn.utils import estimator_checks
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

from glu_fast import GluError, NearMiss

pytestmark = [pytest.mark.kernel, pytest.mark.filterwarnings("ignore:.*(NearMiss-3|number of the samples)")]
versions = pytest.mark.parametrize("version", [1, 2, 3])


def problem(sizes=(900, 150, 400), width=20, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return rng.normal(size=(len(y), width)) * rng.uniform(0.5, 2, (len(y), 1)) + y[:, None] / 3, y


def assert_same_as_peer(X, y, **settings):
    ours, peer = NearMiss(**settings), Peer(**settings)
    results = [sampler.fit_resample(X, y) for sampler in (ours, peer)]
    assert ours.sample_indices_.tolist() == peer.sample_indices_.tolist()
    assert ours.sampling_strategy_ == peer.sampling_strategy_
    assert np.array_equal(results[0][1], results[1][1])


FORMS = {
    "dense": lambda X: X,
    "fortran": np.asfortranarray,
    "lists": lambda X: X.tolist(),
    "signed csr": lambda X: sparse.csr_array(X * (abs(X) > 0.7)),
    "non-negative csc": lambda X: sparse.csc_matrix(X * (X > 0.1)),
}


@versions
@pytest.mark.parametrize("form", FORMS)
def test_same_rows_in_the_same_order(version, form):
    X, y = problem()
    for k, n_jobs in [(1, 1), (3, 2), (70, 3)]:
        assert_same_as_peer(FORMS[form](X), y, version=version, n_neighbors=k, n_neighbors_ver3=4, n_jobs=n_jobs)


@versions
def test_few_columns_and_many_rows(version):
    assert_same_as_peer(*problem((2600, 2100), width=2), version=version, sampling_strategy={0: 300})


@pytest.mark.parametrize(
    "strategy",
    ["auto", "all", "majority", "not majority", "not minority", {2: 10, 0: 900}, {0: 0}, lambda y: {0: len(y) // 9}],
)
def test_sampling_strategies(strategy):
    assert_same_as_peer(*problem(), version=2, sampling_strategy=strategy)


def test_ratio_and_classes_of_equal_size():
    assert_same_as_peer(*problem((500, 70)), sampling_strategy=0.3)
    for seed in range(4):
        assert_same_as_peer(*problem((50, 200, 50), seed=seed), version=2)


@versions
def test_an_estimator_brings_its_metric(version):
    near = NearestNeighbors(n_neighbors=4, metric="manhattan")
    assert_same_as_peer(*problem(), version=version, n_neighbors=near, n_neighbors_ver3=near)
    assert not hasattr(near, "n_samples_fit_")


def test_names_and_one_hot_classes():
    X, y = problem()
    assert_same_as_peer(X, np.array(["spam", "ham", "eggs"])[y])
    assert_same_as_peer(X, np.eye(3, dtype=int)[y], sampling_strategy={2: 30})


def assert_optimal(X, y, version, tolerance):
    """The kept rows of class 0 have, in order, the lowest scores that brute force finds."""
    dense = X.toarray() if sparse.issparse(X) else X
    distances = np.sort(cdist(dense.astype(float), dense[y == 1].astype(float)))
    scores = (distances[:, :3] if version == 1 else distances[:, -3:]).mean(axis=1)
    rows = NearMiss(version=version, sampling_strategy={0: 100}).fit(X, y).sample_indices_[:100]
    assert len(set(rows)) == 100
    np.testing.assert_allclose(scores[rows], np.sort(scores[y == 0])[:100], rtol=tolerance)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_array])
def test_values_that_float32_cannot_tell_apart(version, wrap):
    X, y = problem((600, 200))
    outlier = X.copy()
    outlier[np.flatnonzero(y == 1)[0]] *= 1e40
    for hard in (X + 1e4, X * 1e-60, X * 1e60, outlier, X.astype(np.float32), X.round().astype(int), X > 1):
        assert_optimal(wrap(hard), y, version, 1e-6)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("joined", [1, 8])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_real_texts(data, version, joined, dtype):
    lines = (data / "smsa" / "valid_preprocess.tsv").read_text(encoding="utf-8").splitlines()
    texts = ["", "!", *(" ".join(lines[at : at + joined]) for at in range(498))]
    X = TfidfVectorizer(dtype=dtype, min_df=3).fit_transform(texts)
    assert_optimal(X, np.arange(500) % 3 // 2 + (np.arange(500) == 1), version, 1e-6)


@versions
def test_repeated_entries_and_hashed_columns_leave_the_input_alone(version):
    X, y = problem()
    plain = sparse.csr_array(X * (X > 0.1))
    halves = (np.repeat(plain.data / 2, 2), np.repeat(plain.indices.astype(np.int64) << 32, 2), plain.indptr * 2)
    odd = sparse.csr_array(halves, shape=(len(y), 1 << 40))
    rows = [NearMiss(version=version).fit(matrix, y).sample_indices_.tolist() for matrix in (plain, odd)]
    assert rows[0] == rows[1] and odd.nnz == 2 * plain.nnz


@versions
@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_array])
def test_no_matrix_of_all_distances_is_held(version, wrap):
    X, y = problem((8000, 4000), width=16)
    X, sampler = wrap(X), NearMiss(version=version, n_jobs=2)
    sampler.fit(X[:200], y[:200])
    tracemalloc.start()
    sampler.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8000 * 4000


def test_frames_pipelines_clones_and_pickles():
    X, y = problem(width=3)
    frame, classes = (
        pd.DataFrame(X, np.arange(len(y)) * 2, list("abc")).astype({"b": "float32"}),
        pd.Series(y, name="y"),
    )
    sampler = clone(NearMiss(version=2))
    kept, kept_classes = sampler.fit_resample(frame, classes)
    rows = pickle.loads(pickle.dumps(sampler)).sample_indices_
    pd.testing.assert_frame_equal(kept, frame.iloc[rows])
    pd.testing.assert_series_equal(kept_classes, classes.iloc[rows])
    assert sampler.get_feature_names_out().tolist() == list("abc")
    assert make_pipeline(sampler, KNeighborsClassifier()).fit(X, y)[-1].n_samples_fit_ == 450


def test_tags_are_imbalanced_learns():
    assert dataclasses.asdict(get_tags(NearMiss())) == dataclasses.asdict(get_tags(Peer()))


@versions
def test_imbalanced_learns_estimator_checks(version):
    checks = list(estimator_checks.estimator_checks_generator(NearMiss(version=version)))
    assert len(checks) == len(list(estimator_checks.estimator_checks_generator(Peer()))) > 10
    for estimator, check in checks:
        check(estimator)


@parametrize_with_checks([NearMiss(version=2)])
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


def test_version_3_warns_when_it_finds_too_few_rows():
    with pytest.warns(UserWarning, match="of the 900 rows wanted"):
        NearMiss(version=3, sampling_strategy={0: 900}).fit(*problem())


def test_version_2_takes_a_class_smaller_than_k():
    assert_same_as_peer(*problem((50, 2)), version=2)


@pytest.mark.parametrize(
    "settings, cause",
    [
        ({"version": 4}, "1, 2 or 3"),
        ({"n_neighbors": 0}, "n_neighbors"),
        ({"n_neighbors": 151}, "only 150 rows"),
        ({"version": 3, "n_neighbors_ver3": 401}, "only 400 rows"),
        ({"sampling_strategy": "minority"}, "'not minority'"),
        ({"sampling_strategy": 0.5}, "two classes"),
        ({"sampling_strategy": {7: 1}}, "class 7"),
        ({"sampling_strategy": {1: 151}}, "has 150"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_settings(settings, cause):
    with pytest.raises(GluError, match=cause):
        NearMiss(**settings).fit(*problem())


def test_bad_data():
    X, y = problem()
    outside = sparse.csr_array(X)
    outside.indices[3] = 99
    for features, classes, cause in [
        (np.where(X > 3, np.nan, X), y, "NaN"),
        (sparse.csr_array(np.where(X > 3, np.inf, X)), y, "infinity"),
        (X * 1e200, y, "too large"),
        (sparse.csr_array(X * 1e200), y, "too large"),
        (outside, y, "not a valid sparse matrix"),
        (["some text"] * len(y), y, "numeric matrix"),
        (X, y[1:], "inconsistent"),
        (X, y * 0, "two classes"),
        (X, y + X[:, 0], "continuous"),
        (X, X > 0, "GroupLevelUnderSampler"),
    ]:
        with pytest.raises(GluError, match=cause):
            NearMiss().fit(features, classes)
