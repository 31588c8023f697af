"""One classifier in every form that the serving benchmarks time, built once into the cache.

It is all-MiniLM-L6-v2 with a random head for GoEmotions' 28 labels: speed does not depend on the weights.
"""

import os
from pathlib import Path

from benchmarks.common import CACHE, DATA

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

NAME = "sentence-transformers/all-MiniLM-L6-v2"
FOLDER = CACHE / "serving"
MODEL, OPTIMUM = FOLDER / "transformers", FOLDER / "optimum"
OPTIMUM_FILES = {"fp32": "model.onnx", "int8": "model_quantized.onnx"}
BUNDLES = {precision: FOLDER / precision for precision in ("fp32", "int8")}
GPU_BUNDLES = {precision: FOLDER / precision for precision in ("fp32", "fp16")}


def texts(name, count):
    """The first texts of a TSV file, without repeats, which glu-fast would score once."""
    lines = (DATA / name).read_text(encoding="utf-8").splitlines()
    return list(dict.fromkeys(line.split("\t")[0] for line in lines))[:count]


def is_stale(bundle):
    """Whether a bundle is missing, or older than the code that exports it."""
    import glu_export

    edited = max(path.stat().st_mtime for path in Path(glu_export.__file__).parent.glob("*.py"))
    return not bundle.exists() or (bundle / "bundle.json").stat().st_mtime < edited


def build(bundles=BUNDLES):
    import numpy as np
    import torch
    import transformers

    import glu_export
    from glu_fast.tables import ReadOptions, read_dataset

    transformers.logging.set_verbosity_error()
    options = ReadOptions(header=False, text="1", labels="2", label_names=DATA / "goemotions" / "labels.txt")
    valid = read_dataset(DATA / "goemotions" / "dev.tsv", options).take(np.arange(200))
    if not (MODEL / "tokenizer.json").exists():
        torch.manual_seed(0)
        transformers.AutoModelForSequenceClassification.from_pretrained(
            NAME, id2label=dict(enumerate(valid.labels.names)), problem_type="multi_label_classification"
        ).save_pretrained(MODEL)
        transformers.AutoTokenizer.from_pretrained(NAME).save_pretrained(MODEL)
    if not (OPTIMUM / OPTIMUM_FILES["int8"]).exists():
        from optimum.onnxruntime import AutoQuantizationConfig, ORTModelForSequenceClassification, ORTQuantizer

        ORTModelForSequenceClassification.from_pretrained(MODEL, export=True).save_pretrained(OPTIMUM)
        quantiser = ORTQuantizer.from_pretrained(OPTIMUM, file_name=OPTIMUM_FILES["fp32"])
        quantiser.quantize(AutoQuantizationConfig.avx512_vnni(is_static=False), OPTIMUM)
    for precision, folder in bundles.items():
        if is_stale(folder):
            rows = None if precision == "fp32" else valid
            glu_export.export(MODEL, folder, precision=precision, valid=rows, max_f1_loss=1, force=True)


def pipeline(optimum=None, device="cpu"):
    """The transformers pipeline, on PyTorch or on Optimum's graph of the given precision."""
    import transformers

    model = str(MODEL)
    if optimum:
        from optimum.onnxruntime import ORTModelForSequenceClassification

        model = ORTModelForSequenceClassification.from_pretrained(OPTIMUM, file_name=OPTIMUM_FILES[optimum])
    return transformers.pipeline("text-classification", model, tokenizer=str(MODEL), top_k=None, device=device)
