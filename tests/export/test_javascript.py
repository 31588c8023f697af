"""The JavaScript example, against Python's Classifier."""

import json
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from glu_export import export
from glu_serving import Classifier
from glu_serving.bundle import Bundle
from glu_serving.manifest import WindowRule
from glu_training import Run, TrainSettings, train

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "javascript"
SCRIPT = """
    import { Classifier } from "./classifier.js";
    const answers = {};
    for (const [name, folder] of Object.entries(input.bundles)) {
        try {
            const model = await Classifier.load(async (file) => fs.readFileSync(`${folder}/${file}`));
            const answer = (answers[name] = { scores: [], labels: [] });
            for (const text of input.texts) {
                answer.scores.push(await model.scores(text));
                answer.labels.push((await model.predict(text)).map((entry) => entry.label));
            }
        } catch (error) {
            answers[name] = error.message;
        }
    }
    output(answers);
"""


@pytest.fixture(scope="module")
def uncleaned(run):
    loaded = Run.load(run)
    return replace(loaded, manifest=replace(loaded.manifest, cleaning=None))


@pytest.fixture(scope="module")
def bundles(node, run, uncleaned, valid, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundles")
    compact = train(valid, folder / "run", settings=TrainSettings(model="compact", epochs=2, device="cpu"))
    with mock.patch("glu_export._footprint.measure"):
        found = {
            "fp32": export(uncleaned, folder / "fp32").folder,
            "int8": export(uncleaned, folder / "int8", precision="int8", valid=valid).folder,
            "compact": export(compact, folder / "compact").folder,
            "cleaning": run.parent / "bundle",
        }
    content = Bundle.read(found["fp32"])
    changes = {
        "aspects": {"aspects": ((0, 2),), "thresholds": (0.5, 1, 0.5)},
        "single-label": {"task": "single-label"},
        "discount": {"window": WindowRule(16, 4, trained_windows=2, discount=0.7)},
        "truncating": {"window": WindowRule(16, max_windows=1)},
        "pairs": {"pair": True},
    }
    for name, change in changes.items():
        found[name] = folder / name
        replace(content, manifest=replace(content.manifest, **change), checks={}).write(found[name])
    found["other answers"] = folder / "other answers"
    replace(content, manifest=replace(content.manifest, task="single-label")).write(found["other answers"])
    found["damaged"] = shutil.copytree(found["fp32"], folder / "damaged")
    (found["damaged"] / "model.onnx.data").write_bytes(b"")
    return found


@pytest.fixture(scope="module")
def inputs(texts):
    """Short texts, and texts of one to several windows."""
    words = " ".join(texts).split()
    return texts[:40] + [" ".join(words[length : 2 * length]) for length in [*range(28, 34), *range(50, 200, 11)]]


@pytest.fixture(scope="module")
def answers(node, bundles, inputs):
    return node(SCRIPT, {"bundles": bundles, "texts": inputs})


@pytest.mark.parametrize("name", ["fp32", "int8", "compact", "aspects", "single-label", "discount", "truncating"])
def test_the_answers_are_pythons(answers, bundles, inputs, name):
    model = Classifier.load(bundles[name], device="cpu")
    closeness = 1e-5 if model.precision == "fp32" else 1e-2
    np.testing.assert_allclose(answers[name]["scores"], model.predict_proba(inputs), atol=closeness)
    assert list(map(sorted, answers[name]["labels"])) == list(map(sorted, model.predict(inputs)))


@pytest.mark.parametrize(
    ("name", "message"),
    [("cleaning", "text cleaning"), ("pairs", "pairs"), ("other answers", "own answer"), ("damaged", "damaged")],
)
def test_what_it_cannot_do_is_refused(answers, name, message):
    assert message in answers[name]


def test_the_command(bundles):
    done = subprocess.run(["node", EXAMPLE / "predict.js", bundles["fp32"], "we had pizza"], capture_output=True)
    assert [entry["label"] for entry in json.loads(done.stdout)] == ["food"]


def test_transformers_js_gets_its_files_only_where_it_would_score_rightly(run, uncleaned, tmp_path):
    folder = export(uncleaned, tmp_path / "bundle").folder
    assert json.loads((folder / "config.json").read_text())["id2label"] == {"0": "food", "1": "sport", "2": "weather"}
    assert json.loads((folder / "tokenizer_config.json").read_text())["pad_token"] == "[PAD]"
    export(run, folder, force=True)  # which cleans its texts
    assert not list(folder.glob("*config.json"))
