"""Bundles against the transformers pipeline, which shares none of our tokenising, batching or shortcuts."""

import numpy as np
import onnx
import pytest
import transformers

from glu_export import export
from glu_serving import Classifier
from glu_training import TrainSettings, train

ARCHITECTURES = ["bert", "distilbert", "roberta", "xlm-roberta", "electra", "albert", "mpnet", "deberta-v2"]


def pipeline_scores(folder, inputs, labels):
    answers = transformers.pipeline("text-classification", str(folder), top_k=None, device="cpu")(inputs)
    return np.array(
        [[{entry["label"]: entry["score"] for entry in answer}[label] for label in labels] for answer in answers]
    )


def alone(model, texts):
    return np.concatenate([model.predict_proba(text) for text in texts])


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_precision(random_classifier, architecture, texts, valid, tmp_path):
    folder = random_classifier(architecture)
    expected = pipeline_scores(folder, texts, ["food", "sport", "weather"])
    assert expected.std(axis=0).max() > 0.02
    for precision, closeness, independence in (("fp32", 1e-5, 1e-5), ("int8", 0.08, 1e-6), ("fp16", 1e-2, 1e-2)):
        export(
            folder,
            tmp_path / precision,
            precision=precision,
            valid=None if precision == "fp32" else valid,
            max_f1_loss=1,
        )
        model = Classifier.load(tmp_path / precision, device="cpu")
        scores = model.predict_proba(texts)
        np.testing.assert_allclose(scores, expected, atol=closeness)
        np.testing.assert_allclose(scores, alone(model, texts), atol=independence)
        assert np.isfinite(model.predict_proba("soup " * 200)).all()  # windows fit the position table


@pytest.mark.parametrize("architecture", ["bert", "distilbert", "xlm-roberta"])
def test_single_label_pairs(random_classifier, architecture, texts, tmp_path):
    folder = random_classifier(architecture, problem_type=None)
    export(folder, tmp_path / "bundle", pair=True)
    model = Classifier.load(tmp_path / "bundle")
    pairs = [pair for pair in zip(texts[:20], texts[20:40], strict=True) if pair[1]]  # the pipeline drops an empty one
    expected = pipeline_scores(folder, [{"text": first, "text_pair": second} for first, second in pairs], model.labels)
    np.testing.assert_allclose(model.predict_proba(pairs), expected, atol=1e-5)
    assert [list(labels) for labels in model.predict(pairs)] == [
        [model.labels[best]] for best in expected.argmax(axis=1)
    ]


@pytest.mark.parametrize(
    "changes",
    [{"position_embedding_type": "relative_key"}, {"id2label": {0: "similar"}, "problem_type": None}],
    ids=str,
)
def test_unusual_berts(random_classifier, changes, texts, tmp_path):
    folder = random_classifier(**changes)
    export(folder, tmp_path / "bundle")
    model = Classifier.load(tmp_path / "bundle")
    np.testing.assert_allclose(model.predict_proba(texts), pipeline_scores(folder, texts, model.labels), atol=1e-5)


def test_the_bilstm(valid, texts, tmp_path):
    settings = TrainSettings(model="bilstm", epochs=1, device="cpu", precision="fp32")
    run = train(valid, tmp_path / "run", settings=settings)
    expected = run.predict_proba(texts[:8])
    for precision, closeness in (("fp32", 1e-5), ("int8", 1e-2), ("fp16", 1e-2)):
        result = export(run, tmp_path / precision, precision=precision, max_f1_loss=1)
        assert (result.validation and result.validation.rows) == (
            None if precision == "fp32" else len(run.validation_data())
        )
        model = Classifier.load(tmp_path / precision, device="cpu")
        np.testing.assert_allclose(model.predict_proba(texts[:8]), expected, atol=closeness)
        np.testing.assert_allclose(alone(model, texts[:8]), expected, atol=closeness)
    assert (run.predict_proba(texts[:8]) == expected).all()  # the caller's model is as it was


def test_int8_weights_cannot_saturate_without_vnni(run, valid, tmp_path):
    export(run, tmp_path / "bundle", precision="int8", valid=valid)
    graph = onnx.load(tmp_path / "bundle" / "model.onnx").graph
    tensors = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    weights = [tensors[node.input[1]] for node in graph.node if node.op_type == "MatMulIntegerToFloat"]
    assert len(weights) >= 12
    for weight in weights:
        peaks = np.abs(weight).max(axis=0).astype(int)
        assert 2 * 255 * peaks.max() < 2**15
        assert peaks.min() == peaks.max()  # each output has its own scale
