import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss

from glu_fast import GluError
from glu_fast.evaluation import calibrate, evaluate, tune_thresholds


def distorted(seed, n_rows, n_labels=12, bend=0.0):
    """Labels, and logits that are too flat and too high, as the asymmetric loss leaves them. `bend` curves them."""
    rng = np.random.default_rng(seed)
    true_logits = rng.normal(np.linspace(-3, -9, n_labels), 2.5, (n_rows, n_labels))
    logits = (true_logits + bend * np.maximum(true_logits + 2, 0)) / 2.5 + 1
    return rng.logistic(size=logits.shape) < true_logits, logits.astype(np.float32)


def test_a_frequent_label_gets_the_curve_of_logistic_regression():
    y, logits = distorted(0, 30_000, 2)
    found, expected = calibrate(y, logits), LogisticRegression(C=1e6).fit(logits[:, :1], y[:, 0])
    assert found.slopes[0] == pytest.approx(expected.coef_.item(), rel=0.02)
    assert found.intercepts[0] == pytest.approx(expected.intercept_.item(), rel=0.02)


@pytest.mark.parametrize("bend", [0, 0.5])
def test_scores_become_probabilities_on_new_rows_and_keep_their_decisions(bend):
    valid, (y, logits) = distorted(1, 5000, bend=bend), distorted(2, 20_000, bend=bend)
    calibration, thresholds = calibrate(*valid), tune_thresholds(valid[0], expit(valid[1]))
    before = evaluate(y, expit(logits), thresholds)
    after = evaluate(y, expit(calibration.apply(logits)), calibration.convert(thresholds))
    assert before.calibration_error > 0.1
    assert after.calibration_error < 0.005 and after.calibration_error_above_tenth < 0.04
    assert after.f1 == pytest.approx(before.f1, abs=1e-3)


def test_labels_with_no_rows_or_parted_rows_stay_near_the_shared_curve():
    y, logits = distorted(3, 3000)
    y[:, 11], y[:, 10] = False, logits[:, 10] >= np.sort(logits[:, 10])[-2]
    annotated = np.ones_like(y)
    annotated[:, 9] = False
    found = calibrate(y, logits, annotated=annotated)
    assert found.slopes[9:] == pytest.approx(2.5, rel=0.35)
    assert found.intercepts[9:] == pytest.approx(-2.5, abs=1.2)
    assert found.convert(np.ones(12)).tolist() == [1] * 12


@pytest.mark.parametrize("single_label", [False, True])
@pytest.mark.parametrize("scale", [-5, 0, 1e-6, 1, 500])
@pytest.mark.parametrize("n_rows", [1, 2, 40])
def test_degenerate_logits_give_finite_rising_curves(single_label, scale, n_rows):
    y = np.eye(3, dtype=bool)[np.arange(n_rows) % 2]
    found = calibrate(y, scale * (y - 0.5), single_label=single_label)
    assert np.isfinite(found).all() and (found.slopes > 0).all()
    assert (found.convert([0, 0.5, 0.9999999]) < 1).all()


def test_cells_that_are_not_annotated_are_as_if_absent():
    y, logits = distorted(4, 2000, 3)
    annotated = np.broadcast_to(np.arange(2000)[:, None] < 1200, y.shape)
    found = calibrate(np.where(annotated, y, ~y), logits, annotated=annotated)
    assert np.array(found) == pytest.approx(np.array(calibrate(y[:1200], logits[:1200])))


def test_classes_get_one_temperature_and_their_shares_back():
    rng = np.random.default_rng(0)
    true_logits = rng.normal(size=(8000, 3)) * 2
    classes = (true_logits + rng.gumbel(size=true_logits.shape)).argmax(1)
    logits = 3 * (true_logits + np.array([1, 0, -1]))
    found = calibrate(classes, logits, single_label=True)
    assert found.slopes == pytest.approx([1 / 3] * 3, rel=0.05)
    assert softmax(found.apply(logits), 1) == pytest.approx(softmax(true_logits, 1), abs=0.05)
    with pytest.raises(GluError, match="several labels"):
        calibrate([[1, 1]], [[0, 0]], single_label=True)


def test_intercepts_that_would_silence_a_rare_class_are_left_out():
    rng = np.random.default_rng(0)
    classes = (rng.random(6000) < 0.05).astype(int)
    logits = np.c_[np.zeros(6000), rng.normal(classes, 1) - 1.6]
    assert calibrate(classes, logits, single_label=True).intercepts.tolist() == [0, 0]


@pytest.mark.parametrize("seed", range(2))
def test_calibration_figures_equal_scikit_learn(scored, seed):
    y, scores = scored(seed, 2000)
    result = evaluate(y, scores)
    shares, means = calibration_curve(y.ravel(), scores.ravel(), n_bins=10)
    counts = np.histogram(scores, np.arange(11) / 10)[0]
    gaps, counts = np.abs(shares - means), counts[counts > 0]
    assert result.calibration_error == pytest.approx(np.average(gaps, weights=counts), abs=1e-6)
    assert result.calibration_error_above_tenth == pytest.approx(np.average(gaps[1:], weights=counts[1:]), abs=1e-6)
    assert result.brier_score == pytest.approx(brier_score_loss(y.ravel(), scores.ravel()), abs=1e-6)
    assert evaluate(y, scores * 5).to_dict()["calibration_error"] is None
