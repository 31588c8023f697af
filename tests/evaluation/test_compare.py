import csv
import shlex

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from glu_fast import GluError
from glu_fast.comparison import Candidate, Comparison, compare, compare_dataset
from glu_fast.comparison._trial import LabelledTexts, Trial, quick_scores
from glu_fast.core.labels import as_labels
from glu_fast.core.texts import as_texts
from glu_fast.core.vectors import Csr, tfidf
from glu_fast.linear import COST, fit_predict
from glu_fast.samplers.methods import Resampling
from glu_fast.tables import ReadOptions, read_dataset


def write(path, texts, labels, **more):
    with open(path, "w", newline="", encoding="utf-8") as file:
        rows = zip(texts, map(",".join, labels), *more.values(), strict=True)
        csv.writer(file).writerows([["the text", "tags", *more], *rows])
    return path


@pytest.mark.kernel
@pytest.mark.parametrize("cost", [COST, 30])
def test_the_solver_converges_to_scikit_learns_model(topics, cost):
    texts, _ = topics(300)
    X, rng = tfidf(["", *texts]), np.random.default_rng(0)
    y = X.to_sparse() @ rng.normal(size=(X.n_columns, 40)) + rng.normal(size=(301, 40)) > np.linspace(-2, 2.5, 40)
    y[:, 3], y[:, 4] = True, False
    found = expit(fit_predict(X, as_labels(y), X, cost=cost, epochs=150))
    for label in (0, 20, 33, 39):
        model = LogisticRegression(C=cost, tol=1e-9, max_iter=2000).fit(X.to_sparse().astype(float), y[:, label])
        assert found[:, label] == pytest.approx(model.predict_proba(X.to_sparse())[:, 1], abs=1e-3)
    assert found[:, 3].min() > 0.999 and found[:, 4].max() < 1e-3


def test_the_quick_model_is_close_to_scikit_learns_on_real_reviews(data):
    reviews = read_dataset(data / "hoasa/train_preprocess.csv", ReadOptions(absent="neut"))
    train, texts = LabelledTexts(reviews.texts, reviews.labels).take(np.arange(1800)), reviews.texts[1800:].to_pylist()
    vectorizer = TfidfVectorizer()
    X, held_out = vectorizer.fit_transform(train.texts.to_pylist()), vectorizer.transform(texts)
    models = [LogisticRegression(C=COST, tol=1e-7).fit(X, y) for y in train.labels.to_dense().T]
    expected = np.column_stack([model.predict_proba(held_out)[:, 1] for model in models])
    assert quick_scores(train, as_texts(texts)) == pytest.approx(expected, abs=0.01)


def test_redundant_data_gets_a_subset_and_threads_change_nothing(topics):
    texts, labels = topics(3000)
    result = compare(texts, labels, repeats=2)
    assert result.recommended.keep <= 0.25 and result.choice.mean() > 0.98
    assert [(some.rows, some.random.rows) for some in result.candidates[1:]] == [(240, 240), (600, 600), (1200, 1200)]
    assert result.to_dict() == compare(texts, labels, repeats=2, n_jobs=1).to_dict()


def test_data_in_which_every_row_teaches_gets_none(topics):
    result = compare(*topics(1000, words=70), repeats=2)
    assert result.recommended is None and "does not help" in result.verdict


def test_copies_of_a_text_do_not_leak_into_the_score():
    rng = np.random.default_rng(0)
    texts, classes = [f"unique{n} word" for n in range(300)] * 4, rng.choice(["a", "b"], 300).tolist() * 4
    assert compare(texts, classes, repeats=1).all_rows.mean() < 0.6


@pytest.mark.parametrize("classes", [["a", "b", "c", "d"], [["a"], ["a", "b"], ["c"], []]])
def test_nothing_is_recommended_where_nothing_is_learnt(topics, classes):
    texts, rng = topics(500)[0], np.random.default_rng(0)
    labels = [classes[at] for at in rng.integers(4, size=500)]
    result = compare(texts + [text.upper() for text in texts], labels * 2, repeats=2)
    assert result.recommended is None and "shares alone" in result.verdict
    assert result.all_rows.mean() == pytest.approx(result.blind_macro_f1, abs=0.07)
    assert compare(texts + [text.upper() for text in texts], labels * 2, repeats=1, near_copies=0).learns


def test_training_rows_that_copy_validation_rows_are_left_out(cli, topics, tmp_path):
    (texts, labels), (others, other_labels) = topics(400), topics(100, seed=1)
    valid = [f"{text.title()}!" for text in texts[:30]] + others, labels[:30] + other_labels
    result = compare(texts, labels, valid=valid, repeats=1)
    assert (result.removed_copies, result.all_rows.rows) == (30, 370)
    paths = write(tmp_path / "train.csv", texts, labels), write(tmp_path / "valid.csv", *valid)
    command = "compare", paths[0], "--text", "the text", "--labels", "tags", "--repeats", 1, "--valid"
    assert "copy a validation row: 30." in cli(*command, paths[1]).out
    assert cli(*command, paths[1], "--near-copies", "off", "--json").json["removed_copies"] == 0
    assert "400 of the 400" in cli(*command, paths[0], code=1).err


def test_other_methods_are_tried_and_the_result_displays_itself(topics):
    result = compare(*topics(400), methods=["lp-rus", "mltl"], keep=[0.5], repeats=1)
    assert [some.name for some in result.candidates] == ["paper's rule", "budget rule, 50%", "lp-rus, 50%", "mltl"]
    frame = result.to_frame()
    assert frame["subset"].tolist().count("random, 50%") == 1
    assert frame["macro_f1"][0] == result.all_rows.mean()
    assert "\n" not in repr(result) and "lp-rus, 50%" in str(result) and "<table>" in result._repr_html_()


@pytest.mark.parametrize(("name", "analyzer", "sizes"), [("chn", "char_wb", (1, 3)), ("hin", "char_wb", (2, 5))])
def test_other_scripts_score_as_character_ngrams_do(data, name, analyzer, sizes):
    rows = read_dataset(data / f"brighter/{name}.csv")
    theirs = TfidfVectorizer(analyzer=analyzer, ngram_range=sizes, dtype=np.float32).fit_transform(
        rows.texts.to_pylist()
    )
    theirs = Csr(theirs.indptr.astype(np.int64), theirs.indices, theirs.data, theirs.shape[1])
    train, test = np.arange(len(rows))[::2].copy(), np.arange(len(rows))[1::2].copy()

    def ranking(vectors):
        scores = fit_predict(vectors.take(train), rows.labels.take(train), vectors.take(test))
        return average_precision_score(rows.labels.take(test).to_dense(), scores)

    assert ranking(tfidf(rows.texts)) > ranking(theirs) - 0.03


def test_synthetic_rows_and_groups_do_not_leak_either(tmp_path):
    classes = np.random.default_rng(0).choice(["a", "b"], (300, 1)).tolist() * 2
    texts, ids = [f"unique{n % 300} copy{n}" for n in range(600)], [*range(300)] * 2
    options = ReadOptions(text="the text", labels="tags")
    copies = write(tmp_path / "copies.csv", texts, classes, source_row=ids, synthetic=[0] * 300 + [1] * 300)
    result = compare_dataset(copies, options, repeats=1)
    assert result.held_out_rows == 60 and result.all_rows.mean() < 0.65
    authors = write(tmp_path / "authors.csv", texts, classes, author=ids)
    assert compare_dataset(authors, options, repeats=1, group="author").all_rows.mean() < 0.65
    assert compare_dataset(authors, options, repeats=1).all_rows.mean() > 0.8


def test_validation_labels_are_matched_by_name(topics):
    texts, labels = topics(200, seed=1)
    result = compare(*topics(600), valid=(texts, [[*row, "another"] for row in labels]), repeats=1, keep=[100])
    assert (result.all_rows.rows, result.held_out_rows, result.candidates[1].rows) == (600, 200, 100)
    assert result.all_rows.mean() > 0.95


@pytest.mark.parametrize(
    ("quarter", "half", "expected"),
    [
        ([(0.495, 0.6)] * 2, [(0.5, 0.6)] * 2, 0.25),
        ([(0.48, 0.6)] * 2, [(0.5, 0.6)] * 2, 0.5),
        ([(0.5, 0.6)] * 2, [(0.53, 0.6)] * 2, 0.5),  # a larger subset is clearly better than all rows
        ([(0.46, 0.6), (0.54, 0.6)], [(0.5, 0.6)] * 2, 0.5),  # as good on average, but not reliably
        ([(0.52, 0.55)] * 2, [(0.48, 0.6)] * 2, None),  # frequent labels would pay for it
    ],
)
def test_what_is_recommended(quarter, half, expected):
    def candidate(keep, scores):
        return Candidate("", Resampling(keep=keep), [Trial(int(100 * keep), 1, *each) for each in scores])

    result = Comparison(candidate(1.0, [(0.5, 0.6)] * 2), [candidate(0.25, quarter), candidate(0.5, half)], [], 9, 0.01)
    assert (result.recommended and result.recommended.keep) == expected


def test_the_command_that_is_recommended_runs(cli, topics, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = write(tmp_path / "it's $HOME.csv", *topics(1500))
    flags = "--text", "the text", "--labels", "tags", "--repeats", 2, "--seed", 7, "--keep", "20%", "--keep", 600
    found = cli("compare", path, *flags, "--sweep", "--json", "--report", "page.html").json
    assert [some["rows"] for some in found["candidates"][1:]] == [240, 600] and len(found["sweep"]) == 30
    cli(*shlex.split(found["command"])[1:])
    texts, labels = topics(1500)
    expected, _ = Resampling(**found["recommended"]).sampler().fit_resample(texts, labels)
    assert read_dataset("subset.csv", ReadOptions(text="the text", labels="tags")).texts.to_pylist() == expected
    page = (tmp_path / "page.html").read_text("utf-8")
    assert page.count("<img") == 3 and f"{found['all_rows']['macro_f1']:.3f}" in page
    assert cli("compare", path, *flags).out.splitlines()[-1].startswith("glu-fast resample ")
    assert "overwrite the input" in cli("compare", path, *flags, "--report", path, "--force", code=1).err


def test_a_data_frame_is_compared_as_its_lists_are(topics):
    texts, labels = topics(300)
    result = compare_dataset(pd.DataFrame({"text": texts, "labels": labels}), repeats=1)
    assert result.all_rows.mean() == pytest.approx(compare(texts, labels, repeats=1).all_rows.mean())
    assert result.command is None


def test_texts_with_no_word_do_not_fail():
    assert compare([f"{'!' * n}?" for n in range(80)], ["a", "b"] * 40, repeats=1).all_rows.mean() < 0.6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t, y: (t[:20], y[:20], {}), "at least 50 rows"),
        (lambda t, y: (t[:70], y, {}), "70 texts"),
        (lambda t, y: (t, [["a"]] * 100, {}), "same labels"),
        (lambda t, y: (["one text"] * 100, y, {}), "identical texts"),
        (lambda t, y: (t, np.eye(100, 5001), {}), "5,000 labels"),
        (lambda t, y: (t, y, {"keep": [1.5]}), "keep must be"),
        (lambda t, y: (t, y, {"methods": ["ml-ros"]}), "repeats rows"),
        (lambda t, y: (t, y, {"methods": ["best"]}), "method must be"),
        (lambda t, y: (t, y, {"repeats": 0}), "repeats"),
        (lambda t, y: (t, y, {"valid": (t, [["other"]] * 100)}), "training data has too"),
    ],
)
def test_bad_input(topics, change, message):
    texts, labels, settings = change(*topics(100))
    with pytest.raises(GluError, match=message):
        compare(texts, labels, **settings)
