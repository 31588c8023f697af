import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import ttest_ind
from sklearn.metrics import accuracy_score, f1_score

import glu_training
from glu_fast.tables import read_dataset
from glu_training.experiment import run_experiment

GRID = """
title = "<b>Topics</b>"
[data]
train = "train.csv"
valid = "valid.csv"
test = "test.csv"
[settings]
model = "google/bert_uncased_L-2_H-128_A-2"
epochs = 1
batch_size = 8
head_start = false
seed = [0, 1]
[subsets]
all = { learning_rate = [1e-9, 1e-3] }
few = { method = "random", keep = 30 }
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory, write_topics):
    folder = tmp_path_factory.mktemp("experiment")
    for seed, (part, count) in enumerate({"train": 160, "valid": 40, "test": 50}.items()):
        write_topics(folder / f"{part}.csv", count, seed)
    (folder / "grid.toml").write_text(GRID)
    return folder, run_experiment(folder / "grid.toml", folder / "out")


def read(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_the_tables_hold_what_the_runs_score(finished):
    folder, _ = finished
    cells, test = read(folder / "out" / "cells.csv"), read_dataset(folder / "test.csv")
    for cell in cells:
        run = glu_training.Run.load(folder / "out" / cell["run"])
        predicted = run.predict_proba(test.texts) >= np.array(run.thresholds)
        assert float(cell["test_macro_f1"]) == pytest.approx(
            f1_score(test.labels.to_dense(), predicted, average="macro")
        )
        assert float(cell["test_accuracy"]) == pytest.approx(accuracy_score(test.labels.to_dense(), predicted))
    assert [row["settings"] for row in read(folder / "out" / "summary.csv")] == ["learning_rate=0.001", ""]
    winners = [
        [float(cell["test_macro_f1"]) for cell in cells if cell["settings"] == settings]
        for settings in ("learning_rate=0.001", "")
    ]
    assert float(read(folder / "out" / "t-tests.csv")[0]["p_value"]) == pytest.approx(ttest_ind(*winners).pvalue)
    page = (folder / "out" / "report.html").read_text()
    assert "&lt;b&gt;Topics" in page and "<b>Topics" not in page and page.count("<img") >= 5


def test_test_scores_choose_nothing(finished):
    _, results = finished
    flipped = [replace(one, test=replace(one.test, macro_f1=1 - one.test.macro_f1)) for one in results.outcomes]
    again = replace(results, outcomes=flipped)
    assert again.best.cell == results.best.cell
    assert [row["settings"] for row in again.summary] == [row["settings"] for row in results.summary]


def test_holms_correction_steps_down(finished):
    _, results = finished
    arms = [replace(one, cell=replace(one.cell, arm=one.cell.arm + one.cell.varied)) for one in results.outcomes]
    arms = [replace(one, status="finished") for one in arms]
    tests = sorted(replace(results, outcomes=arms).t_tests[:3], key=lambda test: test["p_value"])
    expected = np.maximum.accumulate(np.array([test["p_value"] for test in tests]) * [3, 2, 1]).clip(max=1)
    assert [test["p_holm"] for test in tests] == pytest.approx(expected)


def test_finished_cells_are_skipped_and_a_failed_one_is_recorded(finished, cli, tmp_path, monkeypatch):
    folder = shutil.copytree(finished[0], tmp_path / "moved")
    trained = []

    def fail(*arguments, settings, **others):
        trained.append(settings)
        raise RuntimeError("CUDA out of memory")

    monkeypatch.setattr("glu_training.experiment.runner.train", fail)
    (folder / "grid.toml").write_text(GRID.replace("few = {", "renamed = { seed = [0, 1, 2],"))
    result = cli("experiment", folder / "grid.toml", "-o", folder / "out", "--json").json
    assert [settings.seed for settings in trained] == [2]
    assert (result["cells"][-1]["status"], result["cells"][-1]["cause"]) == (
        "failed",
        "RuntimeError CUDA out of memory",
    )
    assert [row["test_macro_f1"] for row in result["summary"]] == [row["test_macro_f1"] for row in finished[1].summary]

    (folder / "test.csv").write_text((folder / "test.csv").read_text() + "pizza,1,0,0\n")
    assert "Every cell failed" in cli("experiment", folder / "grid.toml", "-o", folder / "out", code=1).err
    assert not (folder / "out" / "summary.csv").exists()


def test_a_collapsed_cell_is_recorded_and_never_wins(finished, tmp_path):
    folder, _ = finished
    (folder / "wild.toml").write_text(GRID.split("seed =")[0] + "learning_rate = [1.0, 1e-9]\nhead_rate_factor = 1")
    results = run_experiment(folder / "wild.toml", tmp_path / "out")
    assert [one.status for one in results.outcomes] == ["collapsed", "finished"]
    assert results.best is results.outcomes[1]


def test_another_folder_is_left_alone(finished, cli):
    folder, _ = finished
    assert "not an experiment's folder" in cli("experiment", folder / "grid.toml", "-o", folder, code=1).err
