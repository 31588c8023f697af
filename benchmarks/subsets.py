"""Test macro-F1 of every resampling method and every threshold method, on every public data set.

Each data set is split 70/15/15 several times. The training part is resampled, TF-IDF and logistic regression are
fitted on what is kept, thresholds are tuned on the validation part, and the test part is scored.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from benchmarks.common import DATA, show
from glu_fast._support.threads import thread_map
from glu_fast.comparison._trial import LabelledTexts, quick_scores
from glu_fast.evaluation import evaluate, tune_thresholds
from glu_fast.samplers.methods import Resampling
from glu_fast.splitting import split_dataset
from glu_fast.tables import ReadOptions, read_dataset

METHODS = {
    "random half": Resampling("random", 0.5),
    "random quarter": Resampling("random", 0.25),
    "budget rule": Resampling(keep=0.25),
    "its quotas, random rows": Resampling(keep=0.25, select="random"),
    **{method: Resampling(method, 0.25) for method in ("single-label", "nearmiss", "lp-rus", "ml-rus", "hybrid")},
    "ml-ros": Resampling("ml-ros", 1.25),
    "paper's rule": Resampling(),
}
THRESHOLDS = ("calibrated", "sweep", "grid")


def data_sets():
    def read(pattern, **options):
        return read_dataset(sorted(DATA.glob(pattern)), ReadOptions(**options))

    names = DATA / "goemotions/labels.txt"
    yield "GoEmotions", read("goemotions/*.tsv", header=False, text=1, labels=2, label_names=names)
    yield "Cooking", (cooking := read("cooking/*.txt"))
    top = [cooking.labels.names[at] for at in np.argsort(-cooking.labels.counts, kind="stable")[:30]]
    yield "Cooking, 30 tags", replace(cooking, labels=cooking.labels.align(top))
    yield "SmSA", read("smsa/*.tsv", header=False, text=1, labels=2)
    for name, absent in (("HoASA", "neut"), ("CASA", "neutral")):
        yield name, read(f"{name.lower()}/*.csv", absent=absent)
        yield f"{name} with polarity", read(f"{name.lower()}/*.csv", absent=absent, with_values=True)
    for language in ("eng", "ind", "sun"):
        yield f"BRIGHTER {language}", read(f"brighter/{language}.csv")


def untuned_data_sets():
    """Data on which no constant of the budget rule was chosen."""
    for language in ("chn", "hin"):
        yield f"BRIGHTER {language}", read_dataset(DATA / f"brighter/{language}.csv")


def one_split(data, seed):
    """Test macro-F1 by resampling method and by threshold method, and the share that the paper's rule keeps."""
    train, valid, test = map(
        LabelledTexts(data.texts, data.labels).take, split_dataset(data, (70, 15, 15), random_state=seed)
    )
    held_out = pa.concat_arrays([valid.texts, test.texts])

    def macro_f1(scores, method="calibrated"):
        on_valid, on_test = np.split(scores, [len(valid.texts)])
        thresholds = tune_thresholds(valid.labels, on_valid, method=method) if method in THRESHOLDS else 0.5
        return evaluate(test.labels, on_test, thresholds, single_label=data.single_label).macro_f1

    def trained_on(rule):
        rows = replace(rule, seed=seed).sampler().fit(*train).sample_indices_
        return macro_f1(quick_scores(train.take(rows), held_out)), len(rows)

    scores = quick_scores(train, held_out)
    found = {"all rows": macro_f1(scores)} | {method: macro_f1(scores, method) for method in (*THRESHOLDS, "0.5")}
    for name, rule in METHODS.items():
        found[name], n_rows = trained_on(rule)
    found["random, same size"], _ = trained_on(Resampling("random", n_rows))
    return found | {"share kept": n_rows / len(train.texts)}


def all_splits(data):
    return list(thread_map(lambda seed: one_split(data, seed), range(5 if len(data) > 10_000 else 25)))


def table(title, results, columns, gap=None):
    """Means over the splits. `gap` names two columns whose paired difference is shown with its standard error."""
    rows = []
    for name, splits in results.items():
        rows.append([name, *(np.mean([split[column] for split in splits]) for column in columns)])
    rows.append(["Mean", *np.mean([row[1:] for row in rows], axis=0)])
    rows = [[name, *(f"{value:.3f}" for value in values)] for name, *values in rows]
    if gap:
        gaps = [np.array([split[gap[0]] - split[gap[1]] for split in splits]) for splits in results.values()]
        means, errors = [some.mean() for some in gaps], [some.std(ddof=1) / len(some) ** 0.5 for some in gaps]
        means, errors = [*means, np.mean(means)], [*errors, np.linalg.norm(errors) / len(errors)]
        rows = [[*row, f"{mean:+.3f} ± {error:.3f}"] for row, mean, error in zip(rows, means, errors, strict=True)]
    show(title, ["Data", *columns, *([f"{gap[0]} minus {gap[1]}"] if gap else [])], rows)


def main() -> None:
    results, facts, multilabel = {}, [], {}
    for name, data in data_sets():
        results[name] = all_splits(data)
        facts.append([name, len(data), len(data.labels.names), len(data.labels.label_sets()[0]), len(results[name])])
        if not data.single_label:
            multilabel[name] = results[name]
    show("Data sets", ["Data", "rows", "labels", "label sets", "splits"], facts)
    quarter = "budget rule", "random quarter"
    table("A quarter of the rows", results, ["all rows", "random half", *quarter[::-1]], quarter)
    untuned = {name: all_splits(data) for name, data in untuned_data_sets()}
    table("A quarter, on data that it was not tuned on", untuned, ["all rows", "random half", *quarter[::-1]], quarter)
    paper = "paper's rule", "random, same size"
    table("The paper's rule", results, ["share kept", *paper[::-1]], paper)
    table("Every method (a quarter of the rows; ml-ros: 125%)", results, list(METHODS)[1:-1])
    table("Thresholds, trained on all rows", multilabel, ["0.5", *THRESHOLDS[::-1]], ("calibrated", "grid"))


if __name__ == "__main__":
    main()
