import numpy as np
import pytest


@pytest.fixture(scope="session")
def generate():
    """Make texts of Zipf-distributed words, and a skewed 0/1 matrix."""

    def make(n_rows=1500, n_labels=5, words=(0, 12), vocabulary=400, seed=0):
        rng = np.random.default_rng(seed)
        zipf = 1 / np.arange(1, vocabulary + 1)
        lengths = rng.integers(*words, n_rows)
        drawn = np.split(rng.choice(vocabulary, lengths.sum(), p=zipf / zipf.sum()), np.cumsum(lengths)[:-1])
        y = rng.random((n_rows, n_labels)) < 0.6 / np.arange(1, n_labels + 1) ** 1.3
        return [" ".join(f"w{word}" for word in text) for text in drawn], y.astype(np.int8)

    return make


@pytest.fixture(scope="session")
def emotions(data):
    """GoEmotions' training texts and their label ids."""
    rows = [line.split("\t") for line in (data / "goemotions/train.tsv").read_text("utf-8").rstrip("\n").split("\n")]
    return [row[0] for row in rows], [row[1].split(",") for row in rows]


@pytest.fixture
def small_chunks(monkeypatch):
    """Call this to make parts and partitions tiny, so that small inputs take many of each."""

    def shrink():
        monkeypatch.setattr("glu_fast.glu.sources._PART_ROWS", 211)
        monkeypatch.setattr("glu_fast.glu.buckets._BATCH_BYTES", 9000)
        monkeypatch.setattr("glu_fast.glu.buckets._CODED_BATCH_BYTES", 9000)
        monkeypatch.setattr("glu_fast.glu.buckets._PARTITION_BYTES", (6000, 6000))

    return shrink
