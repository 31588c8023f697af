import json
import logging
import random
import shutil

import numpy as np
import pytest
import transformers
from sklearn.metrics import f1_score

from glu_fast.samplers.methods import Resampling
from glu_fast.tables import read_dataset
from glu_serving.errors import GluError
from glu_training import Run, TrainSettings, evaluate, train
from glu_training.data import prepare
from glu_training.settings import PRESETS


def pipeline_scores(run, inputs):
    answers = transformers.pipeline("text-classification", str(run.folder), top_k=None, device="cpu")(inputs)
    return [[{item["label"]: item["score"] for item in answer}[label] for label in run.labels] for answer in answers]


def parts(data, valid=None, **settings):
    return prepare(data, valid, None, TrainSettings(**settings), None)


def test_it_learns_and_evaluate_agrees_with_scikit_learn(run, files, cli):
    test = read_dataset(files / "test.csv")
    predicted = run.predict_proba(test.texts) >= run.thresholds
    result = cli("evaluate", run.folder, files / "test.csv", "--json").json
    assert result["macro_f1"] == pytest.approx(f1_score(test.labels.to_dense(), predicted, average="macro"))
    assert result["macro_f1"] > 0.95
    assert run.history[-1].train_loss < run.history[0].train_loss / 3
    assert not run.collapsed


def test_a_plain_pipeline_gives_the_same_scores(run, topics):
    texts = [row["text"] for row in topics(20, 9)] + ["", "Ünïcode 日本語"]
    np.testing.assert_allclose(run.predict_proba(texts), pipeline_scores(run, texts), atol=1e-5)


def test_the_folder_holds_no_text_no_pickle_and_no_checkpoint(run, files):
    assert {entry.name for entry in run.folder.iterdir()} == {*run.files, "run.json"}
    assert {entry.suffix for entry in run.folder.iterdir()} <= {".json", ".safetensors", ".npy", ".npz", ".html"}
    content = b"".join(entry.read_bytes() for entry in run.folder.iterdir())
    assert not any(text.encode() in content for text in read_dataset(files / "valid.csv").texts.to_pylist())


def test_the_stored_scores_are_those_of_the_saved_model(run):
    assert evaluate(run.folder, run.validation_data())[str(run.folder)].macro_f1 == run.scores["macro_f1"]


def test_the_best_epoch_is_kept_and_training_stops_early(tmp_path, topics, write, tiny):
    """The validation labels are the opposite of the training labels, so every epoch makes things worse."""
    opposite = [{key: value if key == "text" else 1 - value for key, value in row.items()} for row in topics(60, 1)]
    data, valid = write(tmp_path / "train.csv", topics(160)), write(tmp_path / "valid.csv", opposite)
    run = train(data, tmp_path / "run", valid=valid, settings=tiny(epochs=10, patience=2, precision="fp32", loss="bce"))
    assert len(run.history) == run.best_epoch + 2 < 10
    once = train(
        data, tmp_path / "once", valid=valid, settings=tiny(epochs=10, patience=1, precision="fp32", loss="bce")
    )
    assert (once.folder / "model.safetensors").read_bytes() == (run.folder / "model.safetensors").read_bytes()


def test_validation_rows_are_found_again_until_they_change(tmp_path, topics, write, tiny):
    rows = topics(100)
    data = write(tmp_path / "all.csv", rows)
    run = train(read_dataset(data).take(np.arange(20, 100)), tmp_path / "run", settings=tiny(epochs=1))
    texts = run.validation_data().texts.to_pylist()
    assert len(texts) == run.rows["valid"] and set(texts) < {row["text"] for row in rows[20:]}
    write(data, [row | {"food": 1 - row["food"]} if row["text"] == texts[0] else row for row in rows])
    with pytest.raises(GluError, match="changed"):
        run.validation_data()
    data.unlink()
    with pytest.raises(GluError, match="moved"):
        run.validation_data()


def test_validation_texts_and_their_copies_leave_training(tmp_path, topics, write):
    rows = [row | {"source_row": at, "synthetic": 0} for at, row in enumerate(topics(50))]
    copies = [row | {"text": row["text"] + " indeed", "synthetic": 1} for row in rows]
    data = write(tmp_path / "train.csv", rows + copies)
    found = parts(data, write(tmp_path / "valid.csv", [*rows[:5], copies[0]]))
    assert (found.repeated, len(found.usable), len(found.valid)) == (10, 90, 5)
    found = parts(data)
    assert not found.valid.synthetic.any()
    assert not set(found.valid.table["source_row"].to_pylist()) & set(
        found.take(found.usable).table["source_row"].to_pylist()
    )


def test_only_the_training_part_is_resampled(files):
    whole, resampled = parts(files / "train.csv"), parts(files / "train.csv", resampling=Resampling(keep=100))
    assert len(whole.usable) + len(whole.valid) == 400
    kept = resampled.subset(TrainSettings(resampling=Resampling(keep=100)))
    assert len(kept) == 100 and set(kept) < set(whole.usable)
    assert resampled.valid.texts == whole.valid.texts


def test_label_columns_are_matched_by_name(files, tmp_path, topics, write):
    rows = topics(40, 7)
    found = parts(files / "train.csv", write(tmp_path / "valid.csv", rows, ["weather", "text", "food", "sport"]))
    assert found.valid.labels.to_dense().tolist() == [[row["food"], row["sport"], row["weather"]] for row in rows]


def test_a_cue_beyond_the_models_limit_is_learnt_and_truncation_is_reported(tmp_path, topics, write, tiny, run, caplog):
    short = shutil.copytree(run.folder, tmp_path / "short")  # a model that reads 24 tokens at most
    (short / "run.json").unlink()
    model = transformers.AutoModel.from_pretrained(
        tiny().model, max_position_embeddings=24, ignore_mismatched_sizes=True
    )
    model.save_pretrained(short)
    rows = [row | {"text": "we saw the little house again today " * 5 + row["text"]} for row in topics(300)]
    data = write(tmp_path / "long.csv", rows)
    windowed = train(data, tmp_path / "windowed", settings=tiny(model=short, epochs=4))
    assert windowed.manifest.window.max_length == 24 and windowed.rows["cut"] == 0
    assert windowed.scores["macro_f1"] > 0.95
    with caplog.at_level(logging.WARNING):
        cut = train(data, tmp_path / "cut", settings=tiny(model=short, epochs=1, max_length=16))
    assert cut.rows["cut"] == cut.rows["train"] and "are cut" in caplog.text
    assert cut.collapsed and "nearly the same scores" in caplog.text
    with pytest.raises(GluError, match="at most 24 tokens"):
        train(data, tmp_path / "never", settings=tiny(model=short, max_length=25))


def test_single_label_pairs(tmp_path, topics, write, tiny, cli):
    pick = random.Random(0)
    rows = [
        {
            "text_a": pick.choice(["pizza ", "rain "]) + a["text"],
            "text_b": b["text"],
            "kind": "yes" if b["sport"] else "no",
        }
        for a, b in zip(topics(300, 1), topics(300, 2), strict=True)
    ]
    data, flags = write(tmp_path / "pairs.csv", rows), ("--text", "text_a", "--text-pair", "text_b", "--labels", "kind")
    cli("train", data, "-o", tmp_path / "run", "--model", tiny().model, "--epochs", 4, "--batch-size", 16, *flags)
    run = Run.load(tmp_path / "run")
    assert (run.manifest.task, run.manifest.pair) == ("single-label", True)
    assert cli("evaluate", run.folder, data, "--json", *flags).json["accuracy"] > 0.95
    pairs = [(row["text_a"], row["text_b"]) for row in rows[:8]]
    expected = pipeline_scores(run, [{"text": a, "text_pair": b} for a, b in pairs])
    np.testing.assert_allclose(run.predict_proba(pairs), expected, atol=1e-5)


def test_cleaning_travels_with_the_run(files, tmp_path, tiny):
    run = train(files / "small.csv", tmp_path / "run", settings=tiny(epochs=1, clean="urls,digits"))
    dirty, clean = Run.load(run.folder).predict_proba(["pizza https://example.org/a 123 today", "pizza today"])
    np.testing.assert_allclose(dirty, clean, atol=1e-6)


def test_regime_bounds_reach_the_evaluation(run, files, cli):
    assert cli("evaluate", run.folder, files / "test.csv", "--regimes", "0.1,0.9", "--json").json["regime_bounds"] == [
        0.1,
        0.9,
    ]
    assert "two numbers" in cli("evaluate", run.folder, files / "test.csv", "--regimes", "0.1", code=1).err


def test_two_runs_side_by_side(run, files, tmp_path, cli):
    twin = shutil.copytree(run.folder, tmp_path / "twin")
    result = cli("evaluate", run.folder, twin, files / "test.csv", "--json", "--report", tmp_path / "report.html").json
    assert list(result["models"]) == [str(run.folder), str(twin)]
    assert result["side_by_side"]["macro_f1"]["difference"] == 0
    assert "twin" in (tmp_path / "report.html").read_text()
    assert "first minus second: +0.000" in cli("evaluate", run.folder, twin, files / "test.csv").out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--epochs", 0), "epochs must be"),
        (("--learning-rate", "nan"), "learning_rate must be"),
        (("--loss", "hinge"), "loss must be one of"),
        (("--preset", "other"), "preset must be one of"),
        (("--device", "cpu", "--precision", "fp16"), "needs a GPU"),
        (("--model", "./no/such/folder"), "Cannot load the model"),
        (("--learning-rate", 1e30), "diverged"),
    ],
)
def test_a_mistake_gives_one_line_and_leaves_nothing(files, tmp_path, cli, tiny, flags, message):
    outcome = cli("train", files / "small.csv", "-o", tmp_path / "run", "--model", tiny().model, *flags, code=1)
    assert message in outcome.err.splitlines()[-1]
    assert not list(tmp_path.iterdir())


def test_a_models_own_code_does_not_run(files, tmp_path, tiny):
    (model := tmp_path / "model").mkdir()
    (model / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}))
    (model / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(GluError, match="--trust-remote-code"):
        train(files / "small.csv", tmp_path / "run", settings=tiny(model=model))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("run.json", '{"format_version": 3}', "Upgrade"),
        ("run.json", '{"format_version": 1', "damaged"),
        ("model.safetensors", "cut short", "Cannot load"),
        ("tokenizer.json", "{}", "damaged"),
    ],
)
def test_a_damaged_or_newer_run_is_refused(run, tmp_path, name, content, message):
    copy = shutil.copytree(run.folder, tmp_path / "copy")
    (copy / name).write_text(content)
    with pytest.raises(GluError, match=message):
        Run.load(copy).predict_proba(["pizza"])


@pytest.mark.parametrize("preset", PRESETS)
def test_flags_override_a_preset_and_settings_survive_json(preset):
    settings = TrainSettings.from_dict({"preset": preset, "batch_size": 7, "resampling": {"keep": 0.5}})
    assert "indobert" in settings.model and settings.batch_size == 7 and settings.head_rate_factor == 1
    assert TrainSettings.from_dict(json.loads(json.dumps(settings.to_dict()))) == settings
