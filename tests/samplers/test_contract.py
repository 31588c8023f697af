"""What every multilabel sampler promises."""

import dataclasses
import json
import pickle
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

from glu_fast import GluError
from glu_fast.samplers.methods import METHODS, Resampling

pytestmark = pytest.mark.kernel

ROWS = 400
NAMES = ["food", "price", "staff", "view", "unused"]
_rng = np.random.default_rng(0)
Y = (_rng.random((ROWS, 5)) < [0.6, 0.3, 0.1, 0.03, 0]).astype(np.int8)
TEXTS = [" ".join(f"w{word}" for word in _rng.zipf(1.4, _rng.integers(1, 12))) + f" row{row}" for row in range(ROWS)]
TEXTS[5], TEXTS[6] = "", "🙂🙂"
FEATURES = _rng.normal(size=(ROWS, 6))


@pytest.fixture(params=METHODS)
def method(request):
    return request.param


@pytest.fixture
def sampler(method):
    return Resampling(method=method).sampler()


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
    lists = [[NAMES[label] for label in np.flatnonzero(row)] for row in Y]
    assert sampler.fit_resample(TEXTS, lists)[1] == [lists[row] for row in rows]


def test_dense_and_sparse_features_give_the_same_rows(sampler):
    dense = sampler.fit_resample(FEATURES, Y)[0]
    assert (dense == FEATURES[sampler.sample_indices_]).all()
    assert (sampler.fit_resample(sparse.csr_array(FEATURES), Y)[0].toarray() == dense).all()


def test_clones_and_pickles_choose_the_same_rows(sampler):
    rows = sampler.fit(TEXTS, Y).sample_indices_
    assert np.array_equal(clone(sampler).fit(TEXTS, Y).sample_indices_, rows)
    assert np.array_equal(pickle.loads(pickle.dumps(sampler)).sample_indices_, rows)


def test_the_seed_decides_random_choices(method):
    keep = 1.5 if method == "ml-ros" else 0.3
    settings = Resampling(method, keep, select="random" if method in ("glu", "hybrid") else "auto")
    texts = [f"row{row}" for row in range(ROWS)]  # every NearMiss score ties
    first, second = (dataclasses.replace(settings, seed=seed).sampler().fit(texts, Y) for seed in (1, 2))
    assert not np.array_equal(first.sample_indices_, second.sample_indices_)
    for state in (None, np.random.RandomState(0)):
        assert len(first.set_params(random_state=state).fit(texts, Y).sample_indices_) == len(second.sample_indices_)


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


def test_many_labels(sampler):
    y = [[f"tag{row % 3}", *(f"rare{row * 7 + at}" for at in range(row % 7))] for row in range(ROWS)]
    texts, kept = sampler.fit_resample(TEXTS, y)
    assert len(texts) and kept == [y[row] for row in sampler.sample_indices_]


def test_bad_input_is_refused(sampler):
    for X, y, cause in [(TEXTS[1:], Y, "399 rows"), ([], [], "no rows"), (TEXTS, Y * 2, "only 0 and 1")]:
        with pytest.raises(GluError, match=cause):
            sampler.fit_resample(X, y)
    for name, value in [("keep", 0), ("keep", -0.5), ("keep", np.nan), ("keep", "all"), ("random_state", "x")]:
        with pytest.raises(GluError, match=name):
            clone(sampler).set_params(**{name: value}).fit(TEXTS, Y)


def test_settings_survive_json(method):
    settings = Resampling(method, keep=500, seed=3)
    assert Resampling(**json.loads(json.dumps(dataclasses.asdict(settings)))) == settings
