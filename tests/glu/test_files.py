"""`glu-fast resample` and `resample_files`: in memory, streamed and on a cluster."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster

from glu_fast import GluError, GroupLevelUnderSampler, ReadOptions, Resampling, resample_files
from glu_fast._support import threads
from glu_fast.glu import cluster, partitions
from glu_fast.samplers import files
from glu_fast.samplers.methods import METHODS
from glu_fast.tables import read_table, scan_dataset, write_table

OPTIONS = ReadOptions(text="text", labels="a..e")


@pytest.fixture(scope="module")
def corpus(generate):
    texts, y = generate(6000, words=(1, 25))
    return pa.table({"id": [f"{n:05}" for n in range(6000)], "text": texts, **dict(zip("abcde", y.T, strict=True))}), y


def expected_ids(corpus, keep=None):
    table, y = corpus
    return table["id"].take(GroupLevelUnderSampler(keep=keep).fit(table["text"], y).sample_indices_).to_pylist()


def ids(path):
    return read_table(path).arrow["id"].to_pylist()


def shard(table, folder, extension, edges=(0, 1, 700, 700, 3000, 6000)):
    for number in range(len(edges) - 1):
        write_table(folder / f"{number}.{extension}", table[edges[number] : edges[number + 1]])
    return folder


@pytest.fixture
def streamed(monkeypatch, small_chunks):
    small_chunks()
    monkeypatch.setattr("glu_fast.tables._scan.HELD_BYTES", 0)
    monkeypatch.setattr("glu_fast.tables._scan.PART_BYTES", 40_000)
    monkeypatch.setattr(files, "SPILL_BYTES", 0)


def test_the_main_job(cli, data, tmp_path):
    source, kept = data / "goemotions/train.tsv", tmp_path / "kept.tsv"
    flags = "--no-header", "--text", 1, "--labels", 2, "--label-names", data / "goemotions/labels.txt"
    printed = cli("resample", source, *flags, "-o", kept).out
    assert "Kept 4,098 of 43,410 rows and all 711 label sets" in printed
    assert "grief (39)" in printed
    lines, remaining = kept.read_bytes().splitlines(), iter(source.read_bytes().splitlines())
    assert len(lines) == 4098
    assert all(line in remaining for line in lines)  # unchanged, and in input order


def test_filters_are_named_and_the_summary_adds_up(cli, corpus, tmp_path):
    table, y = corpus
    write_table(tmp_path / "in.csv", table)
    flags = "--min-words", 10, "--drop-unlabelled", "--json", "--report", tmp_path / "report.html"
    summary = cli("resample", tmp_path / "in.csv", "-o", tmp_path / "out.csv", *flags).json
    long = np.array([len(text.split()) >= 10 for text in table["text"].to_pylist()])
    passed = long & y.any(axis=1)
    assert summary["filtered"] == {"min_words": (~long).sum(), "drop_unlabelled": (long & ~passed).sum()}
    assert summary["rows"] == summary["kept"] + summary["dropped"] + (~passed).sum() == 6000
    assert ids(tmp_path / "out.csv") == expected_ids((table.filter(passed), y[passed]))
    assert "<svg" in (page := (tmp_path / "report.html").read_text("utf-8")) or "data:image" in page
    assert (
        "No rows are left"
        in cli("resample", tmp_path / "in.csv", "-o", tmp_path / "x.csv", "--min-words", 99, code=1).err
    )


@pytest.mark.parametrize("method", METHODS)
def test_every_method_gives_what_its_sampler_gives(cli, corpus, tmp_path, method):
    table, y = corpus
    write_table(tmp_path / "in.parquet", table)
    summary = cli("resample", tmp_path / "in.parquet", "-o", tmp_path / "out.csv", "--method", method, "--json").json
    rows = Resampling(method=method).sampler().fit(table["text"], y).sample_indices_
    assert ids(tmp_path / "out.csv") == table["id"].take(rows).to_pylist()
    assert summary["kept"] - summary["copies"] + summary["dropped"] == 6000


def test_nothing_is_overwritten(cli, corpus, tmp_path):
    source, output = tmp_path / "in.csv", tmp_path / "out.csv"
    write_table(source, corpus[0])
    output.write_text("mine")
    before = source.read_bytes()
    assert "--force" in cli("resample", source, "-o", output, code=1).err
    assert "overwrite the input" in cli("resample", source, "-o", source, "--force", code=1).err
    assert "overwrite the input" in cli("resample", source, "-o", output, "--report", source, "--force", code=1).err
    assert "both" in cli("resample", source, "-o", output, "--report", output, "--force", code=1).err
    assert (source.read_bytes(), output.read_text()) == (before, "mine")


def test_the_command_loads_no_heavy_library(corpus, tmp_path):
    write_table(tmp_path / "in.csv", corpus[0])

    def imported(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "glu_fast", *arguments]
        lines = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr.splitlines()
        return {line.split("|")[-1].strip() for line in lines}

    assert not imported("--help") & {"numpy", "numba", "pyarrow"}
    assert not imported("resample", "in.csv", "-o", "out.csv") & {"sklearn", "pandas", "matplotlib", "distributed"}


@pytest.mark.parametrize("keep", [None, 0.2])
@pytest.mark.parametrize("extension", ["csv", "jsonl", "parquet"])
def test_streamed_shards_keep_the_same_rows(corpus, tmp_path, request, keep, extension):
    expected = expected_ids(corpus, keep)
    request.getfixturevalue("streamed")
    resample_files(shard(corpus[0], tmp_path / "in", extension), tmp_path / "out", OPTIONS, Resampling(keep=keep))
    assert ids(tmp_path / "out") == expected


@pytest.mark.parametrize("settings", [{}, {"keep": 0.2}, {"method": "hybrid"}, {"method": "lp-rus"}], ids=str)
def test_positions_among_some_rows_are_the_samplers_on_those_rows(corpus, tmp_path, streamed, settings):
    table, y = corpus
    among = (np.random.default_rng(0).random(len(y)) < 0.7) & (y.sum(axis=1) != 3)
    among[:700] = False
    resampling, rows = Resampling(**settings), np.flatnonzero(among)
    expected = rows[resampling.sampler().fit(table["text"].take(rows), y[rows]).sample_indices_]
    scan = scan_dataset(shard(table, tmp_path / "in", "parquet"), OPTIONS)
    assert files.select_positions(scan, resampling, among).tolist() == expected.tolist()
    with pytest.raises(ValueError, match="6,000"):
        files.select_positions(scan, resampling, among[1:])


def test_coded_counts_keep_rare_terms_and_large_counts(corpus, tmp_path, streamed, monkeypatch):
    """With twenty common terms, nearly every row has a rare one."""
    table, y = corpus
    texts = [text + " again" * 300 * (row % 500 == 0) for row, text in enumerate(table["text"].to_pylist())]
    table = table.set_column(1, "text", pa.array(texts))
    commonest = partitions.commonest_terms
    monkeypatch.setattr(partitions, "commonest_terms", lambda terms: commonest(terms)[:20])
    resample_files(shard(table, tmp_path / "in", "parquet"), tmp_path / "out", OPTIONS, Resampling(keep=0.2))
    assert ids(tmp_path / "out") == expected_ids((table, y), 0.2)


@pytest.mark.parametrize("method", ["glu", "nearmiss"])
def test_one_job_is_one_thread(corpus, tmp_path, streamed, monkeypatch, method):
    folder, arrow_threads = shard(corpus[0], tmp_path / "in", "csv"), []
    monkeypatch.setattr(threads, "core_count", lambda: 4)
    monkeypatch.setattr(threading.Thread, "start", lambda _: pytest.fail("A thread was started."))
    monkeypatch.setattr(pa, "cpu_count", lambda: 4)
    monkeypatch.setattr(pa, "set_cpu_count", arrow_threads.append)
    resample_files(folder, tmp_path / "out", OPTIONS, Resampling(method), n_jobs=1)
    assert (arrow_threads[0], set(arrow_threads[:-1]), arrow_threads[-1]) == (1, {1}, 4)


@pytest.mark.parametrize("as_frame", [pa.Table.to_pandas, pl.from_arrow], ids=["pandas", "polars"])
def test_a_data_frame(corpus, tmp_path, as_frame):
    report = resample_files(as_frame(corpus[0]), tmp_path / "out.csv", OPTIONS, Resampling(keep=0.2))
    assert ids(tmp_path / "out.csv") == expected_ids(corpus, 0.2)
    assert report.command is None


def test_an_arrow_dataset(corpus, tmp_path):
    resample_files(pyarrow.dataset.dataset(shard(corpus[0], tmp_path / "in", "parquet")), tmp_path / "out.csv")
    assert ids(tmp_path / "out.csv") == expected_ids(corpus)


@pytest.mark.parametrize("fault", ["corrupt", "other columns", "changed"])
def test_a_bad_shard_is_named_and_nothing_is_written(corpus, tmp_path, streamed, monkeypatch, fault):
    bad = shard(corpus[0], tmp_path / "in", "parquet") / "3.parquet"
    if fault == "corrupt":
        bad.write_bytes(bad.read_bytes()[:-99])
    elif fault == "other columns":
        pq.write_table(corpus[0].drop_columns("c"), bad)
    else:
        shuffle = files.LocalExecutor.shuffle
        monkeypatch.setattr(files.LocalExecutor, "shuffle", lambda *a: pq.write_table(corpus[0], bad) or shuffle(*a))
    with pytest.raises(GluError, match=r"3\.parquet"):
        resample_files(tmp_path / "in", tmp_path / "out.csv", OPTIONS)
    assert os.listdir(tmp_path) == ["in"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_temporary_folder(corpus, tmp_path, streamed, monkeypatch):
    monkeypatch.setattr("tempfile.TemporaryFile", lambda **_: open("/dev/full", "r+b"))  # noqa: SIM115
    with pytest.raises(OSError, match=r"No space left.*TMPDIR"):
        resample_files(shard(corpus[0], tmp_path / "in", "csv"), tmp_path / "out.csv", OPTIONS)
    assert os.listdir(tmp_path) == ["in"]


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with LocalCluster(**settings) as workers, Client(workers, set_as_default=False) as client:
        yield client


def test_a_cluster_by_address_with_relative_paths(cli, corpus, tmp_path, monkeypatch, streamed, client):
    pq.write_table(corpus[0], tmp_path / "in.parquet", row_group_size=1000)
    monkeypatch.chdir(tmp_path)
    cli("resample", "in.parquet", "-o", "out", "--scheduler", client.scheduler.address, "--keep", 0.2)
    assert ids("out") == expected_ids(corpus, 0.2)


def test_workers_write_their_own_shards_into_a_folder_that_they_share(corpus, tmp_path, monkeypatch, streamed, client):
    folder, output, expected = shard(corpus[0], tmp_path / "in", "parquet"), tmp_path / "out", expected_ids(corpus)
    resample_files(folder, output, OPTIONS, scheduler=client)
    assert len(list(output.glob("*.parquet"))) > 1
    assert pq.read_table(output)["id"].to_pylist() == expected
    monkeypatch.setattr(cluster.ClusterExecutor, "can_write", lambda *_: False)
    resample_files(folder, output, OPTIONS, scheduler=client, force=True)
    assert [path.name for path in output.glob("*.parquet")] == ["part-00000.parquet"]
    assert ids(output) == expected
    assert sorted(os.listdir(tmp_path)) == ["in", "out"]


def test_a_data_frame_on_a_cluster(corpus, tmp_path, client):
    resample_files(corpus[0].to_pandas(), tmp_path / "out", OPTIONS, scheduler=client)
    assert ids(tmp_path / "out") == expected_ids(corpus)


def test_shards_from_workers_have_one_type_a_column(corpus, tmp_path, streamed, client):
    for number in range(12):
        stars = pa.array([4.5 if number == 1 else 4] * 500)
        write_table(tmp_path / f"in/{number}.parquet", corpus[0].slice(500 * number, 500).append_column("n", stars))
    resample_files(tmp_path / "in", tmp_path / "out", OPTIONS, scheduler=client)
    assert set(pq.read_table(tmp_path / "out")["n"].to_pylist()) == {4, 4.5}


def test_a_worker_killed_mid_run(corpus, tmp_path, monkeypatch, streamed, client):
    killed, run = [], cluster.ClusterExecutor.map

    def kill_before_scoring(executor, function, calls, title):
        if title == "Scoring":
            held = client.has_what()
            killed.append(client.run(os.getpid)[max(held, key=lambda worker: len(held[worker]))])
            os.kill(killed[0], signal.SIGKILL)
        return run(executor, function, calls, title)

    monkeypatch.setattr(cluster.ClusterExecutor, "map", kill_before_scoring)
    resample_files(shard(corpus[0], tmp_path / "in", "csv"), tmp_path / "out.csv", OPTIONS, scheduler=client)
    assert killed
    assert ids(tmp_path / "out.csv") == expected_ids(corpus)


def test_a_workers_error_names_the_shard(corpus, tmp_path, streamed, client):
    folder = shard(corpus[0], tmp_path / "in", "csv")
    with open(folder / "3.csv", "a") as file:
        file.write("x,text,7,0,0,0,0\n")
    with pytest.raises(GluError, match=r"3\.csv"):
        resample_files(folder, tmp_path / "out.csv", OPTIONS, scheduler=client)
    assert os.listdir(tmp_path) == ["in"]
