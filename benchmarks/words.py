"""The quick model on Chinese and Hindi, with our terms and with scikit-learn's words and character n-grams."""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.common import DATA, show
from glu_fast import stratified_split
from glu_fast.core.vectors import Csr, tfidf
from glu_fast.evaluation import evaluate, tune_thresholds
from glu_fast.linear import fit_predict
from glu_fast.tables import read_dataset
from glu_serving.decisions import probabilities

PEERS = {
    "scikit-learn: words": {},
    "n-grams of 1 to 3": {"analyzer": "char_wb", "ngram_range": (1, 3)},
    "n-grams of 2 to 5": {"analyzer": "char_wb", "ngram_range": (2, 5)},
}


def peer_vectors(texts, settings):
    matrix = TfidfVectorizer(dtype=np.float32, **settings).fit_transform(texts)
    return Csr(matrix.indptr.astype(np.int64), matrix.indices, matrix.data, matrix.shape[1])


def macro_f1(vectors, labels):
    """The mean over six 80/10/10 splits. Each small part is scored with thresholds that were tuned on the other."""
    found = []
    for seed in range(10, 16):
        train, *parts = stratified_split(labels, random_state=seed)
        scores = probabilities(fit_predict(vectors.take(train), labels.take(train), vectors))
        for tuned_on, scored in (parts, parts[::-1]):
            thresholds = tune_thresholds(labels.take(tuned_on), scores[tuned_on])
            found.append(evaluate(labels.take(scored), (scores[scored] >= thresholds).astype(float)).macro_f1)
    return float(np.mean(found))


def main() -> None:
    rows = []
    for language, name in (("Chinese", "chn"), ("Hindi", "hin")):
        data = read_dataset(DATA / "brighter" / f"{name}.csv")
        texts = data.texts.to_pylist()
        vectors = [*(peer_vectors(texts, settings) for settings in PEERS.values()), tfidf(texts)]
        rows.append([language, len(texts), *(macro_f1(each, data.labels) for each in vectors)])
    show("Macro-F1 on BRIGHTER's emotions", ["Language", "Rows", *PEERS, "glu-fast"], rows)


if __name__ == "__main__":
    main()
