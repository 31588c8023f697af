import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from glu_serving.errors import GluError
from glu_training import Run, evaluate, train
from glu_training.hardware import choose_device, choose_precision

ROOT = Path(__file__).parents[2]
cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


@pytest.mark.gpu
@cuda
@pytest.mark.parametrize("precision", ["auto", "fp16", "fp32"])
@pytest.mark.parametrize("changes", [{"epochs": 4}, {"model": "bilstm", "epochs": 15}], ids=["encoder", "bilstm"])
def test_it_learns_on_cuda_and_the_cpu_gives_the_same_scores(files, tiny, topics, tmp_path, precision, changes):
    run = train(files / "train.csv", tmp_path, settings=tiny(device="auto", precision=precision, **changes))
    assert run.settings.device == "cuda"
    assert evaluate(tmp_path, files / "test.csv")[str(tmp_path)].macro_f1 > 0.9
    texts = [row["text"] for row in topics(20, 9)] + ["the house " * 400 + "pizza"]
    np.testing.assert_allclose(
        run.predict_proba(texts), Run.load(tmp_path, device="cpu").predict_proba(texts), atol=5e-3
    )


@pytest.mark.parametrize(("capability", "precision"), [((9, 0), "bf16"), ((7, 5), "fp16"), ((6, 1), "fp32")])
def test_the_precision_follows_the_card(monkeypatch, capability, precision):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    assert choose_precision("auto", "cuda") == precision


def test_asking_for_cuda_without_it_is_an_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto") == "cpu"
    with pytest.raises(GluError, match="CUDA was asked for"):
        choose_device("cuda")


def test_the_step_benchmark_needs_only_pytorch_and_transformers():
    absent = ["numba", "pyarrow", "accelerate", "sklearn", "scipy", "pandas", "matplotlib", "onnxruntime"]
    script = f"""
import sys
sys.modules.update(dict.fromkeys({absent}))
from benchmarks import training_steps
training_steps.SHAPE.update(hidden_size=24, num_hidden_layers=1, intermediate_size=8)
training_steps.main()
"""
    environment = os.environ | {"HF_HUB_OFFLINE": "1"}
    done = subprocess.run(
        [sys.executable, "-c", script, "2"], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    assert "| bf16 |" in done.stdout, done.stderr
