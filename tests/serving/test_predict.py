import csv
import gzip
import io
import json
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from glu_fast import GluError, predict_files
from glu_fast.tables import ReadOptions, read_dataset

TABLE = 'id,text,price\n007,"soup, and ""rain""",1.50\n008,,2\n009,tennis,\n'


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def labels(text):
    return [set(record["predicted_labels"]) for record in records(text)]


@pytest.fixture
def stdin(monkeypatch):
    return lambda content: monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))


@pytest.fixture
def table(tmp_path):
    (tmp_path / "in.csv").write_text(TABLE)
    return tmp_path / "in.csv"


def test_a_table_keeps_its_cells_and_gains_labels(cli, bundle, model, table, tmp_path):
    cli("predict", bundle, table, "-o", tmp_path / "out.csv", "--all-scores")
    with open(tmp_path / "out.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    originals = list(csv.DictReader(io.StringIO(TABLE)))
    for row, original in zip(rows, originals, strict=True):
        assert row.items() >= original.items()
        expected = model.predict(row["text"])
        assert json.loads(row["predicted_labels"]) == list(expected)
        assert json.loads(row["predicted_scores"]) == pytest.approx(list(expected.values()), abs=1e-5)
        assert float(row["score_sport"]) == pytest.approx(model.predict_proba(row["text"])[0, 1], abs=1e-5)
    again = read_dataset(tmp_path / "out.csv", ReadOptions(labels="predicted_labels"))
    assert [again.labels.names_of(row) for row in range(3)] == [("food", "weather"), (), ("sport",)]


@pytest.mark.parametrize("name", ["out.parquet", "out.xlsx", "out.jsonl", "out.json", "out.tsv"])
def test_output_of_any_format_can_be_labelled_again(cli, bundle, table, tmp_path, name):
    cli("predict", bundle, table, "-o", tmp_path / name)
    found = records(cli("predict", bundle, tmp_path / name, "--threshold", 0, "--threshold", "food=1").out)
    assert [record["id"] for record in found] == ["007", "008", "009"]
    assert all(set(record["predicted_labels_2"]) == {"sport", "weather"} for record in found)
    assert "food" in found[0]["predicted_labels"]


def test_json_records_keep_their_spelling(cli, bundle, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"text":"soup","n":1.50,"tags":{"a":null} }\n{}\n')
    printed = cli("predict", bundle, tmp_path / "in.jsonl").out
    assert printed.startswith('{"text":"soup","n":1.50,"tags":{"a":null}, "predicted_labels": ["food"]')
    assert labels(printed) == [{"food"}, set()]


def test_fasttext_input(cli, bundle, tmp_path):
    (tmp_path / "in.txt").write_text("__label__x soup\n")
    [record] = records(cli("predict", bundle, tmp_path / "in.txt").out)
    assert (record["labels"], record["text"], record["predicted_labels"]) == (["x"], "soup", ["food"])


@pytest.mark.parametrize("content", [b"soup, we\n\nrain\n", b"\xef\xbb\xbfsoup, we\r\n\r\nrain", b"soup, we\r\rrain\r"])
def test_lines_from_standard_input_or_a_text_file(cli, bundle, stdin, tmp_path, content):
    stdin(content)
    printed = cli("predict", bundle).out
    assert [record["text"] for record in records(printed)] == ["soup, we", "", "rain"]
    assert labels(printed) == [{"food"}, set(), {"weather"}]
    (tmp_path / "in.txt").write_bytes(content)
    assert cli("predict", bundle, tmp_path / "in.txt").out == printed


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_asked_for(cli, bundle, stdin, encoding):
    stdin("café soup\n".encode(encoding))
    assert "--encoding" in cli("predict", bundle, code=1).err
    stdin("café soup\n".encode(encoding))
    assert cli("predict", bundle, "--encoding", encoding).json["text"] == "café soup"


@pytest.mark.parametrize("flags", [("--format", "csv"), ("--text", "text")])
def test_a_table_from_standard_input(cli, bundle, stdin, table, flags):
    stdin(TABLE.encode())
    assert cli("predict", bundle, *flags).out == cli("predict", bundle, table).out


def test_a_pipe_is_answered_line_by_line(bundle):
    command = [sys.executable, "-m", "glu_fast", "predict", str(bundle)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as process:
        for text, label in (("soup", "food"), ("rain", "weather")):
            print(text, file=process.stdin)
            assert labels(process.stdout.readline()) == [{label}]
    assert process.returncode == 0


def test_pairs_and_single_labels(cli, variant, stdin, table, tmp_path):
    bundle = variant(pair=True, task="single-label")
    stdin(b"tennis\tthe\n")
    cli("predict", bundle, "-o", tmp_path / "out.parquet")
    [row] = pq.read_table(tmp_path / "out.parquet").to_pylist()
    assert (row["text_a"], row["text_b"], row["predicted_label"]) == ("tennis", "the", "sport")
    stdin(b"a\tb\nc\n")
    assert "line 2" in cli("predict", bundle, code=1).err
    assert "--text-pair" in cli("predict", bundle, table, code=1).err


def test_nothing_is_overwritten(cli, bundle, table, tmp_path):
    assert "overwrite" in cli("predict", bundle, table, "-o", table, "--force", code=1).err
    (tmp_path / "out.csv").write_text("mine")
    assert "--force" in cli("predict", bundle, table, "-o", tmp_path / "out.csv", code=1).err
    assert (table.read_text(), (tmp_path / "out.csv").read_text()) == (TABLE, "mine")


@pytest.mark.parametrize("setting", ["high", "fod=0.5", "2"])
def test_a_wrong_threshold(cli, bundle, table, setting):
    assert "threshold" in cli("predict", bundle, table, "--threshold", setting, code=1).err


@pytest.mark.parametrize("extension", ["csv", "jsonl", "txt"])
def test_rows_can_name_their_file(cli, bundle, tmp_path, monkeypatch, extension):
    content = {"csv": "text\n%s\n", "jsonl": '{"text": "%s"}\n', "txt": "%s\n"}[extension]
    names = [f"Hotel {name}.{extension}" for name in ("Anggrek", "Mélati")]
    monkeypatch.chdir(tmp_path)
    for name, text in zip(names, ["soup", "rain"], strict=True):
        (tmp_path / name).write_text(content % text)
    found = records(cli("predict", bundle, *names, "--source-column", "hotel").out)
    assert [(row["hotel"], row["predicted_labels"]) for row in found] == [(names[0], ["food"]), (names[1], ["weather"])]
    assert "another name" in cli("predict", bundle, *names, "--source-column", "Text", code=1).err


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.parquet"])
def test_explanations_point_into_the_text(cli, bundle, table, tmp_path, name):
    cli("predict", bundle, table, "--explain", "-o", tmp_path / name)
    rows = records(cli("predict", bundle, tmp_path / name, "--text", "text").out)
    cells = [json.loads(row["explanation"]) if name == "out.csv" else row["explanation"] for row in rows]
    best = {word["label"]: (word["word"], word["spans"]) for word in reversed(cells[0])}
    assert best == {"food": ("soup", [[0, 4]]), "weather": ("rain", [[11, 15]])}
    assert cells[1] == []


@pytest.mark.parametrize("name", ["out.jsonl", "out.parquet"])
def test_a_nested_text_adds_no_column_of_its_own(cli, bundle, tmp_path, name):
    (tmp_path / "in.jsonl").write_text('{"review": {"body": "soup"}}\n')
    cli("predict", bundle, tmp_path / "in.jsonl", "--text", "review.body", "-o", tmp_path / name)
    [row] = pq.read_table(tmp_path / name).to_pylist() if "parquet" in name else records((tmp_path / name).read_text())
    assert (list(row), row["predicted_labels"]) == (["review", "predicted_labels", "predicted_scores"], ["food"])


@pytest.mark.parametrize("frame", [pa.table, pd.DataFrame])
def test_a_table_in_memory(model, tmp_path, frame):
    result = predict_files(model, frame({"text": ["soup", "rain", "soup", ""]}), tmp_path / "out.jsonl")
    assert labels((tmp_path / "out.jsonl").read_text()) == [{"food"}, {"weather"}, {"food"}, set()]
    assert result.records()[0] == {"label": "food", "rate": 0.5, "expected": None}
    assert repr(result) == "<Labelled: 4 rows>"


def test_a_folder_for_a_cluster_is_asked_for_at_once(model, table, tmp_path):
    with pytest.raises(GluError, match="folder"):
        predict_files(model, table, tmp_path / "out.csv", scheduler=object())


def test_a_folder_of_text_files_adds_no_column_of_its_own(model, tmp_path):
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts" / "a.txt").write_text("one text\n\nanother\n")
    (tmp_path / "b.txt.gz").write_bytes(gzip.compress(b"packed\n"))
    for source, texts in (("texts", ["one text", "", "another"]), ("b.txt.gz", ["packed"])):
        predict_files(model, tmp_path / source, tmp_path / "out.parquet", force=True)
        written = pq.read_table(tmp_path / "out.parquet")
        assert written.column_names == ["text", "predicted_labels", "predicted_scores"]
        assert written["text"].to_pylist() == texts
