import numpy as np
import pytest

from glu_fast import GluError
from glu_fast.evaluation import evaluate, tune_thresholds


def f1(truth, fired):
    return 2 * (truth & fired).sum() / max(truth.sum() + fired.sum(), 1)


@pytest.mark.parametrize("seed", range(6))
def test_sweep_and_grid_equal_brute_force(scored, seed):
    y, scores = scored(seed, 200, 20, digits=[None, 1, 2][seed % 3])
    swept, on_grid = (tune_thresholds(y, scores, method=method) for method in ("sweep", "grid"))
    for truth, column, best, best_on_grid in zip(y.T, scores.T.astype(float), swept, on_grid, strict=True):
        allowed = [column >= cut for cut in column if (column >= cut).sum() <= 4 * truth.sum()]
        assert f1(truth, column >= best) == max((f1(truth, fired) for fired in allowed), default=0)
        assert f1(truth, column >= best_on_grid) == max(f1(truth, column >= step / 20) for step in range(2, 19))


@pytest.mark.parametrize("method", ["calibrated", "sweep"])
@pytest.mark.parametrize("spread", [0, 0.01, 0.4])
def test_a_rare_label_that_the_model_cannot_find_does_not_fire_on_everything(method, spread):
    rng = np.random.default_rng(0)
    y = np.arange(5000)[:, None] < [0, 1, 2, 6, 13]
    valid, test = 0.55 + spread * rng.uniform(-1, 1, (2, *y.shape))
    assert (test >= tune_thresholds(y, valid, method=method)).mean(0).max() < 0.02


@pytest.mark.parametrize("method", ["calibrated", "sweep"])
@pytest.mark.parametrize(("low", "high"), [(0, 1), (1e-9, 2e-9), (0.7, np.nextafter(0.7, 1)), (0.999999, 1)])
def test_classes_that_lie_apart_are_parted(method, low, high):
    y = np.arange(30)[:, None] < [1, 10, 29, 30]
    scores = np.where(y, high, low)
    assert evaluate(y, scores, tune_thresholds(y, scores, method=method)).macro_f1 == 1


@pytest.mark.parametrize("n_rows", [1, 2, 3, 9, 60])
def test_tiny_and_tied_input_gives_probabilities(scored, n_rows):
    for seed in range(10):
        thresholds = tune_thresholds(*scored(seed, n_rows, digits=seed % 3, skill=seed - 3))
        assert ((thresholds >= 0) & (thresholds <= 1)).all()


def test_the_default_does_best_on_new_rows(scored):
    found = {"calibrated": [], "sweep": [], "grid": [], None: []}
    for seed in range(8):
        valid, test = scored(seed, 500, 20), scored(100 + seed, 10_000, 20)
        for method, values in found.items():
            values.append(evaluate(*test, tune_thresholds(*valid, method=method) if method else 0.5).macro_f1)
    assert max(found, key=lambda method: np.mean(found[method])) == "calibrated"


def test_row_and_column_order_do_not_matter(scored):
    y, scores = scored(1, digits=2)
    assert tune_thresholds(y[::-1, ::-1], scores[::-1, ::-1])[::-1] == pytest.approx(tune_thresholds(y, scores))


def test_bad_input():
    with pytest.raises(GluError, match="sigmoid"):
        tune_thresholds([[1, 0]], [[2.0, -1.0]])
    with pytest.raises(GluError, match="one of calibrated"):
        tune_thresholds([[1, 0]], [[0.5, 0.5]], method="best")
