"""CUDA and fp16 on a real GPU: install the export-gpu extra, then run `pytest -m gpu`."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from glu_export import export
from glu_serving import Classifier, runtime
from glu_training import TrainSettings, train

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(
        not (runtime.has_cuda_build() and runtime.has_driver()), reason="needs onnxruntime-gpu and a GPU"
    ),
]


@pytest.mark.parametrize("architecture", ["bert", "distilbert", "xlm-roberta", "albert", "bilstm"])
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("fp16", 1e-2)])
def test_cuda_agrees_with_the_cpu(random_classifier, architecture, precision, tolerance, texts, valid, tmp_path):
    if architecture == "bilstm":
        source = train(valid, tmp_path / "run", settings=TrainSettings(model="bilstm", epochs=1))
    else:
        source = random_classifier(architecture)
    export(source, tmp_path / "cpu")
    export(source, tmp_path / "gpu", precision=precision, valid=None if precision == "fp32" else valid, max_f1_loss=1)
    model = Classifier.load(tmp_path / "gpu")
    assert model.device == "cuda"
    texts = [*texts, "soup rain " * 40_000]  # several batches
    expected = Classifier.load(tmp_path / "cpu", device="cpu").predict_proba(texts)
    np.testing.assert_allclose(model.predict_proba(texts), expected, atol=tolerance)
    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_allclose(np.concatenate(list(pool.map(model.predict_proba, texts))), expected, atol=tolerance)
