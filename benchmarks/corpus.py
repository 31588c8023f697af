"""Corpora of any size, spliced from real Indonesian reviews, with the label sets of the GLU paper's Table X."""

import csv
import itertools
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.common import DATA

LABELS = [
    "facility",
    "service",
    "access",
    "culinary",
    "photo",
    "view",
    "price",
    "visitors",
    "weather",
    "family",
    "activity",
]
# Level: (label sets, rows, smallest label set), from the paper's Tables X and XI.
TABLE_X = {
    1: (11, 90_399, 2461),
    2: (55, 38_879, 29),
    3: (164, 16_690, 2),
    4: (317, 7150, 1),
    5: (368, 2889, 1),
    6: (273, 1108, 1),
    7: (138, 347, 1),
    8: (47, 86, 1),
    9: (16, 25, 1),
    10: (1, 2, 2),
}
PAPER_ROWS = sum(rows for _, rows, _ in TABLE_X.values())


@cache
def _phrases():
    """Runs of five words from SmSA and HoASA, starting at every word."""
    texts = [line.split("\t")[0] for line in (DATA / "smsa/train_preprocess.tsv").read_text("utf-8").splitlines()]
    with open(DATA / "hoasa/train_preprocess.csv", encoding="utf-8") as file:
        texts += [row["review"] for row in csv.DictReader(file)]
    words = " ".join(texts).split()
    return pa.array([" ".join(words[at : at + 5]) for at in range(len(words) - 5)], pa.large_string())


def reviews(n_rows, rng, words=33, rare=0.3):
    """Texts of ten words or more, about `words` on average. A share `rare` end in a word from an endless Zipf tail."""
    lengths = 2 + np.rint(
        rng.gamma(1.5 if words < 100 else 50, 1, n_rows) * (words / 5 - 2) / (1.5 if words < 100 else 50)
    )
    offsets = np.concatenate([[0], np.cumsum(lengths.astype(np.int64))])
    phrases = _phrases().take(rng.integers(len(_phrases()), size=offsets[-1]))
    space, nothing = (pa.scalar(text, pa.large_string()) for text in (" ", ""))
    texts = pc.binary_join(pa.LargeListArray.from_arrays(offsets, phrases), space)
    tails = pa.array(rng.zipf(1.1, n_rows)).cast(pa.large_string())
    endings = pa.array(["", " 😍👍", "…"], pa.large_string()).take(rng.choice(3, n_rows, p=[0.92, 0.06, 0.02]))
    longer = pc.if_else(rng.random(n_rows) < rare, pc.binary_join_element_wise(texts, tails, space), texts)
    return pc.binary_join_element_wise(longer, endings, nothing)


def paper_labels(rng):
    """A shuffled 0/1 matrix with the paper's rows, label sets and smallest label set at each level."""
    blocks, fixed = [], np.random.default_rng(0)
    for level, (n_sets, n_rows, smallest) in TABLE_X.items():
        sets = fixed.permutation(list(itertools.combinations(range(len(LABELS)), level)))[:n_sets]
        shares = fixed.gamma(1.5, 1, n_sets)
        shares[0] *= n_sets == 1
        sizes = smallest + fixed.multinomial(n_rows - n_sets * smallest, shares / shares.sum())
        matrix = np.zeros((n_sets, len(LABELS)), np.int8)
        np.put_along_axis(matrix, sets, 1, axis=1)
        blocks.append(np.repeat(matrix, sizes, axis=0))
    return rng.permutation(np.concatenate(blocks))


def paper_corpus(seed=0, **texts):
    """The paper-size corpus as a table: `text` and a 0/1 column for each label. Seeds stack to larger ones."""
    rng = np.random.default_rng(seed)
    y = paper_labels(rng)
    return pa.table({"text": reviews(len(y), rng, **texts), **dict(zip(LABELS, y.T, strict=True))})


def as_lists(table):
    """A corpus as a list of strings and a 0/1 matrix."""
    return table["text"].to_pylist(), np.column_stack([table[name].to_numpy() for name in LABELS])
