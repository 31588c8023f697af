import numpy as np
import pytest
import transformers

from glu_fast.tables import read_dataset
from glu_training import Run, evaluate, train
from glu_training.data import prepare
from glu_training.validation import text_keys


@pytest.fixture(scope="module")
def newer(tmp_path_factory, topics, write):
    """Rows with a new label, in other columns, and without the label weather."""
    rows = [
        {"text": row["text"], "home": int("house" in row["text"]), "sport": row["sport"], "food": row["food"]}
        for row in topics(400, 5)
    ]
    return write(tmp_path_factory.mktemp("newer") / "rows.csv", rows)


def test_a_run_gains_a_label_and_forgets_none(run, newer, files, tiny, tmp_path):
    grown = train(newer, tmp_path, settings=tiny(start_from=run, epochs=4))
    assert grown.labels == (*run.labels, "home") and grown.thresholds[2] == run.thresholds[2]
    assert grown.scores["macro_f1"] > 0.9  # weather, which no row has, is not counted as a failure
    assert evaluate(tmp_path, files / "test.csv")[str(tmp_path)].f1[:3].min() > 0.9
    texts = ["we saw the house today", "we saw snow today"]
    scores = grown.predict_proba(texts)
    assert (scores >= grown.thresholds).tolist() == [[False, False, False, True], [False, False, True, False]]
    [answer] = transformers.pipeline("text-classification", str(tmp_path), top_k=None, device="cpu")(texts[:1])
    assert {item["label"]: item["score"] for item in answer} == pytest.approx(
        dict(zip(grown.labels, scores[0], strict=True)), abs=1e-5
    )


def test_rows_that_the_earlier_run_trained_on_do_not_validate(files, tiny, tmp_path, cli):
    first = train(files / "small.csv", tmp_path / "first", settings=tiny(epochs=1))
    flags = ["--from", first.folder, "--epochs", 1, "--seed", 3, "--forget-label", "sport"]
    cli("train", files / "small.csv", files / "test.csv", "-o", tmp_path / "second", *flags)
    second = Run.load(tmp_path / "second")
    validated = set(second.validation_data().texts.to_pylist())
    old = set(read_dataset(files / "small.csv").texts.to_pylist())
    assert validated & old == set(first.validation_data().texts.to_pylist()) and len(validated - old) == 10
    assert second.labels == ("food", "weather") and np.isin(first.row_keys("train"), second.row_keys("train")).all()


@pytest.mark.parametrize("role", ["start_from", "teacher"])
def test_the_earlier_runs_test_rows_stay_out_until_others_are_named(files, tiny, tmp_path, role):
    first = train(files / "small.csv", tmp_path / "first", test=files / "test.csv", settings=tiny(epochs=1))
    both, tested = [files / "small.csv", files / "test.csv"], read_dataset(files / "test.csv")
    teaching = {"unlabelled": files / "test.csv", "teacher_budget": 300} if role == "teacher" else {}
    settings = tiny(epochs=1, **{role: first}, **teaching)
    second = train(both, tmp_path / "second", settings=settings)
    assert not second.trained_on(tested).any() and not np.isin(text_keys(tested), second.row_keys("valid")).any()
    assert np.array_equal(second.row_keys("test"), first.row_keys("test"))
    assert prepare(both, None, None, settings, None, test=files / "valid.csv").repeated < second.rows["repeated"] / 2


def test_a_run_as_the_model_points_to_from(run, newer, tmp_path, cli):
    assert "Continue it with --from" in cli("train", newer, "-o", tmp_path / "new", "--model", run.folder, code=1).err
