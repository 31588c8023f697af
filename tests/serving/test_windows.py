"""Windows and decisions, against the tokenizers library's own truncation and SciPy."""

import random

import numpy as np
import pytest
from scipy.special import expit, softmax
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from glu_serving import GluError
from glu_serving.decisions import decide, probabilities, ranked
from glu_serving.manifest import Manifest, WindowRule
from glu_serving.windows import Windower

FRAMES = {
    "bert": processors.BertProcessing(("sep", 2), ("cls", 1)),
    "roberta": processors.RobertaProcessing(("sep", 2), ("cls", 1)),
    "class token last": processors.TemplateProcessing(
        "$A:0 sep:0 cls:2", "$A:0 sep:0 $B:1 sep:1 cls:2", special_tokens=[("cls", 1), ("sep", 2)]
    ),
}


def tokenizer_with(frame):
    tokenizer = Tokenizer(models.WordLevel({str(word): word for word in range(50)}, unk_token="3"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    if frame:
        tokenizer.post_processor = frame
    return tokenizer


def windower(tokenizer, *rule, **changes):
    return Windower(tokenizer, Manifest(("a",), (0.5,), window=WindowRule(*rule), **changes))


def unpadded(windows):
    arrays = windows.padded(np.arange(len(windows)))
    real = arrays["attention_mask"] == 1
    return [
        (arrays["input_ids"][at, row].tolist(), arrays["token_type_ids"][at, row].tolist())
        for at, row in enumerate(real)
    ]


def random_texts(pick, count):
    return [" ".join(str(pick.randrange(4, 50)) for _ in range(pick.randrange(40))) for _ in range(count)]


@pytest.mark.parametrize("frame", FRAMES)
def test_windows_are_the_tokenizers_overflow(frame):
    pick = random.Random(0)
    for _ in range(30):
        length = pick.randrange(6, 24)
        overlap, texts, oracle = pick.randrange(length - 2), random_texts(pick, 8), tokenizer_with(FRAMES[frame])
        windows = windower(oracle, length, overlap)(texts)
        oracle.enable_truncation(length, stride=overlap)
        expected = [
            (at, part) for at, whole in enumerate(oracle.encode_batch(texts)) for part in [whole, *whole.overflowing]
        ]
        assert unpadded(windows) == [(part.ids, part.type_ids) for _, part in expected]
        assert windows.owners.tolist() == [at for at, _ in expected]


@pytest.mark.parametrize("frame", FRAMES)
def test_pairs_are_cut_longest_first(frame):
    pick = random.Random(1)
    for length in range(8, 40):
        pairs, oracle = (
            list(zip(random_texts(pick, 8), random_texts(pick, 8), strict=True)),
            tokenizer_with(FRAMES[frame]),
        )
        windows = windower(oracle, length, pair=True)(pairs)
        oracle.enable_truncation(length)
        assert unpadded(windows) == [(pair.ids, pair.type_ids) for pair in oracle.encode_batch(pairs)]


def test_a_tokenizers_own_padding_and_truncation_are_ignored_and_left_alone():
    tokenizer = tokenizer_with(FRAMES["bert"])
    tokenizer.enable_padding(length=30, pad_id=9)
    tokenizer.enable_truncation(3)
    windows = windower(tokenizer, 16, pad_id=7)(["4 5 6", "4"])
    assert windows.padded(np.arange(2))["input_ids"].tolist() == [[1, 4, 5, 6, 2], [1, 4, 2, 7, 7]]
    assert tokenizer.truncation["max_length"] == 3


def test_one_window_truncates():
    assert unpadded(windower(tokenizer_with(FRAMES["bert"]), 4, 0, 1)(["4 5 6 7 8"]))[0:] == [([1, 4, 5, 2], [0] * 4)]


def test_an_empty_text_has_a_window_even_without_special_tokens():
    assert windower(tokenizer_with(None), 8)(["", "4 5"]).lengths.tolist() == [1, 2]


def test_a_window_with_no_room_is_refused():
    with pytest.raises(GluError, match="too short"):
        windower(tokenizer_with(FRAMES["bert"]), 4, 2)


@pytest.mark.parametrize("padding", [True, False])
def test_batches_hold_every_window_once(padding):
    windows = windower(tokenizer_with(FRAMES["bert"]), 30)(random_texts(random.Random(2), 200))
    batches = list(windows.batches(25, padding=padding))
    assert sorted(np.concatenate(batches)) == list(range(len(windows)))
    for rows in batches:
        assert len(rows) == 1 or len(rows) * windows.lengths[rows].max() <= 25
        assert padding or np.ptp(windows.lengths[rows]) == 0


def test_pooling_and_selection_follow_the_owners():
    windows = windower(tokenizer_with(FRAMES["bert"]), 10, 3)(random_texts(random.Random(3), 20))
    logits = np.random.default_rng(0).normal(size=(len(windows), 3))
    assert (windows.pool(logits) == [logits[windows.owners == text].max(axis=0) for text in range(20)]).all()
    chosen = np.array([7, 2, 7, 19])
    rows, positions = windows.of_texts(chosen)
    assert rows.tolist() == [row for text in chosen for row in np.flatnonzero(windows.owners == text)]
    assert (chosen[positions] == windows.owners[rows]).all()


@pytest.mark.filterwarnings("error")
def test_probabilities():
    logits = np.r_[np.random.default_rng(0).normal(0, 8, (50, 3)), [[-1e4, 0, 1e4]]]
    np.testing.assert_allclose(probabilities(logits), expit(logits), atol=1e-6)
    np.testing.assert_allclose(probabilities(logits, "single-label"), softmax(logits, axis=1), atol=1e-6)


def test_decisions():
    scores = np.array([[0.5, 0.25, 0.75], [0.125, 0.125, 0.0625]], np.float32)
    assert decide(scores, [0.5, 0.3, 0.1]).tolist() == [[True, False, True], [False] * 3]
    assert decide(scores, [0.9] * 3, "single-label").tolist() == [[False, False, True], [True, False, False]]
    assert np.array(ranked(scores, [0.1] * 3)).tolist() == [[0, 0, 0, 1, 1], [2, 0, 1, 0, 1]]
