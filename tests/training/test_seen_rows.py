"""`evaluate` notices a run's own training and validation rows."""

from dataclasses import replace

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
