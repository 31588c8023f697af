"""Every command, as a Python call and as a whole process, at three sizes of a corpus that no default was chosen on.

Name features to time only those: `python -m benchmarks.features audit compare`.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

import glu_export
import glu_fast
import glu_training
from benchmarks.common import DATA, GLU_FAST, process, show
from benchmarks.http_serving import load, server
from glu_fast import text
from glu_fast.comparison import compare_dataset

SIZES = (1000, 30_000, 300_000)
SYNONYMS = DATA / "wordnet-bahasa/wn-data-ind.tab"
COMPACT = glu_training.TrainSettings(model="compact")


def posts(n_rows, seed):
    """Each row joins stretches of two BRIGHTER posts, in three languages, and has the labels of both."""
    pool = []
    for language in ("ind", "sun", "eng"):
        data = glu_fast.read_dataset(DATA / f"brighter/{language}.csv")
        for row, post in enumerate(data.texts.to_pylist()):
            pool.append((post.split(), {f"{language}-{name}" for name in data.labels.names_of(row)}))
    pick, rows = np.random.default_rng(seed), []
    for pair, cuts in zip(pick.integers(len(pool), size=(n_rows, 2)), pick.random((n_rows, 2)) / 3, strict=True):
        (first, first_labels), (second, second_labels) = (pool[index] for index in pair)
        words = first[int(cuts[0] * len(first)) :] + second[: round((1 - cuts[1]) * len(second))]
        rows.append({"post": " ".join(words), "tags": ",".join(sorted(first_labels | second_labels))})
    return pa.Table.from_pylist(rows)


def features(data, run, bundle, out):
    """Each feature's Python call and its command. Both write to `out`."""
    table, quarter = out / "rows.csv", glu_fast.Resampling(keep=0.25)
    return {
        "inspect": (lambda: glu_fast.inspect_files(data), ["inspect", data]),
        "split": (lambda: glu_fast.split_files(data, out), ["split", data, "-o", out]),
        "resample": (lambda: glu_fast.resample_files(data, table), ["resample", data, "-o", table]),
        "resample --keep 25%": (
            lambda: glu_fast.resample_files(data, table, resampling=quarter),
            ["resample", data, "--keep", "25%", "-o", table],
        ),
        "clean": (
            lambda: text.clean(data, table, "bert-vs-lstm"),
            ["clean", data, "--recipe", "bert-vs-lstm", "-o", table],
        ),
        "augment": (
            lambda: text.augment(data, table, SYNONYMS),
            ["augment", data, "--synonyms", SYNONYMS, "-o", table],
        ),
        "audit": (lambda: glu_fast.audit_files(data, table), ["audit", data, "-o", table]),
        "compare": (lambda: compare_dataset(data), ["compare", data]),
        "train --model compact": (
            lambda: glu_training.train(data, out, settings=COMPACT),
            ["train", data, "--model", "compact", "-o", out],
        ),
        "run --model compact": (
            lambda: glu_export.run(data, out, settings=COMPACT),
            ["run", data, "--model", "compact", "-o", out],
        ),
        "export --int8 --valid": (
            lambda: glu_export.export(run, out, precision="int8", valid=data),
            ["export", run, "--int8", "--valid", data, "-o", out],
        ),
        "evaluate --report": (
            lambda: glu_training.evaluate(bundle, data, report=out / "report.html"),
            ["evaluate", bundle, data, "--report", out / "report.html"],
        ),
        "predict": (lambda: glu_fast.predict_files(bundle, data, table), ["predict", bundle, data, "-o", table]),
        "predict --explain": (
            lambda: glu_fast.predict_files(bundle, data, table, explain=True),
            ["predict", bundle, data, "--explain", "-o", table],
        ),
    }


def timed(call, command, out):
    """The seconds in Python, and the seconds and the peak memory of the command."""
    shutil.rmtree(out, ignore_errors=True)
    started = time.perf_counter()
    call()
    in_python = time.perf_counter() - started
    shutil.rmtree(out, ignore_errors=True)
    return in_python, *process([*GLU_FAST, *command])


def over_http(bundle, texts):
    """The seconds in which four clients get all the texts labelled, 100 a request."""
    with server([*GLU_FAST, "serve", bundle]) as (port, _):
        results, elapsed = load(port, "/predict", [texts[at : at + 100] for at in range(0, len(texts), 100)], 4)
    assert {status for status, _, _ in results} == {200}
    return elapsed


def main(folder):
    run, bundle, out = folder / "run", folder / "bundle", folder / "out"
    glu_export.export(glu_training.train(posts(5000, seed=0), run, settings=COMPACT), bundle)
    tables = {folder / f"{size}.csv": posts(size, seed=size) for size in SIZES}
    for path, table in tables.items():
        glu_fast.write_table(path, table)
    by_size = [features(path, run, bundle, out) for path in tables]

    def row(name):
        timed(*by_size[0][name], out)  # imports and compiles
        sizes = by_size[:-1] if "--explain" in name else by_size  # the largest would take ten minutes
        python, command, peaks = zip(*(timed(*each[name], out) for each in sizes), strict=True)
        gap = [""] * (len(SIZES) - len(sizes))
        return [f"`{name}`", *python, *gap, *command, *gap, peaks[-1]]

    names = [name for name in by_size[0] if name.split()[0] in sys.argv[1:] or len(sys.argv) == 1]
    header = [f"{way}, {size:,} rows" for way in ("Python", "Command") for size in SIZES]
    show("Seconds", ["Feature", *header, "Peak MiB"], map(row, names))
    served = [[len(table), over_http(bundle, table["post"].to_pylist())] for table in tables.values()]
    show("Over HTTP", ["Texts", "Seconds"], served)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
