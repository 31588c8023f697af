import random
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch

from glu_export import export
from glu_export._compact import compact_graph
from glu_export._graph import split_weights
from glu_fast.core.labels import as_labels
from glu_fast.tables import ReadOptions, read_dataset
from glu_serving import Classifier
from glu_serving.bundle import Bundle
from glu_serving.errors import GluError
from glu_serving.manifest import Manifest
from glu_serving.windows import Windower
from glu_training import Run, evaluate, train
from glu_training._adversary import adversarial_loss
from glu_training.models._cue_words import cue_strengths
from glu_training.models._word_pieces import learn_word_pieces, token_parts
from glu_training.models.base import Purpose
from glu_training.models.compact import Compact

ODD = ["", " ", "\0", "[PAD]", "[UNK] pizza", "\ud83d soup", "SNOW!!", "雨が降る", "the house " * 300 + "tennis"]


def test_it_learns_words_and_phrases(compact_run, compact_bundle, parts):
    assert compact_run.kind == "compact"
    for result in evaluate([compact_run.folder, compact_bundle], parts["test"]).values():
        assert result.macro_f1 > 0.95
    model = Classifier.load(compact_bundle)
    assert list(model.predict("we had PIZZA today with no rain")) == ["food"]
    assert list(model.predict("we had no pizza today with rain")) == ["weather"]


def test_a_text_without_words_gets_about_the_labels_usual_shares(data, compact, tmp_path):
    reviews = read_dataset(data / "hoasa/train_preprocess.csv", ReadOptions(labels="ac..wifi", absent="neut"))
    run = train(reviews, tmp_path, settings=compact(epochs=8))
    np.testing.assert_allclose(run.predict_proba([""])[0], reviews.labels.counts / len(reviews), atol=0.25)


def test_the_adversary_moves_each_window_uphill_by_its_step_and_leaves_padding():
    embedding = torch.nn.Embedding.from_pretrained(torch.tensor([[0.0, 0], [1, 2], [5, 5]]), freeze=False)
    ids, slopes = torch.tensor([[1, 0], [2, 1]]), torch.tensor([[[3.0, 4], [0, 0]], [[0, 1], [0, 0]]])
    seen = []

    def loss():
        seen.append(embedding(ids))
        return (seen[-1] * slopes).sum()

    assert adversarial_loss(loss, embedding, 0.5).item() == pytest.approx(16 + 0.5 * (5 + 1) / 2)
    torch.testing.assert_close(seen[1] - seen[0], torch.tensor([[[0.3, 0.4], [0, 0]], [[0, 0.5], [0, 0]]]))


def test_a_bundle_gives_the_scores_of_its_run_in_bulk_and_alone(compact_run, compact_bundle, topic_texts):
    texts = ODD + topic_texts(400, 5)
    expected, model = compact_run.predict_proba(texts), Classifier.load(compact_bundle)
    np.testing.assert_allclose(model.predict_proba(texts), expected, atol=1e-5)
    alone = np.concatenate([model.predict_proba(text) for text in texts[:40]])
    np.testing.assert_allclose(alone, expected[:40], atol=1e-5)


def test_the_graph_ignores_padding_and_needs_no_fused_operator(compact_run, compact_bundle):
    """A GPU and a browser run the nodes as they stand."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(compact_bundle / "model.onnx", options, ["CPUExecutionProvider"])
    ids = np.random.default_rng(0).integers(1, compact_run.tokenizer.get_vocab_size(), (3, 9))
    lengths = [9, 4, 1]
    mask = (np.arange(9) < np.c_[lengths]).astype(np.int64)
    [logits] = session.run(None, {"input_ids": ids, "attention_mask": mask})
    for row, length in enumerate(lengths):
        alone = torch.from_numpy(ids[None, row, :length])
        expected = compact_run.model(alone, torch.ones_like(alone)).numpy(force=True)
        np.testing.assert_allclose(logits[row], expected[0], atol=1e-4)


@pytest.mark.parametrize("precision", ["int8", "fp16"])
def test_lower_precisions_are_smaller(compact_run, compact_bundle, topic_texts, tmp_path, monkeypatch, precision):
    monkeypatch.setattr("glu_export._footprint.measure", lambda *_: None)
    lowered = export(compact_run, tmp_path / "lowered", precision=precision)
    assert lowered.size < len(Bundle.read(compact_bundle).weights)
    texts = topic_texts(50, 6)
    np.testing.assert_allclose(
        Classifier.load(lowered.folder).predict_proba(texts), compact_run.predict_proba(texts), atol=0.05
    )


def test_a_long_text_gets_the_label_of_one_passage_and_no_other(compact_bundle):
    filler = " ".join(random.Random(0).choices(["the", "house", "we", "saw", "people", "again", "little"], k=600))
    model = Classifier.load(compact_bundle)
    assert model.predict(filler) == {}
    assert list(model.predict(f"{filler} we saw tennis today {filler}")) == ["sport"]


@pytest.mark.parametrize(
    "words",
    [
        ["很好", "太差", "我们", "今天", "房间", "这个", "觉得"],
        ["अच्छा", "बुरा", "यह", "कमरा", "आज", "बहुत", "है"],
        ["ดี", "แย่", "ห้อง", "วันนี้", "มาก", "เรา", "ครับ"],
    ],
    ids=["Chinese", "Hindi", "Thai"],
)
def test_one_class_a_text_in_other_scripts(table, compact, tmp_path, words):
    pick, space = random.Random(0), " " * (words[2] == "यह")
    texts = [space.join(pick.sample([words[row % 2], *pick.choices(words[2:], k=7)], 8)) for row in range(340)]
    rows = [{"text": text, "label": ["good", "bad"][row % 2]} for row, text in enumerate(texts)]
    run = train(table(rows[:300]), tmp_path, settings=compact(near_copies=0))
    assert run.manifest.task == "single-label"
    chosen = [run.labels[column] for column in run.predict_proba(texts[300:]).argmax(axis=1)]
    assert np.mean([label == row["label"] for label, row in zip(chosen, rows[300:], strict=True)]) > 0.9


def test_pairs_are_refused(table, compact, topic_texts, tmp_path):
    from glu_fast.tables import ReadOptions

    texts = zip(topic_texts(40, 0), topic_texts(40, 1), strict=True)
    pairs = table([{"a": a, "b": b, "label": "xy"[row % 2]} for row, (a, b) in enumerate(texts)])
    options = ReadOptions(text="a", text_pair="b", labels="label")
    with pytest.raises(GluError, match="reads single texts"):
        train(pairs, tmp_path / "run", options=options, settings=compact(teacher="never-opened"))
    assert not (tmp_path / "run").exists()


def test_a_run_is_continued_with_a_new_label(compact_run, table, compact, topic_texts, tmp_path):
    rows = [{"text": text, "home": int("house" in text), "town": int("people" in text)} for text in topic_texts(600, 7)]
    train(table(rows), tmp_path, settings=compact(start_from=compact_run.folder, epochs=8))
    run = Run.load(tmp_path)
    applies = run.predict_proba(["today we had some soup near the little house"])[0] >= run.thresholds
    assert {label for label, chosen in zip(run.labels, applies, strict=True) if chosen} == {"food", "home"}


def test_on_the_same_rows_a_run_starts_afresh_and_a_student_goes_on_gently(parts, compact, compact_run, tmp_path):
    def trained(name, **settings):
        return train(parts["few"], tmp_path / name, valid=parts["valid"], settings=compact(epochs=2, **settings))

    first = trained("first")
    again = trained("again", start_from=first)
    np.testing.assert_array_equal(again.predict_proba(ODD), first.predict_proba(ODD))
    student = trained("student", teacher=compact_run.folder, teacher_budget=600)
    further = trained("further", start_from=student)
    assert further.settings.learning_rate == pytest.approx(student.settings.learning_rate / 3)
    assert further.scores["macro_f1"] > first.scores["macro_f1"] + 0.1


def test_the_same_texts_with_only_a_new_label_leave_the_old_labels_known(table, compact, parts, compact_run, tmp_path):
    rows = [{"text": text, "home": int("house" in text)} for text in read_dataset(parts["train"]).texts.to_pylist()]
    run = train(table(rows), tmp_path, settings=compact(start_from=compact_run.folder, epochs=2))
    texts = ["we had pizza today", "they saw some tennis", "the rain again"]
    np.testing.assert_allclose(run.predict_proba(texts)[:, :3], compact_run.predict_proba(texts), atol=0.15)
    assert run.settings.learning_rate == compact_run.settings.learning_rate


def test_the_vocabulary_repeats_and_spells_new_words(topic_texts):
    texts = [*topic_texts(200, 0), "cleaner cleaner clean clean unclean"]
    tokenizer = learn_word_pieces(texts, 4000)
    assert tokenizer.to_str() == learn_word_pieces(texts, 4000).to_str()
    assert tokenizer.encode("Pizza, SOUP").tokens == ["pizza", ",", "soup"]
    for word in ("pizzas", "quixotic", "café", "x86"):
        assert tokenizer.decode(tokenizer.encode(word).ids) == word
    parts = token_parts(tokenizer)[tokenizer.token_to_id("cleaner")]
    assert [tokenizer.id_to_token(part) for part in parts[:2]] == ["cleaner", "clean"]
    assert learn_word_pieces(["Soup Soup soup"], 4000, keep_case=True).encode("Soup").tokens == ["Soup"]


@pytest.mark.parametrize("n_labels", [28, 1500])
def test_a_bundle_with_a_full_vocabulary_is_under_5_mb(compact, tmp_path, n_labels):
    pick = random.Random(0)
    words = ["".join(pick.choices("कखगघचछजझटठडढतथदधनपफबभम", k=4)) for _ in range(17_000)]
    labels = tuple(f"label-{number}" for number in range(n_labels))
    model, tokenizer, _ = Compact.create(Purpose(labels, "multilabel", False, words * 2), compact())
    assert tokenizer.get_vocab_size() >= 4000
    manifest = Manifest(labels, np.linspace(0.1, 0.9, n_labels))
    bundle = Bundle(manifest, "fp32", *split_weights(compact_graph(model, "fp32")), tokenizer.to_str())
    replace(bundle, kind="compact").write(tmp_path / "bundle")
    assert sum(file.stat().st_size for file in (tmp_path / "bundle").iterdir()) < 5_000_000


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("precision", ["auto", "fp16", "fp32"])
def test_it_is_taught_on_cuda(compact_run, parts, compact, topic_texts, tmp_path, precision):
    settings = compact(device="cuda", precision=precision, teacher=compact_run.folder)
    run = train(parts["few"], tmp_path, valid=parts["valid"], settings=settings)
    assert evaluate(tmp_path, parts["test"])[str(tmp_path)].macro_f1 > 0.85
    texts = ODD + topic_texts(50, 5)
    on_cpu = Run.load(tmp_path, device="cpu").predict_proba(texts)
    np.testing.assert_allclose(run.predict_proba(texts), on_cpu, atol=1e-3)


@pytest.mark.gpu
@pytest.mark.skipif("CUDAExecutionProvider" not in onnxruntime.get_available_providers(), reason="needs CUDA")
def test_a_bundle_runs_on_cuda_when_asked(compact_bundle, topic_texts):
    on_cpu, on_cuda = Classifier.load(compact_bundle), Classifier.load(compact_bundle, device="cuda")
    assert (on_cpu.device, on_cuda.device) == ("cpu", "cuda")
    for texts in (ODD + topic_texts(3000, 5), ["pizza"]):
        np.testing.assert_allclose(on_cuda.predict_proba(texts), on_cpu.predict_proba(texts), atol=1e-4)


def test_a_run_that_tells_capitals_apart_still_does_when_it_is_continued(parts, compact, tmp_path):
    first = train(parts["few"], tmp_path / "first", settings=compact(keep_case=True, epochs=1))
    second = train(parts["few"], tmp_path / "second", settings=compact(start_from=first, epochs=1))
    upper, lower = Classifier.load(export(second, tmp_path / "bundle").folder).predict_proba(["PIZZA", "pizza"])
    assert second.settings.keep_case and (upper != lower).all()


def test_cue_strengths_are_those_of_counting_by_hand():
    pick = np.random.default_rng(0)
    texts = [" ".join(pick.choice(list("abcdefgh"), pick.integers(1, 9))) for _ in range(300)]
    cells = np.array([["a" in text, "b" in text and "c" in text, pick.random() < 0.2] for text in texts])
    tokenizer = learn_word_pieces(texts, 4000)
    windows = Windower(tokenizer, Manifest(("x",), (0.5,)))(texts)
    found = cue_strengths(windows, as_labels(cells), tokenizer.get_vocab_size()).toarray()
    for word in "abh":
        rows = cells[[word in text for text in texts]]
        excess = (rows.sum(0) - 0.5 - len(rows) * cells.mean(0)).clip(min=0)
        assert found[tokenizer.token_to_id(word)] == pytest.approx(np.sqrt(excess / (len(rows) + 3)), abs=1e-3)


def test_many_labels_with_few_rows_each_gain_from_the_head_start(table, compact, tmp_path):
    pick = random.Random(0)
    words = ["".join(pick.choices("abcdefghijklmnopqrstuvwxyz", k=6)) for _ in range(300)]
    tags = [pick.sample(words[:100], 2) for _ in range(700)]
    rows = table([{"text": " ".join(own + pick.sample(words[100:], 4)), "tags": ",".join(own)} for own in tags])
    started, plain = (
        train(rows, tmp_path / str(start), settings=compact(epochs=1, head_start=start)).scores["micro_f1"]
        for start in (True, False)
    )
    assert started > 0.9 and started > plain + 0.2


def test_a_bundle_remembers_the_names_of_label_ids_without_their_file(table, compact, tmp_path):
    pick, names = random.Random(0), tmp_path / "names.txt"
    names.write_text("food\nsport\n")
    ids = [pick.randrange(2) for _ in range(300)]
    rows = table([{"text": f"{('pizza', 'tennis')[i]} {pick.random()}", "label": i} for i in ids])
    run = train(rows, tmp_path / "run", options=ReadOptions(label_names=names), settings=compact(epochs=3))
    bundle = export(run, tmp_path / "bundle").folder
    names.unlink()
    result = evaluate(bundle, rows)[str(bundle)]
    assert result.labels == ("food", "sport") and result.support.tolist() == [ids.count(0), ids.count(1)]
    assert str(tmp_path) not in (bundle / "bundle.json").read_text()
