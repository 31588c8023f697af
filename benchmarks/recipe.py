"""The peers: the GLU paper's recipe on imbalanced-learn, and the same rule on a careful chunked SciPy product.

`python -m benchmarks.recipe IN.csv OUT.csv` runs the paper's recipe with pandas.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer


def with_imbalanced_learn(vectors, classes, sizes, cap):
    from imblearn.under_sampling import NearMiss

    strategy = {int(name): cap for name in np.flatnonzero(sizes > cap)}
    sampler = NearMiss(sampling_strategy=strategy, version=2, n_neighbors=int(min(3, sizes.min())), n_jobs=-1)
    sampler.fit_resample(vectors, classes)
    return sampler.sample_indices_


def with_scipy(vectors, classes, sizes, cap):
    vectors = vectors.astype(np.float32)
    reference = vectors[classes == sizes.argmin()].T.tocsr()
    k = min(3, reference.shape[1])

    def score(rows):
        cosines = (vectors[rows] @ reference).toarray()
        cosines.partition(k - 1, axis=1)
        return np.sqrt(np.maximum(2 - 2 * cosines[:, :k], 0)).mean(axis=1)

    cut = np.flatnonzero(sizes[classes] > cap)
    with ThreadPoolExecutor(cpu_count()) as pool:
        scores = np.concatenate(list(pool.map(score, np.array_split(cut, 1 + len(cut) * reference.shape[1] // 2**20))))
    order = cut[np.lexsort((scores, classes[cut]))]
    ranks = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
    return np.concatenate([order[ranks < cap], np.flatnonzero(sizes[classes] <= cap)])


def recipe(texts, y, near_miss=with_imbalanced_learn):
    """The positions that the paper's rule keeps, at its default settings."""
    levels, codes, kept = y.sum(axis=1), y.astype(np.int64) @ (1 << np.arange(y.shape[1])), []
    for level in np.unique(levels):
        rows = np.flatnonzero(levels == level)
        _, classes, sizes = np.unique(codes[rows], return_inverse=True, return_counts=True)
        cap = max(round(sizes.min() * 1.2), 10)
        if len(rows) / len(sizes) > 10 and sizes.max() > cap:
            are_texts = isinstance(texts, list)
            vectors = TfidfVectorizer().fit_transform([texts[row] for row in rows]) if are_texts else texts[rows]
            rows = rows[near_miss(vectors, classes, sizes, cap)]
        kept.append(rows)
    return np.sort(np.concatenate(kept))


if __name__ == "__main__":
    import pandas as pd

    frame = pd.read_csv(sys.argv[1])
    frame.iloc[recipe(frame["text"].tolist(), frame.drop(columns="text").to_numpy())].to_csv(sys.argv[2], index=False)
