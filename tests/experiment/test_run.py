import shutil

import numpy as np
import pytest
from filelock import FileLock
from sklearn.metrics import f1_score

from glu_export import end_to_end
from glu_fast.tables import read_dataset
from glu_serving import Classifier
from glu_training import Run, TrainSettings

TINY = "google/bert_uncased_L-2_H-128_A-2"
FLAGS = ["--model", TINY, "--epochs", 4, "--batch-size", 8]


@pytest.fixture(scope="module")
def finished(tmp_path_factory, write_topics):
    folder = tmp_path_factory.mktemp("run")
    settings = TrainSettings(model=TINY, epochs=4, batch_size=8)
    return folder, end_to_end.run(write_topics(folder / "rows.csv", 400), folder / "out", settings=settings)


@pytest.fixture
def copy(finished, tmp_path):
    folder = shutil.copytree(finished[0], tmp_path / "copy")
    return folder, ["run", folder / "rows.csv", "-o", folder / "out", *FLAGS]


def forbid(monkeypatch, *names):
    for name in names:
        monkeypatch.setattr(end_to_end, name, lambda *_, name=name, **__: pytest.fail(f"{name} ran again"))


def test_the_bundle_is_scored_on_rows_that_nothing_else_saw(finished):
    folder, result = finished
    train, valid, test = (read_dataset(folder / "out" / "data" / f"{part}.csv") for part in ("train", "valid", "test"))
    assert (len(train), len(valid), len(test)) == (320, 40, 40)
    assert not set(test.texts.to_pylist()) & {*train.texts.to_pylist(), *valid.texts.to_pylist()}
    model = Classifier.load(folder / "out" / "bundle")
    predicted = model.predict_proba(test.texts.to_pylist()) >= np.array(model.thresholds)
    assert result.test.macro_f1 == pytest.approx(f1_score(test.labels.to_dense(), predicted, average="macro"))
    assert result.test.macro_f1 > 0.8


def test_it_trains_on_all_rows_unless_there_are_very_many(finished, copy, cli, monkeypatch):
    assert finished[1].run.settings.resampling is None and finished[1].subset == "Uses all training rows."
    folder, command = copy
    shutil.rmtree(folder / "out" / "run")
    monkeypatch.setattr(end_to_end, "MOST_ROWS_AN_EPOCH", 100)
    outcome = cli(*command)
    assert "each epoch draws 100" in outcome.err and "100 rows. Each epoch drew fresh rows" in outcome.out
    assert Run.load(folder / "out" / "run").rows["distinct"] > 250


def test_a_busy_folder_is_refused_before_its_split_is_touched(copy, cli):
    folder, command = copy
    before = (folder / "out" / "data" / "test.csv").read_bytes()
    with FileLock(folder / "out" / ".lock"):
        assert "Another process" in cli(*command, "--seed", 1, "--force", code=1).err
    assert (folder / "out" / "data" / "test.csv").read_bytes() == before


def test_a_part_that_changed_is_not_tested_on(copy, cli):
    folder, command = copy
    shutil.copy(folder / "out" / "data" / "train.csv", folder / "out" / "data" / "test.csv")
    assert "test.csv has changed since it was split" in cli(*command, code=1).err


def test_it_resumes_at_the_stage_that_did_not_finish(finished, copy, cli, monkeypatch):
    folder, command = copy
    forbid(monkeypatch, "split_files", "train")
    shutil.rmtree(folder / "out" / "bundle")
    summary = cli(*command, "--json").json
    assert (summary["macro_f1"], summary["subset"]) == (finished[1].test.macro_f1, finished[1].subset)
    forbid(monkeypatch, "export")
    assert f"macro-F1 {summary['macro_f1']:.3f}" in cli(*command).out


def test_a_change_needs_force_and_redoes_only_what_it_touches(copy, cli, monkeypatch):
    folder, command = copy
    forbid(monkeypatch, "split_files")
    assert "differs in: epochs" in cli(*command, "--epochs", 1, code=1).err
    summary = cli(*command, "--epochs", 1, "--all-rows", "--force", "--json").json
    assert summary["training"]["rows"]["train"] == 320
    assert tuple(Classifier.load(folder / "out" / "bundle").thresholds) == Run.load(folder / "out" / "run").thresholds
    forbid(monkeypatch, "train")
    assert (
        cli(*command, "--epochs", 1, "--all-rows", "--int8", "--force", "--json").json["export"]["precision"] == "int8"
    )
    (folder / "rows.csv").write_text((folder / "rows.csv").read_text() + "pizza,1,0,0\n")
    assert "differs in: data" in cli(*command, "--epochs", 1, "--all-rows", code=1).err


def test_mistakes_stop_it_before_any_work(copy, cli):
    folder, _ = copy
    rows, new = folder / "rows.csv", folder / "new"
    assert "overwrite the input" in cli("run", rows, "-o", folder, "--force", code=1).err
    assert "both --valid and --test" in cli("run", rows, "-o", new, "--valid", rows, code=1).err
    assert "Every test text" in cli("run", rows, "-o", new, "--valid", rows, "--test", rows, code=1).err
    assert "not both" in cli("run", rows, "-o", new, "--all-rows", "--keep", "0.5", code=1).err
    assert not new.exists()


def test_the_student_shares_the_settings_of_the_data_and_the_machine(tmp_path):
    settings = TrainSettings(model=TINY, epochs=9, keep_case=True, precision="fp32", seed=4)
    expected = TrainSettings(model="compact", teacher=tmp_path / "run", keep_case=True, precision="fp32", seed=4)
    assert end_to_end._student_settings(settings, tmp_path) == expected


def test_a_new_teacher_or_new_unlabelled_texts_under_the_old_name_are_a_change(copy, cli, write_topics):
    folder, _ = copy
    teacher, pile = folder / "out" / "run", write_topics(folder / "pile.csv", 30, 1)
    command = ["run", folder / "rows.csv", "-o", folder / "small", "--model", "compact", "--epochs", 1]
    command += ["--teacher", teacher, "--unlabelled", pile, "--teacher-budget", 400]
    cli(*command)
    assert "Skipping train" in cli(*command).err
    write_topics(pile, 30, 2)
    assert "differs in: the unlabelled texts." in cli(*command, code=1).err
    write_topics(pile, 30, 1)
    cli("train", folder / "out" / "data" / "train.csv", "-o", teacher, "--model", "compact", "--epochs", 1, "--force")
    assert "differs in: the teacher." in cli(*command, code=1).err


@pytest.mark.parametrize("kind", ["stream", "paths"])
def test_data_that_can_be_read_only_once(tmp_path, write_topics, kind):
    rows = write_topics(tmp_path / "rows.csv", 100)
    data = read_dataset(rows).table.to_reader() if kind == "stream" else tmp_path.glob("*.csv")
    result = end_to_end.run(data, tmp_path / "out", settings=TrainSettings(model="compact", epochs=1))
    assert result.rows == {"train": 80, "valid": 10, "test": 10}
