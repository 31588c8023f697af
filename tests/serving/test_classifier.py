import itertools
import json
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from glu_serving import Classifier, GluError
from glu_serving.bundle import Bundle
from glu_serving.inputs import chunks


def python(script, *arguments, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(
        command, env=inherited | environment, stdout=subprocess.PIPE, text=True, check=True, timeout=120
    ).stdout


def test_labels_come_with_their_scores_best_first(model):
    prediction, scores = model.predict("tennis in the rain"), model.predict_proba(["tennis in the rain"])[0]
    assert prediction == {"sport": scores[1], "weather": scores[2]}
    assert list(prediction.values()) == sorted(prediction.values(), reverse=True)
    assert [set(labels) for labels in model.predict(["soup", "the house", "snow"])] == [{"food"}, set(), {"weather"}]
    assert (model.device, scores.dtype) == ("cpu", np.float32)


def test_no_texts(model):
    assert model.predict([]) == []
    assert model.predict_proba([]).shape == (0, 3)


@pytest.mark.parametrize("name", ["bundle", "bundle-int8"])
@pytest.mark.parametrize("threads", [1, 3])
def test_an_answer_does_not_depend_on_batch_mates(bundle, texts, name, threads):
    model = Classifier.load(bundle.parent / name, device="cpu", threads=threads)
    alone = np.concatenate([model.predict_proba(text) for text in texts])
    np.testing.assert_allclose(model.predict_proba(texts), alone, rtol=1e-4)
    np.testing.assert_allclose(model.predict_proba(texts[::-7]), alone[::-7], rtol=1e-4)


@pytest.mark.parametrize(
    "container", [tuple, iter, np.array, pa.array, lambda texts: pd.Series(texts, index=range(9, -1, -1))]
)
def test_containers(model, texts, container):
    assert model.predict(container(texts[:10])) == model.predict(texts[:10])


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (["soup", None], "input 1 is of type NoneType"),
        (["soup", float("nan")], "input 1 is of type float"),
        ([("soup", "rain")], "input 0 is of type tuple"),
        (b"soup", "got bytes"),
        (None, "got NoneType"),
        ({"text": "soup"}, "got dict"),
        (pd.DataFrame({"text": ["soup"]}), "one column"),
    ],
)
def test_what_is_not_text_is_named(model, wrong, message):
    with pytest.raises(GluError, match=message):
        model.predict(wrong)


def test_odd_texts_get_an_answer_and_spare_their_mates(model):
    odd = [
        "",
        " \n",
        "\ud800 soup",
        "\0soup \udfff\ud83d",
        "[PAD] soup [SEP]",
        "😀" * 500 + " soup",
        "the " * 50_000 + "soup",
    ]
    answers = [set(labels) for labels in model.predict([*odd, "rain"])]
    assert answers == [set(), set(), {"food"}, {"food"}, {"food"}, {"food"}, {"food"}, {"weather"}]


def test_a_stream_reads_a_bounded_way_ahead(model, texts, monkeypatch):
    monkeypatch.setattr("glu_serving.inputs._CHUNK_TEXTS", 64)
    read = itertools.count()
    endless = (text for text, _ in zip(itertools.cycle(texts), read))
    answers = list(itertools.islice(model.stream(endless), 300))
    assert next(read) <= 300 + 2 * 64
    assert [set(labels) for labels in answers] == [set(labels) for labels in model.predict(texts)]


def test_many_threads_share_one_model(model, texts):
    expected = model.predict_proba(texts)
    parts = [slice(start, start + size) for start in range(0, 200, 9) for size in (1, 4, 100)]
    with ThreadPoolExecutor(8) as pool:
        for part, scores in zip(parts, pool.map(lambda part: model.predict_proba(texts[part]), parts), strict=True):
            np.testing.assert_allclose(scores, expected[part], atol=1e-5)


def test_a_stuck_job_holds_up_no_other_caller_and_stops_when_its_reader_leaves(bundle, texts, monkeypatch):
    model, gate, helped = Classifier.load(bundle, device="cpu", threads=2), threading.Event(), []
    run, expected = model._scorer._engine._run, model.predict_proba(texts)

    def stuck_in_helpers(inputs, few):
        if threading.current_thread() is not threading.main_thread():
            helped.append(inputs)
            assert gate.wait(60)
        return run(inputs, few)

    def failing():
        yield from texts
        raise KeyboardInterrupt

    monkeypatch.setattr("glu_serving.inputs._CHUNK_TEXTS", len(texts))
    monkeypatch.setattr(model._scorer._engine, "_run", stuck_in_helpers)
    pool = model._scorer._engine._pools[os.getpid()]
    for _ in range(2):
        pool.submit(gate.wait, 60)
    np.testing.assert_allclose(model.predict_proba(texts), expected, atol=1e-6)
    with pytest.raises(KeyboardInterrupt):
        model.predict(failing())
    gate.set()
    pool.shutdown()
    assert not helped
    np.testing.assert_allclose(model.predict_proba(texts), expected, atol=1e-6)  # as after the main thread's end


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_model_loaded_before_a_fork_works_after_it(bundle):
    script = """
import os, signal, sys
from glu_serving import Classifier
model = Classifier.load(sys.argv[1], device="cpu", threads=2)
texts = ["soup " + "the " * count for count in range(200)]
before = model.predict(texts), model.predict("rain")
if not os.fork():
    signal.alarm(30)
    print((model.predict(texts), model.predict("rain")) == before, flush=True)
    sys.exit()
print(os.wait()[1])
"""
    assert python(script, bundle).split() == ["True", "0"]


def test_a_pickle_is_whole_and_keeps_the_thresholds(copy, texts):
    model = Classifier.load(copy, thresholds={"sport": 0}, threads=1)
    pickled = pickle.dumps(model)
    expected = model.predict(texts)
    assert pickle.dumps(model) == pickled  # libraries that cache by a function's pickle rely on it
    (copy / "model.onnx").unlink()
    restored = pickle.loads(pickled)
    assert (restored.predict(texts), restored.threads) == (expected, 1)


@pytest.mark.parametrize("task", ["multilabel", "single-label"])
def test_one_text_gets_what_it_gets_among_many(variant, texts, task):
    model = pickle.loads(pickle.dumps(Classifier.load(variant(task=task, aspects=[(0, 2)]))))
    assert [list(model.predict(text)) for text in texts] == list(map(list, model.predict(texts)))


def test_chunks_are_bounded_by_labels_and_by_characters():
    assert max(map(len, chunks(["soup"] * 1000, False, 50_000))) * 50_000 <= 2**21
    long = ["soup " * 100_000] * 9
    assert [len(chunk) for chunk in chunks(iter(long), False, 3)] == [3, 3, 3]
    with pytest.raises(GluError, match="input 9000 is of type int"):
        list(chunks(["soup"] * 9000 + [1], False, 3))


def test_thresholds_can_be_replaced(model, bundle):
    score = model.predict("soup")["food"]
    assert "food" in model.predict("soup", thresholds={"food": score})
    assert model.predict("soup", thresholds={"food": np.nextafter(score, 1)}) == {}
    assert len(model.predict("soup", thresholds=0)) == 3
    assert set(model.predict("soup", thresholds=np.array([1, 0, 1]))) == {"sport"}
    changed = Classifier.load(bundle, thresholds={"sport": 0})
    assert changed.thresholds.tolist() == [model.thresholds[0], 0, model.thresholds[2]]
    assert set(changed.predict("soup")) == {"food", "sport"}


@pytest.mark.parametrize("wrong", [{"fod": 0.5}, 1.5, float("nan"), [0.5], "0.5", {"food": None}])
def test_wrong_thresholds(model, wrong):
    with pytest.raises(GluError, match=r"[Tt]hreshold"):
        model.predict("soup", thresholds=wrong)


def test_a_single_label_model_gives_exactly_one(variant):
    model = Classifier.load(variant(task="single-label"))
    assert [len(labels) for labels in model.predict(["", "soup rain"])] == [1, 1]
    assert list(model.predict("tennis")) == ["sport"]
    assert model.predict_proba("tennis").sum() == pytest.approx(1)
    with pytest.raises(GluError, match="do not apply"):
        model.predict("soup", thresholds=0.5)


def test_a_pair_is_a_tuple(variant):
    model = Classifier.load(variant(pair=True))
    assert model.predict([["soup", "the"], ("soup", "the")]) == [model.predict(("soup", "the"))] * 2
    for wrong in ("soup", ["soup", "the"], ("soup", "the", "rain")):
        with pytest.raises(GluError, match="pairs"):
            model.predict(wrong)


@pytest.mark.parametrize("name", ["bundle.json", "model.onnx", "model.onnx.data", "tokenizer.json"])
@pytest.mark.parametrize("damage", ["missing", "cut short", "one byte"])
def test_a_damaged_bundle_is_named(copy, name, damage):
    content = (copy / name).read_bytes()
    (copy / name).unlink()
    if damage != "missing":
        (copy / name).write_bytes(content[:-20] if damage == "cut short" else content[:40] + b"\xff" + content[41:])
    with pytest.raises(GluError, match=name):
        Classifier.load(copy)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda index: index.update(format=99, manifest=None), "format 99.*Upgrade"),
        (lambda index: index.update(precision="int4"), "int4"),
        (lambda index: index.pop("sha256"), "damaged"),
        (lambda index: index["manifest"]["thresholds"].pop(), "3 labels but 2 thresholds"),
        (lambda index: index["manifest"].update(labels=["a"], thresholds=[0.5]), "3 scores.*1 labels"),
        (lambda index: index["manifest"].update(cleaning={}), "clean"),
    ],
)
def test_a_wrong_index(copy, change, message):
    index = json.loads((copy / "bundle.json").read_text())
    change(index)
    (copy / "bundle.json").write_text(json.dumps(index))
    with pytest.raises(GluError, match=message):
        Classifier.load(copy)


def test_a_run_is_not_a_bundle(bundle):
    with pytest.raises(GluError, match="glu-fast export"):
        Classifier.load(bundle.parent / "run")


def test_overwriting_the_folder_does_not_touch_a_loaded_model(copy, model, texts):
    loaded = Classifier.load(copy, device="cpu", threads=2)
    for path in copy.iterdir():
        path.write_bytes(bytes(path.stat().st_size))
    np.testing.assert_allclose(loaded.predict_proba(texts), model.predict_proba(texts), atol=1e-5)


def test_an_overflow_is_an_error_and_not_an_empty_answer(bundle):
    content = Bundle.read(bundle)
    with pytest.raises(GluError, match="not a finite number"):
        Classifier(replace(content, weights=np.full_like(content.weights, 255))).predict("soup")


def test_inference_imports_little_and_sends_no_telemetry(bundle):
    script = """
import json, os, sys
seen = []
sys.addaudithook(lambda event, values: event == "import" and values[0] == "onnxruntime"
                 and seen.append(os.environ.get("ORT_DISABLE_TELEMETRY")))
before = set(sys.modules)
from glu_serving import Classifier
Classifier.load(sys.argv[1], device="cpu").predict("soup")
files = [getattr(sys.modules[name], "__file__", None) and name.split(".")[0] for name in set(sys.modules) - before]
print(json.dumps([sorted(set(filter(None, files)) - sys.stdlib_module_names), seen[0]]))
"""
    packages, switch = json.loads(python(script, bundle))
    assert [name for name in packages if name[0] != "_"] == ["glu_serving", "numpy", "onnxruntime", "tokenizers"]
    assert switch == "1"
