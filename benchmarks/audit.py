"""How well and how fast `audit` finds spoiled labels, against cleanlab on scikit-learn's cross-validated TF-IDF model.

`python -m benchmarks.audit [ranking|speed|scale|dropping]...`. The first two need `pip install cleanlab`.
"""

import json
import sys
import tempfile
import warnings
from dataclasses import replace

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from threadpoolctl import threadpool_limits

from benchmarks.common import CACHE, DATA, GLU_FAST, process, seconds, show
from benchmarks.scale import PAPER_LABELS, shards, short_shard
from glu_fast._support.threads import thread_limit
from glu_fast.auditing import audit_files
from glu_fast.comparison._trial import LabelledTexts, run_trial
from glu_fast.copies import copy_groups
from glu_fast.core.labels import Labels
from glu_fast.splitting import split_groups
from glu_fast.tables import ReadOptions, read_dataset

KINDS = ("mixed", "removed", "added", "swapped", "mixed, by frequency")
PEER_COSTS = (1, 10)  # scikit-learn's default, and a weaker penalty
PEER_METHODS = ("self_confidence", "normalized_margin")


def data_sets():
    def read(pattern, **options):
        return read_dataset(sorted(DATA.glob(pattern)), ReadOptions(**options))

    for language in ("eng", "ind", "sun", "hin", "chn"):
        yield f"BRIGHTER {language}", read(f"brighter/{language}.csv")
    for name, absent in (("CASA", "neutral"), ("HoASA", "neut")):
        yield name, read(f"{name.lower()}/*.csv", absent=absent)
        yield f"{name} with polarity", read(f"{name.lower()}/*.csv", absent=absent, with_values=True)
    yield "SmSA", read("smsa/*.tsv", header=False, text=1, labels=2)
    names = DATA / "goemotions/labels.txt"
    yield "GoEmotions", read("goemotions/*.tsv", header=False, text=1, labels=2, label_names=names)
    yield "Cooking", read("cooking/*.txt")


def spoil(data, kind, seed):
    """The data with the labels of a tenth of its rows spoiled at random, and which rows those are."""
    random = np.random.default_rng(seed)
    cells, names = data.labels.to_dense(), data.labels.names
    aspect_of = np.arange(len(names))
    for values in data.aspects:
        aspect_of[[names.index(value) for value in values]] = names.index(values[0])
    weights = data.labels.counts + 1.0 if kind == "mixed, by frequency" else np.ones(len(names))
    is_spoiled = np.zeros(len(data), bool)
    left = len(data) // 10
    for row in random.permutation(len(data)):
        change = random.choice(["removed", "added", "swapped"]) if kind.startswith("mixed") else kind
        change = "swapped" if data.single_label else change
        present, can_add = np.flatnonzero(cells[row]), ~cells[row]
        if change != "added" and not len(present):
            continue
        removed = [] if change == "added" else [random.choice(present)]
        can_add &= ~np.isin(aspect_of, aspect_of[np.setdiff1d(present, removed)])  # an aspect keeps to one value
        if change != "removed":
            if not can_add.any():
                continue
            cells[row, random.choice(len(names), p=weights * can_add / (weights @ can_add))] = True
        cells[row, removed] = False
        is_spoiled[row] = True
        left -= 1
        if not left:
            break
    return replace(data, labels=Labels.from_pairs(*cells.nonzero(), len(data), names)), is_spoiled


def kinds_for(data):
    return ("swapped", "mixed, by frequency") if data.single_label else KINDS


def seeds_for(data):
    return (2, 3, 4) if len(data.labels.names) * len(data) < 1_000_000 else (0,)


def peer_probabilities(data, cost=1):
    """Five-fold probabilities. For many labels, liblinear is the quickest of scikit-learn's solvers."""
    vectors = TfidfVectorizer().fit_transform(data.whole_texts.to_pylist())
    folds = KFold(5, shuffle=True, random_state=0)
    if data.single_label:
        model, target = LogisticRegression(C=cost, max_iter=1000), data.labels.indices
    else:
        model = OneVsRestClassifier(LogisticRegression(C=cost, solver="liblinear"))
        target = data.labels.to_dense().astype(np.int8)
    with warnings.catch_warnings(action="ignore"):  # a fold may have no row of a rare label
        return cross_val_predict(model, vectors, target, cv=folds, method="predict_proba")


def peer_suspicion(data, probabilities, method=PEER_METHODS[0]):
    from cleanlab import rank
    from cleanlab.multilabel_classification import rank as multilabel_rank

    if data.single_label:
        return -rank.get_label_quality_scores(data.labels.indices, probabilities, method=method)
    lists = [row.tolist() for row in np.split(data.labels.indices, data.labels.indptr[1:-1])]
    return -multilabel_rank.get_label_quality_scores(lists, probabilities, method=method)


def peer_precisions(name, data, kind, seed):
    """The peer's average precision under each of its settings, the defaults first. It is slow, so it is kept."""
    path = CACHE / "audit" / f"{name}, {kind}, {seed}.json"
    if not path.exists():
        spoiled, is_spoiled = spoil(data, kind, seed)
        precisions = []
        for cost in PEER_COSTS if len(data.labels.names) < 100 else PEER_COSTS[:1]:  # Cooking takes it minutes
            probabilities = peer_probabilities(spoiled, cost)
            for method in PEER_METHODS:
                precisions.append(average_precision_score(is_spoiled, peer_suspicion(spoiled, probabilities, method)))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(precisions))
    return json.loads(path.read_text())


def ranking():
    rows = []
    for name, data in data_sets():
        for kind in kinds_for(data):
            ours, precision, recall = np.mean([our_figures(data, kind, seed) for seed in seeds_for(data)], axis=0)
            peer = np.mean([peer_precisions(name, data, kind, seed) for seed in seeds_for(data)], axis=0)
            rows.append([name, kind, ours, peer[0], peer.max(), precision, recall])
    header = ["Data", "Spoiled", "audit", "cleanlab", "cleanlab, at its best", "Listed rows spoiled", "Spoiled listed"]
    show("Average precision at finding spoiled rows", header, rows)


def our_figures(data, kind, seed):
    """Average precision, and the precision and recall of the rows that are listed."""
    spoiled, is_spoiled = spoil(data, kind, seed)
    audit = audit_files(spoiled)
    found = is_spoiled[audit.rows].sum()
    return (
        average_precision_score(is_spoiled, audit.suspicion),
        found / max(1, len(audit.rows)),
        found / is_spoiled.sum(),
    )


def speed():
    """From texts and labels in memory to a score for every row, on one core."""
    import cleanlab  # noqa: F401  (its import is not timed)

    rows = []
    for name, data in data_sets():
        spoiled, _ = spoil(data, "mixed", 0)
        audit_files(spoiled)
        with threadpool_limits(1), thread_limit(1):
            ours = seconds(lambda spoiled=spoiled: audit_files(spoiled), repeats=10, budget=1)
            peer = seconds(lambda spoiled=spoiled: peer_suspicion(spoiled, peer_probabilities(spoiled)), 3, 2)
        rows.append([name, len(data), len(data.labels.names), ours, peer, peer / ours])
    show("Seconds to score every row", ["Data", "Rows", "Labels", "audit", "cleanlab", "Times faster"], rows)


def dropping():
    """The quick model's test macro-F1 without the most suspicious training rows. Test labels stay as published."""
    rows = []
    for name, data in data_sets():
        if name not in ("BRIGHTER eng", "CASA", "HoASA with polarity", "SmSA", "GoEmotions"):
            continue
        for spoils in (False, True):
            results = [dropping_trial(data, spoils, seed) for seed in range(5 if len(data) < 10_000 else 2)]
            whole, *others = np.mean(results, axis=0)
            rows.append([name, "a tenth spoiled" if spoils else "as published", whole])
            rows[-1] += [f"{other - whole:+.3f}" for other in others]
    header = ["Data", "Training labels", "All rows", "Drop the listed", "Drop the top 5%", "Drop 5% at random"]
    show("Test macro-F1 of the quick model", header, rows)


def dropping_trial(data, spoils, seed):
    train, test = map(data.take, split_groups(data.labels, copy_groups(data), (0.8, 0.2), random_state=seed))
    train = spoil(train, "mixed", seed)[0] if spoils else train
    audit, random = audit_files(train), np.random.default_rng(seed)
    halves = tuple(np.array_split(random.permutation(len(test)), 2))
    top, any_rows = (
        order[: len(train) // 20] for order in (np.argsort(-audit.suspicion), random.permutation(len(train)))
    )
    scores = []
    for dropped in ([], audit.rows, top, any_rows):
        kept = LabelledTexts(train.texts, train.labels).take(np.delete(np.arange(len(train)), dropped))
        scores.append(run_trial(kept, LabelledTexts(test.texts, test.labels), halves, data.single_label).macro_f1)
    return scores


def scale():
    """The whole command, on 1.1 million spliced reviews."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, columns in (("11", PAPER_LABELS), ("650", "tags")):
            flags = ["--text", "text", "--labels", columns, "--all-rows", "-o", f"{folder}/{name}.parquet"]
            rows.append([name, *process([*GLU_FAST, "audit", *shards(short_shard, 7), *flags])])
    show("1,103,025 rows", ["Labels", "Seconds", "Peak MiB"], rows)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (ranking, speed, scale, dropping)}
    for chosen in sys.argv[1:] or tables:
        tables[chosen]()
