import csv
import json
import pickle
import random
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

from glu_fast import GluError
from glu_fast.tables import ReadOptions, gather_labels, read_table, scan_dataset, write_table


def corpus(seed=0, rows=400, ending=""):
    chance = random.Random(seed)
    pieces = ["word", "café", " ", " ", ",", "\n", "\r\n", '"', '","', "\t"]
    texts = [f"row {at} " + "".join(chance.choices(pieces, k=12)) + ending for at in range(rows)]
    return pa.table({"text": texts, "labels": [",".join(chance.sample("abcde", 2)) for _ in texts]})


def scanned(scan):
    batches = [list(pickle.loads(pickle.dumps(part)).batches()) for part in scan.parts]
    labels = gather_labels(scan, [batch.labels for found in batches for batch in found])
    texts = [text for found in batches for batch in found for text in batch.texts.to_pylist()]
    rows = [(text, set(labels.names_of(row))) for row, text in enumerate(texts)]
    return rows, [sum(len(batch.labels) for batch in found) for found in batches]


def expected(table):
    return [(row["text"], set(row["labels"].split(","))) for row in table.to_pylist()]


@pytest.mark.parametrize("extension", [".csv", ".tsv", ".jsonl", ".csv.gz", ".parquet", ".json", ".xlsx"])
@pytest.mark.parametrize("ending", ["", "\n"])
def test_parts_give_every_row_once_and_write_it_back(tmp_path, streamed, extension, ending):
    table, path = corpus(ending=ending), tmp_path / f"a{extension}"
    pq.write_table(table, path, row_group_size=30) if extension == ".parquet" else write_table(path, table)
    scan = scan_dataset(path)
    rows, part_rows = scanned(scan)
    assert rows == expected(table)
    assert (len(scan.parts) > 2) == (extension in (".csv", ".tsv", ".jsonl", ".parquet"))
    positions = np.sort(np.random.default_rng(0).integers(0, len(table), 150))
    for name in (f"out{extension}", "shards"):
        scan.write_rows(positions, part_rows, tmp_path / name)
        assert read_table(tmp_path / name).arrow.to_pydict() == table.take(positions).to_pydict()


def test_rows_can_be_chosen_elsewhere(tmp_path, streamed):
    def elsewhere(function, items):
        return [pickle.loads(pickle.dumps(function))(pickle.loads(pickle.dumps(item))) for item in items]

    write_table(tmp_path / "a.csv", corpus())
    scan = scan_dataset(tmp_path / "a.csv")
    scan.write_rows(np.array([3, 399]), scanned(scan)[1], tmp_path / "out.csv", map=elsewhere)
    assert read_table(tmp_path / "out.csv").arrow.to_pydict() == corpus().take([3, 399]).to_pydict()


def test_json_rows_go_out_as_they_came(file, tmp_path):
    lines = ['{"text":"a b","n":1.50,"cats":{"x":1}}', '{"cats": {"y": 1.0}, "text": "\\u00e9 c", "more": null}']
    scan = scan_dataset(file("\n".join(lines), "a.jsonl"))
    scan.write_rows(np.arange(2), [2], tmp_path / "out.jsonl")
    assert (tmp_path / "out.jsonl").read_text().splitlines() == lines


def test_flag_columns_become_fasttext(file, tmp_path):
    scan_dataset(file("text,a,b\none two,1,1\nthree,0,0\n")).write_rows(np.arange(2), [2], tmp_path / "out.txt")
    assert (tmp_path / "out.txt").read_text() == "__label__a __label__b one two\nthree\n"


def test_shards_match_columns_by_name_in_natural_order(file, read, tmp_path):
    file("B,Text ,a\n1,from ten,0\n", "d/part10.csv")
    file("text,a,b\nfrom two,1,0\n", "d/part2.csv")
    file("", "d/part3.csv")
    file("notes", "d/README.txt")
    file("junk", "d/._part2.csv")
    pq.write_table(pa.table({"text": ["from eleven"], "a": [1], "b": [True]}), tmp_path / "d/part11.parquet")
    rows = [("from two", {"a"}), ("from ten", {"b"}), ("from eleven", {"a", "b"})]
    assert read(tmp_path / "d") == read(f"{tmp_path}/d/part*") == read((tmp_path / "d").as_uri()) == rows
    scan_dataset(tmp_path / "d").write_rows(np.arange(3), [1, 1, 1], tmp_path / "out.parquet")
    assert read(tmp_path / "out.parquet") == rows


def test_json_shards_lose_no_column(file, read, tmp_path):
    file('{"text": "a b"}\n', "d/label=x/0.jsonl")
    file('{"text": "c d"}\n', "d/label=y/0.jsonl")
    file('{"text": "a b", "label": "x"}\n', "e/0.jsonl")
    file('{"Text": "c d", "LABEL": "y"}\n', "e/1.jsonl")
    for folder in "de":
        scan_dataset(tmp_path / folder).write_rows(np.arange(2), [1, 1], tmp_path / f"{folder}.jsonl")
        assert read(tmp_path / f"{folder}.jsonl") == [("a b", {"x"}), ("c d", {"y"})]


def test_another_file_system(tmp_path, streamed, monkeypatch):
    write_table(tmp_path / "bucket/0.csv", corpus())
    write_table(tmp_path / "bucket/1.parquet", corpus(1))
    store = fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem())
    monkeypatch.setattr(fs, "FileSystem", SimpleNamespace(from_uri=lambda uri: (store, uri.partition("://")[2])))
    assert scanned(scan_dataset("store://bucket/"))[0] == expected(corpus()) + expected(corpus(1))
    assert scanned(scan_dataset("store://bucket/1.parquet"))[0] == expected(corpus(1))


def test_partitioned_arrow_dataset(tmp_path, streamed):
    table = pa.table({"text": ["a b", "c d", "e f"], "label": ["x", "x", "y"]})
    ds.write_dataset(table, tmp_path / "d", format="parquet", partitioning=["label"], partitioning_flavor="hive")
    for source in (tmp_path / "d", ds.dataset(tmp_path / "d", partitioning="hive"), ds.dataset(table)):
        assert scanned(scan_dataset(source))[0] == [("a b", {"x"}), ("c d", {"x"}), ("e f", {"y"})]
    with pytest.raises(GluError, match="filtered"):
        scan_dataset(ds.dataset(tmp_path / "d").filter(ds.field("text") == "a b"))


@pytest.mark.parametrize("extension", [".csv", ".parquet", ".jsonl"])
@pytest.mark.parametrize("fault", ["corrupt", "columns", "changed", "removed"])
def test_a_bad_shard_is_named_and_nothing_is_written(tmp_path, streamed, extension, fault):
    for at in range(9):
        write_table(tmp_path / f"d/{at}{extension}", corpus(at, 5))
    bad = tmp_path / f"d/7{extension}"
    if fault == "corrupt":
        bad.write_bytes(bad.read_bytes()[:-14] + b'\n"')
    if fault == "columns":
        write_table(bad, corpus(7, 5).rename_columns(["text", "topics"]), force=True)
    scan = scan_dataset(tmp_path / "d")
    if fault == "changed":
        write_table(bad, corpus(70, 5), force=True)
    if fault == "removed":
        bad.unlink()
    with pytest.raises(GluError, match=f"d/7{extension}"):
        scanned(scan)
    with pytest.raises(GluError, match=f"d/7{extension}"):
        scan.write_rows(np.arange(45), [5] * 9, tmp_path / "out.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["d"]


@pytest.mark.parametrize(("usual", "odd"), [(["1", "0"], ["2", "0"]), (["a,b"], ["a;b"]), (["3"], ["3 4"])])
def test_a_late_row_in_another_layout_is_named(tmp_path, streamed, usual, odd):
    with open(tmp_path / "a.csv", "w", newline="") as stream:
        rows = [[f"row number {at}", *(odd if at == 1990 else usual)] for at in range(1, 2001)]
        csv.writer(stream).writerows([["text", *["label", "other"][: len(usual)]], *rows])
    with pytest.raises(GluError, match=f"a.csv, data row 1,990: column 'label' holds '{odd[0]}'"):
        scanned(scan_dataset(tmp_path / "a.csv"))


def test_late_spellings_never_become_two_labels(file, streamed):
    def path(*late):
        return file("text,label\n" + "some words,food\n" * 2000 + "".join(f"more words,{name}\n" for name in late))

    assert scanned(scan_dataset(path("FOOD")))[0][-1][1] == {"food"}
    with pytest.raises(GluError, match="'Tea' and 'tea' differ only in case"):
        scanned(scan_dataset(path("Tea", "tea")))


def test_a_late_json_key_is_kept_or_refused(file, tmp_path, streamed):
    rows = [{"text": "a b", "label": "x"}] * 1000 + [{"text": "c d", "label": "y", "late": 1}]
    scan = scan_dataset(file("\n".join(map(json.dumps, rows)), "a.jsonl"), ReadOptions())
    part_rows = scanned(scan)[1]
    scan.write_rows(np.array([0, 1000]), part_rows, tmp_path / "out.json")
    assert json.loads((tmp_path / "out.json").read_text()) == [rows[0], rows[1000]]
    with pytest.raises(GluError, match="only some rows have late"):
        scan.write_rows(np.array([0, 1000]), part_rows, tmp_path / "out.csv")
