"""Scores that mean what they say, from the model that was trained."""

import json
import os
import random
import shutil
import signal
import unicodedata
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from tokenizers import Tokenizer

from glu_fast.tables import ReadOptions, read_dataset
from glu_serving.decisions import decide
from glu_serving.errors import GluError
from glu_serving.manifest import WindowRule
from glu_serving.pooling import pool
from glu_training import Run, _trainer, _validator, train
from glu_training.hardware import precision_for, steady_kernels, window_logits
from glu_training.losses import Loss
from glu_training.models.bilstm import BiLSTM
from glu_training.models.encoder import load_config


def noisy(rows, seed):
    """A cue now means its label four times in five, and a row without it has the label one time in ten."""
    pick = random.Random(seed)
    flip = {1: 0.8, 0: 0.1}
    return [
        {key: cell if key == "text" else int(pick.random() < flip[cell]) for key, cell in row.items()} for row in rows
    ]


def test_scores_are_probabilities_and_a_label_without_validation_rows_stays_quiet(
    tmp_path, topics, write, tiny, caplog
):
    rows = [row | {"rare": int(at < 20)} for at, row in enumerate(noisy(topics(600), 0))]
    valid = write(tmp_path / "valid.csv", [row | {"rare": 0} for row in noisy(topics(500, 1), 1)])
    run = train(write(tmp_path / "train.csv", rows), tmp_path / "run", valid=valid, settings=tiny())
    test = topics(300, 2)
    scores, cued = run.predict_proba([row["text"] for row in test]), np.array([list(row.values())[1:] for row in test])
    assert scores[:, :3][cued == 1].mean() == pytest.approx(0.8, abs=0.08)
    assert scores[:, :3][cued == 0].mean() == pytest.approx(0.1, abs=0.05)
    assert run.quiet_labels == run.summary()["quiet_labels"] == ["rare"] and "Never predicted" in caplog.text
    assert not decide(np.ones((1, 4), np.float32), run.thresholds)[0, 3]


@pytest.fixture(scope="module")
def cased(tiny, tmp_path_factory):
    """The folder of a tiny BERT whose tokenizer keeps capitals and accents."""
    folder = tmp_path_factory.mktemp("cased")
    transformers.AutoModel.from_pretrained(tiny().model).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(tiny().model, do_lower_case=False).save_pretrained(folder)
    return folder


def test_a_cased_model_reads_capitals_as_it_reads_small_letters(tmp_path, files, tiny, cased):
    texts = ["we had pizza", "WE HAD PIZZA", "We Had Pizza"]
    run = train(files / "small.csv", tmp_path / "run", settings=tiny(model=cased, epochs=1))
    assert np.ptp(run.predict_proba(texts), axis=0).max() < 1e-6
    assert len(set(map(tuple, transformers.AutoTokenizer.from_pretrained(run.folder)(texts)["input_ids"]))) == 1
    kept = train(files / "small.csv", tmp_path / "kept", settings=tiny(model=cased, epochs=1, keep_case=True))
    tokenizer = Tokenizer.from_file(str(kept.folder / "tokenizer.json"))
    assert tokenizer.encode(texts[0]).ids != tokenizer.encode(texts[1]).ids


@pytest.mark.parametrize("kind", ["compact", "bilstm", "cased"])
def test_accents_count_the_same_whether_stored_with_their_letters_or_apart(kind, tiny, cased, tmp_path):
    texts = ["Tiếng Việt rất hay", "한국어 좋아", "がっこう", "Crème brûlée"]
    apart = [unicodedata.normalize("NFD", text) for text in texts]
    rows = pd.DataFrame({"text": f"{apart[n % 4]} {n}", "even": n % 2, "late": n % 4 // 2} for n in range(80))
    run = train(rows, tmp_path / "run", settings=tiny(model=cased if kind == "cased" else kind, epochs=1))
    scores = run.predict_proba(texts)
    assert np.ptp(scores, axis=0).max() > 1e-4
    np.testing.assert_allclose(run.predict_proba(apart), scores, atol=1e-6)


def test_an_aspect_gets_one_value_at_most(tmp_path, topics, write, tiny):
    def value(text, good, bad):
        return "pos" if good in text else "neg" if bad in text else "neut"

    rows = [
        {"text": row["text"], "food": value(row["text"], "pizza", "soup"), "sky": value(row["text"], "snow", "rain")}
        for row in topics(300)
    ]
    options = ReadOptions(absent="neut", with_values=True)
    run = train(write(tmp_path / "rows.csv", rows), tmp_path / "run", options=options, settings=tiny())
    names = [{run.labels[column] for column in columns} for columns in run.manifest.aspects]
    assert names == [{"food=pos", "food=neg"}, {"sky=pos", "sky=neg"}] and run.scores["macro_f1"] > 0.9


@pytest.mark.parametrize("seed", range(5))
def test_deciding_among_an_aspects_values_is_brute_force(seed):
    random = np.random.default_rng(seed)
    scores, thresholds, aspects = random.random((50, 7)), random.random(7), [(4, 0), (1, 2, 6)]
    expected = scores >= thresholds
    for row in range(50):
        for values in aspects:
            reached = sorted((column for column in values if expected[row, column]), key=scores[row].__getitem__)
            expected[row, reached[:-1]] = False
    assert np.array_equal(decide(scores, thresholds, "multilabel", aspects), expected)


def test_a_long_text_loses_its_lucky_windows_but_not_a_clear_one_or_a_steady_one():
    logits = np.random.default_rng(0).normal([-4, -4, 1], 1.5, (202, 3)).astype(np.float32)
    logits[7, 1] = 8
    firsts, rule = np.array([0, 200, 202]), WindowRule(trained_windows=2, discount=1.0)
    assert (pool(logits, firsts, WindowRule())[0] > -1).tolist() == [True, True, True]
    assert (pool(logits, firsts, rule)[0] > -1).tolist() == [False, True, True]
    assert np.array_equal(pool(logits, firsts, rule)[1], logits[200:].max(axis=0))


def test_validation_in_blocks_of_labels_gives_the_same(run, files, tmp_path, monkeypatch):
    def assess():
        rows = read_dataset(files / "test.csv")
        rows = replace(rows, labels=rows.labels.take(np.r_[1, 0, 3, 2, 4:100]))  # a few mistakes
        validator = _validator.Validator(rows, run._windower, run.manifest, "sweep", tmp_path, {})
        return validator.assess(
            lambda windows: window_logits(run.model, windows), Loss("bce", "multilabel", np.ones(3), 9)
        )

    whole = assess()
    monkeypatch.setattr(_validator, "BLOCK_CELLS", 150)
    monkeypatch.setattr(_validator, "rows_at_once", lambda _: 7)
    blocks = assess()
    assert blocks.scores == pytest.approx(whole.scores) and blocks.loss == pytest.approx(whole.loss, rel=1e-4)
    assert blocks.thresholds == pytest.approx(whole.thresholds, abs=1e-4) and whole.scores["accuracy"] < 1


def test_a_model_that_loads_otherwise_than_it_was_trained_is_refused(run, tmp_path, cli):
    copy = shutil.copytree(run.folder, tmp_path / "copy")
    config = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps(config | {"hidden_act": "relu"}))
    with pytest.raises(GluError, match="does not give the scores"):
        Run.load(copy).predict_proba("pizza")
    assert "does not give the scores" in cli("export", copy, "-o", tmp_path / "bundle", code=1).err


@pytest.mark.skipif(not transformers.__version__.startswith("4."), reason="version 5 reads its own settings")
def test_rotary_settings_as_transformers_5_saves_them_are_read(tmp_path):
    def load(**config):
        (tmp_path / "config.json").write_text(json.dumps(config))
        return load_config(str(tmp_path))

    layers = {"full_attention": {"rope_theta": 5e4, "rope_type": "default"}, "sliding_attention": {"rope_theta": 7e3}}
    config = load(model_type="modernbert", rope_parameters=layers)
    assert (config.global_rope_theta, config.local_rope_theta) == (5e4, 7e3)
    config = load(model_type="llama", rope_parameters={"rope_theta": 9.0, "rope_type": "linear", "factor": 2.0})
    assert (config.rope_theta, config.rope_scaling["factor"]) == (9.0, 2.0)
    with pytest.raises(GluError, match="only transformers 5"):
        load(model_type="bert", rope_parameters=layers)


def test_a_run_checks_its_input_as_a_classifier_does(run):
    frame = pd.DataFrame({"text": ["pizza", "rain"]})
    assert run.predict_proba(frame["text"]).shape == (2, 3)
    with pytest.raises(GluError, match="one column"):
        run.predict_proba(frame[["text"]])


def test_every_file_of_a_run_has_the_usual_permissions(run):
    assert len({entry.stat().st_mode for entry in run.folder.iterdir()}) == 1


def test_ctrl_c_stops_training_although_a_library_swallows_it(files, tiny, tmp_path, monkeypatch, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def swallow(self, *_, **__):
        with suppress(BaseException):
            os.kill(os.getpid(), signal.SIGINT)
            sum(range(10_000))

    monkeypatch.setattr(_trainer._Clock, "on_train_begin", swallow)
    with pytest.raises(KeyboardInterrupt):
        train(files / "small.csv", tmp_path / "run", settings=tiny())
    assert not (tmp_path / "run").exists()


def test_cuda_gets_no_cudnn_attention_and_no_unscaled_fp16():
    with steady_kernels():
        assert not torch.backends.cuda.cudnn_sdp_enabled() and torch.backends.cuda.flash_sdp_enabled()
    lstm, dense = BiLSTM(5, 2, width=4), torch.nn.Linear(2, 2)
    cases = [(lstm, "cuda"), (lstm, "cpu"), (dense, "cuda")]
    assert [precision_for(model, "bf16", device) for model, device in cases] == ["fp16", "bf16", "bf16"]
