"""Test macro-F1 of MLeNN, MLTL, MLUL, MLSMOTE, MLSOL and REMEDIAL: python -m benchmarks.neighbour_subsets

The data sets, splits, model and thresholds are those of `benchmarks.subsets`. The methods that make up feature vectors
get the training part's TF-IDF matrix, and the model is fitted on the matrix that they return.
"""

import numpy as np
import pyarrow as pa

from benchmarks.subsets import data_sets, table
from glu_fast._support.threads import thread_map
from glu_fast.comparison._trial import LabelledTexts, quick_scores
from glu_fast.core.vectors import Csr, Tfidf
from glu_fast.evaluation import evaluate, tune_thresholds
from glu_fast.linear import fit_predict
from glu_fast.samplers import MLSMOTE, MLSOL, REMEDIAL, Resampling
from glu_fast.splitting import split_dataset
from glu_serving.decisions import probabilities

CLEANERS = ("mlenn", "mltl")


def one_split(data, seed):
    """Test macro-F1 by method, and the share of the rows that each method of no set size gives."""
    parts = split_dataset(data, (70, 15, 15), random_state=seed)
    train, valid, test = map(LabelledTexts(data.texts, data.labels).take, parts)
    held_out, n_rows = pa.concat_arrays([valid.texts, test.texts]), len(train.texts)

    def macro_f1(scores):
        on_valid, on_test = np.split(scores, [len(valid.texts)])
        thresholds = tune_thresholds(valid.labels, on_valid)
        return evaluate(test.labels, on_test, thresholds, single_label=data.single_label).macro_f1

    def chosen_by(method, keep=None):
        return train.take(Resampling(method, keep, seed=seed).sampler(n_jobs=1).fit(*train).sample_indices_)

    subsets = {"all rows": train, "random quarter": chosen_by("random", 0.25), "mlul": chosen_by("mlul", 0.25)}
    found = {}
    for method in CLEANERS:
        subsets[method] = chosen_by(method)
        subsets[f"random, as many as {method}"] = chosen_by("random", len(subsets[method].texts))
        found[f"{method}'s share"] = len(subsets[method].texts) / n_rows
    found |= {name: macro_f1(quick_scores(subset, held_out)) for name, subset in subsets.items()}

    tfidf = Tfidf(n_jobs=1)
    matrix, held_vectors = tfidf.fit_transform(train.texts).to_sparse(), tfidf.transform(held_out)
    for sampler in (MLSMOTE(random_state=seed, n_jobs=1), MLSOL(keep=1.25, random_state=seed, n_jobs=1), REMEDIAL()):
        X, labels = sampler.fit_resample(matrix, train.labels)
        vectors = Csr(X.indptr.astype(np.int64), X.indices.astype(np.int32), X.data, X.shape[1])
        found[type(sampler).__name__] = macro_f1(probabilities(fit_predict(vectors, labels, held_vectors)))
    return found


def main() -> None:
    results = {}
    for name, data in data_sets():
        seeds = range(5 if len(data) > 10_000 else 25)
        results[name] = list(thread_map(lambda seed, data=data: one_split(data, seed), seeds))
    table("A quarter of the rows", results, ["all rows", "random quarter", "mlul"], ("mlul", "random quarter"))
    cleaning = [name for method in CLEANERS for name in (f"{method}'s share", method, f"random, as many as {method}")]
    table("Cleaning", results, ["all rows", *cleaning])
    table("Adding rows (MLSOL: 125%)", results, ["all rows", "MLSMOTE", "MLSOL", "REMEDIAL"], ("MLSOL", "all rows"))


if __name__ == "__main__":
    main()
