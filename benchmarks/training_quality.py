"""Test scores of fine-tuning: each loss on a quarter of GoEmotions, and the defaults on HoASA.

About half an hour on one CPU core. Finished runs are kept in the cache folder. Name studies to run only those:

    python -m benchmarks.training_quality hoasa asymmetric
"""

import sys

from benchmarks.common import CACHE, DATA, show
from benchmarks.training import GOEMOTIONS, HOASA, MINILM
from glu_fast.core.vectors import Tfidf
from glu_fast.evaluation import evaluate, score_model, tune_thresholds
from glu_fast.linear import fit_predict
from glu_fast.samplers.methods import Resampling
from glu_fast.tables import read_dataset
from glu_training import Run, TrainSettings, train
from glu_training.settings import LOSSES

HEADER = ("Validation macro-F1", "Test macro-F1", "95% interval", "Test micro-F1")


def figures(valid_macro_f1, test):
    low, high = test.intervals()["macro_f1"]
    return valid_macro_f1, test.macro_f1, f"{low:.3f} to {high:.3f}", test.micro_f1


def fine_tuned(name, parts, settings):
    folder = CACHE / "runs" / name
    run = (
        Run.load(folder)
        if (folder / "run.json").exists()
        else train(parts[0], folder, valid=parts[1], settings=settings)
    )
    return figures(run.scores["macro_f1"], score_model(run, parts[2]))


def linear(data, valid, test):
    tfidf = Tfidf()
    vectors = tfidf.fit_transform(data.texts)
    on_valid, on_test = (fit_predict(vectors, data.labels, tfidf.transform(part.texts)) for part in (valid, test))
    thresholds = tune_thresholds(valid.labels, on_valid)
    return figures(evaluate(valid.labels, on_valid, thresholds).macro_f1, evaluate(test.labels, on_test, thresholds))


def main() -> None:
    studies = sys.argv[1:] or [*LOSSES, "hoasa"]
    if losses := [loss for loss in LOSSES if loss in studies]:
        parts = [read_dataset(DATA / "goemotions" / f"{name}.tsv", GOEMOTIONS) for name in ("train", "dev", "test")]
        rows = []
        for loss in losses:
            settings = TrainSettings(model=MINILM, loss=loss, resampling=Resampling(keep=0.25))
            rows.append((loss, *fine_tuned(f"goemotions-{loss}", parts, settings)))
        show("all-MiniLM-L6-v2 on a quarter of GoEmotions", ("Loss", *HEADER), rows)
    if "hoasa" in studies:
        parts = [read_dataset(DATA / "hoasa" / f"{name}_preprocess.csv", HOASA) for name in ("train", "valid", "test")]
        rows = [("train, with its defaults", *fine_tuned("hoasa", parts, TrainSettings()))]
        show("HoASA", ("Model", *HEADER), [*rows, ("The linear model of compare", *linear(*parts))])


if __name__ == "__main__":
    main()
