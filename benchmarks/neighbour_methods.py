"""The samplers that look at neighbours, against versions on scikit-learn: python -m benchmarks.neighbour_methods

Both sides get the same TF-IDF matrix and 0/1 labels, and use all cores. The peers search by cosine, which on these rows
finds the same neighbours as Euclidean distance in a fraction of the time. They search only for the rows that need it,
and have no Python loop over rows. They give each thread its own queries, in small blocks, which is faster than
`n_jobs`.
"""

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.extmath import row_norms

from benchmarks.common import DATA, seconds, show
from benchmarks.corpus import as_lists, paper_corpus
from glu_fast._support.threads import thread_map
from glu_fast.samplers import MLSMOTE, MLSOL, MLTL, MLUL, MLeNN
from glu_fast.tables import ReadOptions, read_dataset
from glu_serving.cores import core_count

REVIEWS = 20_000


def nearest(X, rows, k):
    search = NearestNeighbors(n_neighbors=k + 1, metric="cosine").fit(X)

    def find(part):
        with config_context(working_memory=64):
            return search.kneighbors(X[part], return_distance=False)

    found = np.vstack(list(thread_map(find, np.array_split(rows, core_count()))))
    others = np.argsort(found == rows[:, None], axis=1, kind="stable")[:, :k]
    return np.take_along_axis(found, others, axis=1)


def ratios(y):
    return y.sum(axis=0).max() / y.sum(axis=0)


def clean(X, y, rows, k, limit):
    own, theirs = y[rows, None], y[nearest(X, rows, k)]
    distances = (own != theirs).sum(axis=2) / np.maximum(1, own.sum(axis=2) + theirs.sum(axis=2))
    kept = np.delete(np.arange(len(y)), rows[(distances > limit).sum(axis=1) >= k / 2])
    return X[kept], y[kept]


def mlenn(X, y):
    return clean(X, y, np.flatnonzero(~y[:, ratios(y) > ratios(y).mean()].any(axis=1)), 3, 0.75)


def mltl(X, y):
    mean = ratios(y).mean()
    limit = 0.5 if mean < 4 else 0.3 if mean < 100 / 9 else 0.15
    return clean(X, y, np.flatnonzero(y[:, ratios(y) <= mean].any(axis=1)), 1, limit)


def local_imbalance(X, y):
    """The neighbours, the share of them that disagree with each label, and each label's difficulty."""
    neighbours = nearest(X, np.arange(len(y)), 5)
    disagreeing = (y[neighbours] != y[:, None]).mean(axis=1)
    difficulties = np.where(y & (disagreeing < 1), disagreeing, 0)  # no label here is on over half of the rows
    return neighbours, disagreeing, difficulties / np.maximum(difficulties.sum(axis=0), 1e-9)


def mlul(X, y):
    neighbours, _, difficulties = local_imbalance(X, y)
    effects = 2 * np.einsum("rnl,rl->rn", y[neighbours], difficulties) - difficulties.sum(axis=1, keepdims=True)
    affected = np.bincount(neighbours.ravel(), minlength=len(y))
    weights = difficulties.sum(axis=1) + np.bincount(neighbours.ravel(), effects.ravel(), len(y)) / affected.clip(1)
    finishes = np.random.default_rng(0).exponential(size=len(y)) / (weights - weights.min() + 1e-300)
    kept = np.sort(np.argsort(finishes)[: len(y) - len(y) // 10])
    return X[kept], y[kept]


def between(X, seeds, partners, rng):
    steps = X[partners] - X[seeds]
    steps.data *= rng.random(steps.nnz)
    return X[seeds] + steps


def mlsol(X, y):
    rng = np.random.default_rng(0)
    neighbours, disagreeing, difficulties = local_imbalance(X, y)
    reaches = np.select([~y, disagreeing < 0.3, disagreeing < 0.7, disagreeing < 1], [-1, 0.5, 0.75, 1], -1)
    while (turning := (reaches == 1) & ((reaches > 0) & (reaches < 1))[neighbours].any(axis=1)).any():
        reaches[turning] = 0.75
    seeds = rng.choice(len(y), len(y) // 10, p=difficulties.sum(axis=1) / difficulties.sum())
    partners = neighbours[seeds, rng.integers(5, size=len(seeds))]
    new = between(X, seeds, partners, rng)
    near, far = row_norms(new - X[seeds]), row_norms(new - X[partners])
    progress = (near / np.maximum(near + far, 1e-12))[:, None]
    labels = (y[seeds] & y[partners]) | (progress <= reaches[seeds]) | (1 - progress <= reaches[partners])
    return sparse.vstack([X, new]), np.vstack([y, labels])


def mlsmote(X, y):
    rng, features, labels = np.random.default_rng(0), [X], [y]
    for column in y[:, ratios(y) > ratios(y).mean()].T:
        bag = np.flatnonzero(column)
        neighbours = bag[nearest(X[bag], np.arange(len(bag)), 5)]
        features.append(between(X, bag, neighbours[np.arange(len(bag)), rng.integers(5, size=len(bag))], rng))
        labels.append(y[neighbours].sum(axis=1) + y[bag] > 3)
    return sparse.vstack(features), np.vstack(labels)


PEERS = {MLeNN: mlenn, MLTL: mltl, MLUL: mlul, MLSOL: mlsol, MLSMOTE: mlsmote}


def inputs():
    emotions = read_dataset(DATA / "goemotions/train.tsv", ReadOptions(header=False, text=1, labels=2))
    yield "GoEmotions", emotions.texts.to_pylist(), emotions.labels.to_dense()
    texts, y = as_lists(paper_corpus().slice(0, REVIEWS))
    yield "Generated reviews", texts, y.astype(bool)


def compare(sampler, peer, X, y):
    """Both times and both results' rows, which differ by ties between equally near rows."""
    ours, theirs = sampler.fit_resample(X, y), []
    our_time = seconds(lambda: sampler.fit_resample(X, y), 3, budget=1.0)
    peer_time = seconds(lambda: theirs.append(peer(X, y)), 3, budget=1.0)
    return peer_time, our_time, f"{peer_time / our_time:.1f}x", len(theirs[0][1]), len(ours[1])


def main() -> None:
    header = ["Method", "scikit-learn (s)", "glu-fast (s)", "Speed-up", "Its rows", "Our rows"]
    for name, texts, y in inputs():
        X = TfidfVectorizer(dtype=np.float32).fit_transform(texts)
        rows = [(sampler.__name__, *compare(sampler(), peer, X, y)) for sampler, peer in PEERS.items()]
        show(f"{name}: {len(y):,} rows of {X.nnz / len(y):.0f} terms", header, rows)


if __name__ == "__main__":
    main()
