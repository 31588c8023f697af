"""The export command: what it checks, what it refuses, and what it leaves."""

import csv
import json
import os
import shutil
from dataclasses import replace
from itertools import cycle

import numpy as np
import pandas
import pytest
from sklearn.metrics import f1_score, precision_score, recall_score

from glu_export import _int8, _packed, _validation, export
from glu_fast.evaluation import score_model
from glu_serving import Classifier, GluError
from glu_serving.bundle import Bundle
from glu_training import Run


def truth_of(valid):
    with open(valid) as file:
        return np.array([row[1:] for row in csv.reader(file)][1:], int)


def test_a_run_becomes_a_bundle_that_evaluates_the_same(cli, run, valid, tmp_path):
    result = cli("export", run, "-o", tmp_path / "bundle", "--json")
    assert (result.json["precision"], result.json["validation"]) == ("fp32", None)
    assert result.json["parity"] <= 1e-4
    assert Classifier.load(tmp_path / "bundle").manifest == Run.load(run).manifest
    scores = [cli("evaluate", model, valid, "--json").json["macro_f1"] for model in (run, tmp_path / "bundle")]
    assert scores[0] == scores[1] > 0.9
    assert [path.name for path in tmp_path.iterdir()] == ["bundle"]


def test_the_int8_report_is_scikit_learns(cli, random_classifier, valid, texts, tmp_path, monkeypatch):
    monkeypatch.setattr(_int8, "_WEIGHT_STEPS", 2)  # coarse enough to change labels
    folder = random_classifier()
    cli("export", folder, "-o", tmp_path / "fp32")
    report = cli(
        "export", folder, "-o", tmp_path / "int8", "--int8", "--valid", valid, "--max-f1-loss", 1, "--json"
    ).json
    truth = truth_of(valid)
    before, after = (Classifier.load(tmp_path / name).predict_proba(texts) >= 0.5 for name in ("fp32", "int8"))
    assert 0 < report["validation"]["changed"] == (before != after).any(axis=1).mean()
    for average in ("macro", "micro"):
        assert report["validation"][f"{average}_f1_fp32"] == pytest.approx(f1_score(truth, before, average=average))
        assert report["validation"][f"{average}_f1"] == pytest.approx(f1_score(truth, after, average=average))


def test_a_bundle_holds_no_text_and_no_path(cli, run, valid, texts, tmp_path):
    assert "120 validation rows" in cli("export", run, "-o", tmp_path / "bundle", "--int8", "--valid", valid).out
    content = b"".join(path.read_bytes() for path in (tmp_path / "bundle").iterdir())
    secrets = [text for text in texts if " " in text] + [str(run), str(valid), str(tmp_path), "site-packages"]
    assert not [secret for secret in secrets if secret.encode() in content]


def test_a_loss_of_f1_is_refused(cli, run, valid, tmp_path, monkeypatch):
    rounding = _int8._round
    monkeypatch.setattr(_int8, "_round", lambda matrix, *rest: rounding(matrix[::-1], *rest))
    assert "--max-f1-loss" in cli("export", run, "-o", tmp_path / "bundle", "--int8", "--valid", valid, code=1).err
    assert not list(tmp_path.iterdir())


def test_one_row_of_a_rare_label_does_not_stop_an_export_by_default(run, valid, texts, tmp_path, monkeypatch):
    truth = truth_of(valid)
    truth[np.flatnonzero(truth[:, 2])[2:], 2] = 0
    frame = pandas.DataFrame({"text": texts} | dict(zip(Run.load(run).labels, truth.T, strict=True)))
    lowered = truth.astype(np.float32)
    lowered[truth[:, 2].argmax(), 2] = 0
    answers = cycle([lowered, truth.astype(np.float32)])

    def score(classifier, rows):
        scores = next(answers)
        return _validation.Scored(scores, score_model(classifier, rows, scores=scores))

    monkeypatch.setattr(_validation, "score", score)
    with pytest.raises(GluError, match=r"falls from 1\.0000 to 0\.8889"):
        export(run, tmp_path / "strict", precision="int8", valid=frame, max_f1_loss=0.01)
    assert export(run, tmp_path / "usual", precision="int8", valid=frame).validation.macro_f1 == pytest.approx(8 / 9)


def test_one_scale_for_a_whole_batch_is_refused(random_classifier, valid, tmp_path, monkeypatch):
    add = _int8._Rewriter._add
    monkeypatch.setattr(
        _int8._Rewriter,
        "_add",
        lambda self, name, *inputs, **more: add(self, name, *inputs[: 1 if name == "ReduceMax" else None], **more),
    )
    with pytest.raises(GluError, match="other texts of its batch"):
        export(random_classifier(), tmp_path / "bundle", precision="int8", valid=valid, max_f1_loss=1)


def test_a_wrong_graph_leaves_the_old_bundle(run, tmp_path, monkeypatch):
    old = shutil.copytree(run.parent / "bundle", tmp_path / "bundle")
    before = {path.name: path.read_bytes() for path in old.iterdir()}
    monkeypatch.setattr(_packed, "_HIDDEN", 0.0)  # wrong only where a batch has padding
    with pytest.raises(GluError, match="differ from PyTorch"):
        export(run, old, force=True)
    assert {path.name: path.read_bytes() for path in old.iterdir()} == before
    assert list(tmp_path.iterdir()) == [old]


def test_a_fault_shows_even_where_all_scores_are_near_zero(random_classifier, tmp_path, monkeypatch):
    from safetensors.torch import load_file, save_file

    path = random_classifier() / "model.safetensors"
    weights = load_file(path)
    save_file(weights | {"classifier.bias": weights["classifier.bias"] - 16}, path, {"format": "pt"})
    export(path.parent, tmp_path / "right")
    monkeypatch.setattr(_packed, "_HIDDEN", 0.0)
    with pytest.raises(GluError, match="small probabilities"):
        export(path.parent, tmp_path / "wrong")


def test_a_run_in_memory_exports_with_its_own_thresholds(run, tmp_path):
    loaded = Run.load(run)
    export(replace(loaded, manifest=replace(loaded.manifest, thresholds=(0.1, 0.2, 0.3))), tmp_path / "bundle")
    assert Classifier.load(tmp_path / "bundle").thresholds.tolist() == [0.1, 0.2, 0.3]


def test_the_footprint_is_that_of_a_process_without_pytorch(cli, run, tmp_path):
    result = export(run, tmp_path / "bundle")
    assert 20 < result.footprint.memory_mib < 150
    assert result.footprint.latency_ms > 0 < result.footprint.texts_a_second
    assert result.size_on_disk == sum(file.stat().st_size for file in (tmp_path / "bundle").glob("[!.]*"))
    assert json.loads(json.dumps(result.to_dict()))["footprint"]["device"] in ("cpu", "cuda")
    assert "memory_mib" in result._repr_html_()
    assert repr(result).endswith("multilabel, fp32, 0.1 MB>")
    printed = cli("export", run, "-o", tmp_path / "bundle", "--force").out
    assert "MiB of memory" in printed and "latency" in printed


def test_files_get_ordinary_permissions(run, tmp_path):
    before = os.umask(0o022)
    try:
        export(run, tmp_path / "bundle")
    finally:
        os.umask(before)
    assert (tmp_path / "bundle").stat().st_mode & 0o777 == 0o755
    assert {file.stat().st_mode & 0o777 for file in (tmp_path / "bundle").iterdir()} == {0o644}


def test_a_guessed_task_is_said_and_can_be_set(cli, random_classifier, texts, tmp_path):
    folder = random_classifier(problem_type=None)
    assert "guessed to be single-label" in cli("export", folder, "-o", tmp_path / "guessed").out
    assert "guessed" not in cli("export", folder, "-o", tmp_path / "set", "--task", "multilabel").out.split("\n", 1)[1]
    softmax, sigmoids = (Classifier.load(tmp_path / name).predict_proba(texts) for name in ("guessed", "set"))
    odds = sigmoids / (1 - sigmoids)
    np.testing.assert_allclose(odds / odds.sum(axis=1, keepdims=True), softmax, atol=1e-5)
    assert not export(random_classifier(), tmp_path / "stated").task_guessed


def test_a_least_precision(cli, run, valid, texts, tmp_path):
    loaded, truth = Run.load(run), truth_of(valid)
    truth[:, 2] = np.arange(len(truth)) % 2  # no threshold finds these
    frame = {"text": texts} | dict(zip(loaded.labels, truth.T, strict=True))
    pandas.DataFrame(frame).to_csv(tmp_path / "valid.csv", index=False)
    eager = replace(loaded, manifest=replace(loaded.manifest, thresholds=(0, 0, 0)))
    raised = export(eager, tmp_path / "bundle", min_precision=0.8, valid=tmp_path / "valid.csv").min_precision
    model = Classifier.load(tmp_path / "bundle")
    given = np.array([[label in answer for label in model.labels] for answer in model.predict(texts)])
    assert precision_score(truth[:, :2], given[:, :2], average=None).min() >= 0.8
    assert (raised.unreachable, given[:, 2].any()) == (("weather",), False)
    assert (raised.recall_before, raised.recall_after) == (
        1,
        pytest.approx(recall_score(truth, given, average="micro")),
    )
    expected = Bundle.read(tmp_path / "bundle").profile["labels"]
    assert [expected[label]["texts"] for label in model.labels] == given.sum(axis=0).tolist()
    printed = cli(
        "export", run, "-o", tmp_path / "other", "--min-precision", 0.8, "--valid", tmp_path / "valid.csv"
    ).out
    assert "recall goes from" in printed and "never gives them: weather" in printed


def test_the_profile_is_the_runs_or_else_is_measured(run, valid, tmp_path):
    export(run, tmp_path / "measured", valid=valid)
    profile = Bundle.read(tmp_path / "measured").profile
    assert profile["texts"] == 120
    export(replace(Run.load(run), profile=profile | {"texts": 7}), tmp_path / "copied", valid=valid)
    assert Bundle.read(tmp_path / "copied").profile["texts"] == 7


def test_many_labels_get_fewer_validation_rows(run, valid, tmp_path, monkeypatch):
    monkeypatch.setattr("glu_export._validation._MOST_SCORES", 3 * 40)
    assert export(run, tmp_path / "bundle", precision="int8", valid=valid, max_f1_loss=1).validation.rows == 40


def test_refusals(cli, run, valid, random_classifier, tmp_path):
    def error(model, *flags, output=tmp_path / "bundle"):
        return cli("export", model, "-o", output, *flags, code=1).err

    assert "--valid" in error(run, "--int8")
    assert "--valid" in error(random_classifier(), "--fp16")
    assert "Choose one" in error(run, "--int8", "--fp16")
    assert "--valid" in error(random_classifier(), "--min-precision", 0.9)
    assert "below 1" in error(run, "--min-precision", 90)
    assert "No label can be shown" in error(run, "--min-precision", 0.999, "--valid", valid)
    assert "--min-precision does not" in error(random_classifier(problem_type=None), "--min-precision", 0.9)
    assert "--vocabulary-from" in error(run, "--trim-vocabulary", "--valid", valid)
    assert "--task does not" in error(run, "--task", "single-label")
    assert "multilabel or single-label" in error(run, "--task", "many")
    assert "--pair" in error(run, "--pair")
    assert "a bundle already" in error(run.parent / "bundle")
    assert "not a trained classifier" in error(random_classifier(head=False))
    assert "regression" in error(random_classifier(problem_type="regression"))
    untokenised = random_classifier()
    for path in untokenised.glob("*token*"):
        path.unlink()
    assert "tokenizer" in error(untokenised)
    assert not list(tmp_path.iterdir())
    own = shutil.copytree(run, tmp_path / "run")
    assert "overwrite the input" in error(own, "--force", output=own)
    assert "--force" in error(run, output=own)
