"""`NearMiss` against imbalanced-learn's, both on all cores: python -m benchmarks.nearmiss"""

import re
import warnings

import numpy as np
from imblearn.under_sampling import NearMiss as Peer
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from benchmarks.common import DATA, seconds, show
from glu_fast import NearMiss

MAJORITY, MINORITY, KEPT = 20_000, 2_000, 2_400


def first_column(pattern):
    lines = [line for path in sorted(DATA.glob(pattern)) for line in path.read_text(encoding="utf-8").splitlines()]
    return [line.split("\t")[0] for line in lines]


def long_texts(pool, count, rng):
    """Real texts joined at random until each result has 200 distinct terms."""
    terms = [set(re.findall(r"\w\w+", text.lower())) for text in pool]
    for _ in range(count):
        parts, seen = [], set()
        while len(seen) < 200:
            pick = rng.integers(len(pool))
            parts.append(pool[pick])
            seen |= terms[pick]
        yield " ".join(parts)


def inputs(rng):
    size = MAJORITY + MINORITY
    yield "Long texts, TF-IDF", TfidfVectorizer().fit_transform(long_texts(first_column("smsa/*.tsv"), size, rng))
    short = TfidfVectorizer().fit_transform(first_column("goemotions/train.tsv")[:size])
    yield "Short texts, TF-IDF", short
    embeddings = TruncatedSVD(384, n_iter=1, random_state=0).fit_transform(short.astype(np.float32))
    yield "384-column LSA embeddings", normalize(embeddings)


def compare(X, y, version):
    """Both times, and the share of the peer's rows that we keep too; the rest differ by ties."""
    settings = {"version": version, "sampling_strategy": {0: KEPT}, "n_jobs": -1}
    peer, ours = Peer(**settings), NearMiss(**settings)
    ours.fit_resample(X, y)
    peer_time, our_time = seconds(lambda: peer.fit_resample(X, y), 3), seconds(lambda: ours.fit_resample(X, y))
    theirs = peer.sample_indices_[y[peer.sample_indices_] == 0]
    return peer_time, our_time, f"{peer_time / our_time:.1f}x", f"{np.isin(theirs, ours.sample_indices_).mean():.1%}"


def main() -> None:
    warnings.simplefilter("ignore", UserWarning)  # version 3 may find fewer rows than are wanted
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat([0, 1], [MAJORITY, MINORITY]))
    rows = [(name, version, *compare(X, y, version)) for name, X in inputs(rng) for version in (1, 2, 3)]
    header = ["Features", "Version", "imbalanced-learn (s)", "glu-fast (s)", "Speed-up", "Same rows"]
    show(f"NearMiss: {MAJORITY:,} rows against {MINORITY:,}, keeping {KEPT:,}", header, rows)


if __name__ == "__main__":
    main()
