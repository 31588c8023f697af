import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse, stats
from sklearn import metrics

from glu_fast import GluError
from glu_fast.evaluation import evaluate, findings, score_model, side_by_side, t_test
from glu_fast.tables import ReadOptions, read_dataset


@pytest.mark.filterwarnings("ignore:No positive class")
@pytest.mark.parametrize("seed", range(6))
def test_equal_to_scikit_learn(scored, seed):
    y, scores = scored(seed, n_labels=3 + 7 * seed, digits=[None, 1, 2][seed % 3])
    thresholds = np.random.default_rng(seed).integers(1, 6, y.shape[1]) / 10
    predicted, result = scores >= thresholds, evaluate(y, scores, thresholds)
    for average in ("macro", "micro", None):
        expected = metrics.precision_recall_fscore_support(y, predicted, average=average, zero_division=0)
        for name, value in zip(("precision", "recall", "f1"), expected, strict=False):
            assert getattr(result, f"{average}_{name}" if average else name) == pytest.approx(value)
    assert result.subset_accuracy == pytest.approx(metrics.accuracy_score(y, predicted))
    assert result.hamming_loss == pytest.approx(metrics.hamming_loss(y, predicted))
    assert result.label_accuracy == pytest.approx((y == predicted).mean())
    assert result.average_precision == pytest.approx(metrics.average_precision_score(y, scores, average=None))
    per_label = json.loads(json.dumps(result.to_dict(intervals=True), allow_nan=False))["per_label"].values()
    counts = [[[each["tn"], each["fp"]], [each["fn"], each["tp"]]] for each in per_label]
    assert counts == metrics.multilabel_confusion_matrix(y, predicted).tolist()
    assert result.accuracy is None


def test_single_label_equal_to_scikit_learn():
    rng = np.random.default_rng(0)
    classes = rng.choice([0, 1, 2, 10], 300)
    scores = rng.random((300, 12)) + 0.5 * np.eye(12)[classes]
    result, predicted = evaluate(classes, scores, single_label=True), scores.argmax(1)
    assert result.accuracy == pytest.approx(metrics.accuracy_score(classes, predicted))
    assert result.macro_f1 == pytest.approx(metrics.f1_score(classes, predicted, average="macro"))
    assert (result.confusion == metrics.confusion_matrix(classes, predicted)).all()


@pytest.mark.parametrize(
    "y",
    [
        np.array([[1, 0], [1, 1], [0, 0]]),
        [[1, 0], [1, 1], [0, 0]],
        sparse.csr_array([[1, 0], [1, 1], [0, 0]]),
        [[0], [0, 1], []],
        [["z"], ["a", "z"], []],
        pd.DataFrame({"a": [0, 1, 0], "z": [1, 1, 0]}),
    ],
)
def test_matrices_go_by_position_and_names_by_name(y):
    assert evaluate(y, [[0.9, 0.1], [0.9, 0.9], [0.1, 0.1]], labels=["z", "a"]).f1.tolist() == [1, 1]


def test_regimes_and_readings():
    y = np.zeros((100, 4), bool)
    y[:50, 0] = y[:5, 1] = y[:4, 2] = True
    scores = y * 1.0
    scores[1:, 1] = scores[:, 2] = 0  # F1 of 1, 1/3, 0, and no rows
    result = evaluate(y, scores)
    assert result.regimes == ["high-confidence", "unstable", "non-functional", "untested"]
    assert evaluate(y, scores, regime_bounds=(0, 1 / 3)).regimes[:3] == ["high-confidence", "unproven", "unstable"]
    assert result.divergence < 0 and "frequent labels do better" in result.reading
    assert "fire too often" in evaluate(y[:, 1:3], np.c_[y[:, 1], np.ones(100)]).reading
    assert "agree" in evaluate(y[:, :3], y[:, :3]).reading


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        (([[1, 0]], [[0.5, np.nan]]), {}, "row 0, column 1"),
        (([[1, 0]], [0.5, 0.5]), {}, "rows x labels"),
        (([[1, 0]], [["a", "b"]]), {}, "numbers"),
        (([[1, 0], [0, 1]], [[0.5, 0.5]]), {}, "2 rows"),
        ((np.ones((1, 3)), [[0.5, 0.5]]), {}, "3 labels"),
        (([[1, 0]], [[0.5, 0.5]], [0.5] * 3), {}, "thresholds"),
        (([[1, 0]], [[0.5, 0.5]]), {"labels": ["a", "a"]}, "different names"),
        (([["c"]], [[0.5, 0.5]]), {"labels": ["a", "b"]}, "'c'"),
        (([["b"], ["a"]], np.eye(2)), {}, "labels="),
        (([[1, 1]], [[0.5, 0.5]]), {"single_label": True}, "several labels"),
        (([[1, 0]], [[0.5, 0.5]]), {"regime_bounds": (0.6, 0.2)}, "lower first"),
    ],
)
def test_bad_input(arguments, settings, message):
    with pytest.raises(GluError, match=message):
        evaluate(*arguments, **settings)


def test_intervals_match_resampling_of_rows(scored):
    y, scores = (array[:, :3] for array in scored(0, 1500))
    predicted, rng = scores >= 0.3, np.random.default_rng(0)
    samples = rng.integers(len(y), size=(2000, len(y)))
    hits, sizes = (y & predicted)[samples].sum(1), (y * 1 + predicted)[samples].sum(1)
    found = evaluate(y, scores, 0.3).intervals(2000)
    for name, draws in (("macro_f1", (2 * hits / sizes).mean(1)), ("micro_f1", 2 * hits.sum(1) / sizes.sum(1))):
        assert found[name] == pytest.approx(np.quantile(draws, [0.025, 0.975]), abs=0.004)


def test_intervals_hold_the_score_among_hundreds_of_rare_labels():
    rng = np.random.default_rng(0)
    y = rng.random((1000, 700)) < 0.004
    result = evaluate(y, np.where(y, rng.random(y.shape) < 0.6, rng.random(y.shape) < 0.002))
    for name, (low, high) in result.to_dict(intervals=True)["intervals"].items():
        assert low <= getattr(result, name) <= high, name


def test_side_by_side_is_paired_and_matches_labels_by_name(scored):
    y, scores = (array[:, :4] for array in scored(0, 3000))
    names, order = np.array(list("abcd")), [2, 0, 3, 1]
    first = evaluate(y, scores, labels=names)
    same = side_by_side(first, evaluate(y[:, order], scores[:, order], labels=names[order]))
    assert same.micro_f1.low == same.micro_f1.high == 0 and same.macro_f1.p_value == 1
    worse = scores.copy()
    worse[::10, 0] = 0
    second = evaluate(y[:, order], worse[:, order], labels=names[order])
    gaps = side_by_side(first, second)
    assert gaps.macro_f1.low > 0 and gaps.macro_f1.p_value < 0.01
    assert first.intervals()["macro_f1"][0] < second.intervals()["macro_f1"][1]  # unpaired, it would not show
    assert [name for name, gap in gaps.per_label.items() if gap.difference or gap.high] == ["a"]
    with pytest.raises(GluError, match="same rows"):
        side_by_side(first, evaluate(y[::-1], scores, labels=names))


def test_t_test_equal_to_scipy():
    a, b = np.random.default_rng(0).normal([[0.5], [0.48]], 0.02, (2, 7))
    for found, expected in (
        (t_test(a, b[:4]), stats.ttest_ind(a, b[:4])),
        (t_test(a, b, paired=True), stats.ttest_rel(a, b)),
    ):
        assert (found.t, found.p_value, found.degrees_of_freedom) == pytest.approx((*expected, expected.df))
    assert t_test([0.1] * 3, [0.1] * 7).p_value == 1
    with pytest.raises(GluError, match="at least two"):
        t_test([0.5], [0.4, 0.3])


def test_score_model_matches_names_and_skips_synthetic_rows():
    model = SimpleNamespace(
        manifest=SimpleNamespace(pair=False, task="multilabel", aspects=()),
        labels=["taste", "price"],
        thresholds=[0.5, 0.5],
        predict_proba=lambda texts: np.array([["taste" in text, "price" in text] for text in texts], np.float32),
    )
    columns = {"price": [1, 0, 1], "taste": [0, 1, 0], "view": [1, 0, 0], "synthetic": [0, 0, 1]}
    table = pa.table({"text": ["the price", "the taste", "a bad copy"], **columns})
    result = score_model(model, read_dataset(table, ReadOptions(text="text", labels="price..view")))
    assert (result.rows, result.macro_f1, result.unknown_labels) == (2, 1, ("view",))
    with pytest.raises(GluError, match="not the model's"):
        score_model(model, read_dataset(table, ReadOptions(text="text", labels="view")))


def test_cells_that_are_not_annotated_count_in_no_metric(scored):
    y, scores = (array[:, :4] for array in scored(0))
    annotated = np.random.default_rng(1).random(y.shape) < 0.6
    annotated[:, 3] = False
    predicted, result = scores >= 0.3, evaluate(y, scores, 0.3, annotated=annotated)
    known = [(y[rows, at], scores[rows, at]) for at, rows in enumerate(annotated.T[:3])]
    assert result.macro_f1 == pytest.approx(np.mean([metrics.f1_score(truth, own >= 0.3) for truth, own in known]))
    assert result.macro_average_precision == pytest.approx(
        np.mean([metrics.average_precision_score(*k) for k in known])
    )
    assert result.micro_f1 == pytest.approx(metrics.f1_score(y[annotated], predicted[annotated]))
    assert result.hamming_loss == pytest.approx((y != predicted)[annotated].mean())
    assert result.subset_accuracy == pytest.approx(((y == predicted) | ~annotated).all(1)[annotated.any(1)].mean())
    assert result.brier_score == pytest.approx(metrics.brier_score_loss(y[annotated], scores[annotated]))
    assert result.records()[0]["tn"] == (~y & ~predicted & annotated)[:, 0].sum()
    with pytest.raises(GluError, match="boolean"):
        evaluate(y, scores, annotated=annotated[:5])


def test_aspect_scores_equal_scikit_learn_on_the_flattened_cells():
    rng = np.random.default_rng(0)
    values = np.array(["neut", "neg", "pos", "both"])
    true = rng.choice(values[:3], (300, 2))
    names = [f"{aspect}={value}" for aspect in ("ac", "wifi") for value in values[1:]]
    y = (true[:, :, None] == values[1:]).reshape(300, 6)
    scores = (0.35 * y + 0.65 * rng.random(y.shape)) * [1, 1, 0, 1, 1, 0]
    by_aspect = scores.reshape(300, 2, 3)
    given = np.where(by_aspect.max(2) >= 0.5, values[1 + by_aspect.argmax(2)], "neut")
    found = evaluate(y, scores, labels=names, aspects=[[0, 1, 2], [3, 4, 5]]).aspects
    assert found.macro_f1 == pytest.approx(metrics.f1_score(true.ravel(), given.ravel(), average="macro"))
    assert list(found.per_value) == ["(not mentioned)", "neg", "pos"]
    assert found.per_aspect["wifi"].f1 == pytest.approx(metrics.f1_score(true[:, 1] != "neut", given[:, 1] != "neut"))
    assert found.overall.polarity_accuracy == pytest.approx(
        (true == given)[(true != "neut") & (given != "neut")].mean()
    )
    with pytest.raises(GluError, match="none twice"):
        evaluate(y, scores, aspects=[[0, 1], [1, 2]])


def test_confusions_curves_and_wrong_rows_equal_brute_force(scored):
    y, scores = scored(0)
    predicted, result = scores >= 0.3, evaluate(y, scores, 0.3)
    swaps = (y & ~predicted).T.astype(int) @ (predicted & ~y)
    assert [(swaps[int(a), int(b)], n) for a, b, n in result.confusions(5)] == [
        (n, n) for n in -np.sort(-swaps, None)[:5]
    ]
    confidence = np.where(y != predicted, np.abs(scores - y), 0).max(1)
    assert result.wrong_rows().tolist() == np.argsort(-confidence, kind="stable")[: (confidence > 0).sum()].tolist()
    curve = metrics.precision_recall_curve(y[:, 0], scores[:, 0].astype(float))
    points = set(zip(*np.round(curve[:2], 9), strict=True))
    assert set(zip(*np.round([result.curves[0].precision, result.curves[0].recall], 9), strict=True)) <= points


def test_a_label_with_three_rows_is_never_one_to_rely_on():
    y = np.arange(100)[:, None] < [3, 10]
    result = evaluate(y, y, labels=["rare", "common"])
    assert result.regimes == ["unproven", "high-confidence"]
    assert result.to_dict()["regimes"]["high-confidence"] == ["common"]
    assert [line.endswith("common.") for line in findings(result) if "to rely on" in line] == [True]
    assert repr(result) == "<Evaluation: macro-F1 1.000, micro-F1 1.000 on 100 rows and 2 labels>"
    assert result.to_frame().set_index("label").loc["rare", "support"] == 3


def test_models_are_compared_on_the_labels_that_they_share(scored):
    y, scores = scored(0)
    old, new = evaluate(y[:, :3], scores[:, :3], labels="abc"), evaluate(y[:, 1:4], scores[:, 1:4], 0.3, labels="bcd")
    gaps = side_by_side(old, new)
    assert (gaps.only_in_first, gaps.only_in_second, list(gaps.per_label)) == (("a",), ("d",), ["b", "c"])
    shared = [metrics.f1_score(y[:, 1:3], scores[:, 1:3] >= cut, average="micro") for cut in (0.5, 0.3)]
    assert gaps.micro_f1.difference == pytest.approx(shared[0] - shared[1])
    assert "only new has them: d." in gaps.scope("old", "new")


def test_scores_kept_on_disk_give_the_same_evaluation(scored, monkeypatch):
    y, scores = scored(0, 203, 37)
    model = SimpleNamespace(
        manifest=SimpleNamespace(pair=False, task="multilabel", aspects=()),
        labels=[f"tag{at}" for at in range(37)],
        thresholds=[0.3] * 37,
        predict_proba=lambda texts: scores[[int(text.split()[1]) for text in texts]],
    )
    columns = {"text": [f"row {at}" for at in range(203)], **dict(zip(model.labels, y.T * 1, strict=True))}
    dataset = read_dataset(pa.table(columns), ReadOptions(text="text", labels="tag0..tag36"))
    whole = score_model(model, dataset).to_dict()
    monkeypatch.setattr("glu_fast.evaluation._models._MOST_SCORES_HELD", 1000)
    for module in ("_scores", "_ranking"):
        monkeypatch.setattr(f"glu_fast.evaluation.{module}.CELLS_AT_ONCE", 1000)
    assert score_model(model, dataset).to_dict() == whole


def test_many_classes_get_no_square_matrix():
    result = evaluate([0, 1, 1], np.eye(3, 5000), single_label=True)
    assert result.to_dict()["confusion"] is None and result.confusions() == [("1", "2", 1)]
