"""`evaluate` notices a run's own training and validation rows, and a folder's test rows are not trained on."""

from dataclasses import replace

import pytest

from glu_fast.tables import read_dataset
from glu_training import evaluate
from glu_training.run import ROW_KEYS


def test_a_run_knows_its_rows_in_a_renamed_and_shuffled_file(run, files, topics, write, cli, tmp_path):
    mixed = write(tmp_path / "holdout.csv", [*topics(30, seed=0), *topics(20, seed=1), *topics(50, seed=77)][::-1])
    outcome = cli("evaluate", run.folder, mixed, "--json")
    assert outcome.json["seen_rows"] == {"training": 30, "validation": 20}
    assert "of 100 rows, 30 are among its training rows and 20 are among its validation rows" in outcome.err
    assert "met these texts" not in cli("evaluate", run.folder, files / "test.csv").err


def test_a_run_without_row_keys_knows_its_validation_file(run, files):
    old = replace(run, files=tuple(name for name in run.files if name != ROW_KEYS))
    assert evaluate({"old": old}, files / "valid.csv")["old"].seen_rows == {"training": 0, "validation": 80}
    assert evaluate(old, files / "test.csv")[str(run.folder)].seen_rows is None


@pytest.mark.parametrize("command", ["resample", "train", "run"])
@pytest.mark.parametrize("names", [("train", "test"), ("Train_v2", "dev-1"), ("training/0", "validation/0")])
def test_a_folder_with_its_own_held_out_part_is_not_trained_on(command, names, topics, write, cli, tmp_path):
    for seed, name in enumerate(names):
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        write(tmp_path / "data" / f"{name}.csv", topics(50, seed))
    assert f"{names[1]}.csv, whose rows" in cli(command, tmp_path / "data", "-o", tmp_path / "out", code=1).err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("names", "pattern"), [(("train", "test"), "*"), (("train", "latest"), ""), (("a", "test"), "")]
)
def test_other_folders_and_named_files_are_read_whole(names, pattern, topics, write, cli, tmp_path):
    (tmp_path / "data").mkdir()
    for seed, name in enumerate(names):
        write(tmp_path / "data" / f"{name}.csv", topics(50, seed))
    cli("resample", tmp_path / "data" / pattern, "--method", "random", "--keep", 80, "-o", tmp_path / "out.csv")
    assert len(read_dataset(tmp_path / "out.csv")) == 80
