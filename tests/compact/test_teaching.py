from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from glu_fast.samplers.methods import Resampling
from glu_fast.tables import ReadOptions, read_dataset
from glu_serving.errors import GluError
from glu_training import Run, TrainSettings, _trainer, evaluate, train
from glu_training._course import plan_course
from glu_training.data import prepare
from glu_training.teaching import prepare_lessons
from glu_training.teaching._made_up import count_words, single_words, variations
from glu_training.teaching._teacher import Teacher
from glu_training.teaching._unlabelled import sample_unlabelled


@pytest.fixture
def scored(monkeypatch):
    """Every text that a run is asked to score."""
    texts, predict_proba = [], Run.predict_proba
    monkeypatch.setattr(Run, "predict_proba", lambda run, batch: texts.extend(batch) or predict_proba(run, batch))
    return texts


@pytest.fixture
def lessons(compact_run, parts, compact, tmp_path):
    def make(data=parts["train"], valid=parts["valid"], test=parts["test"], **changes):
        settings = compact(**{"teacher": compact_run.folder, "precision": "fp32"} | changes)
        return prepare_lessons(prepare(data, valid, ReadOptions(), settings, None, test), settings, tmp_path)

    return make


def test_a_bundle_teaches_more_than_a_few_rows_can(compact_bundle, parts, table, topic_texts, cli, tmp_path):
    pile = table([{"id": row, "body": text} for row, text in enumerate(topic_texts(600, 8))])
    command = ["train", parts["few"], "--valid", parts["valid"], "--model", "compact", "--device", "cpu"]
    cli(*command, "-o", tmp_path / "alone", "--epochs", 10)
    teaching = ["--teacher", compact_bundle, "--unlabelled", pile, "--teacher-budget", 1200]
    cli(*command, "-o", tmp_path / "taught", *teaching, "--epochs", 3)
    alone, taught = evaluate([tmp_path / "alone", tmp_path / "taught"], parts["test"]).values()
    assert taught.macro_f1 > max(0.95, alone.macro_f1 + 0.03)
    assert not list((tmp_path / "taught").rglob("lessons"))


def test_an_encoder_can_be_the_student_of_a_data_frame(compact_run, parts, topic_texts, tmp_path):
    settings = TrainSettings(model="google/bert_uncased_L-2_H-128_A-2", epochs=3, device="cpu")
    pile = pd.DataFrame({"body": topic_texts(100, 8)})
    settings = replace(settings, teacher=compact_run.folder, teacher_budget=500, unlabelled=pile)
    run = train(parts["few"], tmp_path, valid=parts["valid"], settings=settings)
    assert run.kind == "encoder" and run.rows["train"] > 400 and run.scores["macro_f1"] > 0.8
    assert run.rows["distinct"] == 140 and run.settings.unlabelled == ("a data frame",)


def test_no_held_out_text_or_copy_of_one_is_a_lesson(lessons, parts, table, topic_texts):
    train_texts = topic_texts(600, 0)
    valid = read_dataset(parts["valid"]).table.to_pylist()
    valid.append({"text": "Pizza!", "food": 1, "sport": 0, "weather": 0})  # which a made-up text would repeat
    held = [row["text"] for row in valid] + topic_texts(200, 2)
    longest = max(held, key=len)
    pile = [*held, *map(str.upper, held), longest + " again", "", "a new text about soup"]
    found = lessons(valid=table(valid), unlabelled=[table([{"text": text} for text in pile])], teacher_budget=3000)
    assert found.texts[len(found.rows) : found.real] == ["a new text about soup"]
    assert set(found.texts[: len(found.rows)]) <= set(train_texts)
    assert "soup" in found.texts and not {"pizza", *held} & set(found.texts)


def test_rows_that_resampling_leaves_out_are_lessons(lessons):
    assert lessons(resampling=Resampling(keep=50), teacher_budget=700).real == lessons(teacher_budget=700).real > 590


@pytest.mark.parametrize("budget", [1, 200, 1500, 2500])
def test_the_teacher_keeps_to_its_budget(lessons, scored, table, topic_texts, budget):
    pile = table([{"text": text} for text in topic_texts(1200, 9)])
    found = lessons(unlabelled=[pile], teacher_budget=budget)
    assert 0.9 * budget <= len(scored) <= budget
    assert len(found.rows) > 590 and found.real - len(found.rows) >= min(budget / 2, 1150)
    assert [text for text, slot in zip(found.texts, found.slots, strict=True) if slot >= 0] == scored


def test_targets_are_the_truth_where_the_teacher_is_silent(compact_run, parts, table, compact, tmp_path, caplog):
    rows = [row | {"home": int("house" in row["text"])} for row in read_dataset(parts["train"]).table.to_pylist()]
    for budget in (100, 900):
        settings = compact(teacher=compact_run.folder, teacher_budget=budget, precision="fp32")
        data = prepare(table(rows[:520]), table(rows[520:]), ReadOptions(), settings, None)
        course, truth = plan_course(data, settings, tmp_path, None), data.sample(1000).labels.to_dense()
        real, made_up = np.split(course.targets[np.arange(len(course.texts))], [len(truth)])
        home = data.labels.index("home")
        assert (real[:, home] == truth[:, home]).all() and np.isnan(made_up[:, home]).all()
        assert (real == truth).all(axis=1).sum() == max(0, len(truth) - budget)
        assert ((real >= 0.5) == truth).mean() > 0.98
        assert (course.labels.to_dense()[: len(truth)] == (real >= 0.5)).all()
    assert "the teacher does not know them: home" in caplog.text.replace("'", "")


def test_a_teacher_gives_the_same_targets_however_it_is_calibrated(compact_run, compact):
    logits = np.random.default_rng(0).normal(-3, 3, (500, 3))
    cuts, found = np.array([-1.0, 0.0, 0.5]), []
    for slope, shift in ((1, 0), (0.3, 1.5)):
        teacher = Teacher(compact(teacher=compact_run.folder), compact_run.labels, "multilabel", False)
        thresholds = 1 / (1 + np.exp(-(slope * cuts + shift)))
        teacher._model = replace(compact_run, manifest=replace(compact_run.manifest, thresholds=thresholds))
        found.append(teacher.targets(slope * logits + shift, 500, 0.1))
    np.testing.assert_allclose(*found, atol=1e-4)
    assert ((found[0] >= 0.5) == (logits >= cuts)).all()


def test_resuming_keeps_the_teachers_scores_and_gives_the_same_weights(
    compact_run, parts, compact, scored, tmp_path, monkeypatch
):
    monkeypatch.setattr("glu_training.teaching._teacher._PIECE_TEXTS", 100)
    settings = compact(teacher=compact_run.folder, teacher_budget=400, epochs=2)

    def job(name):
        run = train(parts["few"], tmp_path / name, valid=parts["valid"], settings=settings)
        return (run.folder / "model.safetensors").read_bytes()

    def interrupt(owner, name, when):
        original = getattr(owner, name)

        def interrupting(*arguments, **options):
            if when(*arguments):
                raise KeyboardInterrupt
            return original(*arguments, **options)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(owner, name, interrupting)
            job("disturbed")

    expected, once = job("undisturbed"), Counter(scored)
    scored.clear()
    interrupt(Teacher, "_score", lambda *_: len(scored) == 200)
    interrupt(_trainer._Clock, "on_step_begin", lambda clock, arguments, state, control: state.global_step == 16)
    assert job("disturbed") == expected
    assert Counter(scored) == once


def test_a_teacher_that_cannot_teach_is_refused(lessons, table, topic_texts, tmp_path):
    with pytest.raises(GluError, match="neither a run nor a bundle"):
        lessons(teacher=tmp_path)
    others = table([{"text": text, "x": row % 2, "y": row % 3 // 2} for row, text in enumerate(topic_texts(60, 4))])
    with pytest.raises(GluError, match=r"does not know the labels .*x.*Its own are .*food"):
        lessons(others, None, None)


def test_made_up_texts_keep_to_the_words_and_the_script():
    texts = ["The room was clean, very clean.", "房间很干净", ""]
    counts = count_words(texts)
    assert single_words(counts, 2) == ["clean", "the"]
    made = variations(texts[1:], np.ones(2), count_words(texts[1:]), 200, 0)
    assert len(set(made)) > 30 and set("".join(made)) <= set("房间很干净 ")
    assert made == variations(texts[1:], np.ones(2), count_words(texts[1:]), 200, 0)
    assert set(" ".join(variations(texts[:1], np.ones(1), count_words(texts[:1]), 50, 0)).split()) <= set(
        texts[0].split()
    )


@pytest.mark.parametrize("has_header", [True, False])
def test_the_text_of_unlabelled_files_is_found_when_the_training_file_has_no_header(
    compact_run, compact, topic_texts, tmp_path, has_header
):
    texts = topic_texts(80, 8)
    (tmp_path / "rows.tsv").write_text("".join(f"{text}\t{['food', 'sport'][len(text) % 2]}\n" for text in texts[:60]))
    lines = [f"{row}\t{text}\n" if has_header else f"{text}\t{row}\n" for row, text in enumerate(texts[60:])]
    (tmp_path / "pile.tsv").write_text("id\tbody\n" * has_header + "".join(lines))
    settings = compact(teacher=compact_run.folder, unlabelled=tmp_path / "pile.tsv", teacher_budget=100)
    data = prepare(tmp_path / "rows.tsv", None, ReadOptions(header=False, text="1", labels="2"), settings, None)
    assert set(sample_unlabelled(settings.unlabelled, data, 100, 0)) == set(texts[60:])
