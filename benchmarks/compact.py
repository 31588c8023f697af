"""The compact model beside its teacher and its peers on GoEmotions: F1, speed and size. It draws the README's plot."""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import process, show
from benchmarks.compact_models import alone, bundle, student, teacher
from benchmarks.compact_peers import TEST, TRAIN, VALID, FastText, Linear, Model2Vec, tuned_scores
from glu_fast.evaluation import score_model
from glu_serving import Classifier

PLOT = Path(__file__).resolve().parents[1] / "docs" / "images" / "quality-speed.png"
COMMENTS_A_LONG_TEXT = 20
STUDENT, ALONE, TEACHER = "glu-fast compact", "glu-fast compact, no teacher", "glu-fast transformer, int8"
_LOAD = """
import sys, time
from glu_serving import Classifier
started = time.perf_counter()
model = Classifier.load(sys.argv[1])
print(time.perf_counter() - started)
model.predict([line.split("\\t")[0] for line in open(sys.argv[2], encoding="utf-8")])
"""


class Row(NamedTuple):
    name: str
    macro_f1: float
    micro_f1: float
    short_rate: float  # texts a second
    long_rate: float
    one_text: float  # microseconds
    megabytes: float


def rate(load: Callable, texts, one_at_a_time=False, repeats=3):
    """The best texts a second of a freshly loaded model, so that no cache has seen them."""
    times = []
    for _ in range(repeats):
        model = load()
        started = time.perf_counter()
        for batch in texts if one_at_a_time else [texts]:
            model.predict(batch)
        times.append(time.perf_counter() - started)
    return len(texts) / min(times)


def measure(name, load, path, evaluation, share=1.0):
    """A slow model is timed on a `share` of the texts."""
    texts = list(dict.fromkeys(TEST.model_inputs() + VALID.model_inputs() + TRAIN.model_inputs()))
    texts = texts[: int(share * len(texts))]
    long = [" ".join(texts[at : at + COMMENTS_A_LONG_TEXT]) for at in range(0, len(texts), COMMENTS_A_LONG_TEXT)]
    singles = texts[: min(2000, len(texts) // 6)]
    if not isinstance(load(), Classifier):
        singles = [[text] for text in singles]
    size = sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())
    speeds = rate(load, texts), rate(load, long), 1e6 / rate(load, singles, one_at_a_time=True)
    return Row(name, evaluation.macro_f1, evaluation.micro_f1, *speeds, size / 1e6)


def of_bundle(name, path, share=1.0, **options):
    load = partial(Classifier.load, path, device="cpu", **options)
    return measure(name, load, path, score_model(load(), TEST), share)


def of_peer(name, peer):
    return measure(name, peer.load, peer.path, tuned_scores(peer.load().scores, TEST))


def plot(rows):
    from matplotlib.figure import Figure
    from matplotlib.ticker import NullFormatter, StrMethodFormatter

    figure = Figure(figsize=(7.6, 3.8), dpi=150, layout="constrained")
    axes = figure.subplots()
    for row in rows:
        ours = row.name.startswith("glu-fast")
        colour, place = "#1f6feb" if ours else "#6e7781", (row.short_rate, row.macro_f1)
        axes.scatter(*place, s=130 if row.name == STUDENT else 60, color=colour, zorder=2)
        weight = "bold" if row.name == STUDENT else "normal"
        offset, side = ((10, 0), "left") if row.name == TEACHER else ((-10, 0), "right")
        style = {"ha": side, "va": "center", "color": colour, "weight": weight, "textcoords": "offset points"}
        axes.annotate(row.name, place, offset, **style)
    axes.set(xscale="log", xlabel="Texts a second on two CPU cores, from raw text", ylabel="Test macro-F1")
    axes.set_title("GoEmotions: 28 emotions in Reddit comments", loc="left")
    axes.margins(0.08, 0.12)
    axes.xaxis.set(major_formatter=StrMethodFormatter("{x:,.0f}"), minor_formatter=NullFormatter())
    axes.grid(color="#eaeef2")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(PLOT)


def footprint(path):
    """In a fresh process: the milliseconds that loading takes, and the peak MiB after labelling the test part."""
    command = [sys.executable, "-c", _LOAD, path, TEST.files[0]]
    loads = [float(subprocess.check_output(command)) for _ in range(3)]
    return 1000 * min(loads), process(command)[1]


def quality():
    rows = []
    for data in ("goemotions", "cooking", "hoasa", "casa"):
        large, small, untaught = (model(data)[1] for model in (teacher, student, alone))
        scores = [f"{test.macro_f1:.3f}, {test.micro_f1:.3f}" for test in (large, small, untaught)]
        rows.append([data, *scores, f"{small.macro_f1 / large.macro_f1:.0%}, {small.micro_f1 / large.micro_f1:.0%}"])
    show("Test macro-F1 and micro-F1", ["Data", "Teacher", "Student", "No teacher", "Student / teacher"], rows)


def speed():
    rows = [
        of_bundle(TEACHER, bundle(teacher, "int8"), share=0.03),
        of_bundle(STUDENT, bundle(student)),
        of_bundle(ALONE, bundle(alone)),
        of_peer("fastText", FastText),
        of_peer("scikit-learn", Linear),
        of_peer("model2vec", Model2Vec),
    ]
    one_core = of_bundle(f"{STUDENT}, on one core", bundle(student), threads=1)
    header = ["Model", "Macro-F1", "Micro-F1", "Short texts a second", "Long texts a second", "One text, µs", "MB"]
    show("The compact model and its peers", header, [*rows[:2], one_core, *rows[2:]])
    show("A fresh process", ["Bundle", "Loading, ms", "Peak MiB"], [[STUDENT, *footprint(bundle(student))]])
    plot(rows)


if __name__ == "__main__":
    quality()
    speed()
