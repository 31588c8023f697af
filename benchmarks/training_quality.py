"""Test scores of fine-tuning, for docs/training.md. Finished runs are kept in the cache folder.

Name the studies to run. All of them take about two hours on one CPU core:

    python -m benchmarks.training_quality goemotions cooking short aspects
"""

import sys
from functools import cache

import numpy as np

from benchmarks.common import CACHE, DATA, show
from benchmarks.training import GOEMOTIONS, MINILM
from glu_fast.evaluation import score_model
from glu_fast.samplers.methods import Resampling
from glu_fast.splitting import split_dataset
from glu_fast.tables import ReadOptions, read_dataset
from glu_training import Run, TrainSettings, train

SEEDS = (0, 1, 2)
# All but the first take a quarter of the steps of three epochs on all rows.
ROWS = {
    "all rows": lambda seed: {},
    "--keep 25%": lambda seed: {"resampling": Resampling(keep=0.25, seed=seed)},
    "a random stream": lambda seed: {"resampling": Resampling("random", keep=0.75, seed=seed), "epochs": 1},
    "--keep 25% --no-redraw": lambda seed: {"resampling": Resampling(keep=0.25, seed=seed), "redraw": False},
}


@cache
def parts_of(name):
    if name == "goemotions":
        return [read_dataset(DATA / name / f"{part}.tsv", GOEMOTIONS) for part in ("train", "dev", "test")]
    if name == "cooking":
        whole = read_dataset(DATA / name / "cooking.stackexchange.txt")
        return [whole.take(rows) for rows in split_dataset(whole)]
    options = ReadOptions(absent="neut" if name == "hoasa" else "neutral", with_values=True)
    return [read_dataset(DATA / name / f"{part}_preprocess.csv", options) for part in ("train", "valid", "test")]


def fine_tuned(folder, parts, settings):
    """A run and its evaluation on the test part."""
    folder, (rows, valid, test) = CACHE / "runs" / folder, parts
    if not (folder / "run.json").exists():
        train(rows, folder, valid=valid, test=test, settings=settings)
    run, scores = Run.load(folder), folder / "test-scores.npy"
    if not scores.exists():
        np.save(scores, run.predict_proba(test.texts))
    return run, score_model(run, test, scores=np.load(scores))


def one_choice(data, choice, seed):
    settings = TrainSettings(**{"model": MINILM, "epochs": 3, "seed": seed} | ROWS[choice](seed))
    return fine_tuned(f"{data}-{list(ROWS).index(choice)}-{seed}", parts_of(data), settings)


def spread(values):
    return f"{np.mean(values):.3f} ± {np.std(values, ddof=1):.3f}"


def choices_of_rows(data):
    rows = []
    for choice in ROWS:
        tests = [one_choice(data, choice, seed)[1] for seed in SEEDS]
        rows.append((choice, spread([test.macro_f1 for test in tests]), spread([test.micro_f1 for test in tests])))
    show(f"all-MiniLM-L6-v2 on {data}", ("Rows", "Macro-F1", "Micro-F1"), rows)


def short_run(seed):
    rows, valid, test = parts_of("goemotions")
    few = rows.take(np.random.default_rng(0).permutation(len(rows))[:3609])
    return fine_tuned(f"short-{seed}", (few, valid, test), TrainSettings(model=MINILM, seed=seed))


def aspects(data):
    return fine_tuned(data, parts_of(data), TrainSettings())


def main() -> None:
    for study in sys.argv[1:] or ["goemotions", "cooking", "short", "aspects"]:
        if study == "short":
            show(
                "3,609 rows of GoEmotions",
                ("Seed", "Macro-F1"),
                [(seed, short_run(seed)[1].macro_f1) for seed in SEEDS],
            )
        elif study == "aspects":
            tests = {data: aspects(data)[1] for data in ("hoasa", "casa")}
            rows = [(data, test.micro_f1, str(test.to_dict()["aspects"])) for data, test in tests.items()]
            show("The default model on aspects", ("Data", "Micro-F1", "Aspects"), rows)
        else:
            choices_of_rows(study)


if __name__ == "__main__":
    main()
