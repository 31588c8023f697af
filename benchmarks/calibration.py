"""How well a run's scores can be calibrated, and how often a least precision holds on test rows.

python -m benchmarks.calibration RUN TEST [RUN TEST ...]
"""

import sys
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

from benchmarks.common import show
from glu_fast.evaluation import calibrate, evaluate, precision_thresholds, tune_thresholds
from glu_fast.tables import read_dataset
from glu_training import Run

DIVISIONS = 10  # of the validation and test rows together, at random, into parts of the same two sizes
PRECISIONS = (0.8, 0.9)


def held_out(folder, test_file):
    """The true labels and the scores of a multilabel run's validation rows, followed by those of the test rows."""
    run = Run.load(folder)
    valid = run.validation_data()
    parts = valid, read_dataset(test_file, valid.options)
    y = np.concatenate([part.labels.align(run.labels).to_dense() for part in parts])
    scores = np.concatenate([run.predict_proba(part.model_inputs()) for part in parts])
    return y, scores.astype(np.float64).clip(1e-12, 1 - 1e-7), len(valid)


def calibration_rows(name, y, scores, n_valid):
    """The last row draws labels from the calibrated scores themselves, so its error is the luck of the test rows."""
    valid, test = slice(n_valid), slice(n_valid, None)
    calibration, thresholds = calibrate(y[valid], logit(scores[valid])), tune_thresholds(y[valid], scores[valid])
    calibrated = expit(calibration.apply(logit(scores[test])))
    for title, own, cuts in (
        ("as stored", scores[test], thresholds),
        ("calibrated", calibrated, calibration.convert(thresholds)),
    ):
        result = evaluate(y[test], own, cuts)
        errors = result.calibration_error, result.calibration_error_above_tenth, result.brier_score
        yield [name, title, *errors, float(own.sum() / y[test].sum()), result.macro_f1]
    draws = [evaluate(np.random.default_rng(seed).random(own.shape) < own, own) for seed in range(DIVISIONS)]
    floor = np.mean([(draw.calibration_error, draw.calibration_error_above_tenth) for draw in draws], axis=0)
    yield [name, "true probabilities", *floor.tolist(), "", "", ""]


def precision_row(name, y, scores, n_valid, least):
    precisions, results = [], []
    for seed in range(DIVISIONS):
        valid, test = np.split(np.random.default_rng(seed).permutation(len(y)), [n_valid])
        found = precision_thresholds(y[valid], scores[valid], least)
        before, after = (evaluate(y[test], scores[test], cuts) for cuts in (found.before.thresholds, found.thresholds))
        precisions += after.precision[found.thresholds < 1].tolist()
        results.append((before.micro_recall, after.micro_recall))
    held = f"{sum(precision >= least for precision in precisions)} of {len(precisions)}"
    lowest = min(precisions, default="")
    return [name, str(least), len(precisions) / DIVISIONS, held, lowest, *np.mean(results, axis=0).tolist()]


def main() -> None:
    runs = {Path(run).name: held_out(run, test) for run, test in zip(sys.argv[1::2], sys.argv[2::2], strict=True)}
    header = ["Run", "Scores", "Error", "Error above 0.1", "Brier score", "Sum of scores / labels", "Macro-F1"]
    show("Calibration", header, [row for name, run in runs.items() for row in calibration_rows(name, *run)])
    header = ["Run", "Least precision", "Labels that reach it", "Held", "Lowest", "Recall before", "Recall after"]
    show(
        "A least precision", header, [precision_row(n, *run, least) for n, run in runs.items() for least in PRECISIONS]
    )


if __name__ == "__main__":
    main()
