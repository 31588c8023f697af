"""`glu_training.evaluate` and its command, with a model that gives the labels whose names a text spells out."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from glu_fast import GluError
from glu_fast.tables import ReadOptions
from glu_serving.manifest import Manifest
from glu_training import evaluate

REVIEWS = pd.DataFrame(
    {
        "remark": ["ac=neg today", "wifi=pos ac=pos", "secret wifi=neg?", "nothing to say", "private wifi=pos"],
        "ac": ["neg", "pos", "none", "none", "none"],
        "wifi": ["none", "pos", "pos", "none", "none"],
    }
)
READING = {"text": "remark", "labels": "ac,wifi", "absent": "none", "with_values": True}


class Speller:
    """A label scores 0.9 if the text holds its name, 0.6 if a question mark follows, and otherwise 0.2."""

    def __init__(self, labels=("ac=neg", "ac=pos", "wifi=neg", "wifi=pos"), reading=READING, aspects=((0, 1), (2, 3))):
        self.manifest = Manifest(labels, [0.5] * len(labels), aspects=aspects, reading=reading)
        self.labels, self.thresholds = self.manifest.labels, self.manifest.thresholds

    def predict_proba(self, texts):
        return np.array([[0.2 + 0.7 * (n in t) - 0.3 * (f"{n}?" in t) for n in self.labels] for t in texts])


@pytest.fixture
def reviews(tmp_path):
    REVIEWS.to_csv(tmp_path / "test.csv", index=False)
    return tmp_path / "test.csv"


@pytest.fixture
def bundle(tmp_path, monkeypatch):
    monkeypatch.setattr("glu_serving.Classifier.load", lambda *_, **__: Speller())
    (tmp_path / "bundle").mkdir()
    return tmp_path / "bundle"


def score(model, data, **settings):
    return evaluate(model, data, **settings)["model 1"]


def test_labels_are_read_as_in_training_from_files_and_frames(reviews):
    renamed = REVIEWS.rename(columns={"remark": "text", "wifi": "WiFi"})
    as_lists = pd.DataFrame(
        {"text": REVIEWS.remark, "labels": [["ac=neg"], ["ac=pos", "wifi=pos"], ["wifi=pos"], [], []]}
    )
    for data in (reviews, REVIEWS, renamed, as_lists):
        assert score(Speller(), data).f1.tolist() == [1, 1, 0, 0.5]


def test_the_callers_options_win():
    data = REVIEWS.replace("none", "skip").assign(other="wifi=pos")
    result = score(Speller(), data, options=ReadOptions(text="other", absent="skip"))
    assert result.recall.tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("header", ["", "text\tlabel\n", "1\t2\n"])
def test_a_model_trained_without_a_header_reads_files_with_and_without_one(tmp_path, header):
    (tmp_path / "test.tsv").write_text(header + "a fine price\tprice\nthe taste of it\ttaste\nwhat a price\tprice\n")
    model = Speller(("price", "taste"), {"header": False, "text": "1", "labels": "2"}, ())
    result = score(model, tmp_path / "test.tsv")
    assert (result.rows, result.macro_f1) == (3, 1)


def test_an_aspect_without_a_column_is_not_scored(caplog):
    labels = "ac=neg", "ac=pos", "tv=neg", "wifi=pos"
    with caplog.at_level(logging.WARNING):
        result = score(Speller(labels, READING | {"labels": "ac,tv,wifi"}, ((0, 1), (2,), (3,))), REVIEWS.iloc[:2])
    assert result.macro_f1 == result.aspects.macro_f1 == 1
    assert "no column for them: tv=neg." in caplog.text


def test_a_value_that_the_model_lacks_is_still_a_mention():
    result = score(Speller(), REVIEWS.assign(ac=["neg", "pos", "mixed", "none", "none"]))
    assert result.unknown_labels == ("ac=mixed",) and result.aspects.per_aspect["ac"].recall == pytest.approx(2 / 3)


def test_thresholds_replace_the_stored_ones(cli, bundle, reviews):
    found = cli("evaluate", bundle, reviews, "--threshold", "wifi=neg=0.7", "--threshold", 0.3, "--json").json
    assert [label["threshold"] for label in found["per_label"].values()] == [0.3, 0.3, 0.7, 0.3]
    assert found["per_label"]["wifi=neg"]["fp"] == 0
    assert "not one of the model's labels" in cli("evaluate", bundle, reviews, "--threshold", "tv=0.3", code=1).err
    assert score(Speller(), reviews, thresholds={"wifi=pos": 0.95}).recall[3] == 0


def test_the_wrong_rows_are_written_most_confident_first(cli, bundle, reviews, tmp_path):
    printed = cli("evaluate", bundle, reviews, "--errors", tmp_path / "errors.csv").out
    assert "right value" in printed and "No label can be relied on yet" in printed
    assert pd.read_csv(tmp_path / "errors.csv").fillna("").to_numpy().tolist() == [
        ["private wifi=pos", "none", "none", "wifi=pos", "", "wifi=pos", 0.9],
        ["secret wifi=neg?", "none", "pos", "wifi=neg", "wifi=pos", "wifi=neg", 0.8],
    ]
    assert "already exists" in cli("evaluate", bundle, reviews, "--errors", tmp_path / "errors.csv", code=1).err
    assert "overwrite the input" in cli("evaluate", bundle, reviews, "--errors", reviews, "--force", code=1).err


def test_the_errors_of_several_models_and_of_none(tmp_path):
    evaluate({"a": Speller(), "b": Speller()}, REVIEWS.assign(confidence=1), errors=tmp_path / "both.parquet")
    both = pd.read_parquet(tmp_path / "both.parquet")
    assert both.model.tolist() == ["a", "a", "b", "b"] and both.confidence_2.tolist() == [0.9, 0.8] * 2
    evaluate(Speller(), REVIEWS.iloc[[0, 1, 3]], errors=tmp_path / "none.csv")
    assert pd.read_csv(tmp_path / "none.csv").shape == (0, 7)


@pytest.mark.parametrize("asked", [False, True])
def test_a_page_holds_texts_only_when_asked(tmp_path, asked):
    data = REVIEWS.replace("private wifi=pos", "<b>private</b> wifi=pos")
    evaluate(Speller(), data, report=tmp_path / "page.html", report_texts=asked)
    page = (tmp_path / "page.html").read_text("utf-8")
    assert ("private" in page) == ("&lt;b&gt;private" in page) == asked


def test_what_is_no_model_is_refused(reviews):
    with pytest.raises(GluError, match="a folder, a Run or a Classifier; got int"):
        evaluate(3, reviews)
    model = Speller()
    model.manifest = replace(model.manifest, task="single-label")
    with pytest.raises(GluError, match="thresholds do not apply"):
        evaluate(model, reviews, thresholds=0.3)


def test_rules_for_labels_carry_over_but_not_a_least_number_of_rows():
    data = pd.DataFrame(
        {"text": ["the price", "the taste", "taste and price"], "tags": ["cost", "taste", "taste/cost"]}
    )
    reading = {"labels": "tags", "separator": "/", "map": ["cost=price"], "min_label_rows": 50, "settled": "names"}
    assert score(Speller(("price", "taste"), reading, ()), data).support.tolist() == [2, 2]


def test_an_aspect_that_is_not_annotated_counts_nowhere():
    data = REVIEWS.assign(wifi=["none", "pos", "-1", "none", "-1"])
    result = score(Speller(), data, options=ReadOptions(partial_labels=True))
    assert result.subset_accuracy == result.aspects.macro_f1 == 1
    assert result.outcomes.annotated_rows.tolist() == [5, 5, 3, 3]


def test_label_ids_without_their_names_get_the_right_advice(tmp_path):
    (tmp_path / "test.tsv").write_text("a fine price\t0\nthe taste of it\t1\nwhat a price\t0\n")
    with pytest.raises(GluError, match="--label-names"):
        score(Speller(("price", "taste"), {"header": False, "text": "1", "labels": "2"}, ()), tmp_path / "test.tsv")
