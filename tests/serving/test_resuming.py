"""`predict` after an interruption, on this machine and on a cluster."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest

from glu_fast import GluError, predict_files
from glu_serving import Classifier


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr("glu_fast.prediction._labeller._STEP_ROWS", 40)


@pytest.fixture
def pile(tmp_path, texts):
    """Three files of 100 rows."""
    (tmp_path / "pile").mkdir()
    for number in range(3):
        rows = range(100 * number, 100 * number + 100)
        lines = [json.dumps({"id": row, "text": texts[row]}) + "\n" for row in rows]
        (tmp_path / "pile" / f"{number}.jsonl").write_text("".join(lines))
    return tmp_path / "pile"


def interrupt(model, pile, output, **settings):
    """Press Ctrl-C as the fifth step starts, when three are finished."""
    starts = iter([model.start] * 4)

    def start(texts):
        for real in starts:
            return real(texts)
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(model, "start", start)
        predict_files(model, pile, output, **settings)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl.gz", "out.parquet"])
def test_a_resumed_run_writes_the_same_file_and_scores_only_the_rest(bundle, model, pile, tmp_path, monkeypatch, name):
    whole = predict_files(bundle, pile, tmp_path / "whole" / name, all_scores=True)
    interrupt(model, pile, tmp_path / name, all_scores=True)
    assert names_in(tmp_path) == [f".{name}.unfinished", "pile", "whole"]
    scored, start = [], model.start
    monkeypatch.setattr(model, "start", lambda texts: scored.extend(texts) or start(texts))
    resumed = predict_files(model, pile, tmp_path / name, all_scores=True)
    assert (resumed.rows, resumed.resumed_rows, len(scored)) == (300, 120, 180)
    assert (tmp_path / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    assert resumed.records() == whole.records()
    assert names_in(tmp_path) == [name, "pile", "whole"]


@pytest.mark.parametrize("change", ["threshold", "weights", "all scores", "a text", "a torn file"])
def test_what_no_longer_holds_is_not_reused(model, pile, tmp_path, change):
    interrupt(model, pile, tmp_path / "out.csv")
    reusable = 0
    if change == "threshold":
        model = Classifier(model.bundle, thresholds=0.01)
    elif change == "weights":
        weights = model.bundle.weights.copy()
        weights[0] ^= 1
        model = Classifier(replace(model.bundle, weights=weights))
    elif change == "a text":
        (pile / "0.jsonl").write_text((pile / "0.jsonl").read_text().replace("rain", "soup", 1))
        reusable = 80
    elif change == "a torn file":
        file = next((tmp_path / ".out.csv.unfinished").iterdir())
        file.write_bytes(file.read_bytes()[:-9])
        reusable = 80
    all_scores = change == "all scores"
    assert predict_files(model, pile, tmp_path / "out.csv", all_scores=all_scores).resumed_rows == reusable
    predict_files(model, pile, tmp_path / "fresh.csv", all_scores=all_scores)
    assert (tmp_path / "out.csv").read_bytes() == (tmp_path / "fresh.csv").read_bytes()


@pytest.mark.parametrize("extension", ["txt", "csv", "jsonl"])
def test_a_bad_last_line_is_named_and_costs_little(cli, bundle, tmp_path, monkeypatch, extension):
    monkeypatch.setattr("glu_fast.tables._scan.HELD_BYTES", 0)  # as for a file too large to check beforehand
    monkeypatch.setattr("glu_fast.tables.files.BLOCK_BYTES", 1 << 16)
    monkeypatch.setattr("glu_fast.prediction._labeller._STEP_ROWS", 1000)
    line = {"txt": b"%b\n", "csv": b"%b\n", "jsonl": b'{"text": "%b"}\n'}[extension]
    good = b"text\n" * (extension == "csv") + b"".join(line % (b"soup" + b" " * (100 + n % 7)) for n in range(12_000))
    source = tmp_path / f"in.{extension}"
    source.write_bytes(good + line % b"caf\xe9")
    failure = cli("predict", bundle, source, "-o", tmp_path / "out.parquet", code=1).err
    assert f"line {12_001 + (extension == 'csv'):,}" in failure
    assert "Repeat the command" in failure
    source.write_bytes(good + line % b"rain")
    assert " resumed)" in cli("predict", bundle, source, "-o", tmp_path / "out.parquet").err
    assert pq.read_table(tmp_path / "out.parquet")["predicted_labels"].to_pylist() == [["food"]] * 12_000 + [
        ["weather"]
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_run_resumes_and_its_draft_is_cleared(model, bundle, pile, tmp_path):
    script = """
import os, sys
from glu_fast.prediction import _labeller, predict_files
from glu_serving import Classifier
_labeller._STEP_ROWS, save, saved = 40, _labeller.save, []
_labeller.save = lambda *step: saved.append(save(*step)) or len(saved) == 2 and os.kill(os.getpid(), 9)
predict_files(Classifier.load(sys.argv[1]), *sys.argv[2:])
"""
    assert subprocess.run([sys.executable, "-c", script, bundle, pile, tmp_path / "out.csv"]).returncode == -9
    assert any(name.startswith(".partial-") for name in names_in(tmp_path))
    assert predict_files(model, pile, tmp_path / "out.csv").resumed_rows == 80
    assert names_in(tmp_path) == ["out.csv", "pile"]


def test_workers_write_their_own_shards_and_resume(cli, model, bundle, pile, tmp_path, monkeypatch):
    from distributed import LocalCluster

    monkeypatch.chdir(tmp_path)
    local = predict_files(model, "pile", "local.parquet", source_column="file")
    good = (pile / "2.jsonl").read_bytes()
    with LocalCluster(n_workers=1, threads_per_worker=2, dashboard_address=None, host="127.0.0.1") as cluster:
        command = ["predict", bundle, "pile", "-o", "out", "--source-column", "file", "--scheduler"]
        with monkeypatch.context() as patch:
            patch.setattr("glu_fast.tables._scan.HELD_BYTES", 0)
            patch.setattr("glu_fast.tables._opening._SAMPLED_PARTS", 1)
            (pile / "2.jsonl").write_bytes(good + b"{")
            assert "line 101" in cli(*command, cluster.scheduler_address, code=1).err
            assert names_in(tmp_path) == ["local.parquet", "pile"]
        (pile / "2.jsonl").write_bytes(good)
        with monkeypatch.context() as patch, pytest.raises(GluError, match="stopped"):
            patch.setattr("glu_fast.prediction._cluster._remove_drafts", stop)
            predict_files(model, "pile", "out", scheduler=cluster.scheduler_address)
        summary = cli(*command, cluster.scheduler_address).err
    assert "300 rows (300 resumed)" in summary
    assert all(line in summary for line in local.rate_lines())
    assert [name for name in names_in(tmp_path / "out") if name != ".glu-fast-files"] == [
        f"part-0000{number}.parquet" for number in range(3)
    ]
    found, expected = pq.read_table("out"), pq.read_table("local.parquet")
    assert found.drop_columns("predicted_scores").to_pylist() == expected.drop_columns("predicted_scores").to_pylist()
    scores = [np.concatenate(table["predicted_scores"].to_pylist()) for table in (found, expected)]
    np.testing.assert_allclose(*scores, atol=1e-5)


def stop(_):
    raise GluError("stopped")
