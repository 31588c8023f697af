"""A bundle with a trimmed vocabulary, against the whole model."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from tokenizers import Tokenizer

from glu_export import export
from glu_serving import Classifier, GluError
from glu_training import Run
from glu_training.run import USED_TOKENS


@pytest.fixture(autouse=True)
def no_filling(monkeypatch):
    monkeypatch.setattr("glu_export._trimming._FILL_TO", 0)


def vocabulary(bundle):
    return set(Tokenizer.from_file(str(bundle / "tokenizer.json")).get_vocab())


def write_texts(path, texts):
    path.write_text("\n".join(["text"] * (path.suffix == ".csv") + texts))
    return path


@pytest.mark.parametrize(("architecture", "precision"), [("xlm-roberta", "fp32"), ("bert", "int8"), ("albert", "fp16")])
def test_named_texts_keep_their_scores(random_classifier, architecture, precision, valid, texts, tmp_path):
    folder, named = random_classifier(architecture), ["snow near the house today we", "soup we saw very very very near"]
    export(folder, tmp_path / "whole")
    further = [write_texts(tmp_path / "a.csv", named[:1]), write_texts(tmp_path / "b.txt", named[1:])]
    result = export(
        folder, tmp_path / "small", precision=precision, vocabulary_from=further, valid=valid, max_f1_loss=1
    )
    words = set(" ".join(named).split())
    assert vocabulary(tmp_path / "small") == words | {"<s>", "<pad>", "</s>", "<unk>"}
    assert (result.vocabulary.tokens_before, result.vocabulary.tokens) == (19, 13)
    assert result.vocabulary.respelled == np.mean([not words.issuperset(text.split()) for text in texts])
    whole, small = (Classifier.load(tmp_path / name, device="cpu") for name in ("whole", "small"))
    closeness = {"fp32": 1e-6, "int8": 0.08, "fp16": 1e-2}[precision]
    np.testing.assert_allclose(small.predict_proba(named), whole.predict_proba(named), atol=closeness)
    changed = ((small.predict_proba(texts) >= 0.5) != (whole.predict_proba(texts) >= 0.5)).any(axis=1)
    assert result.validation.changed == changed.mean()


def test_a_run_keeps_the_tokens_of_its_training_rows(run, valid, texts, tmp_path):
    old = Run.load(shutil.copytree(run, tmp_path / "run"))
    ids = np.unique(old.tokenizer.encode(" ".join(texts)).ids)
    np.save(old.folder / USED_TOKENS, ids)
    result = export(
        replace(old, files=(*old.files, USED_TOKENS)), tmp_path / "small", trim_vocabulary=True, valid=valid
    )
    assert result.vocabulary.respelled == result.validation.changed == 0
    np.testing.assert_allclose(Classifier.load(result.folder).predict_proba(texts), old.predict_proba(texts), atol=1e-5)


def test_validation_texts_do_not_choose_the_vocabulary_that_they_check(run, valid, tmp_path):
    with pytest.raises(GluError, match=r"With --trim-vocabulary, validation macro-F1 falls.*--vocabulary-from"):
        export(run, tmp_path / "small", vocabulary_from=valid, valid=valid)
    assert not list(tmp_path.iterdir())
