"""Choosing a device. ONNX Runtime's GPU build lists CUDA with no GPU present, and then runs on the CPU."""

import os

import numpy as np
import pytest

from glu_serving import Classifier, GluError, runtime


@pytest.fixture
def gpu_build_without_gpu(monkeypatch):
    session = runtime.ort.InferenceSession
    monkeypatch.setattr(runtime, "has_cuda_build", lambda: True)
    monkeypatch.setattr(runtime, "has_driver", lambda: True)
    monkeypatch.setattr(runtime.ort, "preload_dlls", lambda: print("Failed to load libcudart.so: no such file"))
    monkeypatch.setattr(
        runtime.ort,
        "InferenceSession",
        lambda graph, options, *_, **__: session(graph, options, ["CPUExecutionProvider"]),
    )


def test_cuda_never_falls_back(bundle, gpu_build_without_gpu, capsys):
    with pytest.raises(GluError, match=r"CUDA cannot be used: .*libcudart"):
        Classifier.load(bundle, device="cuda")
    assert capsys.readouterr().out == ""


def test_auto_falls_back_and_says_why(bundle, gpu_build_without_gpu, caplog):
    assert Classifier.load(bundle).device == "cpu"
    assert "libcudart" in caplog.text


@pytest.mark.parametrize(("check", "cause"), [("has_cuda_build", "the CPU build"), ("has_driver", "no NVIDIA driver")])
def test_cuda_names_what_is_missing(bundle, gpu_build_without_gpu, monkeypatch, check, cause):
    monkeypatch.setattr(runtime, check, lambda: False)
    with pytest.raises(GluError, match=cause):
        Classifier.load(bundle, device="cuda")


def test_int8_stays_on_the_cpu(bundle, gpu_build_without_gpu, caplog):
    assert Classifier.load(bundle.parent / "bundle-int8").device == "cpu"
    assert not caplog.text
    with pytest.raises(GluError, match="--fp16"):
        Classifier.load(bundle.parent / "bundle-int8", device="cuda")


def test_the_cuda_engines_batches_and_bindings_on_a_cpu_session(bundle, model, texts, monkeypatch):
    monkeypatch.setattr(runtime, "cuda_session", lambda bundle, gpu: runtime.cpu_session(bundle, 1))
    bound = Classifier.load(bundle, device="cuda")
    assert bound.device == "cuda"
    np.testing.assert_allclose(bound.predict_proba(texts), model.predict_proba(texts), atol=1e-5)


def test_a_long_job_holds_one_session_and_short_ones_still_work(bundle, model, texts, monkeypatch):
    expected = model.predict_proba(texts)
    monkeypatch.setattr("glu_serving.engines._LONG_JOB", 2)
    busy = Classifier.load(bundle, device="cpu", threads=2)
    np.testing.assert_allclose(busy.predict_proba(texts), expected, atol=1e-5)
    assert list(busy._scorer._engine._sessions) == [1]
    np.testing.assert_allclose(busy.predict_proba(texts[0]), expected[:1], atol=1e-5)


@pytest.fixture
def providers(gpu_build_without_gpu, monkeypatch):
    """A CPU session that passes for a GPU's, and the providers that were asked for."""
    asked, on_cpu = [], runtime.ort.InferenceSession

    def session(graph, options, wanted, **_):
        asked.extend(wanted)
        opened = on_cpu(graph, options)
        opened.get_providers = lambda: ["CUDAExecutionProvider"]
        return opened

    monkeypatch.setattr(runtime.ort, "InferenceSession", session)
    monkeypatch.setattr(runtime, "_cuda_processes", set())
    return asked


@pytest.mark.parametrize(("device", "number"), [("cuda", "0"), ("cuda:1", "1")])
def test_a_gpu_is_chosen_by_its_number(bundle, providers, device, number):
    assert Classifier.load(bundle, device=device).device == device
    assert providers[0][1]["device_id"] == number


def test_cuda_after_a_fork_says_what_to_do(bundle, providers, monkeypatch):
    model, parent = Classifier.load(bundle, device="cuda"), os.getpid()
    monkeypatch.setattr(os, "getpid", lambda: parent + 1)
    with pytest.raises(GluError, match="only after forking"):
        model.predict("pizza")
    with pytest.raises(GluError, match="only after forking"):
        Classifier.load(bundle, device="cuda")


@pytest.mark.parametrize("settings", [{"device": "gpu"}, {"device": "cuda:-1"}, {"device": 0}, {"threads": 0}])
def test_wrong_settings(bundle, settings):
    with pytest.raises(GluError, match="must be"):
        Classifier.load(bundle, **settings)
