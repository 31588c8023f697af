"""Predictions in Python against the transformers pipeline and Optimum's, tokenising included."""

import statistics
import sys
import time
from functools import partial

from benchmarks import serving_models as models
from benchmarks.common import GLU_FAST, process, seconds, show

BASELINE = "transformers pipeline"


def contenders():
    """For each: a function of one text, and one of many. The pipelines take batches of 32."""
    from glu_serving import Classifier

    found = {}
    for name, optimum in {BASELINE: None, "Optimum fp32": "fp32", "Optimum int8": "int8"}.items():
        pipeline = models.pipeline(optimum)
        found[name] = pipeline, partial(pipeline, batch_size=32)
    for precision, folder in models.BUNDLES.items():
        model = Classifier.load(folder, device="cpu")
        found[f"glu-fast {precision}"] = model.predict, model.predict
    return found


def gpu_contenders():
    """The same on CUDA, or nothing without it. The pipeline takes batches of 256."""
    import torch

    from glu_serving import Classifier, runtime

    if not (torch.cuda.is_available() and runtime.has_cuda_build()):
        return {}
    models.build(models.GPU_BUNDLES)
    pipeline = models.pipeline(device="cuda")
    found = {BASELINE: (pipeline, partial(pipeline, batch_size=256))}
    for precision, folder in models.GPU_BUNDLES.items():
        model = Classifier.load(folder, device="cuda")
        found[f"glu-fast {precision}"] = model.predict, model.predict
    return found


def compare(title, found, singles, bulk):
    """The better of two rounds, taken in turn so that a slow spell of the machine hits everyone."""
    latency, rate = dict.fromkeys(found, float("inf")), dict.fromkeys(found, 0.0)
    for _ in range(2):
        for name, (one, many) in found.items():
            time.sleep(0.3)  # the last contender's threads go on spinning for a while
            many(bulk[:128:2])
            times = [seconds(partial(one, text), repeats=1) for text in singles]
            latency[name] = min(latency[name], statistics.median(times))
            rate[name] = max(rate[name], len(bulk) / seconds(partial(many, bulk), repeats=1))
    rows = []
    for name in found:
        peer = name.replace("glu-fast", "Optimum")
        one, many = latency[BASELINE] / latency[name], rate[name] / rate[BASELINE]
        over = f"{rate[name] / rate[peer]:.1f}x" if peer != name and peer in found else ""
        rows.append([name, latency[name] * 1e3, f"{one:.1f}x", rate[name], f"{many:.1f}x", over])
    show(title, ["", "one text, median ms", "speed", "bulk, texts/s", "speed", "bulk against Optimum"], rows)


def start_up():
    text = models.CACHE / "serving" / "one.txt"
    text.write_text("Hello\n")
    peer = "import sys, transformers; transformers.pipeline('text-classification', sys.argv[1], top_k=None)('Hello')"
    own = "import sys, glu_serving; glu_serving.Classifier.load(sys.argv[1]).predict('Hello')"
    commands = {BASELINE: [sys.executable, "-c", peer, models.MODEL]}
    commands |= {f"glu-fast {name}": [sys.executable, "-c", own, folder] for name, folder in models.BUNDLES.items()}
    commands["`glu-fast predict`, fp32"] = [*GLU_FAST, "predict", models.BUNDLES["fp32"], text]
    results = {name: min(process(command) for _ in range(2)) for name, command in commands.items()}
    rows = [[name, wall, f"{results[BASELINE][0] / wall:.1f}x", peak] for name, (wall, peak) in results.items()]
    show("A process that answers one text, from start to exit", ["", "seconds", "speed", "peak MiB"], rows)


def main():
    models.build()
    found = contenders()
    comments, reviews = models.texts("goemotions/test.tsv", 1024), models.texts("smsa/valid_preprocess.tsv", 128)
    compare("Predicting GoEmotions comments with MiniLM-L6", found, comments[:150], comments)
    compare("Predicting SmSA reviews, which are longer", found, reviews[:40], reviews)
    start_up()
    if on_gpu := gpu_contenders():
        comments = models.texts("goemotions/train.tsv", 16_384)
        compare("Predicting GoEmotions comments on CUDA", on_gpu, comments[:150], comments)


if __name__ == "__main__":
    main()
