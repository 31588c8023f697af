"""Time and peak memory of `glu-fast resample` up to a hundred times the paper's size, and on a Dask cluster.

The first run writes 3 GB of Parquet shards to benchmarks/cache. The plot goes to docs/images/scale.png.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.common import CACHE, GLU_FAST, process, seconds, show
from benchmarks.corpus import LABELS, PAPER_ROWS, paper_corpus, reviews
from glu_fast import ReadOptions, Resampling, resample_files

PAPER_LABELS = f"{LABELS[0]}..{LABELS[-1]}"


def short_shard(number):
    """The paper's labels, and two harder label columns: 100,000 label sets, and one set with 90% of the rows."""
    rng = np.random.default_rng([number, 1])
    sets = (100_000 * rng.random(PAPER_ROWS) ** 2).astype(int)
    tags = pc.binary_join_element_wise(
        *(pa.array(ids).cast(pa.string()) for ids in (sets % 400, 400 + sets // 400)), ","
    )
    skewed = np.where(rng.random(PAPER_ROWS) < 0.9, "common", rng.choice(list("abcdefghij"), PAPER_ROWS))
    return paper_corpus(number).append_column("tags", tags).append_column("skewed", pa.array(skewed))


def new_words_shard(number):
    """Every text ends in a word that no other has."""
    table = paper_corpus(number)
    words = pa.array(np.arange(PAPER_ROWS) + number * PAPER_ROWS).cast(pa.large_string())
    return table.set_column(0, "text", pc.binary_join_element_wise(table["text"], words, pa.scalar(" n", words.type)))


def long_shard(number):
    table = paper_corpus(number)[: PAPER_ROWS // 10]
    return table.set_column(0, "text", reviews(len(table), np.random.default_rng(number), words=400))


def shards(make, count):
    paths = [CACHE / make.__name__ / f"{number:03}.parquet" for number in range(count)]
    for number, path in enumerate(paths):
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            pq.write_table(make(number), path.with_suffix(".partial"), use_dictionary=[*LABELS, "skewed"])
            path.with_suffix(".partial").rename(path)
    return paths


def resample(paths, *flags, labels=PAPER_LABELS):
    with tempfile.TemporaryDirectory() as folder:
        return process(
            [*GLU_FAST, "resample", *paths, "--text", "text", "--labels", labels, "-o", f"{folder}/out", *flags]
        )


def against_reading(paths):
    """Whole processes. `read_table` holds every row at the end; the stream drops each batch once it is decoded."""
    hold = "import sys, pyarrow.parquet as pq; pq.read_table(sys.argv[1:])"
    stream = "import sys, pyarrow.dataset as ds; sum(map(len, ds.dataset(sys.argv[1:]).to_batches()))"
    held, streamed = (
        min(process([sys.executable, "-c", code, *paths]) for _ in range(2))[0] for code in (hold, stream)
    )
    for name, flags in (("the paper's rule", ()), ("--keep 0.1", ("--keep", 0.1))):
        took, peak = min(resample(paths, *flags) for _ in range(2))
        yield [name, len(paths) * PAPER_ROWS, took, peak, held, took / held, streamed, took / streamed]


def run_recipe(n_rows):
    with tempfile.TemporaryDirectory() as folder:
        pyarrow.csv.write_csv(pa.concat_tables(map(paper_corpus, range(2)))[:n_rows], f"{folder}/in.csv")
        return process([sys.executable, "-m", "benchmarks.recipe", f"{folder}/in.csv", f"{folder}/out.csv"])


def on_cluster(paths, n_workers, keep):
    from distributed import Client, LocalCluster

    settings = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1", "memory_limit": "8GB"}
    options = ReadOptions(text="text", labels=PAPER_LABELS)
    one_thread = {"OMP_NUM_THREADS": "1", "MALLOC_TRIM_THRESHOLD_": "65536"}  # Arrow's pool follows the first
    with (
        LocalCluster(n_workers=n_workers, env=one_thread, **settings) as cluster,
        Client(cluster) as client,
        tempfile.TemporaryDirectory() as folder,
    ):
        settings = {"options": options, "resampling": Resampling(keep=keep), "scheduler": client, "force": True}
        resample_files(paths[:4], f"{folder}/warm", **settings)
        return seconds(lambda: resample_files(paths, f"{folder}/out", **settings), 2, 60)


def workers(paths):
    rows = []
    for name, keep in (("the paper's rule", None), ("--keep 0.1", 0.1)):
        one, two = (on_cluster(paths, n_workers, keep) for n_workers in (1, 2))
        rows.append([name, len(paths) * PAPER_ROWS, one, two, one / two])
    show("Dask, single-thread workers", ["run", "rows", "one, s", "two, s", "ratio"], rows)


def plot(series, path):
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for column, (axes, title) in enumerate(zip(figure.subplots(1, 2), ("Seconds", "Peak memory, MiB"), strict=True), 1):
        for name, points in series.items():
            axes.loglog([point[0] for point in points], [point[column] for point in points], "o-", label=name)
        axes.set(title=title, xlabel="Rows")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:,.0f}")
            axis.set_minor_formatter("")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=110)


def main() -> None:
    short = shards(short_shard, 100)
    resample(short[:1])  # compiles the kernels
    series = {
        "the paper's recipe": [(n, *run_recipe(n)) for n in (PAPER_ROWS // 4, PAPER_ROWS, 2 * PAPER_ROWS)],
        "glu-fast, the paper's rule": [(n * PAPER_ROWS, *resample(short[:n])) for n in (1, 3, 10, 32, 100)],
        "glu-fast, --keep 0.1": [(n * PAPER_ROWS, *resample(short[:n], "--keep", 0.1)) for n in (1, 10, 32, 100)],
    }
    rows = [[name, *point] for name, points in series.items() for point in points]
    show("Whole process, Parquet to Parquet (the recipe: CSV)", ["run", "rows", "s", "peak MiB"], rows)
    plot(series, Path(__file__).resolve().parents[1] / "docs/images/scale.png")

    header = ["run", "rows", "s", "peak MiB", "read_table, s", "ratio", "a stream of batches, s", "ratio"]
    show("Against only reading with pyarrow", header, [*against_reading(short[:32]), *against_reading(short)])

    rows = []
    for name, paths, labels in (
        ("a new word in every row", shards(new_words_shard, 40), PAPER_LABELS),
        ("100,000 label sets", short[:40], "tags"),
        ("one label set has 90% of the rows", short[:40], "skewed"),
        ("texts of 400 words", shards(long_shard, 20), PAPER_LABELS),
        ("texts of 400 words, two classes", shards(long_shard, 20), LABELS[0]),
    ):
        small, large = (resample(some, labels=labels) for some in (paths[: len(paths) // 4], paths))
        n_rows = sum(pq.read_metadata(path).num_rows for path in paths)
        rows.append([name, n_rows, small[0], large[0], large[0] / small[0], large[1]])
    show("Growth on harder data", ["data", "rows", "a quarter, s", "all, s", "ratio", "peak MiB"], rows)

    workers(short[:30])


if __name__ == "__main__":
    main()
