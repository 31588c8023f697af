"""What every multilabel sampler promises."""

import dataclasses
import json
import pickle
import threading
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from imblearn.pipeline import make_pipeline
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_info, threadpool_limits

from glu_fast import GluError, NearMiss
from glu_fast.core.labels import as_labels
from glu_fast.samplers import MLSMOTE, MLSOL, REMEDIAL
from glu_fast.samplers.methods import METHODS, Resampling

pytestmark = pytest.mark.kernel

SIZED = [method for method in METHODS if Resampling(method).takes_keep]
ROWS = 400
NAMES = ["food", "price", "staff", "view", "unused"]
_rng = np.random.default_rng(0)
Y = (_rng.random((ROWS, 5)) < [0.6, 0.3, 0.1, 0.03, 0]).astype(np.int8)
TEXTS = [" ".join(f"w{word}" for word in _rng.zipf(1.4, _rng.integers(1, 12))) + f" row{row}" for row in range(ROWS)]
TEXTS[5], TEXTS[6] = "", "🙂🙂"
FEATURES = _rng.normal(size=(ROWS, 6))


def names_of(row):
    return [NAMES[label] for label in np.flatnonzero(row)]


@pytest.fixture(params=METHODS)
def method(request):
    return request.param


@pytest.fixture
def sampler(method):
    return Resampling(method=method).sampler()


@pytest.fixture(params=[MLSMOTE, MLSOL, REMEDIAL])
def rewriter(request):
    """A sampler whose result has features or labels that the input has not."""
    return MLSMOTE(label_rule="union") if request.param is MLSMOTE else request.param()


@pytest.fixture(params=[*METHODS, MLSMOTE, MLSOL, REMEDIAL])
def any_sampler(request):
    return Resampling(method=request.param).sampler() if request.param in METHODS else request.param()


def test_rows_come_back_with_their_labels_in_input_order(sampler, method):
    texts, y = list(TEXTS), Y.copy()
    kept_texts, kept_y = sampler.fit_resample(texts, y)
    rows = sampler.sample_indices_
    assert 0 < len(rows) != ROWS
    assert (np.diff(rows) >= (0 if method in ("ml-ros", "hybrid") else 1)).all()
    assert kept_texts == [TEXTS[row] for row in rows]
    assert kept_y.dtype == Y.dtype and (kept_y == Y[rows]).all()
    assert texts == TEXTS and (y == Y).all()


@pytest.mark.parametrize("wrap", [tuple, np.array, pd.Series, pl.Series, pa.array])
def test_text_containers_keep_their_type_and_give_the_same_rows(sampler, wrap):
    expected = sampler.fit_resample(TEXTS, Y)[0]
    kept = sampler.fit_resample(wrap(TEXTS), Y)[0]
    assert type(kept) is type(wrap(TEXTS))
    assert (kept.to_pylist() if wrap is pa.array else list(kept)) == expected


def test_label_containers_keep_their_form_and_give_the_same_rows(sampler):
    rows = sampler.fit(TEXTS, frame := pd.DataFrame(Y.astype(bool), range(ROWS, 0, -1), NAMES)).sample_indices_
    pd.testing.assert_frame_equal(sampler.fit_resample(TEXTS, frame)[1], frame.iloc[rows])
    matrix = sampler.fit_resample(TEXTS, sparse.csc_array(Y))[1]
    assert matrix.format == "csc" and (matrix.toarray() == Y[rows]).all()
    lists = [names_of(row) for row in Y]
    assert sampler.fit_resample(TEXTS, lists)[1] == [lists[row] for row in rows]


def test_dense_and_sparse_features_give_the_same_rows(any_sampler):
    features = FEATURES * (FEATURES > -1)
    dense, y = any_sampler.fit_resample(features, Y)
    assert (features == FEATURES * (FEATURES > -1)).all()
    if hasattr(any_sampler, "sample_indices_"):
        assert (dense == features[any_sampler.sample_indices_]).all()
    from_sparse, same_y = clone(any_sampler).fit_resample(sparse.csc_matrix(features), Y)
    assert type(from_sparse) is sparse.csc_matrix
    assert (from_sparse.toarray() == dense).all() and (same_y == y).all()


def test_tensors_come_back_as_tensors(any_sampler):
    torch = pytest.importorskip("torch")
    X, y = torch.tensor(FEATURES, dtype=torch.float32, requires_grad=True), torch.tensor(Y, dtype=torch.bfloat16)
    new_X, new_y = any_sampler.fit_resample(X, y)
    expected_X, expected_y = any_sampler.fit_resample(FEATURES.astype(np.float32), Y)
    assert (new_X.dtype, new_y.dtype) == (X.dtype, y.dtype)
    assert new_X.tolist() == expected_X.tolist() and new_y.tolist() == expected_y.tolist()
    listed_X, listed_y = any_sampler.fit_resample(list(X), list(y))
    assert torch.stack(listed_X).equal(new_X) and torch.stack(listed_y).equal(new_y)


def test_nearmiss_takes_tensors():
    torch = pytest.importorskip("torch")
    X, y = NearMiss().fit_resample(torch.tensor(FEATURES, requires_grad=True), torch.tensor(Y[:, 2]))
    expected_X, expected_y = NearMiss().fit_resample(FEATURES, Y[:, 2])
    assert X.tolist() == expected_X.tolist() and y.tolist() == expected_y.tolist() and y.dtype == torch.int8


@pytest.mark.parametrize(
    "write", [lambda row: str(row.tolist()), lambda row: str(names_of(row)), lambda row: json.dumps(names_of(row))]
)
def test_lists_held_as_strings_come_back_as_such_strings(any_sampler, write):
    index = range(ROWS, 0, -1)
    X, y = pd.DataFrame(FEATURES, index), pd.Series([write(row) for row in Y], index, name="tags")
    new_X, new_y = any_sampler.fit_resample(X, y)
    expected = [write(row) for row in any_sampler.fit_resample(FEATURES, Y)[1]]
    pd.testing.assert_series_equal(new_y, pd.Series(expected, new_X.index, name="tags"))


def test_added_rows_follow_the_input_and_are_accounted_for(rewriter):
    X, y = rewriter.fit_resample(FEATURES, Y)
    sources = clone(rewriter).fit(FEATURES, Y).source_indices_
    assert len(X) == len(y) == len(sources) > ROWS and not hasattr(rewriter, "sample_indices_")
    assert (X[:ROWS] == FEATURES).all() and (sources[:ROWS] == np.arange(ROWS)).all() and y.dtype == Y.dtype
    facts = pickle.loads(pickle.dumps(rewriter)).report_.to_dict()
    assert (facts["rows"], facts["kept"], facts["copies"], facts["dropped"]) == (ROWS, len(y), len(y) - ROWS, 0)
    assert list(facts["label_counts_kept"].values()) == y.sum(axis=0).tolist()
    assert make_pipeline(rewriter, KNeighborsClassifier(1)).fit(FEATURES, Y)[-1].n_samples_fit_ == len(y)


LABEL_FORMS = {
    "sparse": sparse.coo_array,
    "0/1 lists": np.ndarray.tolist,
    "pandas": lambda y: pd.DataFrame(y.astype(bool), columns=NAMES),
    "polars": lambda y: pl.DataFrame(y, NAMES),
    "arrow": lambda y: pa.table(dict(zip(NAMES, y.T.astype(bool), strict=True))),
    "sets": lambda y: tuple(set(names_of(row)) for row in y),
    "ids": lambda y: [np.flatnonzero(row).tolist() for row in y],
    "pandas lists": lambda y: pd.Series([names_of(row) for row in y], name="tags"),
    "pandas frame of lists": lambda y: pd.DataFrame({"tags": [names_of(row) for row in y]}),
    "written names": lambda y: [str(names_of(row)) for row in y],
    "written vectors": lambda y: np.array([str(row.astype(float)) for row in y], object),
    "polars lists": lambda y: pl.Series("tags", [names_of(row) for row in y]),
    "arrow lists": lambda y: pa.chunked_array([[names_of(row) for row in y]]),
}


@pytest.mark.parametrize("form", LABEL_FORMS)
def test_new_labels_are_written_in_the_form_of_the_old(rewriter, form):
    y = Y.copy()
    y[y[:, 3] == 1, :3] = [1, 0, 0]  # so that the result has label sets that the input has not
    y[np.flatnonzero(y[:, 3])[::2], :3] = [0, 1, 1]
    expected = LABEL_FORMS[form](rewriter.fit_resample(FEATURES, y)[1])
    written = rewriter.fit_resample(FEATURES, LABEL_FORMS[form](y))[1]
    assert type(written) is type(expected)
    for fact in ("dtype", "schema", "name", "type"):
        assert getattr(written, fact, None) == getattr(expected, fact, None)
    assert as_labels(written).names == as_labels(expected).names
    assert np.array_equal(as_labels(written).to_dense(), as_labels(expected).to_dense())


@pytest.mark.parametrize("library", [pd, pl])
def test_made_up_features_keep_their_columns_and_are_not_cut_to_whole_numbers(library):
    columns = {"stars": np.arange(ROWS), "price": FEATURES[:, 0].astype(np.float32)}
    frame = MLSMOTE().fit_resample(library.DataFrame(columns), Y)[0]
    expected = MLSMOTE().fit_resample(np.column_stack(list(columns.values())), Y)[0]
    assert type(frame) is library.DataFrame and (expected[ROWS:, 0] % 1 > 0).all()
    assert np.array_equal(frame["stars"], expected[:, 0]) and frame["price"].to_numpy().dtype == np.float32


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, lambda y: pd.Series(y, dtype="category"), pa.array])
def test_one_class_a_row_stays_so(rewriter, wrap):
    classes = [NAMES[3 - np.argmax(row[3::-1]) if row.any() else 0] for row in Y]
    X, y = rewriter.fit_resample(FEATURES, wrap(classes))
    assert type(y) is type(wrap(classes)) and len(y) == len(X)
    assert (as_labels(y).levels == 1).all() and set(as_labels(y).names) == set(classes)


def test_one_job_starts_no_thread(any_sampler, monkeypatch):
    if "n_jobs" in any_sampler.get_params():
        any_sampler.set_params(n_jobs=1)
    monkeypatch.setattr(threading.Thread, "start", lambda thread: pytest.fail("A thread was started."))
    assert any_sampler.fit(FEATURES, Y).report_.to_dict()["rows"] == ROWS
    assert len(NearMiss(n_jobs=1).fit(FEATURES, Y[:, 1]).sample_indices_) == 2 * Y[:, 1].sum()


def test_one_job_holds_blas_to_one_thread_while_it_runs(monkeypatch):
    def blas_threads():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    during, sampler = set(), Resampling().sampler(n_jobs=1)
    monkeypatch.setattr(sampler, "_select", lambda X, labels: during.update(blas_threads()) or np.arange(3))
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        sampler.fit(FEATURES, Y)
        assert during <= {1} and blas_threads() == before


def test_clones_and_pickles_choose_the_same_rows(sampler):
    rows = sampler.fit(TEXTS, Y).sample_indices_
    assert np.array_equal(clone(sampler).fit(TEXTS, Y).sample_indices_, rows)
    assert np.array_equal(pickle.loads(pickle.dumps(sampler)).sample_indices_, rows)


@pytest.mark.parametrize("method", SIZED)
def test_the_seed_decides_random_choices(method):
    keep = 1.5 if method == "ml-ros" else 0.3
    settings = Resampling(method, keep, select="random" if method in ("glu", "hybrid") else "auto")
    texts = [f"row{row}" for row in range(ROWS)]  # every NearMiss score ties
    first, second = (dataclasses.replace(settings, seed=seed).sampler().fit(texts, Y) for seed in (1, 2))
    assert not np.array_equal(first.sample_indices_, second.sample_indices_)
    for state in (None, np.random.RandomState(0)):
        assert len(first.set_params(random_state=state).fit(texts, Y).sample_indices_) == len(second.sample_indices_)


@pytest.mark.parametrize("method", SIZED)
def test_keep_is_exact(method):
    for keep, size in [(1.0, ROWS), (1.5, 600), (4000, 4000)] if method == "ml-ros" else [(0.25, 100), (7, 7), (2, 2)]:
        rows = Resampling(method, keep).sampler().fit(TEXTS, Y).sample_indices_
        assert len(np.unique(rows) if method == "hybrid" else rows) == size


def test_the_report_accounts_for_the_latest_fit(sampler):
    rows = sampler.fit(TEXTS[:100], Y[:100]).fit(TEXTS, pd.DataFrame(Y, columns=NAMES)).sample_indices_
    facts = sampler.report_.to_dict()
    assert (facts["rows"], facts["kept"], facts["copies"]) == (ROWS, len(rows), len(rows) - len(set(rows)))
    assert facts["label_counts_kept"] == dict(zip(NAMES, Y[rows].sum(axis=0), strict=True))
    assert facts["label_sets_lost"] == len(Counter(map(bytes, Y)).keys() - map(bytes, Y[rows]))


def test_in_a_pipeline_only_fitting_is_resampled(sampler):
    pipeline = make_pipeline(sampler, TfidfVectorizer(), KNeighborsClassifier(1)).fit(TEXTS, Y)
    assert pipeline[-1].n_samples_fit_ == len(clone(sampler).fit(TEXTS, Y).sample_indices_)
    assert pipeline.predict(TEXTS).shape == Y.shape


@pytest.mark.parametrize(
    "texts, y",
    [(["one"], [["a"]]), (["same"] * 30, [["a"]] * 30), ([""] * 30, [["a"], ["b"]] * 15), ([None, "x y"], ["a", "b"])],
)
def test_degenerate_data_keeps_every_label(sampler, texts, y):
    assert {str(labels) for labels in sampler.fit_resample(texts, y)[1]} == {str(labels) for labels in y}


@pytest.mark.parametrize(
    "X, y", [([[1]], [["a"]]), ([[0, 0]] * 30, [["a"]] * 27 + [["b"]] * 3), ([[1], [2]], [[], []])]
)
def test_degenerate_data_is_not_cut_by_a_rewriter(rewriter, X, y):
    new_X, new_y = rewriter.fit_resample(X, y)
    assert new_X[: len(X)] == X and new_y[: len(y)] == y and len(new_X) == len(new_y)


def test_many_labels(sampler):
    y = [[f"tag{row % 3}", *(f"rare{row * 7 + at}" for at in range(row % 7))] for row in range(ROWS)]
    texts, kept = sampler.fit_resample(TEXTS, y)
    assert len(texts) and kept == [y[row] for row in sampler.sample_indices_]


def test_bad_input_is_refused(any_sampler):
    for X, y, cause in [(FEATURES[1:], Y, "399 rows"), ([], [], "no rows"), (FEATURES, Y * 2, "only 0 and 1")]:
        with pytest.raises(GluError, match=cause):
            any_sampler.fit_resample(X, y)
    for name in any_sampler.get_params():
        for value in ["x", np.nan, *{"keep": [0, -0.5], "n_jobs": [0], "n_neighbors": [0, 2.5, 101]}.get(name, [])]:
            with pytest.raises(GluError, match=name):
                clone(any_sampler).set_params(**{name: value}).fit(FEATURES, Y)


@pytest.mark.parametrize("method", ["glu", "hybrid"])
@pytest.mark.parametrize("setting", ["ratio_baseline", "min_member", "headroom"])
def test_a_sampler_refuses_a_setting_that_it_would_ignore(method, setting):
    with pytest.raises(GluError, match=f"{setting} belongs to the paper's rule"):
        Resampling(method, 0.5).sampler().set_params(**{setting: 3}).fit(TEXTS, Y)


def test_settings_survive_json(method):
    settings = Resampling(method, keep=500 if method in SIZED else None, seed=3)
    assert Resampling(**json.loads(json.dumps(dataclasses.asdict(settings)))) == settings
