import random
from dataclasses import replace

import numpy as np
import pytest

from glu_serving import Classifier, GluError
from glu_serving.explanation import weigh_words
from glu_serving.manifest import Manifest, WindowRule
from glu_serving.words import WORD

CAUSES = {"food": {"pizza", "soup"}, "sport": {"tennis"}, "weather": {"rain", "snow"}}


def without(text, spans):
    for start, end in sorted(spans, reverse=True):
        text = text[:start] + text[end:]
    return text


@pytest.mark.parametrize("name", ["bundle", "bundle-int8"])
def test_removing_the_top_word_lowers_the_score_far_more_than_removing_random_ones(bundle, texts, name):
    model, pick, drops = Classifier.load(bundle.parent / name, threads=1), random.Random(0), []
    for text in [text for text in texts if len(text.split()) > 8][:30]:
        explanation = model.explain(text)
        assert list(explanation) == list(model.predict(text))
        for label, [best, *_] in explanation.items():
            assert best.text in CAUSES[label]
            assert [text[start:end] for start, end in best.spans] == [best.text] * text.count(best.text)
            chance = pick.sample([match.span() for match in WORD.finditer(text)], len(best.spans))
            scores = model.predict_proba([text, without(text, best.spans), without(text, chance)])
            drops.append((scores[0] - scores[1:])[:, model.labels.index(label)])
    top, at_random = np.mean(drops, axis=0)
    assert top > max(0.5, 4 * at_random)


def test_two_words_that_say_the_same_both_count(model):
    words = model.explain("we saw Pizza near the soup today", top=2)["food"]
    assert {word.text for word in words} == {"Pizza", "soup"}


def test_a_long_text_is_read_twice_and_little_more(model, monkeypatch):
    text = "we saw the house today " * 1500 + "tennis " + "very near the house " * 1500
    read, start = [], model._scorer.start
    monkeypatch.setattr(model._scorer, "start", lambda texts: read.extend(texts) or start(texts))
    best = model.explain(text, labels="sport")["sport"][0]
    assert best.spans == [(text.index("tennis"), text.index("tennis") + 6)]
    assert sum(map(len, read)) < 2 * len(text) + 20_000


def test_words_that_a_truncating_model_never_reads_get_no_credit(model):
    window = replace(model.manifest.window, max_windows=1)
    truncating = Classifier(replace(model.bundle, manifest=replace(model.manifest, window=window)))
    for filler in (40, 400):
        words = truncating.explain("we saw soup " + "the " * filler + "pizza soup")["food"]
        assert (words[0].text, words[0].spans) == ("soup", [(7, 11)])
        assert "pizza" not in [word.text for word in words]


def test_a_pair_says_which_text_a_word_is_in(variant):
    explanation = Classifier.load(variant(pair=True)).explain(("we saw soup", "the rain"), labels=["food", "weather"])
    best = [(words[0].text, words[0].part, words[0].spans) for words in explanation.values()]
    assert best == [("soup", 0, [(7, 11)]), ("rain", 1, [(4, 8)])]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("这个房间很脏，但是便宜", "脏"), ("ห้องนี้ร้อนมาก", "ร้"), ("कमरा बहुत गंदा था।", "गंदा"), ("nice😡room", "😡")],
)
def test_the_weight_in_any_script_is_that_of_a_known_model(text, cause):
    def score(texts):
        yield 1 / (1 + np.exp([[2.0 - 5 * (cause in copy)] for copy in texts]))

    manifest = Manifest(("dirty",), (0.5,), window=WindowRule())
    [[word]] = weigh_words(text, next(score([text]))[0], [0], score, manifest)
    assert (word.text, word.spans) == (cause, [(text.index(cause), text.index(cause) + len(cause))])
    assert word.weight == pytest.approx(5)


@pytest.mark.parametrize("text", ["", " ...", "\ud800", "x" * 5000])
def test_texts_without_a_cause(model, text):
    assert model.explain(text) == {}
    assert list(model.explain(text, thresholds=0)) == list(model.predict(text, thresholds=0))


@pytest.mark.parametrize(("text", "settings"), [(["soup"], {}), ("soup", {"labels": ["fod"]}), ("soup", {"top": 0})])
def test_wrong_arguments(model, text, settings):
    with pytest.raises(GluError):
        model.explain(text, **settings)
