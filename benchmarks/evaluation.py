"""Metrics, thresholds, intervals and the quick model against scikit-learn, and `compare` from the command line."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn import metrics
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

from benchmarks.common import DATA, GLU_FAST, process, seconds, show
from benchmarks.corpus import as_lists, paper_corpus
from glu_fast import GroupLevelUnderSampler
from glu_fast.comparison._trial import LabelledTexts, quick_scores
from glu_fast.evaluation import calibrate, evaluate, tune_thresholds
from glu_fast.linear import COST
from glu_fast.tables import ReadOptions, read_dataset

EMOTIONS = DATA / "goemotions/train.tsv"
COOKING = DATA / "cooking/cooking.stackexchange.txt"


def scored(n_rows, n_labels):
    rng = np.random.default_rng(0)
    y = rng.random((n_rows, n_labels)) < np.geomspace(0.3, 0.002, n_labels) * min(1, 20 / n_labels) + 10 / n_rows
    return y, (1 / (1 + np.exp(3 - 3 * y - rng.normal(size=y.shape)))).astype(np.float32)


def sklearn_metrics(y, scores):
    predicted = scores >= 0.5
    for average in (None, "micro"):
        metrics.precision_recall_fscore_support(y, predicted, average=average, zero_division=0)
    metrics.multilabel_confusion_matrix(y, predicted)
    metrics.accuracy_score(y, predicted), metrics.hamming_loss(y, predicted)
    metrics.average_precision_score(y, scores, average=None)


def sklearn_thresholds(y, scores):
    for truth, column in zip(y.T, scores.T, strict=True):
        precision, recall, cuts = metrics.precision_recall_curve(truth, column)
        cuts[np.argmax((precision * recall / np.maximum(precision + recall, 1e-12))[:-1])]


def sklearn_calibration(y, logits):
    for truth, column in zip(y.T, logits.T, strict=True):
        LogisticRegression().fit(column[:, None], truth)


def sklearn_bootstrap(y, scores, resamples):
    rng, predicted = np.random.default_rng(0), scores >= 0.5
    for rows in rng.integers(len(y), size=(resamples, len(y))):
        metrics.f1_score(y[rows], predicted[rows], average=None, zero_division=0)


def race(task, size, peer, ours):
    ours()
    theirs, mine = seconds(peer, budget=1), seconds(ours, budget=1)
    return [task, size, theirs * 1e3, mine * 1e3, theirs / mine]


def metric_races(n_rows, n_labels):
    y, scores = scored(n_rows, n_labels)
    size = f"{n_rows:,} x {n_labels}"
    yield race("All metrics", size, lambda: sklearn_metrics(y, scores), lambda: evaluate(y, scores).to_dict())
    yield race("Thresholds", size, lambda: sklearn_thresholds(y, scores), lambda: tune_thresholds(y, scores))
    logits = np.log(scores / (1 - scores))
    yield race("Calibration", size, lambda: sklearn_calibration(y, logits), lambda: calibrate(y, logits))
    if y.size < 1e6:
        result = evaluate(y, scores)
        yield race("200 resamples", size, lambda: sklearn_bootstrap(y, scores, 200), lambda: result.intervals(200))


def model_race(name, data):
    rows = LabelledTexts(data.texts, data.labels)
    texts, y = rows.texts.to_pylist(), rows.labels.to_dense()

    def peer():
        tfidf = TfidfVectorizer()
        model = OneVsRestClassifier(LogisticRegression(C=COST, solver="liblinear"))  # its quickest here
        model.fit(tfidf.fit_transform(texts), y).predict_proba(tfidf.transform(texts[:3000]))

    return race("Quick model", name, peer, lambda: quick_scores(rows, rows.texts[:3000]))


def rule_race(name, texts, labels):
    samplers = [GroupLevelUnderSampler(keep=keep).fit(texts, labels) for keep in (None, 0.25)]
    paper, budget = (seconds(partial(sampler.fit, texts, labels)) for sampler in samplers)
    return [name, paper * 1e3, budget * 1e3, budget / paper]


def main() -> None:
    rows = [row for shape in ((300, 6), (5000, 28), (3000, 736), (300_000, 28)) for row in metric_races(*shape)]
    comments = read_dataset(EMOTIONS, ReadOptions(header=False, text=1, labels=2))
    rows.append(model_race("GoEmotions", comments))
    rows.append(model_race("Cooking, 736 tags", read_dataset(COOKING)))
    show("Evaluation", ["Task", "Rows x labels", "scikit-learn, ms", "glu-fast, ms", "Times faster"], rows)

    rows = [
        rule_race("GoEmotions", comments.texts, comments.labels),
        rule_race("Paper size", *as_lists(paper_corpus())),
    ]
    show("The budget rule's cost", ["Data", "Paper's rule, ms", "Budget rule, 25%, ms", "Ratio"], rows)

    emotions = [EMOTIONS, "--no-header", "--text", 1, "--labels", 2]
    with tempfile.TemporaryDirectory() as folder:
        large = Path(folder, "reviews.parquet")
        table = pa.concat_tables(map(paper_corpus, range(7)))
        pq.write_table(table, large)
        runs = {
            "GoEmotions": emotions,
            "GoEmotions, --sweep": [*emotions, "--sweep"],
            "Cooking, 736 tags": [COOKING],
            f"{len(table):,} generated reviews": [large],
        }
        process([*GLU_FAST, "compare", *emotions, "--repeats", 1])  # compiles the kernels
        rows = [[name, *process([*GLU_FAST, "compare", *arguments])] for name, arguments in runs.items()]
    show("glu-fast compare, whole command", ["Data", "Seconds", "Peak MiB"], rows)


if __name__ == "__main__":
    main()
