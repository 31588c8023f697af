"""Time and peak memory of `glu-fast train` on inputs that are extreme in one way each.

Name the cases to run, or none for all: python -m benchmarks.training_scale rows labels length
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.common import GLU_FAST, process, show
from benchmarks.corpus import PAPER_ROWS
from benchmarks.scale import PAPER_LABELS, shards, short_shard
from benchmarks.serving_models import NAME, texts
from glu_fast.tables import write_table

TINY = "google/bert_uncased_L-2_H-128_A-2"
UNTIL_FIRST_STEP = """
import os
from glu_fast.cli import main
from glu_training import _trainer
_trainer._Clock.on_step_end = lambda *_, **__: os._exit(0)
main()
"""


def rows(folder):
    flags = ["--text", "text", "--labels", PAPER_LABELS, "--keep", "1%", "--model", NAME, "-o", folder / "run"]
    command = [sys.executable, "-c", UNTIL_FIRST_STEP, "train", *shards(short_shard, 100), *flags]
    yield [f"{100 * PAPER_ROWS:,} rows with `--keep 1%`, until the first step", *process(command)]


def labels(folder):
    comments = texts("goemotions/train.tsv", 20_000)
    tags = np.random.default_rng(0).permutation(60_000).reshape(-1, 3) % 50_000
    table = pa.table({"text": comments, "tags": [[f"tag-{tag}" for tag in row] for row in tags]})
    write_table(folder / "train.parquet", table[:10_000])
    write_table(folder / "valid.parquet", table[10_000:])
    write_table(folder / "all.parquet", table)
    flags = ["--valid", folder / "valid.parquet", "--model", TINY, "--epochs", 1, "--keep", 1000, "-o", folder / "run"]
    yield ["50,000 labels, 10,000 validation rows", *process([*GLU_FAST, "train", folder / "all.parquet", *flags])]
    process([*GLU_FAST, "export", folder / "run", "-o", folder / "bundle"])
    predict = [*GLU_FAST, "predict", folder / "bundle", folder / "train.parquet", "-o", folder / "out.parquet"]
    yield ["`predict` with that model, 10,000 rows", *process(predict)]


def length(folder):
    comments = texts("goemotions/train.tsv", None)
    short, long = comments[:240], " ".join(comments[240:])[:500_000]
    table = pa.table({"text": [long, *short], "label": ["asks" if "?" in text else "says" for text in [long, *short]]})
    write_table(folder / "train.csv", table[:201])
    write_table(folder / "valid.csv", table[201:])
    flags = ["--valid", folder / "valid.csv", "--model", NAME, "--epochs", 1, "-o", folder / "run"]
    yield ["One text of 500 kB among 200", *process([*GLU_FAST, "train", folder / "train.csv", *flags])]


def main():
    cases, measured = {case.__name__: case for case in (rows, labels, length)}, []
    for name in sys.argv[1:] or cases:
        with tempfile.TemporaryDirectory() as folder:
            measured += cases[name](Path(folder))
    show("Training on extreme inputs", ["Input", "Seconds", "Peak MiB"], measured)


if __name__ == "__main__":
    main()
