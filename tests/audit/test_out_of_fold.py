"""The quick model's out-of-fold logits, against scikit-learn fitted one fold at a time."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from glu_fast import Labels, linear
from glu_fast.core.vectors import tfidf

pytestmark = pytest.mark.kernel


def problem(n_rows, n_labels):
    random = np.random.default_rng(0)
    words = random.integers(40, size=(n_rows, 6))
    cells = np.stack([(words == label).any(axis=1) for label in range(n_labels)], axis=1)
    cells ^= random.random(cells.shape) < 0.03
    return tfidf([" ".join(f"w{word}" for word in row) for row in words]), cells, random.integers(5, size=n_rows)


def as_labels(cells):
    return Labels.from_pairs(*cells.nonzero(), len(cells), list(map(str, range(cells.shape[1]))))


def test_each_fold_is_scored_by_a_model_of_the_other_folds_annotated_cells():
    vectors, cells, folds = problem(500, 8)  # more labels than fit in one block
    gaps = (np.random.default_rng(1).random(cells.shape) < 0.3) & ~cells
    logits = list(linear.out_of_fold_logits(vectors, as_labels(cells), folds, as_labels(gaps), epochs=60))
    matrix = vectors.to_sparse().toarray()
    for label in (0, 5, 7):
        for fold in range(5):
            rows = (folds != fold) & ~gaps[:, label]
            model = LogisticRegression(C=linear.COST, tol=1e-6).fit(matrix[rows], cells[rows, label])
            expected = model.predict_proba(matrix[folds == fold])[:, 1]
            assert expit(logits[label][folds == fold]) == pytest.approx(expected, abs=0.02)


def test_sampling_the_negative_rows_keeps_the_labels_rates(monkeypatch):
    vectors, cells, folds = problem(6_000, 3)
    monkeypatch.setattr(linear, "_NEGATIVE_ROWS", 0)
    monkeypatch.setattr(linear, "_FEWEST_NEGATIVE_ROWS", 2_000)
    scores = expit(np.array(list(linear.out_of_fold_logits(vectors, as_labels(cells), folds)))).T
    assert scores.mean(axis=0) == pytest.approx(cells.mean(axis=0), rel=0.15)
    assert ((scores > 0.5) == cells).mean() > 0.93
