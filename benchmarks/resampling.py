"""GLU at the paper's size against the paper's recipe, through Python and the command line."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from sklearn.preprocessing import normalize

from benchmarks.common import DATA, GLU_FAST, process, seconds, show
from benchmarks.corpus import as_lists, paper_corpus, reviews
from benchmarks.recipe import recipe, with_scipy
from glu_fast import GroupLevelUnderSampler


def warm_seconds(texts, y, **settings):
    sampler = GroupLevelUnderSampler(**settings)
    sampler.fit_resample(texts, y)
    return seconds(lambda: sampler.fit_resample(texts, y), repeats=7)


def other_inputs(texts, y):
    """Inputs of other kinds, each small enough for the recipe."""
    rng = np.random.default_rng(1)
    texts, y = texts[:50_000], y[:50_000]
    rows = [line.split("\t") for line in (DATA / "goemotions/train.tsv").read_text("utf-8").rstrip().split("\n")]
    emotions = np.array([[str(label) in row[1].split(",") for label in range(28)] for row in rows], np.int8)
    cyrillic, han = ({code: start + code - 97 for code in range(97, 123)} for start in (0x410, 0x4E00))
    yield "GoEmotions, 43,410 rows", [row[0] for row in rows], emotions
    yield "100 rows", texts[:100], np.eye(2, dtype=np.int8)[1 * (np.arange(100) < 10)]
    yield "50,000 rows in Cyrillic", [text.translate(cyrillic) for text in texts], y
    yield "50,000 rows in Han characters", [text.translate(han) for text in texts], y
    yield "50,000 rows, 500 distinct texts", [texts[row] for row in rng.integers(500, size=50_000)], y
    yield "50,000 rows, 90% unlabelled", texts, y * (rng.random((50_000, 1)) < 0.1)
    yield "20,000 documents of 400 words", reviews(20_000, rng, words=400).to_pylist(), y[:20_000]
    embeddings = rng.normal(size=(50_000, 24)) @ rng.normal(size=(24, 384)) + 2 * rng.normal(size=(50_000, 384))
    yield "50,000 generated embeddings of 384 columns", normalize(embeddings).astype(np.float32), y


def main() -> None:
    table = paper_corpus()
    texts, y = as_lists(table)
    ours = warm_seconds(texts, y)
    assert len(recipe(texts, y, with_scipy)) == len(GroupLevelUnderSampler().fit(texts, y).sample_indices_)
    peers = {
        "the paper's recipe": seconds(lambda: recipe(texts, y), repeats=2, budget=20),
        "chunked SciPy product": seconds(lambda: recipe(texts, y, with_scipy), repeats=2, budget=20),
    }
    rows = [[name, peer, ours, peer / ours] for name, peer in peers.items()]
    title = f"fit_resample on a list of {len(y):,} strings ({table['text'].nbytes / 1e6:.0f} MB)"
    show(title, ["peer", "peer, s", "glu-fast, s", "ratio"], rows)

    larger = as_lists(pa.concat_tables(map(paper_corpus, range(10))))
    runs = {
        "the budget rule, keep=0.25": warm_seconds(texts, y, keep=0.25),
        "ten times the rows": warm_seconds(*larger),
    }
    show("Against itself", ["work", "s", "times the above"], [[name, took, took / ours] for name, took in runs.items()])
    del larger

    rows = []
    for name, some_texts, some_y in other_inputs(texts, y):
        peer, took = seconds(lambda: recipe(some_texts, some_y)), warm_seconds(some_texts, some_y)  # noqa: B023
        rows.append([name, peer, took, peer / took])
    show("Other inputs", ["input", "recipe, s", "glu-fast, s", "ratio"], rows)

    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "in.csv"), Path(folder, "out.csv")
        pyarrow.csv.write_csv(table, source)
        command = [*GLU_FAST, "resample", source, "-o", output, "--force"]
        first = process(command, NUMBA_CACHE_DIR=folder)
        cached = min(process(command, NUMBA_CACHE_DIR=folder) for _ in range(5))
        peer = process([sys.executable, "-m", "benchmarks.recipe", source, output])
    rows = [
        ["the recipe with pandas", *peer, "", ""],
        ["glu-fast resample", *cached, peer[0] / cached[0], peer[1] / cached[1]],
        ["its first run ever, compiling", *first, peer[0] / first[0], peer[1] / first[1]],
        ["glu-fast --help", *min(process([*GLU_FAST, "--help"]) for _ in range(5)), "", ""],
    ]
    show("CSV to CSV, whole process", ["command", "s", "peak MiB", "time ratio", "memory ratio"], rows)


if __name__ == "__main__":
    main()
