"""Finding near copies against rensa: time from raw text, and the share of brute force's pairs that each finds."""

import re
import time
from itertools import pairwise

import numpy as np
import pyarrow as pa
from rensa import RMinHash, RMinHashLSH
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.feature_extraction.text import CountVectorizer

from benchmarks.common import DATA, seconds, show
from benchmarks.corpus import reviews
from glu_fast.copies import HeldOut, Texts, find_copies
from glu_fast.core.texts import as_texts
from glu_fast.datasets import make_reviews

BOUND, PERMUTATIONS, BANDS = 0.8, 128, 16
WORDS = re.compile(r"\w+")


def with_copies(texts, rng):
    """The texts, and a fifth of them again with a tag added, a word changed or the first word dropped."""
    edits = (
        lambda words: [*words, f"#tag{rng.integers(999)}"],
        lambda words: [*words[: len(words) // 2], "other", *words[len(words) // 2 + 1 :]],
        lambda words: words[1:],
    )
    chosen = rng.choice(len(texts), len(texts) // 5)
    return texts + [" ".join(edits[rng.integers(3)](texts[at].split())) for at in chosen]


def brute_force(texts):
    """Every two rows whose word pairs overlap by the bound."""
    pairs = CountVectorizer(token_pattern=WORDS.pattern, ngram_range=(2, 2), binary=True).fit_transform(texts)
    sizes, found = np.diff(pairs.indptr), []
    for start in range(0, len(texts), 1000):
        shared = (pairs[start : start + 1000] @ pairs.T).tocoo()
        one, other = shared.row + start, shared.col
        is_near = (one < other) & (shared.data / (sizes[one] + sizes[other] - shared.data) >= BOUND)
        found.append(np.column_stack([one[is_near], other[is_near]]))
    return np.concatenate(found)


def word_pairs(texts):
    for text in texts:
        yield list(map(" ".join, pairwise(WORDS.findall(text.lower())))) or [text]


def rensa_flags(texts):
    """rensa's fastest way. It samples the word pairs, and says only which rows have a copy, not of what."""
    matrix = RMinHash.digest_matrix_from_token_sets_rho(word_pairs(texts), PERMUTATIONS, 0)
    return RMinHashLSH(BOUND, PERMUTATIONS, BANDS).query_duplicate_flags_matrix_one_shot(matrix)


def rensa_groups(texts):
    """Groups from rensa's batch interface. Its candidates are not checked, which favours its time and its recall."""
    sketches = RMinHash.from_token_sets(word_pairs(texts), PERMUTATIONS, 0)
    index = RMinHashLSH(BOUND, PERMUTATIONS, BANDS)
    index.insert_many(sketches)
    candidates = index.query_all(sketches)
    return components(len(texts), [(row, other) for row, others in enumerate(candidates) for other in others])


def components(n_rows, pairs):
    return connected_components(coo_array((np.ones(len(pairs)), np.transpose(pairs)), (n_rows, n_rows)))[1]


def our_groups(texts, n_jobs=-1):
    return find_copies(as_texts(texts), n_jobs=n_jobs).leaders


def accuracy(corpora):
    rows = []
    for name, texts in corpora.items():
        pairs = brute_force(texts)
        groupings = components(len(texts), pairs), rensa_groups(texts), our_groups(texts)
        found = [f"{(groups[pairs[:, 0]] == groups[pairs[:, 1]]).mean():.1%}" for groups in groupings[1:]]
        rows.append([name, len(texts), len(pairs), *found, *(len(texts) - len(set(groups)) for groups in groupings)])
    header = ["Texts", "Rows", "Pairs", "rensa: found", "glu-fast: found"]
    show("Near copies found", header + [f"{who}: copies" for who in ("Brute force", "rensa", "glu-fast")], rows)


def speed(corpora):
    rows = []
    for name, texts in corpora.items():
        flags, groups, ours = (
            seconds(lambda w=w, t=texts: w(t), 3, 1.0) for w in (rensa_flags, rensa_groups, our_groups)
        )
        rows.append([name, len(texts), groups, flags, ours, min(flags, groups) / ours])
    header = ["Texts", "Rows", "rensa, groups, s", "rensa, flags only, s", "glu-fast, groups, s", "Times faster"]
    show("Near copies from a list of strings", header, rows)


def growth(rng):
    """Microseconds a row, which stay level if the time is linear."""
    spam = " ".join(reviews(3, rng).to_pylist())[:200]
    kinds = {
        "Different texts": lambda n: reviews(n, rng),
        "One text": lambda n: pa.repeat(pa.scalar(spam, pa.large_string()), n),
        "One text, each with its own tag": lambda n: as_texts([f"{spam} #tag{row}" for row in range(n)]),
    }
    rows = []
    for name, make in kinds.items():
        texts = make(1_000_000)
        started = time.perf_counter()
        held_out = HeldOut([Texts(texts[:100_000])])
        for start in range(0, len(texts), 100_000):
            held_out.copies(Texts(texts[start : start + 100_000]))
        lookup = time.perf_counter() - started
        times = [seconds(lambda t=texts[:n]: our_groups(t), 1) * 1e6 / n for n in (250_000, 1_000_000)]
        rows.append([name, *times, lookup])
    show("Microseconds a row", ["Rows", "Grouping 250,000", "Grouping 1,000,000", "Against 100,000 held out"], rows)


def main() -> None:
    rng = np.random.default_rng(0)

    def real(name):
        return [line.split("\t")[0] for line in (DATA / name).read_text("utf-8").splitlines()]

    comments, smsa = real("goemotions/train.tsv"), real("smsa/train_preprocess.tsv")
    long = reviews(2000, rng, words=400).to_pylist()
    accuracy(
        {
            "GoEmotions, with edited copies": with_copies(comments[:10_000], rng),
            "SmSA, with edited copies": with_copies(smsa, rng),
            "The demo's templated reviews": make_reviews(10_000)["text"].to_pylist(),
        }
    )
    speed(
        {
            "GoEmotions, with edited copies": with_copies(comments, rng),
            "Generated reviews, with edited copies": with_copies(reviews(100_000, rng).to_pylist(), rng),
            "Generated, 400 words each": with_copies(long, rng),
        }
    )
    growth(rng)


if __name__ == "__main__":
    main()
