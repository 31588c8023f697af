import numpy as np
import pytest
from scipy.stats import binom, false_discovery_control

from glu_fast import GluError
from glu_fast.evaluation import evaluate, precision_thresholds, tune_thresholds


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


@pytest.mark.parametrize("method", ["calibrated", "sweep", "grid"])
def test_only_a_label_that_no_row_has_is_quiet(scored, method):
    y, scores = scored(0)
    y[:, 2], y[0, 3:], scores[:, 4] = False, True, 1
    annotated = np.ones_like(y)
    annotated[:, 1] = False
    annotated[y[:, 0], 0] = False
    thresholds = tune_thresholds(y, scores, method=method, annotated=annotated)
    assert (thresholds == 1).tolist() == [True] * 3 + [False] * 5


@pytest.mark.parametrize("method", ["calibrated", "sweep", "grid"])
def test_cells_that_are_not_annotated_are_as_if_absent(scored, method):
    y, scores = scored(0)
    annotated = np.broadcast_to(np.arange(len(y))[:, None] % 3 > 0, y.shape)
    found = tune_thresholds(np.where(annotated, y, ~y), scores, method=method, annotated=annotated)
    assert found == pytest.approx(tune_thresholds(y[annotated[:, 0]], scores[annotated[:, 0]], method=method))


@pytest.mark.parametrize("seed", range(3))
def test_a_precision_threshold_is_the_lowest_that_passes_the_binomial_test(scored, seed):
    y, scores = scored(seed, 300, 4, digits=[None, 2, 1][seed], skill=3)
    found = precision_thresholds(y, scores, 0.8, thresholds=0.05)
    tried = []
    for truth, column in zip(y.T, scores.T.astype(float), strict=True):
        cuts = np.array([0.05, *np.unique(column[truth & (column > 0.05)])])
        fired = column >= cuts[:, None]
        tried.append((cuts, binom.sf((fired & truth).sum(1) - 1, fired.sum(1), 0.8)))
    best = np.array([luck.min() for _, luck in tried])[y.sum(0) >= 14]  # 13 of 13 could still be luck
    level = 0.05 * (false_discovery_control(best) <= 0.05).mean()
    assert found.thresholds == pytest.approx([min(cuts[luck <= level], default=1) for cuts, luck in tried])
    assert found.unreachable[-1] == "3" and "0" not in found.unreachable
    assert found.recall_after == pytest.approx((y & (scores >= found.thresholds)).sum() / y.sum())
    assert found.recall_after < found.recall_before == pytest.approx((y & (scores >= 0.05)).sum() / y.sum())


def test_the_promised_precision_mostly_holds_on_new_rows_and_no_threshold_is_lowered(scored):
    test, reached = scored(99, 30_000), []
    for seed in range(20):
        valid = scored(seed, 1000)
        thresholds = precision_thresholds(*valid, 0.9).thresholds
        assert (thresholds >= tune_thresholds(*valid)).all()
        reached += evaluate(*test, thresholds).precision[thresholds < 1].tolist()
    assert len(reached) >= 20 and np.quantile(reached, 0.2) >= 0.9 and min(reached) > 0.85
    with pytest.raises(GluError, match="below 1"):
        precision_thresholds(*test, 90)


def test_among_hundreds_of_labels_none_reaches_a_precision_by_luck():
    pick = np.random.default_rng(0)
    y = pick.random((100, 500)) < 0.78  # the precision of every label, at any threshold
    found = precision_thresholds(y, pick.random(y.shape), 0.8, thresholds=0.05)
    assert len(found.unreachable) == 500
