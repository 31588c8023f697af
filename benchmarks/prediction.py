"""`glu-fast predict` on a million reviews, file to file, and what drift figures and explanations cost.

A review is three random GoEmotions comments, about 200 characters, so nearly all are distinct.
"""

import time

import numpy as np
import pyarrow as pa

from benchmarks import compact_models, serving_models
from benchmarks.common import CACHE, GLU_FAST, process, seconds, show
from glu_fast.tables import write_table
from glu_serving import Classifier
from glu_serving.decisions import ranked
from glu_serving.drift import Monitor

FOLDER = CACHE / "prediction"


def reviews(count):
    comments = serving_models.texts("goemotions/train.tsv", None)
    picks = np.random.default_rng(0).integers(len(comments), size=(count, 3)).tolist()
    return [" ".join(map(comments.__getitem__, three)) for three in picks]


def pile(count, extension):
    path = FOLDER / f"reviews-{count}.{extension}"
    if not path.exists():
        write_table(path, pa.table({"id": np.arange(count), "text": reviews(count)}))
    return path


def command(bundle, count, extension):
    """Seconds and peak MiB."""
    output = FOLDER / f"labelled.{extension}"
    try:
        return process([*GLU_FAST, "predict", bundle, pile(count, extension), "-o", output, "--device", "cpu"])
    finally:
        output.unlink(missing_ok=True)


def files(compact, int8):
    """The int8 bundle labels fewer rows, so its start-up is measured and left out. The compact model's is included."""
    start_up, _ = command(int8, 10, "csv")
    elapsed, memory = command(int8, 5000, "csv")
    base = 4990 / (elapsed - start_up)
    rows = [["int8 MiniLM-L6", "CSV", 5000, elapsed, base, "1.0x", memory]]
    for name, extension in (("CSV", "csv"), ("Parquet", "parquet"), ("JSON Lines", "jsonl")):
        elapsed, memory = command(compact, 10**6, extension)
        rows.append(["compact", name, 10**6, elapsed, 10**6 / elapsed, f"{10**6 / elapsed / base:.0f}x", memory])
    show("predict, file to file", ["bundle", "format", "rows", "seconds", "rows/s", "speed", "peak MiB"], rows)


def drift(compact):
    """The time that measuring drift takes, beside that of scoring the same texts."""
    model, rows = Classifier.load(compact, device="cpu"), []
    comments = serving_models.texts("goemotions/train.tsv", 40_960)
    for name, texts in (("comments", comments), ("reviews", reviews(40_960))):
        monitor, scoring, measuring = Monitor(model.manifest, model.bundle.profile), 0, 0
        for start in list(range(0, len(texts), 4096)) * 5:
            chunk, started = texts[start : start + 4096], time.perf_counter()
            scores = model.predict_proba(chunk)
            columns = ranked(scores, model.thresholds)[1]
            scored = time.perf_counter()
            monitor.measure(chunk, scores, columns)
            scoring, measuring = scoring + scored - started, measuring + time.perf_counter() - scored
        rows.append([name, f"{measuring / scoring:.1%}"])
    show("Drift figures for 204,800 texts, compact model", ["texts", "time beside scoring"], rows)


def explanations(compact, int8):
    rows = []
    for name, bundle in (("compact", compact), ("int8 MiniLM-L6", int8)):
        model = Classifier.load(bundle, device="cpu")
        for text in (reviews(1)[0], " ".join(reviews(250))):
            predicting = seconds(lambda model=model, text=text: model.predict(text), 3)
            explaining = seconds(lambda model=model, text=text: model.explain(text, labels=model.labels[:3]), 2)
            rows.append([name, len(text), predicting * 1e3, explaining * 1e3])
    show("Explaining three labels", ["bundle", "characters", "predict, ms", "explain, ms"], rows)


def main():
    serving_models.build()
    compact, int8 = compact_models.bundle(compact_models.alone), serving_models.BUNDLES["int8"]
    files(compact, int8)
    drift(compact)
    explanations(compact, int8)


if __name__ == "__main__":
    main()
