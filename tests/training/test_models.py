import copy

import numpy as np
import pytest
import torch
import transformers
from torch.nn import functional

from glu_fast.core.labels import as_labels
from glu_serving.manifest import WindowRule
from glu_serving.windows import Windows
from glu_training import Run, TrainSettings, _objective, train
from glu_training._choices import choose_epochs
from glu_training._examples import Examples, Truth
from glu_training._head import is_poorly_separated
from glu_training._objective import Objective, only_used_words
from glu_training.losses import Loss
from glu_training.models import _first_token
from glu_training.models.bilstm import BiLSTM
from glu_training.models.encoder import Encoder, fetch
from glu_training.settings import LOSSES

SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 64}
STILL = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}


def encoder(kind="bert", **changes):
    torch.manual_seed(0)
    sizes = SIZES | {"vocab_size": 50, "num_labels": 3, "max_position_embeddings": 40, "initializer_range": 0.2}
    config = transformers.AutoConfig.for_model(kind, **sizes | changes)
    return Encoder(transformers.AutoModelForSequenceClassification.from_config(config))


def examples(texts=9, most_windows=3):
    random = np.random.default_rng(0)
    firsts = np.r_[0, random.integers(1, most_windows + 1, texts).cumsum()]
    offsets = np.r_[0, random.integers(2, 12, firsts[-1]).cumsum()]
    ids, types = random.integers(3, 30, offsets[-1], np.int32), random.integers(0, 2, offsets[-1], np.int8)
    windows, labels = (
        Windows(ids, types, offsets, firsts, 1, WindowRule()),
        as_labels(random.integers(0, 2, (texts, 3))),
    )
    return Examples(windows, labels, Truth(labels), texts, lambda epoch: np.arange(texts))


def batch():
    return {name: torch.from_numpy(array) for name, array in examples().windows.padded(np.arange(9)).items()}


def gradients(module, loss):
    module.zero_grad()
    loss.backward()
    return {name: weight.grad.clone() for name, weight in module.named_parameters()}


@pytest.mark.parametrize("kind", ["bert", "roberta", "xlm-roberta", "camembert"])
@pytest.mark.parametrize("attention_dropout", [0.0, 1e-12], ids=["fused attention", "attention with dropout"])
def test_the_shortcut_has_transformers_logits_and_gradients(kind, attention_dropout):
    model = encoder(kind, **STILL | {"attention_probs_dropout_prob": attention_dropout}).train()
    assert _first_token.supports(model.transformer)
    ours, theirs = model(**batch()), model.transformer(**batch()).logits
    torch.testing.assert_close(ours, theirs)
    expected = gradients(model, theirs.square().sum())
    torch.testing.assert_close(gradients(model, ours.square().sum()), expected, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("shape", [(100_000,), (5, 1_000_000)])
def test_cheap_dropout_drops_its_share_keeps_the_mean_and_varies(shape):
    first, second = (_first_token._dropout(torch.ones(shape), 0.2) for _ in range(2))
    assert (first == 0).float().mean() == pytest.approx(0.2, abs=0.01)
    assert first.mean() == pytest.approx(1, abs=0.01)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(0.04, abs=0.005)


@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert", "mpnet", "albert", "electra", "deberta-v2"])
def test_other_encoders_train_and_read_up_to_their_limit(kind):
    model = encoder(kind)
    with only_used_words(model.embedding, np.arange(30)):
        Objective(model, Loss("bce", "multilabel", np.ones(3), 9), examples(), "fp32")(np.arange(9))["loss"].backward()
        assert model.embedding.weight.grad.any() and model.output.weight.grad.any()
    full = torch.full((1, model.limit), 5)
    assert model.limit >= 38 and model(full, torch.ones_like(full)).shape == (1, 3)


def test_training_only_the_used_words_is_training_all():
    def step(model):
        optimiser = torch.optim.Adam(model.parameters(), 0.01)
        for _ in range(2):
            gradients(model, model(**batch()).square().sum())
            optimiser.step()

    whole = encoder(**STILL)
    shrunk = copy.deepcopy(whole)
    step(whole)
    with only_used_words(shrunk.embedding, batch()["input_ids"].unique().numpy()):
        assert len(shrunk.embedding.weight) < 30
        step(shrunk)
    torch.testing.assert_close(shrunk.state_dict(), whole.state_dict())


def test_the_loss_pools_as_serving_does_whatever_the_memory_budget(monkeypatch):
    data, rows = examples(), np.array([4, 0, 7, 2])
    objective = Objective(encoder(**STILL), Loss("bce", "multilabel", np.ones(3), 9), data, "fp32")
    everything = {
        name: torch.from_numpy(array) for name, array in data.windows.padded(np.arange(len(data.windows))).items()
    }
    pooled = data.windows.pool(objective.model(**everything).detach().numpy())[rows]
    expected = functional.binary_cross_entropy_with_logits(
        torch.tensor(pooled), torch.tensor(data.labels.to_dense()[rows]).float()
    )
    torch.testing.assert_close(objective(rows)["loss"], expected)
    at_once = gradients(objective, objective(rows)["loss"])
    monkeypatch.setattr(_objective, "windows_at_once", lambda *_: 2)
    torch.testing.assert_close(gradients(objective, objective(rows)["loss"]), at_once)


def test_a_very_long_text_trains_on_few_windows_with_the_same_gradient(monkeypatch):
    objective = Objective(encoder(**STILL), Loss("bce", "multilabel", np.ones(3), 9), examples(4, 30), "fp32")
    monkeypatch.setattr(_objective, "MOST_WINDOWS", 100)
    whole = gradients(objective, objective(np.arange(4))["loss"])
    monkeypatch.setattr(_objective, "MOST_WINDOWS", 3)
    kept = []
    objective.model.register_forward_hook(lambda _, __, logits: kept.append(len(logits) * logits.requires_grad))
    torch.testing.assert_close(gradients(objective, objective(np.arange(4))["loss"]), whole)
    assert sum(kept) <= 12 < len(objective.examples.windows)


@pytest.mark.parametrize(("texts", "size", "processes"), [(100, 8, 1), (101, 4, 3), (3, 1, 2), (5, 32, 1)])
def test_an_epoch_has_every_row_and_work_for_every_process(texts, size, processes):
    steps = examples(texts).batches(size, processes, 0, 0)
    assert set(np.concatenate(steps)) == set(range(texts)) and sum(map(len, steps)) < texts + processes
    assert all(processes <= len(rows) <= size * processes for rows in steps)


def test_losses_match_their_definitions():
    torch.manual_seed(0)
    logits, targets, counts = torch.randn(20, 3) * 3, torch.rand(20, 3) < 0.3, np.array([5, 50, 5000])
    weights = (1 - 0.999) / (1 - 0.999 ** torch.tensor(counts))
    weights = weights * counts.sum() / (weights * torch.tensor(counts)).sum()
    plain = functional.binary_cross_entropy_with_logits(logits, targets.float(), reduction="none")
    scores = logits.sigmoid()
    shifted = (scores - 0.05).clamp(min=0)
    expected = {
        "bce": plain,
        "class-balanced": functional.binary_cross_entropy_with_logits(logits, targets.float(), pos_weight=weights),
        "weighted": functional.binary_cross_entropy_with_logits(
            logits, targets.float(), pos_weight=torch.tensor((6000 - counts) / counts).sqrt()
        ),
        "focal": plain * (1 - torch.where(targets, scores, 1 - scores)) ** 2,
        "asymmetric": -torch.where(targets, scores.log(), shifted**4 * (1 - shifted).log()),
    }
    for name in LOSSES:
        assert Loss(name, "multilabel", counts, 6000)(logits, targets) == pytest.approx(
            expected[name].mean().item(), rel=1e-4
        )
    classes = torch.randint(3, (20,))
    single = Loss("bce", "single-label", counts, 6000)(logits, functional.one_hot(classes, 3).bool())
    assert single == pytest.approx(functional.cross_entropy(logits, classes).item())


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("task", ["multilabel", "single-label"])
def test_losses_have_gradients_at_extreme_logits(name, task):
    logits = torch.tensor([[200.0, -200.0], [-200.0, 200.0]], requires_grad=True)
    Loss(name, task, np.array([0, 9]), 9)(logits, torch.tensor([[True, False], [True, False]])).backward()
    assert logits.grad.isfinite().all() and logits.grad[1, 0] < 0


def test_an_albert_with_berts_vocabulary_gets_berts_tokenizer(tmp_path):
    encoder("albert").transformer.save_pretrained(tmp_path)
    (tmp_path / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nkamar\n##nya\n")
    _, tokenizer = fetch(str(tmp_path), ["a", "b"], "multilabel", 0.3, False)
    assert tokenizer("kamarnya")["input_ids"] == [2, 5, 6, 3]


def test_the_bilstm_is_torchs_on_packed_sequences_so_padding_changes_nothing():
    model, reference = BiLSTM(50, 3, width=8).eval(), torch.nn.LSTM(8, 8, 2, bidirectional=True, batch_first=True)
    reference.load_state_dict(
        {
            name.replace("l0", f"l{layer}") + suffix: value
            for suffix, direction in (("", model.forwards), ("_reverse", model.backwards))
            for layer in range(2)
            for name, value in direction[layer].state_dict().items()
        }
    )
    inputs = batch()
    packed = torch.nn.utils.rnn.pack_padded_sequence(
        model.embedding(inputs["input_ids"]), inputs["attention_mask"].sum(1), batch_first=True, enforce_sorted=False
    )
    _, (final, _) = reference(packed)
    torch.testing.assert_close(model(**inputs), model.output(model.dense(torch.cat([final[2], final[3]], 1))))


def test_the_bilstm_learns_with_a_vocabulary_of_the_training_part(tmp_path, tiny, topics, write, monkeypatch):
    monkeypatch.setattr(BiLSTM.__init__, "__defaults__", (64, 0.5))  # narrow, for speed
    valid = write(
        tmp_path / "valid.csv", [*topics(60, 1, (0, 1)), {"text": "zebra zebra", "food": 0, "sport": 0, "weather": 0}]
    )
    settings = tiny(model="bilstm", epochs=6, learning_rate=0.005, patience=0)
    train(write(tmp_path / "train.csv", topics(600, 0, (0, 1))), tmp_path / "run", valid=valid, settings=settings)
    run = Run.load(tmp_path / "run")
    assert run.scores["macro_f1"] > 0.9
    assert run.tokenizer.token_to_id("pizza") and run.tokenizer.token_to_id("zebra") is None
    assert run.predict_proba(["", "Pizza!"]).shape == (2, 3)


@pytest.mark.parametrize("rows", [100, 2283, 100_000])
def test_the_bilstm_may_take_thirty_epochs(rows):
    assert choose_epochs(TrainSettings(model="bilstm"), rows) == 30


@pytest.mark.parametrize(("signal", "poor"), [(0.0, True), (0.5, True), (3.0, False)])
def test_the_head_start_is_judged_on_rows_that_it_was_not_fitted_to(signal, poor):
    random = np.random.default_rng(0)
    cells, features = random.random((200, 6)) < 0.2, random.normal(size=(200, 150))  # so wide that any label would fit
    features[:, :6] += signal * cells
    assert is_poorly_separated(torch.tensor(features).float(), as_labels(cells)) == poor
